"""Writing the lines and lore that each character may draw on, once for all who see the same."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ...schemas.errors import BadInput
from ...schemas.records import Line
from ..cast.roster import Roster
from ..characters.stretches import visible_lines
from ..hashing import digest
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge
from ..lore.world import World
from ..store.output import Output
from ..store.shared_file import SharedFile

_MAX_NAMES_IN_NOTICE = 5


@dataclass(frozen=True)
class CharacterFiles:
    """The scratch files of one character. Those that would be empty are None."""

    script: SharedFile[Line]
    """The lines that their prompts may draw on."""
    profile_script: SharedFile[Line]
    """The same, after the lore that everyone knows, as narration."""
    left_out: SharedFile[Line] | None
    """The unseen characters' speeches that their script lacks."""
    later: SharedFile[Line] | None
    """The lines after their `as_of` that they may be puzzled by."""
    entries: SharedFile[Entry] | None
    """The lore and facts of their works."""
    limits: str
    """A digest of what is kept from them, or "" if nothing is."""


def write_character_files(
    roster: Roster, world: World, unseen: Collection[tuple[str, str]], output: Output
) -> dict[str, CharacterFiles]:
    """Return the files of each chosen character, by id."""
    lines_by_work: dict[str, list[Line]] = defaultdict(list)
    for line in roster.lines:
        lines_by_work[line.work].append(line)
    shared: dict[object, CharacterFiles] = {}
    files = {}
    for character in roster.chosen:
        works = roster.works(character)
        knowledge = Knowledge(character, world.entries_of(works))
        is_unseen = (character.work, character.name) in unseen
        key = works, is_unseen, character.as_of, knowledge.barred_ids
        if key not in shared:
            lines = visible_lines(line for work in works for line in lines_by_work[work])
            shared[key] = _write(lines, knowledge, () if is_unseen else unseen, output)
        files[character.character_id] = shared[key]
    return files


def check_chapters(roster: Roster, world: World, cards: Collection[str]) -> Iterator[str]:
    """Yield notices of what limits the characters' view.

    Raises `BadInput` if a character stops at a chapter, and a file may lie on either side of it.
    The files in `cards` need no chapter.
    """
    dated_works = {line.work for line in roster.lines if line.chapter is not None}
    undated_files: dict[str, set[str]] = defaultdict(set)
    dated_files = {line.file for line in roster.lines if line.chapter is not None}
    for line in roster.lines:
        if line.file not in dated_files and line.file not in cards:
            undated_files[line.work].add(line.file)
    held_back: dict[int, list[str]] = defaultdict(list)
    for character in roster.chosen:
        works = roster.works(character)
        last_chapter = Knowledge(character, world.entries_of(works)).last_chapter
        if last_chapter is None:
            continue
        # With no chapters at all, the scenes that tell a secret are hidden instead.
        if character.as_of is None and dated_works.isdisjoint(works):
            continue
        if undated := {file for work in works for file in undated_files[work]}:
            raise _undated_error(sorted(undated), character.name, last_chapter)
        if character.as_of is None:
            held_back[last_chapter + 1].append(character.name)
    for chapter, names in held_back.items():
        yield (
            f"{_listed(list(dict.fromkeys(names)))}: nothing from chapter {chapter} on is used, "
            "since a secret comes out there. `as_of` sets a character's chapter."
        )


def _undated_error(files: Sequence[str], name: str, last_chapter: int) -> BadInput:
    return BadInput(
        f"{_listed(files)}: no chapter is known, and {name} must see nothing after chapter "
        f"{last_chapter}. Give each file a source with its `chapter`, and with the `work` of the "
        "others if they state one. Chapter 0 is seen by everyone."
    )


def _write(
    lines: Sequence[Line], knowledge: Knowledge, unseen: Collection[tuple[str, str]], output: Output
) -> CharacterFiles:
    speeches = [line for line in lines if (line.work, line.speaker) in unseen]
    lines = visible_lines(lines, unseen)
    seen = list(filter(knowledge.sees, lines))
    is_fixed = knowledge.character.as_of is not None
    later = list(filter(knowledge.may_be_puzzled_by, lines)) if is_fixed else []
    script = SharedFile.of(output, Line, seen)
    lore = _lore_as_narration(knowledge)
    barred = sorted(knowledge.barred_ids)
    return CharacterFiles(
        limits=digest(knowledge.last_chapter, barred) if barred or len(seen) < len(lines) else "",
        script=script,
        profile_script=SharedFile.of(output, Line, [*lore, *seen]) if lore else script,
        left_out=SharedFile.of(output, Line, speeches) if speeches else None,
        later=SharedFile.of(output, Line, later) if later else None,
        entries=SharedFile.of(output, Entry, knowledge.entries) if knowledge.entries else None,
    )


def _lore_as_narration(knowledge: Knowledge) -> list[Line]:
    blank = Line("", knowledge.character.work, "Lore", -1, None, "", "", 0)
    return [
        replace(blank, line_id=entry.id, text=entry.text)
        for entry in knowledge.lore
        if entry.known_by is None and not entry.stated_facts
    ]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMES_IN_NOTICE
    return ", ".join(names[:_MAX_NAMES_IN_NOTICE]) + (f" and {more} more" if more > 0 else "")
