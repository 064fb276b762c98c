"""The folder of a `cards` export: each card as it came in, with what was learnt, less secrets."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from ....schemas.job import Job
from ....schemas.records import Character, Line
from ...characters.published import read_characters
from ...characters.system_prompt import published_system_prompts
from ...filters.ranking import ReplyRanking
from ...filters.work_index import WorkIndex
from ...sources.card_fields import Card
from ...sources.cards import is_example
from ...store.output import Output
from ...store.tables import scan_table
from ..export_stats import ExportStats
from ..exported_rows import ExportedRows
from ..redaction import Redactor, redactors
from ..row_io import Row
from .additions import CREATOR_NOTES, add_examples, add_lore, add_profile, link_lorebook
from .card_files import write_card_files
from .card_redaction import CardRedaction
from .examples import EXAMPLES_PER_CARD, best_examples, read_candidates
from .source_cards import card_data, outer_fields, read_source_cards

_MAX_CARDS_NAMED = 50
_README = f"""\
# Character cards

Exported with rolecast. `NAME.png` holds a card in versions 2 and 3, and is what most front ends
import. `NAME.json` is version 2, and `v3/` has version 3.

{CREATOR_NOTES}"""


def write_character_cards(
    job: Job, rows: ExportedRows, folder: Path, character_ids: Collection[str] | None = None
) -> ExportStats:
    """Write a card for each character, or each of these, who has a description or an example."""
    output = rows.output
    if character_ids is None:
        character_ids = set(rows.characters.select("character_id").collect()["character_id"])
    everyone = read_characters(output)
    cast = [each for each in everyone if each.character_id in character_ids]
    chapters = Counter(
        (each.work, each.name, each.language) for each in everyone if each.as_of is not None
    )
    redactor_of = redactors(job, output)
    source_cards = read_source_cards(job, output)
    system_prompts = published_system_prompts(output)
    candidates = read_candidates(rows.samples, character_ids)

    stats = ExportStats()
    omissions = []
    for character, work, own_examples in _with_lines(cast, output):
        character_id = character.character_id
        source = source_cards.get((character.work, character.name))
        redactor = redactor_of(character)
        ranking = ReplyRanking(character, work)
        examples = best_examples(candidates[character_id], ranking, redactor, own_examples)
        if not (source or character.description or examples):
            stats.left_out["characters with neither a description nor an example"] += 1
            continue
        data = card_data(source)
        add_profile(data, character, source, system_prompts.get(character_id, ""))
        add_examples(data, examples)
        add_lore(data, source, redactor.knowledge)
        has_other_chapters = chapters[character.work, character.name, character.language] > 1
        link_lorebook(data, character, has_other_chapters)
        left_out = _write_redacted(folder, character_id, data, source, redactor)
        stats.written["cards"] += 1
        stats.left_out.update(f"parts of cards that hold {what}" for what in left_out.values())
        if left_out:
            fields = ", ".join(f"{path} ({what})" for path, what in left_out.items())
            omissions.append(f"Left out of the card {character_id}: {fields}.")

    stats.notes += omissions[:_MAX_CARDS_NAMED]
    if unnamed := omissions[_MAX_CARDS_NAMED:]:
        stats.notes.append(f"Parts of {len(unnamed):,} more cards were left out likewise.")
    stats.notes.append(f"A card gains up to {EXAMPLES_PER_CARD} examples from the train split.")
    folder.mkdir(exist_ok=True)
    (folder / "README.md").write_text(_README, encoding="utf-8")
    return stats


def _with_lines(
    cast: Sequence[Character], output: Output
) -> Iterator[tuple[Character, WorkIndex, set[str]]]:
    """Yield each character with their work's train lines, and their card's example replies."""
    works = sorted({character.work for character in cast})
    table = scan_table(output, "lines").filter(pl.col("work").is_in(works)).collect()
    rows_by_work = table.partition_by("work", as_dict=True)
    by_work = sorted(cast, key=lambda character: character.work)
    for work, characters in groupby(by_work, key=lambda character: character.work):
        rows = rows_by_work.get((work,), table.clear())
        lines = [Line(**row) for row in rows.iter_rows(named=True)]
        examples: dict[str | None, set[str]] = defaultdict(set)
        for line in filter(is_example, lines):
            examples[line.speaker].add(line.text)
        index = WorkIndex([line for line in lines if line.split == "train"])
        for character in characters:
            yield character, index, examples[character.name]


def _write_redacted(
    folder: Path, name: str, data: Row, source: Card | None, redactor: Redactor
) -> dict[str, str]:
    """Write a card's files, and return what was left out of it, by field."""
    redaction = CardRedaction(redactor, source)
    data = redaction.redact(data)
    if not data["first_mes"] and "first_mes" in redaction.left_out and data["alternate_greetings"]:
        data["first_mes"] = data["alternate_greetings"].pop(0)
    outer = redaction.redact(outer_fields(source))
    write_card_files(folder, name, data, outer, source, is_redacted=bool(redaction.left_out))
    return redaction.left_out
