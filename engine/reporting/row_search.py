"""Searching every sample, reject and source line of an output, for the page of `review`."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from ..review.decisions import Decisions, ids_with
from ..store.output import Output
from .doubts import doubtful_first, find_doubts
from .phrase_search import TURN_BREAK, fold, phrase_pattern
from .queries import scan_or_empty
from .shown_rows import (
    RowWriter,
    SourceLine,
    lines_by_id,
    lore_notes,
    scan_lines,
    scan_rows,
    shown_line,
)
from .withheld import Withheld

_PAGE_SIZE = 30
_IS_SAMPLE = pl.col("reason").is_null()
_SHOWN = {"samples": _IS_SAMPLE, "rejects": ~_IS_SAMPLE, "all": pl.lit(True)}
_SPOKEN = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] != "system").struct["content"]
)
_ROW_TEXT = pl.concat_str(
    _SPOKEN.list.join(TURN_BREAK), "detail", separator=TURN_BREAK, ignore_nulls=True
)


@dataclass(frozen=True)
class Query:
    """What the page asks for. An empty field filters nothing."""

    q: str = ""
    """A phrase, or a row's id."""
    show: Literal["samples", "rejects", "all", "lines"] = "samples"
    character: str = ""
    recipe: str = ""
    split: str = ""
    reason: str = ""
    decision: Literal["", "none", "approve", "edit", "reject"] = ""
    after: int = -1
    """The `next` of the page before. Unlike an offset, it holds while decisions change a list."""


class RowSearch:
    """One version of an output's tables, in memory, so that a run may replace them meanwhile."""

    def __init__(self, output: Output) -> None:
        self._rows = pl.concat(scan_rows(output, name) for name in ("samples", "rejects")).collect()
        rows = self._rows.lazy().with_row_index("row")
        keys = rows.select(
            "row", "id", "character_id", "recipe", "split", "reason", folded=fold(_ROW_TEXT)
        ).collect(engine="streaming")
        doubts = find_doubts(rows.filter(_IS_SAMPLE))
        self._keys = doubtful_first(keys, doubts).with_row_index("place")
        lines = scan_lines(output).with_columns(folded=fold(pl.col("text")))
        self._lines = lines.with_row_index("place").collect()
        self._characters = scan_or_empty(output, "characters").collect()
        self._lore = lore_notes(output, with_secrets=True)

    def search(self, query: Query, decisions: Decisions) -> dict[str, Any]:
        """Return a page of what a query finds, and how many samples, rejects and lines it finds."""
        keys = self._matching_rows(query, decisions)
        lines = self._matching_lines(query)
        samples = keys["reason"].null_count()
        found = {"samples": samples, "rejects": len(keys) - samples, "lines": len(lines)}
        listed = lines if query.show == "lines" else keys.filter(_SHOWN[query.show])
        later = listed.filter(pl.col("place") > query.after)
        page = later.head(_PAGE_SIZE)
        result = {"found": found, "next": page["place"][-1] if len(later) > len(page) else None}
        if query.show == "lines":
            fields = page.select(SourceLine._fields).iter_rows()
            return result | {"lines": [shown_line(SourceLine(*line)) for line in fields]}
        rows = [
            self._rows.row(row, named=True) | {"doubts": doubts}
            for row, doubts in page.select("row", "doubts").iter_rows()
        ]
        writer = self._writer([line for row in rows for line in row["evidence"] or ()])
        shown = [writer.row(row, decisions.by_id.get(row["id"])) for row in rows]
        return result | {"rows": shown, "lines": writer.lines, "prompts": writer.prompts}

    def ids(self, query: Query, decisions: Decisions) -> list[str]:
        """Return the ids of all the rows that a query finds."""
        if query.show == "lines":
            return []
        keys = self._matching_rows(query, decisions).filter(_SHOWN[query.show])
        return keys["id"].unique(maintain_order=True).to_list()

    def profile(self, character_id: str) -> dict[str, Any]:
        """Return a character's whole profile, with the lines that its facts rest on."""
        character = self._character(character_id)
        facts = character.get("facts") or []
        writer = self._writer([line for fact in facts for line in fact["line_ids"]])
        return {
            "description": character.get("description"),
            "catchphrases": character.get("catchphrases") or [],
            "facts": writer.facts(facts),
            "lines": writer.lines,
        }

    def _character(self, character_id: str) -> dict[str, Any]:
        return next(self._characters.filter(character_id=character_id).iter_rows(named=True), {})

    def _writer(self, line_ids: list[str]) -> RowWriter:
        return RowWriter(lines_by_id(self._lines.lazy(), line_ids), self._lore, Withheld(None))

    def _matching_rows(self, query: Query, decisions: Decisions) -> pl.DataFrame:
        columns = {
            "character_id": query.character,
            "recipe": query.recipe,
            "split": query.split,
            "reason": query.reason,
        }
        conditions = [pl.col(name) == value for name, value in columns.items() if value]
        if query.decision == "none":
            conditions.append(~_has_id(list(decisions.by_id)))
        elif query.decision:
            conditions.append(_has_id(ids_with(decisions.by_id, query.decision)))
        keys = self._keys.filter(conditions) if conditions else self._keys
        if not query.q.strip():
            return keys
        holds_phrase = _phrase_condition(query.q)
        if phrase_pattern(query.q) is None:
            texts = self._rows.select(text=_ROW_TEXT)["text"]
            keys = keys.with_columns(texts.gather(keys["row"]))
        edits = _edited_texts(decisions)
        as_published = holds_phrase & ~_has_id(edits["id"].to_list())
        as_edited = _has_id(edits.filter(holds_phrase)["id"].to_list())
        return keys.filter(as_published | as_edited | (pl.col("id") == query.q.strip()))

    def _matching_lines(self, query: Query) -> pl.DataFrame:
        lines = self._lines
        if query.character:
            character = self._character(query.character)
            names = [character.get("name", ""), *(character.get("aliases") or ())]
            lines = lines.filter(pl.col("speaker").is_in(names), work=character.get("work", ""))
        return lines.filter(_phrase_condition(query.q)) if query.q.strip() else lines


def _phrase_condition(phrase: str) -> pl.Expr:
    """A query without words, such as `*`, is sought as it is, in the column `text`."""
    if pattern := phrase_pattern(phrase):
        return pl.col("folded").str.contains(pattern)
    return pl.col("text").str.contains(phrase.strip(), literal=True)


def _has_id(ids: list[str]) -> pl.Expr:
    return pl.col("id").is_in(pl.Series(ids, dtype=pl.String).implode())


def _edited_texts(decisions: Decisions) -> pl.DataFrame:
    texts = [
        (sample_id, TURN_BREAK.join(turn["content"] for turn in turns))
        for sample_id, turns in decisions.edits.items()
    ]
    edits = pl.DataFrame(texts, {"id": pl.String, "text": pl.String}, orient="row")
    return edits.with_columns(folded=fold(pl.col("text")))
