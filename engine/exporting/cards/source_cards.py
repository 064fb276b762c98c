"""Finding the cards that an output's characters came in as, and bringing them to one shape."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import polars as pl

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ...cast.roster import list_speakers
from ...sources.card_fields import Card, as_list
from ...sources.read import read_sources
from ...store.output import Output
from ...store.tables import scan_table
from ..row_io import Row

TEXT_FIELDS = (
    "name", "description", "personality", "scenario", "first_mes", "mes_example", "creator_notes",
    "system_prompt", "post_history_instructions", "creator", "character_version",
)  # fmt: skip
GREETING_LISTS = ("alternate_greetings", "group_only_greetings")
# The scenes into which a card is read. In a work of several files, its name stands before them.
_CARD_SCENE = r"(?:^|, )(?:Lore|Greeting \d+|Example \d+)(?: \(\d+\))?$"


def read_source_cards(job: Job, output: Output) -> dict[tuple[str, str], Card]:
    """Return the sources' cards by work and name. An output that has none needs no sources."""
    is_of_card = pl.col("scene").str.contains(_CARD_SCENE)
    if not scan_table(output, "lines").select(is_of_card.any()).collect().item():
        return {}
    skipped = [Path(str(output.root)), *job.own_files]
    try:
        roster = list_speakers(read_sources(job.sources, job.folder, skipped), job.cast)
    except BadInput as error:
        raise BadInput(f"a card is exported from the one that came in, but {error}") from None
    cards = {(speaker.work, speaker.name): roster.card(speaker) for speaker in roster.speakers}
    return {key: card for key, card in cards.items() if card}


def card_data(card: Card | None) -> Row:
    """Return a copy of all a card's fields, with those that the formats require filled in."""
    data = deepcopy({**card.fields, **_written_fields(card)}) if card else {}
    for key in TEXT_FIELDS:
        if not isinstance(data.get(key), str):
            value = card.fields.get(key) if card else None
            data[key] = "" if value is None else str(value)
    for key in ("tags", *GREETING_LISTS):
        if not isinstance(data.get(key), list):
            data[key] = list(as_list(card.fields.get(key))) if card else []
    data["extensions"] = _as_object(data.get("extensions"))
    if book := _as_object(data.pop("character_book", None)):
        entries = [_as_object(entry) for entry in as_list(book.get("entries"))]
        entries = [lorebook_entry(number, entry) for number, entry in enumerate(entries)]
        data["character_book"] = {"extensions": {}} | book | {"entries": entries}
    return data


def outer_fields(card: Card | None) -> Row:
    """Return what a card has beside `data`: a front end's own keys, and copies for version 1."""
    if card is None or not isinstance(card.raw.get("data"), dict):
        return {}
    return {
        key: deepcopy(value)
        for key, value in card.raw.items()
        if key not in ("spec", "spec_version", "data")
    }


def lorebook_entry(position: int, fields: Row) -> Row:
    """Return an entry of a lorebook with the fields that the formats require."""
    required = {"keys": [], "content": "", "enabled": True, "insertion_order": position}
    return required | {"use_regex": False, "extensions": {}} | fields


def _written_fields(card: Card) -> Row:
    """Return a card's fields under their own names. A row's other columns are no card's fields."""
    if card.row is not None and "spec" not in card.raw:
        return {}
    fields = card.raw["data"] if isinstance(card.raw.get("data"), dict) else card.raw
    return {key: value for key, value in fields.items() if key not in ("spec", "spec_version")}


def _as_object(value: Any) -> Row:
    return value if isinstance(value, dict) else {}
