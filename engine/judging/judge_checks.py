"""Questions with a known answer, for testing the judge: which of two lines is the character's?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ...schemas.records import Character, Line
from ..characters.published import read_knowledge
from ..hashing import uniform_hash
from ..store.output import Output
from ..store.tables import scan_table
from ..text.words import join_padded, words

_MIN_WORDS = 12
_MAX_WORDS = 80


@dataclass(frozen=True, slots=True)
class LinePair:
    """A line of the character's, with its id, and a line of another speaker's."""

    line_id: str
    own_line: str
    other_line: str


class _CheckLine(NamedTuple):
    """One of a character's own lines, which a check may show to the judge."""

    line_id: str
    text: str
    word_count: int


def line_pairs(output: Output, character: Character, count: int, seed: int) -> list[LinePair]:
    """Pair up to `count` of the character's lines with other speakers' of about their length."""
    if not count:
        return []
    own_lines, other_lines = _usable_lines(output, character)
    own_lines.sort(key=lambda line: uniform_hash(seed, "own line", line.line_id))
    pairs = []
    for line in own_lines[: min(count, len(other_lines))]:
        other = _closest_in_length(line, other_lines)
        other_lines.remove(other)
        pairs.append(LinePair(line.line_id, own_line=line.text, other_line=other.text))
    return pairs


def _usable_lines(
    output: Output, character: Character
) -> tuple[list[_CheckLine], list[_CheckLine]]:
    """Return the character's lines that can serve in a check, and the other speakers'.

    No line holds the character's name or a catchphrase: the judge is shown those, and could then
    pass by matching text, without recognising the voice.
    """
    spoken = scan_table(output, "lines").filter(
        pl.col("work") == character.work, pl.col("speaker").is_not_null()
    )
    phrases = [character.name, *character.aliases, *character.catchphrases]
    giveaway = re.compile("|".join(re.escape(join_padded(words(phrase))) for phrase in phrases))
    own_lines: list[_CheckLine] = []
    other_lines: list[_CheckLine] = []
    knowledge = read_knowledge(output, character)
    for line in filter(knowledge.sees, (Line(**row) for row in spoken.collect().to_dicts())):
        line_id, speaker, text = line.line_id, line.speaker, line.text
        line_words = words(text)
        if not _MIN_WORDS <= len(line_words) <= _MAX_WORDS or giveaway.search(
            join_padded(line_words)
        ):
            continue
        lines = own_lines if speaker == character.name else other_lines
        lines.append(_CheckLine(line_id, text, len(line_words)))
    # A line that both say, as in a chorus, has no right answer.
    shared = {line.text for line in own_lines} & {line.text for line in other_lines}
    return (
        [line for line in own_lines if line.text not in shared],
        [line for line in other_lines if line.text not in shared],
    )


def _closest_in_length(line: _CheckLine, others: Sequence[_CheckLine]) -> _CheckLine:
    def distance(other: _CheckLine) -> tuple[int, float]:
        tie_break = uniform_hash(line.line_id, other.line_id)
        return abs(other.word_count - line.word_count), tie_break

    return min(others, key=distance)
