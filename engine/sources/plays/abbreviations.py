"""Expanding abbreviated speakers, such as `Ham.`, from the cast list and the stage directions."""

import re
from collections import Counter
from itertools import pairwise

from ...text.words import CJK
from .cue_styles import Cue

_WORD = re.compile(r"[^\W_]+")
_CAPITALISED_WORD_WITHOUT_STOP = re.compile(r"\b[A-Z][^\W_]+\b(?!\.)")
_CJK_NAME = re.compile(rf"[{CJK}]+")
# What ends the name in an entry of a cast list: `Odile, a slater`.
_END_OF_LISTED_NAME = re.compile(r"[,(:—，（：]|--|\s\s")
# Whole words that are also the start of longer ones.
_NEVER_ABBREVIATED = re.compile("and|of|the|mrs?|ms|dr|st|an?|all|both|man|sir|son|boy")
# `Sailors`, `Servants`, `Citizens`.
_PLURAL_OF_PEOPLE = re.compile(r"(er|or|an|ant|en)s$")
_PLURAL_S = re.compile(r"(?<=[^aiosu])s$")
# `Mrs.` keeps its stop, and an expanded word does not.
_STOP_AFTER_LONG_WORD = re.compile(r"(?<=\w{4})\.")
# `1 Witch`, `2nd. Lord`.
_NUMBERED_NAME = re.compile(r"([1-5I])(?:st|n?d|r?d|th)?\.? (.+)")
_ORDINALS = {"I": "First", "1": "First", "2": "Second", "3": "Third", "4": "Fourth", "5": "Fifth"}

_MAX_ABBREVIATION_CHARS = 6
_MAX_CJK_NAME_CHARS = 6
_MIN_REGULAR_USES = 3
_MIN_ABBREVIATED = 2
_MIN_ABBREVIATED_SHARE = 0.2


def find_full_names(cues: list[Cue], cast: list[str], directions: list[str]) -> dict[str, str]:
    """Map each abbreviated or numbered speaker to a full name. `cast` is the cast list's lines."""
    listed_names = [_END_OF_LISTED_NAME.split(entry.strip())[0] for entry in cast]
    expander = _WordExpander(cues, listed_names, cast, directions)
    last_marks = {cue.name: cue.style.mark for cue in cues}
    with_stop = [speaker for speaker, mark in last_marks.items() if mark == "stop"]
    expanded = _believable(expander, with_stop, cues)
    full_names = {}
    for speaker in last_marks:
        name = expanded.get(speaker, speaker)
        if _CJK_NAME.fullmatch(speaker):
            name = _expand_cjk_name(speaker, listed_names)
        if numbered := _NUMBERED_NAME.fullmatch(name):
            number, role = numbered.groups()
            if name != speaker:
                # `1 Sw` is expanded from the list's `Sweeps`, but is one of them.
                role = _PLURAL_S.sub("", role)
            name = f"{_ORDINALS[number]} {role}"
        if name != speaker:
            full_names[speaker] = name
    return full_names


def _believable(expander: "_WordExpander", speakers: list[str], cues: list[Cue]) -> dict[str, str]:
    """Return the full names of the speakers that are abbreviated, and not just short, as Cat is."""
    names = [cue.name.casefold() for cue in cues]
    in_conversation = set(map(frozenset, pairwise(names)))
    expanded = {
        speaker: name
        for speaker in speakers
        if (name := expander.expand_name(speaker)) != speaker
        and frozenset((speaker.casefold(), name.casefold())) not in in_conversation
    }
    if len(expanded) >= max(_MIN_ABBREVIATED, _MIN_ABBREVIATED_SHARE * len(speakers)):
        return expanded
    # This edition writes its speakers out, so a short name needs the directions to speak for it.
    return {
        speaker: name
        for speaker, name in expanded.items()
        if name.casefold() not in names and expander.directions_prefer(name, speaker)
    }


class _WordExpander:
    """Completes words from the cast list's names, then its other words, then the directions.

    A word that stands whole in those is no abbreviation, and one with two readings is left.
    """

    def __init__(
        self, cues: list[Cue], listed_names: list[str], cast: list[str], directions: list[str]
    ) -> None:
        self._cast_words = _capitalised_words(cast)
        self._from_names = _index_by_prefix(_capitalised_words(listed_names))
        self._from_cast = _index_by_prefix(self._cast_words)
        self._from_directions = _index_by_prefix(_capitalised_words(directions))
        whole_words = _CAPITALISED_WORD_WITHOUT_STOP.findall(" ".join(directions))
        self._uses_in_directions = Counter(word.casefold() for word in whole_words)
        self._speech_counts = Counter(cue.name.casefold() for cue in cues)

    def expand_name(self, speaker: str) -> str:
        """Expand each word of a name, keeping its capitals."""
        name = _WORD.sub(lambda word: self._expand_word(word[0]), speaker)
        if name == speaker:
            return speaker
        return _STOP_AFTER_LONG_WORD.sub("", name.upper() if speaker.isupper() else name)

    def directions_prefer(self, name: str, speaker: str) -> bool:
        """Return whether the directions use a speaker's full name, and never the short one."""
        full, short = (set(_WORD.findall(text.casefold())) for text in (name, speaker))
        uses = self._uses_in_directions
        return any(uses[word] for word in full - short) and not any(map(uses.get, short - full))

    def _expand_word(self, word: str) -> str:
        key = word.casefold()
        if key in self._cast_words or _NEVER_ABBREVIATED.fullmatch(key):
            return word
        if self._uses_in_directions[key] >= _MIN_REGULAR_USES:
            return word
        completions = (
            self._from_names.get(key) or self._from_cast.get(key) or self._from_directions.get(key)
        )
        if not completions or len(completions) > 1:
            return word
        completion = completions[0]
        # If the long name is a regular speaker too, the short one may be someone else.
        if self._speaks_regularly(completion) and self._speaks_regularly(word):
            return word
        # A word that does not open its entry is mostly one of a crowd: `Lords, Sailors`.
        if key in self._from_cast and key not in self._from_names:
            return _PLURAL_OF_PEOPLE.sub(r"\1", completion)
        return completion

    def _speaks_regularly(self, name: str) -> bool:
        return self._speech_counts[name.casefold()] >= _MIN_REGULAR_USES


def _expand_cjk_name(speaker: str, listed_names: list[str]) -> str:
    matches = {
        name for name in listed_names if speaker in name and len(name) <= _MAX_CJK_NAME_CHARS
    }
    return matches.pop() if len(matches) == 1 else speaker


def _capitalised_words(texts: list[str]) -> dict[str, str]:
    """Return the capitalised words of some texts, keyed by their folded case."""
    words = {word for text in texts for word in _WORD.findall(text) if word[0].isupper()}
    return {word.casefold(): word.title() if word.isupper() else word for word in sorted(words)}


def _index_by_prefix(words: dict[str, str]) -> dict[str, list[str]]:
    """Map each possible abbreviation to the words that it could stand for."""
    index: dict[str, list[str]] = {}
    for key, word in words.items():
        if key.endswith("s") and key[:-1] in words:
            continue
        # `Lord` is not short for `Lords`.
        longest = min(_MAX_ABBREVIATION_CHARS, len(key.removesuffix("s")) - 1)
        for length in range(2, longest + 1):
            index.setdefault(key[:length], []).append(word)
    return index
