"""What the driver looks up in a script for all its characters at once, without keeping it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...schemas.records import Character, Line
from ..store.opencc_pins import pinned_chinese_script
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..subprocesses import call_in_subprocess
from ..templates import Prompts
from ..text.language import has_foreign_source
from .catchphrases import unsaid_phrases
from .habits import count_speech, describe_habits

# Reading takes several times a script's size, which Python's allocator then holds on to.
_MAX_BYTES_READ_IN_PROCESS = 16 << 20
_OPENING_LINES = 500

_Result = TypeVar("_Result")


class Voice(NamedTuple):
    """The counted parts of a profile."""

    catchphrases: Sequence[str] = ()
    habits: str = ""


class Evidence(NamedTuple):
    """What a pinned profile takes from the source."""

    phrases: Sequence[str] = ()
    line_ids: Collection[str] = ()


def count_voices(
    script: SharedFile[Line], characters: Sequence[Character], prompts: Prompts, output: Output
) -> dict[str, Voice]:
    """Return the voices by character id. A character whose lines are foreign to them has none."""
    return _scan(_count_voices, script, characters, prompts, output)


def find_lost_evidence(
    script: SharedFile[Line], evidence: Mapping[Character, Evidence]
) -> dict[str, Evidence]:
    """Return, by character id, the phrases that they no longer say and the lines that are gone.

    Translated phrases cannot be looked for, and so are never among them.
    """
    return _scan(_find_lost_evidence, script, evidence)


def _scan(function: Callable[..., _Result], script: SharedFile[Line], *arguments: Any) -> _Result:
    if script.size() > _MAX_BYTES_READ_IN_PROCESS:
        return call_in_subprocess(function, script, *arguments)
    return function(script, *arguments)


def _count_voices(
    script: SharedFile[Line], characters: Sequence[Character], prompts: Prompts, output: Output
) -> dict[str, Voice]:
    lines = script.read_uncached()
    counts = count_speech(lines, {character.name for character in characters})
    voices = {}
    for character, speeches, is_foreign in _speeches(lines, characters):
        if not is_foreign:
            convert = pinned_chinese_script(character, speeches, output).convert
            own = counts[character.name]
            habits = describe_habits(own, character.language, prompts)
            phrases = [convert(phrase) for phrase in own.catchphrases]
            voices[character.character_id] = Voice(phrases, convert(habits))
    return voices


def _find_lost_evidence(
    script: SharedFile[Line], evidence: Mapping[Character, Evidence]
) -> dict[str, Evidence]:
    lines = script.read_uncached()
    line_ids = {line.line_id for line in lines}
    lost = {}
    for character, speeches, is_foreign in _speeches(lines, evidence):
        pinned = evidence[character]
        phrases = [] if is_foreign else unsaid_phrases(pinned.phrases, character, speeches)
        lost[character.character_id] = Evidence(phrases, set(pinned.line_ids) - line_ids)
    return lost


def _speeches(
    lines: Sequence[Line], characters: Collection[Character]
) -> Iterator[tuple[Character, list[Line], bool]]:
    """Yield each character with their speeches, and whether those are in another language."""
    by_speaker: dict[str | None, list[Line]] = defaultdict(list)
    for line in lines:
        by_speaker[line.speaker].append(line)
    for character in characters:
        speeches = by_speaker[character.name]
        # Only these bear on the language, and all lines for each character would take too long.
        others = [line for line in lines[:_OPENING_LINES] if line.speaker != character.name]
        is_foreign = bool(speeches) and has_foreign_source(character, others + speeches)
        yield character, speeches, is_foreign
