"""Giving `Ham.` its full name from the cast list."""

import re
from collections.abc import Iterable

from .speech import CJK

_WORD = re.compile(r"[^\W_]+")
_CJK_NAME = re.compile(rf"[{CJK}]+")
_ORDINALS = {"1": "First", "2": "Second", "3": "Third", "4": "Fourth", "5": "Fifth"}
_KEPT = frozenset(["and", "of", "the", "mr", "mrs", "ms", "dr", "st", "a", "an", "all", "both"])


def full_names(speakers: Iterable[str], cast: list[str], directions: list[str]) -> dict[str, str]:
    """Words are completed from the names in the cast list, then from the stage directions.

    A word that stands whole in either is no abbreviation, and one with two readings is left.
    """
    heads = [re.split(r"[,(:—，（：]|--|\s\s", entry.strip())[0] for entry in cast]
    pools = [_capitalised(heads), _capitalised(cast), _capitalised(directions)]
    whole = {word for pool in pools for word in pool} | _KEPT
    completions = [_by_prefix(pool) for pool in pools]

    def complete(match: re.Match[str]) -> str:
        word = match[0].casefold()
        if word in whole or len(word) > 6:
            return match[0]
        for pool in completions:
            if found := pool.get(word):
                return found[0] if len(found) == 1 else match[0]
        return match[0]

    names = {}
    listed = [head for head in heads if len(head) <= 6]
    for speaker in speakers:
        if _CJK_NAME.fullmatch(speaker):
            found = {head for head in listed if speaker in head}
            name = found.pop() if len(found) == 1 else speaker
        else:
            name = _WORD.sub(complete, speaker)
            if name != speaker:
                name = re.sub(r"(?<=\w{4})\.", "", name.upper() if speaker.isupper() else name)
            name = re.sub(r"^([1-5])(?:st|n?d|r?d|th)?\.? ", lambda n: f"{_ORDINALS[n[1]]} ", name)
        if name != speaker:
            names[speaker] = name
    return names


def _capitalised(texts: list[str]) -> dict[str, str]:
    words = {word for text in texts for word in _WORD.findall(text) if word[0].isupper()}
    return {word.casefold(): word.title() if word.isupper() else word for word in sorted(words)}


def _by_prefix(pool: dict[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, word in pool.items():
        if key.endswith("s") and key[:-1] in pool:
            continue
        # `Lord` is not short for `Lords`.
        for length in range(2, min(7, len(key) - key.endswith("s"))):
            found.setdefault(key[:length], []).append(word)
    return found
