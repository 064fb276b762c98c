"""What a player sees of a reply while it grows: no reasoning, no thoughts, and no stop string."""

import re
from collections.abc import Sequence

from ...schemas.requests import Finish
from ..text.reasoning import THOUGHT_TAG, strip_reasoning

# What may yet become a mark of reasoning, such as `<thi` or `<|channel|>ana`.
_UNFINISHED_MARK = re.compile(
    r"(?:<\|(?:start|channel|constrain)\|?>[^<]{0,20})*"
    r"(?:<[^<>\s]{0,24}|[\[◁]/?(?:t|th|thi|thin|think)?)?\Z",
    re.IGNORECASE,
)
_LONGEST_MARK = 120


class VisibleText:
    """Turns the growing text of one reply into the chunks that are safe to show."""

    def __init__(self, stop: Sequence[str] = (), *, shows_thoughts: bool = False) -> None:
        self.text = ""
        """All that is visible so far."""
        self.has_stopped = False
        """Whether a stop string has ended the reply."""
        self._stop = stop
        self._kept_tags = (THOUGHT_TAG,) if shows_thoughts else ()

    def update(self, reply: str, finish: Finish | None = None) -> str:
        """Take the reply so far, or the whole with its `finish`. Return what is newly visible."""
        if self.has_stopped:
            return ""
        if finish != "stop":
            reply = _without_unfinished_mark(reply)
        text = strip_reasoning(reply, self._kept_tags).lstrip()
        stops = [position for stop in self._stop if (position := text.find(stop)) >= 0]
        if stops:
            self.has_stopped = True
            text = text[: min(stops)]
        elif not finish:
            text = text[: self._unfinished_stop_position(text)]
        shown = self.text
        text = text.rstrip()
        if text and shown.startswith(text) and not finish:
            return ""
        self.text = text
        # A closing mark with no opening one shows too late that what came before was reasoning.
        return text.removeprefix(shown) if text.startswith(shown) or not text else f" {text}"

    def _unfinished_stop_position(self, text: str) -> int:
        longest = max(map(len, self._stop), default=0)
        for position in range(max(0, len(text) - longest + 1), len(text)):
            if any(stop.startswith(text[position:]) for stop in self._stop):
                return position
        return len(text)


def _without_unfinished_mark(reply: str) -> str:
    match = _UNFINISHED_MARK.search(reply, max(0, len(reply) - _LONGEST_MARK))
    return reply[: match.start()] if match else reply
