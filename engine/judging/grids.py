"""Figures laid out in rows and columns, for the terminal and the report alike."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table

from .intervals import FEWEST_GROUPS, Estimate


@dataclass(frozen=True)
class Cell:
    """A figure in words. At `level`, if it has one, the two sides are even."""

    text: str
    estimate: Estimate
    level: float | None = None


@dataclass(frozen=True)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


def cell(found: Estimate, style: str = ".1f", unit: int = 100) -> Cell:
    head = f"{found.mean * unit:{style}}  n={found.n}"
    if found.low is None or found.high is None:
        return Cell(f"{head}\nfew groups", found)
    return Cell(f"{head}\n{found.low * unit:{style}} to {found.high * unit:{style}}", found)


def footnote(blocks: Iterable[str | Grid]) -> str:
    """What the ranges in these blocks mean."""
    rows = (row for block in blocks if isinstance(block, Grid) for row in block.rows)
    note = "Ranges are 95% bootstrap intervals over groups; n counts questions."
    if any(isinstance(one, Cell) and one.estimate.low is None for row in rows for one in row):
        note += (
            f" `few groups`: with under {FEWEST_GROUPS} groups an interval is unreliable, so none "
            "is given and the figure shows nothing by itself. It takes more questions to get one."
        )
    return note


def render_blocks(blocks: Iterable[str | Grid]) -> str:
    return "\n\n".join(
        textwrap.fill(block, 96) if isinstance(block, str) else _drawn(block) for block in blocks
    )


def _drawn(grid: Grid) -> str:
    table = Table(*grid.headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in grid.rows:
        table.add_row(*(one if isinstance(one, str) else one.text for one in row))
    text = StringIO()
    Console(file=text, width=200, color_system=None, markup=False, emoji=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
