"""Taking the secrets and held-out lines out of every field of a card."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...sources.card_fields import Card, as_text
from ...sources.cards import lorebook, read_card
from ...sources.lore import is_marked_secret
from ..redaction import HELD_OUT, SECRET, Redactor
from ..row_io import Row
from .source_cards import GREETING_LISTS

_EXAMPLE_START = re.compile(r"(?=<START>|END_OF_DIALOG)", re.IGNORECASE)
_LINE_START = re.compile(r"(?<=\n)")
_TURN_START = re.compile(r"^(?=[^\n:：]{1,40}[:：])", re.MULTILINE)


class CardRedaction:
    """Redacts one card. A greeting, example or lorebook entry goes whole, and else a sentence."""

    def __init__(self, redactor: Redactor, source: Card | None) -> None:
        self._redactor = redactor
        self._source = source
        self.left_out: dict[str, str] = {}
        """`SECRET` or `HELD_OUT`, by the path of the field that held it."""

    def redact(self, value: Any, path: str = "") -> Any:
        """Return a card's JSON value without what may not be shown."""
        key = path.rpartition(".")[2]
        if isinstance(value, dict):
            prefix = f"{path}." if path else ""
            return {name: self.redact(item, f"{prefix}{name}") for name, item in value.items()}
        if isinstance(value, list):
            return list(self._redact_items(value, path, key))
        if not isinstance(value, str) or path == "name":
            return value
        if key == "mes_example":
            return self._redact_examples(value, path)
        if not self._note(path, self._redactor.objection(value)):
            return value
        return "" if key == "first_mes" else self._redactor.redact(value)

    def _redact_items(self, items: list[Any], path: str, key: str) -> Iterator[Any]:
        for index, item in enumerate(items):
            item_path = f"{path}[{index}]"
            if key == "entries" and isinstance(item, dict):
                objection = self._objection_to_entry(item)
            elif key in (*GREETING_LISTS, "tags", "keys") and isinstance(item, str):
                objection = self._redactor.objection(item)
            else:
                objection = None
            if not self._note(item_path, objection):
                yield self.redact(item, item_path)

    def _objection_to_entry(self, entry: Row) -> str | None:
        """A mark of secrecy is enough, since no run reads an entry that is switched off."""
        texts = [as_text(entry.get(key)) for key in ("content", "name", "comment")]
        if any(map(is_marked_secret, texts)) and not self._has_come_out(entry):
            return SECRET
        return self._redactor.objection(texts[0])

    def _has_come_out(self, entry: Row) -> bool:
        """Return whether the character may tell what an entry says, at their chapter."""
        texts = [as_text(entry.get("content"))]
        if self._source:
            fields = {**self._source.fields, "character_book": {"entries": [entry]}}
            texts += [read.text for read in lorebook(replace(self._source, fields=fields))]
        one_line = [" ".join(text.split()) for text in texts]
        lore = self._redactor.knowledge.lore
        return any(text.startswith(known.text) for text in one_line for known in lore)

    def _redact_examples(self, text: str, path: str) -> str:
        start = _EXAMPLE_START if _EXAMPLE_START.search(text) else _LINE_START
        examples = [example for example in start.split(text) if example]
        kept = [
            example
            for index, example in enumerate(examples)
            if not self._note(f"{path}[{index}]", self._objection_to_example(example))
        ]
        return text if len(kept) == len(examples) else "".join(kept).rstrip()

    def _objection_to_example(self, example: str) -> str | None:
        # The words of a question and of its answer may add up to a secret that neither tells.
        objections = map(self._redactor.objection, _TURN_START.split(example))
        if objection := next(filter(None, objections), None):
            return objection
        if not (self._source and self._redactor.held_out_lines):
            return None
        # A line may be too short to count as quoted, so the example is read as the source was.
        fields = {"description": self._source.name, "nickname": self._source.text("nickname")}
        script = read_card(replace(self._source, fields=fields | {"mes_example": example}))
        is_held_out = any(
            line.speaker == self._source.name and line.text in self._redactor.held_out_lines
            for line in script.lines
        )
        return HELD_OUT if is_held_out else None

    def _note(self, path: str, objection: str | None) -> bool:
        """Record an objection, and return whether there is one."""
        if objection:
            self.left_out[path] = objection
        return objection is not None
