"""A cue: a real conversation up to a character's turn, with what they really said next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...schemas.records import Character, Line, Message
from ..hashing import digest
from ..text.normalize import has_chinese
from ..text.words import estimate_tokens, first_sentences, last_sentences, words
from .conversation import Turn, conversation_of
from .stretches import Stretch, stretches_of

# A shorter line, such as "Yes, sir.", is anybody's.
_MIN_LINE_WORDS = 3
_MIN_LINE_WORDS_ZH = 5
# With a system prompt and a reply, these fit a context of 2,048 tokens.
_MAX_LINE_TOKENS = 200
_MAX_TURN_TOKENS = 300
_MAX_CONVERSATION_TOKENS = 800


@dataclass(frozen=True, slots=True, kw_only=True)
class Cue:
    """What a candidate replies to, and the real line that its reply is measured against."""

    id: str
    character: Character
    split: str
    turns: list[Message]
    """The stretch so far. Its last turn is the user's."""
    real_line: str
    lines: Sequence[Line]
    """The speeches that make up the real line."""

    def chat(self, system_prompt: str) -> list[Message]:
        """Return the messages that a candidate gets."""
        return [Message(role="system", content=system_prompt), *self.turns]

    @property
    def is_held_out(self) -> bool:
        """Whether nothing but judging has seen the real line."""
        return all(line.held_out for line in self.lines)

    @property
    def question(self) -> str:
        """The last user turn."""
        return self.turns[-1]["content"]

    @property
    def score_columns(self) -> dict[str, Any]:
        """The columns that every row of `scores` on this cue has."""
        return {
            "sample_id": self.id,
            "character_id": self.character.character_id,
            "recipe": None,
            "split": self.split,
            "group": self.id,
            "dimension": "likeness",
        }


def cues_in(
    stretches: Iterable[Stretch], character: Character, split: str = "test"
) -> Iterator[Cue]:
    """Yield a cue for each turn of the character's that answers another speaker in its stretch."""
    for stretch in stretches:
        turns = conversation_of(character.name, stretch.lines)
        for index, turn in enumerate(turns):
            if index and turn.message["role"] == "assistant" and _is_long_enough(turn):
                yield Cue(
                    id=digest("cue", character.character_id, turn.lines[0].line_id),
                    character=character,
                    split=split,
                    turns=_latest_messages(turns[:index]),
                    real_line=first_sentences(turn.message["content"], _MAX_LINE_TOKENS),
                    lines=turn.lines,
                )


def stretches_by_speaker(lines: Iterable[Line]) -> dict[str, list[Stretch]]:
    """Return, by name, the stretches in which each speaker speaks."""
    by_speaker: dict[str, list[Stretch]] = defaultdict(list)
    for stretch in stretches_of(lines):
        for name in {line.speaker for line in stretch.lines if line.speaker}:
            by_speaker[name].append(stretch)
    return by_speaker


def _is_long_enough(turn: Turn) -> bool:
    text = turn.message["content"]
    return len(words(text)) >= (_MIN_LINE_WORDS_ZH if has_chinese(text) else _MIN_LINE_WORDS)


def _latest_messages(turns: Sequence[Turn]) -> list[Message]:
    """Return as many of the last turns as fit, with only the end of a long one."""
    messages: list[Message] = []
    tokens = 0
    for turn in reversed(turns):
        content = last_sentences(turn.message["content"], _MAX_TURN_TOKENS)
        tokens += estimate_tokens(content)
        if tokens > _MAX_CONVERSATION_TOKENS:
            break
        messages.append(Message(role=turn.message["role"], content=content))
    return messages[::-1]
