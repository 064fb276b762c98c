"""Reading characters and their lines back from the published tables."""

from collections.abc import Callable
from dataclasses import dataclass, field

import orjson
import polars as pl

from ...schemas.records import Character, Fact, Line
from ..cast.roster import Roster
from ..lore.knowledge import Knowledge
from ..lore.published import read_published_lore
from ..store.output import Output
from ..store.table_files import table_metadata
from ..store.tables import scan_table
from .stretches import visible_lines

_JOINED_WORKS_KEY = b"rolecast.joined_works"
_SPLIT_KEY = b"rolecast.split"


@dataclass(frozen=True)
class PublishedSplit:
    """What the metadata of `lines` says about the split, beside its columns."""

    canon_share: float = 0
    """The share that is held out for likeness. If `splits.canon` is higher, only `generate
    --redraft` applies it: the output is older than the split, or was made with a lower share."""
    unseen: list[tuple[str, str]] = field(default_factory=list)
    """The work and name of each speaker whose speeches only their own prompts may show."""

    def as_metadata(self) -> dict[bytes, bytes]:
        """Return it in the form that `read_published_split` reads."""
        return {_SPLIT_KEY: orjson.dumps(self)}


def read_published_split(output: Output) -> PublishedSplit:
    """Return the split of the published lines. Older tables have nothing held out."""
    fields = orjson.loads(table_metadata(output, "lines").get(_SPLIT_KEY, b"{}"))
    unseen = [(work, name) for work, name in fields.get("unseen", ())]
    return PublishedSplit(fields.get("canon_share", 0), unseen)


def read_characters(output: Output) -> list[Character]:
    """Return the published cast, in the order of their ids."""
    rows = scan_table(output, "characters").sort("character_id").collect()
    characters = []
    for row in rows.iter_rows(named=True):
        row["aliases"] = tuple(row["aliases"] or ())
        row["catchphrases"] = tuple(row["catchphrases"] or ())
        row["tags"] = tuple(row["tags"] or ())
        row["meta"] = orjson.loads(row["meta"] or "{}")
        row["facts"] = tuple(
            Fact(fact["kind"], fact["text"], tuple(fact["line_ids"])) for fact in row["facts"] or ()
        )
        characters.append(Character(**row))
    return characters


def joined_works_metadata(roster: Roster) -> dict[bytes, bytes]:
    """Return the metadata of `characters`: the works of each one who speaks in several."""
    works = {character.character_id: roster.works(character) for character in roster.chosen}
    joined = {character_id: titles for character_id, titles in works.items() if len(titles) > 1}
    return {_JOINED_WORKS_KEY: orjson.dumps(joined)} if joined else {}


def read_joined_works(output: Output) -> dict[str, list[str]]:
    """Return, by id, all the works of each character whom the job joined across works."""
    return orjson.loads(table_metadata(output, "characters").get(_JOINED_WORKS_KEY, b"{}"))


def knowledge_reader(output: Output) -> Callable[[Character], Knowledge]:
    """Return a function that gives what a published character knows."""
    lore = read_published_lore(output)
    joined = read_joined_works(output) if lore.world.entries else {}
    return lambda character: lore.knowledge_of(
        character, joined.get(character.character_id, [character.work])
    )


def read_knowledge(output: Output, character: Character) -> Knowledge:
    """Return what one published character knows."""
    return knowledge_reader(output)(character)


def read_script_of(output: Output, character: Character) -> list[Line]:
    """Return the lines of a character's works that their prompts may hold."""
    works = read_joined_works(output).get(character.character_id, [character.work])
    return list(filter(read_knowledge(output, character).sees, read_script(output, *works)))


def read_script(output: Output, *works: str) -> list[Line]:
    """Return the published lines of these works, in order, without the canon stretches."""
    return visible_lines(read_all_lines(output, *works))


def read_all_lines(output: Output, *works: str) -> list[Line]:
    """Return the published lines of these works with the held-out ones, which are for judging."""
    lines = scan_table(output, "lines")
    rows = pl.concat(lines.filter(work=work) for work in works).collect()
    return [Line(**row) for row in rows.iter_rows(named=True)]
