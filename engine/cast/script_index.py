"""What characters look up in their work's lines, so that a large cast need not each scan them."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from ...schemas.records import Line, LineSplit
from ..text.address import name_words

# A work's characters run one after another, so a worker needs few at a time.
_recent: deque["ScriptIndex"] = deque(maxlen=4)


class ScriptIndex:
    """Indexes of one script, each built on first use. They are shared, so do not change them.

    A line's number is its place in `lines`.
    """

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines

    @cached_property
    def train(self) -> "ScriptIndex":
        """The index of the lines that any prompt may show, because no test sample rests on them."""
        return ScriptIndex([line for line in self.lines if line.split == "train"])

    @cached_property
    def by_id(self) -> dict[str, Line]:
        return {line.line_id: line for line in self.lines}

    @cached_property
    def splits(self) -> dict[str | None, LineSplit]:
        """By the id of each line and the name of each stretch."""
        return {name: line.split for line in self.lines for name in (line.line_id, line.stretch)}

    @cached_property
    def speakers(self) -> set[str]:
        return {speaker for speaker in self._numbers_by_speaker if speaker}

    @cached_property
    def name_words(self) -> set[str]:
        """The words by which its speakers may be called."""
        return name_words(self.speakers)

    def numbers_of(self, speaker: str) -> Sequence[int]:
        """Return the numbers of a speaker's lines."""
        return self._numbers_by_speaker.get(speaker, ())

    def speeches_of(self, speaker: str) -> list[Line]:
        """Return a speaker's lines."""
        return [self.lines[number] for number in self.numbers_of(speaker)]

    def stretches_with(self, speaker: str) -> list[Line]:
        """Return all the lines of the stretches in which someone speaks, in order."""
        stretches = {line.stretch for line in self.speeches_of(speaker)}
        numbers = (number for name in stretches for number in self._numbers_by_stretch[name])
        return [self.lines[number] for number in sorted(numbers)]

    def numbers_holding(self, text: str) -> Iterator[int]:
        """Yield the numbers of the lines that may hold a text, with all that do."""
        start = 0
        while start < len(self._text) and (found := self._text.find(text, start)) >= 0:
            number = bisect_right(self._ends, found)
            yield number
            start = self._ends[number]

    @cached_property
    def _numbers_by_speaker(self) -> dict[str | None, list[int]]:
        return _numbers_by(line.speaker for line in self.lines)

    @cached_property
    def _numbers_by_stretch(self) -> dict[str | None, list[int]]:
        return _numbers_by(line.stretch for line in self.lines)

    @cached_property
    def _text(self) -> str:
        return "".join(line.text for line in self.lines)

    @cached_property
    def _ends(self) -> list[int]:
        """Where each line ends in `_text`."""
        return list(accumulate(len(line.text) for line in self.lines))


def script_index(script: Sequence[Line]) -> ScriptIndex:
    """Return the index of a script, which is that of a recent caller if they had the same lines."""
    lines = list(script)
    # Lists of the very same lines compare by identity, which is far quicker than indexing.
    index = next((index for index in list(_recent) if index.lines == lines), None)
    if index is None:
        index = ScriptIndex(lines)
        _recent.appendleft(index)
    return index


def _numbers_by(keys: Iterable[str | None]) -> dict[str | None, list[int]]:
    numbers = defaultdict(list)
    for number, key in enumerate(keys):
        numbers[key].append(number)
    return numbers
