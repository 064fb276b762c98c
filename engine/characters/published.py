"""Reading characters and their lines back from the published tables."""

import orjson
import polars as pl

from ...schemas.records import Character, Fact, Line
from ..cast.roster import Roster
from ..store.output import Output
from ..store.tables import scan_table, table_metadata

_JOINED_WORKS_KEY = b"rolecast.joined_works"


def read_characters(output: Output) -> list[Character]:
    """Return the published cast, in the order of their ids."""
    rows = scan_table(output, "characters").sort("character_id").collect()
    characters = []
    for row in rows.iter_rows(named=True):
        row["aliases"] = tuple(row["aliases"] or ())
        row["catchphrases"] = tuple(row["catchphrases"] or ())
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


def read_script(output: Output, *works: str) -> list[Line]:
    """Return the published lines of these works, in order, without those that are held out."""
    return [line for line in read_all_lines(output, *works) if not line.held_out]


def read_all_lines(output: Output, *works: str) -> list[Line]:
    """Return the published lines of these works with the held-out ones, which are for judging."""
    lines = scan_table(output, "lines")
    rows = pl.concat(lines.filter(work=work) for work in works).collect()
    return [Line(**row) for row in rows.iter_rows(named=True)]
