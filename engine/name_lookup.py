"""Matching the names that users type, and suggesting the right one when a name is unknown."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from ..schemas.errors import BadInput
from ..schemas.records import Character

_CHAPTER_OF_ID = re.compile(r"-ch(\d+)$")
_DEFAULT_CUTOFF = 0.6
_MAX_NAMES_LISTED = 20


def spellings_of(character_id: str, name: str, work: str) -> list[str]:
    """Return the ways to name a character, the plainest first. `Name@2` is as of chapter 2."""
    names = [name, f"{work}/{name}"]
    if chapter := _CHAPTER_OF_ID.search(character_id):
        names += [f"{each}@{chapter[1]}" for each in names]
    return [*names, character_id]


def matches_name(wanted: str, character_id: str, name: str, work: str) -> bool:
    """Return whether `wanted` is a character's id, name or `Work/Name`, in any case."""
    spellings = spellings_of(character_id, name, work)
    return wanted.casefold() in (spelling.casefold() for spelling in spellings)


def matches_character(character: Character, wanted: str) -> bool:
    """Return whether `matches_name` accepts the character's name or any of their aliases."""
    names = (character.name, *character.aliases)
    return any(matches_name(wanted, character.character_id, name, character.work) for name in names)


def resolve_name(where: str, kind: str, name: str, known: Collection[str]) -> str:
    """Return the known spelling of a name typed in any case, or raise `BadInput` with a hint.

    `where` is the job file's key, and `kind` says what is named, such as "scale".
    """
    if name in known:
        return name
    by_folded_name = {spelling.casefold(): spelling for spelling in known}
    if name.casefold() in by_folded_name:
        return by_folded_name[name.casefold()]
    closest = closest_name(name.casefold(), by_folded_name)
    hint = _did_you_mean(by_folded_name[closest]) if closest else f"known: {', '.join(known)}"
    raise _unknown_name(where, kind, name, hint)


def unknown_name_error(where: str, kind: str, name: str, known: Collection[str]) -> BadInput:
    """Build the error for a name that matches nothing, ending in a `suggestion`."""
    return _unknown_name(where, kind, name, suggestion(name, known))


def suggestion(name: str, known: Collection[str]) -> str:
    """Return "did you mean ...?" with the closest known name, or list some if none is close."""
    closest = closest_name(name, known)
    if closest is not None:
        return _did_you_mean(closest)
    return f"choose among {', '.join(list(known)[:_MAX_NAMES_LISTED])}"


def closest_name(name: str, known: Iterable[str], *, cutoff: float = _DEFAULT_CUTOFF) -> str | None:
    """Return the first of `closest_names`, or None if no name is close enough."""
    closest = closest_names(name, known, limit=1, cutoff=cutoff)
    return closest[0] if closest else None


def closest_names(
    name: str, known: Iterable[str], *, limit: int, cutoff: float = _DEFAULT_CUTOFF
) -> list[str]:
    """Return the known names that are spelt most like this one, best first. Case counts.

    `cutoff` is the lowest similarity accepted, from 0 (any name) to 1 (only an equal one).
    """
    return get_close_matches(name, list(known), n=limit, cutoff=cutoff)


def _did_you_mean(name: str) -> str:
    return f"did you mean '{name}'?"


def _unknown_name(where: str, kind: str, name: str, hint: str) -> BadInput:
    return BadInput(f"{where}: no {kind} is called '{name}'; {hint}")
