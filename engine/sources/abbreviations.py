"""Giving `Ham.` its full name from the cast list."""

import re
from collections import Counter

from .cue_forms import Cue
from .speech import CJK

_WORD = re.compile(r"[^\W_]+")
_UNSTOPPED = re.compile(r"\b[A-Z][^\W_]+\b(?!\.)")
_CJK_NAME = re.compile(rf"[{CJK}]+")
_ORDINAL = re.compile(r"([1-5I])(?:st|n?d|r?d|th)?\.? (.+)")
_ORDINALS = {"I": "First", "1": "First", "2": "Second", "3": "Third", "4": "Fourth", "5": "Fifth"}
_NEVER_SHORT = re.compile("and|of|the|mrs?|ms|dr|st|an?|all|both|man|sir|son|boy")


def full_names(cues: list[Cue], cast: list[str], directions: list[str]) -> dict[str, str]:
    """Words are completed from the names in the cast list, then from the stage directions.

    A word that stands whole in either is no abbreviation, and one with two readings is left.
    """
    heads = [re.split(r"[,(:—，（：]|--|\s\s", entry.strip())[0] for entry in cast]
    pools = [_capitalised(heads), _capitalised(cast), _capitalised(directions)]
    staged = Counter(word.casefold() for word in _UNSTOPPED.findall(" ".join(directions)))
    speeches = Counter(cue.name.casefold() for cue in cues)
    completions = [_by_prefix(pool) for pool in pools]

    def complete(match: re.Match[str]) -> str:
        word = match[0].casefold()
        if word in pools[1] or _NEVER_SHORT.fullmatch(word) or staged[word] > 2:
            return match[0]
        found = next((pool[word] for pool in completions if word in pool), [])
        # If the long name is a regular speaker too, the short one may be someone else.
        if len(found) != 1 or speeches[found[0].casefold()] > 2 < speeches[word]:
            return match[0]
        in_crowd = word in completions[1] and word not in completions[0]
        return re.sub(r"(er|or|an|ant|en)s$", r"\1", found[0]) if in_crowd else found[0]

    names = {}
    for speaker, stopped in {cue.name: cue.style.mark == "stop" for cue in cues}.items():
        name = speaker
        if _CJK_NAME.fullmatch(speaker):
            longer = {head for head in heads if speaker in head and len(head) <= 6}
            name = longer.pop() if len(longer) == 1 else speaker
        elif stopped and (completed := _WORD.sub(complete, speaker)) != speaker:
            name = re.sub(
                r"(?<=\w{4})\.", "", completed.upper() if speaker.isupper() else completed
            )
        if numbered := _ORDINAL.fullmatch(name):
            rest = numbered[2] if name == speaker else re.sub(r"(?<=[^aiosu])s$", "", numbered[2])
            name = f"{_ORDINALS[numbered[1]]} {rest}"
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
