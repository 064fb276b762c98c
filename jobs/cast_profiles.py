"""The part of `rolecast cast` that shows a job's published profiles, with their source lines."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from ..engine.characters.published import read_characters
from ..engine.store.output import Output
from ..engine.store.table_files import is_intact
from ..engine.store.tables import scan_table
from ..engine.text.words import first_sentences
from ..schemas.records import Character

_MAX_PROFILES = 5
_QUOTATION_TOKENS = 30


def profile_blocks(output_folder: str, chosen: Sequence[Character]) -> list[str]:
    """Return a text for each of the first characters whom an output on this machine has."""
    if not Path(output_folder).is_dir():
        return []
    output = Output.at(output_folder)
    if not (is_intact(output, "characters") and is_intact(output, "lines")):
        return []
    by_id = {character.character_id: character for character in read_characters(output)}
    profiled = [by_id[each.character_id] for each in chosen if each.character_id in by_id]
    shown = profiled[:_MAX_PROFILES]
    quotations = _quotations(output, shown)
    blocks = ["\n".join(_profile_lines(character, quotations)) for character in shown]
    if len(profiled) > len(shown):
        blocks.append("For another character's profile, add --set 'cast.names=[NAME]'.")
    return blocks


def _quotations(output: Output, characters: Sequence[Character]) -> dict[str, str]:
    """Return the place and opening of each line that a fact cites, by its id."""
    ids = [line_id for each in characters for fact in each.facts for line_id in fact.line_ids]
    quotations = {}
    cited = scan_table(output, "lines").filter(pl.col("line_id").is_in(ids)).collect()
    for line in cited.iter_rows(named=True):
        speaker = f"{line['speaker']}: " if line["speaker"] else ""
        opening = first_sentences(" ".join(line["text"].split()), _QUOTATION_TOKENS)
        place = f"{Path(line['file']).name}:{line['file_line']}"
        quotations[line["line_id"]] = f"{place}  {speaker}{opening}"
    return quotations


def _profile_lines(character: Character, quotations: Mapping[str, str]) -> Iterator[str]:
    yield f"{character.name}, as last generated"
    for text in (character.description, character.style or character.habits):
        if text:
            yield f"  {text}"
    if character.catchphrases:
        yield f"  Catchphrases: {' / '.join(character.catchphrases)}"
    for fact in character.facts:
        yield f"  - {fact.text} ({fact.kind})"
        yield from (f"      {quotations[each]}" for each in fact.line_ids if each in quotations)
