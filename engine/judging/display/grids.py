"""Tables of estimates, in a form that both the terminal and the HTML report can show."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table

from ..intervals import MIN_GROUPS, MeanEstimate

PARAGRAPH_WIDTH = 96
_MAX_TABLE_WIDTH = 200


@dataclass(frozen=True)
class Cell:
    """An estimate with its text. `level` is the value at which two compared sides are even."""

    text: str
    estimate: MeanEstimate
    level: float | None = None


@dataclass(frozen=True)
class Grid:
    """A table whose cells are plain text or estimates."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


Block = str | Grid
"""A paragraph or a table."""


def estimate_cell(estimate: MeanEstimate, format_spec: str = ".1f", factor: int = 100) -> Cell:
    """Format a mean and its count above its interval. By default, they are percentages."""

    def number(value: float) -> str:
        # The `z` keeps a small negative value from being written as -0.0.
        return format(value * factor, format_spec.replace(".", "z."))

    if estimate.low is None or estimate.high is None:
        interval = "few groups"
    else:
        interval = f"{number(estimate.low)} to {number(estimate.high)}"
    return Cell(f"{number(estimate.mean)}  n={estimate.n}\n{interval}", estimate)


def comparison_label(estimate: MeanEstimate, level: float, *, lower_is_better: bool = False) -> str:
    """Return `better` or `worse` if the whole interval is on one side of `level`, or `unclear`."""
    if estimate.above(level):
        return "worse" if lower_is_better else "better"
    if estimate.below(level):
        return "better" if lower_is_better else "worse"
    return "unclear"


def interval_footnote(blocks: Iterable[Block]) -> str:
    """Explain the intervals in these blocks, and why any is missing."""
    grids = [block for block in blocks if isinstance(block, Grid)]
    cells = [cell for grid in grids for row in grid.rows for cell in row if isinstance(cell, Cell)]
    note = "Ranges are 95% bootstrap intervals over groups; n counts questions."
    if any(cell.estimate.low is None for cell in cells):
        note += (
            f" `few groups`: with under {MIN_GROUPS} groups an interval is unreliable, so none "
            "is given and the figure shows nothing by itself. It takes more questions to get one."
        )
    return note


def render_blocks(blocks: Iterable[Block]) -> str:
    """Lay out paragraphs and tables as plain text."""
    return "\n\n".join(
        textwrap.fill(block, PARAGRAPH_WIDTH) if isinstance(block, str) else _render_grid(block)
        for block in blocks
    )


def _render_grid(grid: Grid) -> str:
    table = Table(*grid.headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in grid.rows:
        table.add_row(*(cell if isinstance(cell, str) else cell.text for cell in row))
    text = StringIO()
    console = Console(
        file=text, width=_MAX_TABLE_WIDTH, color_system=None, markup=False, emoji=False
    )
    console.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
