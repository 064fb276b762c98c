"""The `cards` format: a version 2 character card for each character."""

import re
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

import polars as pl

from ..characters.system_prompt import published_system_prompts
from ..datasets.masked_turns import masked_turns
from ..text.words import strip_thoughts
from ..training.card import limitations_text
from .export_stats import ExportStats
from .exported_rows import ExportedRows
from .row_io import Row, stream_rows, write_json

_EXAMPLES_PER_CARD = 5
# Examples are short because front ends send them with every turn.
_MAX_EXAMPLE_CHARS = 1200
_CREATOR_NOTES = limitations_text("The examples and any drafted description are")
_EXTENSION_COLUMNS = ("character_id", "work", "language", "aliases", "catchphrases", "machine")
_SENTENCE_PIECE = re.compile(r"[a-z]|I\b[^.!?]*$")
# At these a front end would expand a macro, or start a new turn or example.
_FRONT_END_MARKUP = re.compile(
    r"\{\{|<(?:start|bot|char|user)>|END_OF_DIALOG|^\s*(?:user|you)\s*[:：]", re.I | re.M
)


def write_character_cards(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write a card for each character who has a description or an example."""
    stats = ExportStats()
    system_prompts = published_system_prompts(rows.output)
    examples_by_character = _choose_examples(rows)
    for character in stream_rows(rows.characters):
        character_id = character["character_id"]
        examples = examples_by_character.get(character_id, [])
        if not character["description"] and not examples:
            stats.left_out["characters with neither a description nor an example"] += 1
            continue
        card = _build_card(character, system_prompts.get(character_id, ""), examples)
        write_json(folder / f"{character_id}.json", card)
        stats.written["cards"] += 1
    stats.notes.append(
        f"A card has up to {_EXAMPLES_PER_CARD} short examples, all from the train split."
    )
    readme = f"# Character cards\n\nVersion 2 cards, exported with rolecast.\n\n{_CREATOR_NOTES}"
    (folder / "README.md").write_text(readme, encoding="utf-8")
    return stats


def _build_card(character: Row, system_prompt: str, examples: list[str]) -> Row:
    # A counted catchphrase may be a piece of a sentence, such as "I suppose" or "by the way".
    phrases = character["catchphrases"] or ()
    greetings = [phrase for phrase in phrases if not _SENTENCE_PIECE.match(phrase)]
    extension = {column: character[column] for column in _EXTENSION_COLUMNS}
    data = {
        "name": character["name"],
        "description": character["description"] or "",
        "personality": "",
        "scenario": "",
        "first_mes": greetings[0] if greetings else "",
        "mes_example": "\n".join(examples),
        "creator_notes": _CREATOR_NOTES,
        "system_prompt": system_prompt,
        "post_history_instructions": "",
        "alternate_greetings": [],
        "tags": [character["work"]],
        "creator": "",
        "character_version": "",
        "extensions": {"rolecast": {"version": 1} | extension},
    }
    return {"spec": "chara_card_v2", "spec_version": "2.0", "data": data}


def _choose_examples(rows: ExportedRows) -> dict[str, list[str]]:
    """Return each character's first usable train samples, taken from each recipe in turn."""
    train = rows.samples.filter(pl.col("split") == "train")
    usable: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for sample in stream_rows(train.select("character_id", "recipe", "messages", "meta")):
        examples = usable[sample["character_id"]][sample["recipe"]]
        if len(examples) < _EXAMPLES_PER_CARD:
            example = _format_example(sample)
            if example:
                examples.append(example)

    chosen = {}
    for character_id, by_recipe in usable.items():
        interleaved = chain.from_iterable(zip_longest(*by_recipe.values()))
        examples = [example for example in interleaved if example is not None]
        chosen[character_id] = examples[:_EXAMPLES_PER_CARD]
    return chosen


def _format_example(sample: Row) -> str | None:
    """Return a sample in a card's example syntax, or None if it is too long or holds markup."""
    if masked_turns(sample["meta"]):
        return None
    turns = []
    for message in sample["messages"]:
        if message["role"] == "assistant":
            turns.append(("{{char}}", strip_thoughts(message["content"])))
        elif message["role"] != "system":
            turns.append(("{{user}}", message["content"]))
    all_text = "\n".join(text for _, text in turns)
    if len(all_text) > _MAX_EXAMPLE_CHARS or _FRONT_END_MARKUP.search(all_text):
        return None
    return "\n".join(["<START>", *(f"{speaker}: {text}" for speaker, text in turns)])
