"""The SQL conditions of `--only` and `--redo`, and the columns that they may name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import orjson
import polars as pl

from ...schemas.errors import BadInput
from ...schemas.section import nearest_name
from ..store.output import Output
from ..store.tables import scan_table

_TOKEN = re.compile(
    r"""(?P<text>(?<!\w)'(?:[^']|'')*')|(?P<name>"[^"]*"|\w+)"""
    r"|(?!--|/\*)[-+*/%<>=!~^|&?@#.,:()\[\]\s]"
)
# Polars opens the files of a subquery as soon as it has parsed one.
_READS_TABLES = re.compile(r'select|"?(?:read|scan)_(?:csv|parquet|ipc|n?d?json)"?', re.IGNORECASE)
_EXAMPLES = "Examples: character = 'Luna', source_id IN ('7', '12'), 'vampire' = ANY(tags)."
_MESSAGES = pl.col("messages").list
_FIRST_QUESTION = _MESSAGES.eval(
    pl.element().filter(pl.element().struct["role"] == "user").struct["content"]
).list.first()
_ALL_REPLIES = _MESSAGES.eval(
    pl.element().filter(pl.element().struct["role"] == "assistant").struct["content"]
).list.join("\n")


@dataclass(frozen=True)
class Condition:
    """A Polars SQL condition, with the flag that gave it. Any mistake raises `BadInput`."""

    flag: str
    sql: str

    def __post_init__(self) -> None:
        self._expression()

    def select(
        self, rows: pl.LazyFrame, characters: pl.DataFrame, columns: Sequence[str], what: str
    ) -> pl.DataFrame:
        """Return some columns of the rows that match, and raise if none does.

        The condition also sees the columns of each row's character, by its `character_id`.
        """
        expression = self._expression()
        named = expression.meta.root_names()
        known = rows.collect_schema().names()
        cast = _cast_columns(characters)
        own_columns = _users_columns(characters)
        for name in named:
            if name not in (*known, *cast.columns):
                if name not in own_columns:
                    raise self._unknown_column(name, [*cast.columns, *known, *own_columns])
                cast = cast.with_columns(pl.Series(name, own_columns[name], pl.String))
        cast = cast.drop({*known} - {"character_id"}, strict=False)
        joined = rows.join(cast.lazy(), on="character_id", how="left", maintain_order="left")
        try:
            matched = joined.filter(expression).select(columns).collect()
        except pl.exceptions.PolarsError as error:
            raise self._mistake(f"{_first_line(error)}. {_EXAMPLES}") from None
        if matched.is_empty():
            raise self._mistake(f"it matches no {what}. Letter case counts, except with ILIKE.")
        return matched

    def published_samples(self, output: Output, *columns: str) -> pl.DataFrame:
        """Return some columns of the published samples that match."""
        samples = scan_table(output, "samples")
        samples = samples.with_columns(question=_FIRST_QUESTION, reply=_ALL_REPLIES)
        return self.select(samples, scan_table(output, "characters").collect(), columns, "sample")

    def _expression(self) -> pl.Expr:
        self._check_tokens()
        try:
            # Without the brackets, a stray last word would pass for an alias.
            return pl.sql_expr(f"({self.sql})")
        except pl.exceptions.PolarsError:
            raise self._mistake(f"this is not an SQL condition. {_EXAMPLES}") from None

    def _check_tokens(self) -> None:
        position = 0
        while position < len(self.sql):
            token = _TOKEN.match(self.sql, position)
            if token is None:
                raise self._mistake(
                    f"cannot read it from {self.sql[position:][:20]!r} on. Write a quote inside a "
                    "text twice, as in 'O''Brien'."
                )
            if token["name"] and _READS_TABLES.fullmatch(token["name"]):
                raise self._mistake("a condition cannot hold a query, or read a file.")
            position = token.end()

    def _unknown_column(self, name: str, known: Sequence[str]) -> BadInput:
        known = list(dict.fromkeys(known))
        nearest = nearest_name(name.lower(), known, min_similarity=0.75)
        hint = f"Did you mean {nearest}?" if nearest else "A text goes in single quotes."
        return self._mistake(f"there is no column {name}. {hint} Columns: {', '.join(known)}.")

    def _mistake(self, problem: str) -> BadInput:
        shown = self.sql if len(self.sql) <= 80 else f"{self.sql[:80]}..."
        return BadInput(f'{self.flag} "{shown}": {problem}')


def _cast_columns(characters: pl.DataFrame) -> pl.DataFrame:
    numbered = characters.with_row_index("character_number", offset=1).rename({"name": "character"})
    return numbered.select(
        "character", "character_id", "character_number", "source_id", "tags", "work", "language"
    )


def _users_columns(characters: pl.DataFrame) -> dict[str, list[str | None]]:
    """Return the other columns of the user's table of characters, as text."""
    columns: dict[str, list[str | None]] = {}
    for index, meta in enumerate(characters["meta"]):
        for name, value in orjson.loads(meta or "{}").items():
            if name not in columns:
                columns[name] = [None] * len(characters)
            is_text = value is None or isinstance(value, str)
            columns[name][index] = value if is_text else orjson.dumps(value).decode()
    return columns


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
