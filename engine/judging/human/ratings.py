"""`Ratings`: the records in `ratings.json`, and how they print as sentences and tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..display.grids import (
    Block,
    Cell,
    Grid,
    comparison_label,
    estimate_cell,
    interval_footnote,
    render_blocks,
)
from ..intervals import MeanEstimate
from ..scores import TIE
from .sheet_keys import FORMAT_VERSION, QUESTIONS

AUDIT_QUESTIONS = (*QUESTIONS["audit"], "all")
"""An audit's three questions, and `all` for a yes to each of them."""


@dataclass(frozen=True)
class HumanWinRate:
    """How often people preferred a candidate to its opponent. A tie counts as half."""

    split: str
    candidate: str
    opponent: str
    rate: MeanEstimate


@dataclass(frozen=True)
class AuditShare:
    """The share of yes on one of `AUDIT_QUESTIONS`. `recipe` is None for all samples."""

    recipe: str | None
    question: str
    share: MeanEstimate


@dataclass(frozen=True, kw_only=True)
class RaterAgreement:
    """How often two people gave the same answer or, with a `judge`, a person and that judge."""

    question: str
    judge: str | None
    share: MeanEstimate
    decided: MeanEstimate | None
    """The same where both chose a side of a pair, so that chance is one half."""
    alpha: float | None
    """Krippendorff's, for nominal data. None if all the answers are the same."""


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """What people found, and how far they agree with each other and the LLM judge."""

    format: int = FORMAT_VERSION
    raters: dict[str, int]
    """The number of raters, by kind of sheet."""
    answered: int
    blank: int
    wins: list[HumanWinRate]
    audit: list[AuditShare]
    agreement: list[RaterAgreement]
    warnings: list[str]
    weights: dict[str, str] = field(default_factory=dict)
    """The digest of each rated student's weights, as `judge` had last scored them."""
    notes: list[str] = field(default_factory=list)
    """Which ratings are withdrawn."""

    def __str__(self) -> str:
        return render_blocks(rating_blocks(self))


def rating_blocks(ratings: Ratings) -> list[Block]:
    """Return the warnings, the counts, the tables of wins, audit and agreement, and a footnote."""
    raters = ", ".join(f"{count} on {kind} sheets" for kind, count in ratings.raters.items())
    blocks = [
        *(f"Note: {note}" for note in ratings.notes),
        *(f"Warning: {warning}" for warning in ratings.warnings),
        f"Raters: {raters}. Answers: {ratings.answered}. Left empty: {ratings.blank}.",
        *_win_blocks(ratings),
        *_audit_blocks(ratings),
        *_agreement_blocks(ratings),
    ]
    return [*blocks, f"{interval_footnote(blocks)} No range covers the choice of raters."]


def _win_blocks(ratings: Ratings) -> Iterator[Block]:
    rows = [[win.split, win.candidate, win.opponent, _win_cell(win.rate)] for win in ratings.wins]
    if rows:
        yield Grid(["split", "candidate", "against", "wins with people, %"], rows)


def _win_cell(rate: MeanEstimate) -> Cell:
    cell = estimate_cell(rate)
    if rate.low is None:
        return cell
    return Cell(f"{cell.text}\n{comparison_label(rate, TIE)}", rate, level=TIE)


def _audit_blocks(ratings: Ratings) -> Iterator[Block]:
    cells = {(audit.recipe, audit.question): estimate_cell(audit.share) for audit in ratings.audit}
    rows = []
    for recipe in dict.fromkeys(audit.recipe for audit in ratings.audit):
        shares = [cells.get((recipe, question), "") for question in AUDIT_QUESTIONS]
        rows.append([recipe or "all samples", *shares])
    if rows:
        yield Grid(["audit, % yes", "answers", "in style", "correct", "all three"], rows)


def _agreement_blocks(ratings: Ratings) -> Iterator[Block]:
    rows = [
        [
            f"people and {agreement.judge}" if agreement.judge else "people",
            agreement.question,
            estimate_cell(agreement.share),
            estimate_cell(agreement.decided) if agreement.decided else "",
            "" if agreement.alpha is None else f"{agreement.alpha:z.2f}",
        ]
        for agreement in ratings.agreement
    ]
    if rows:
        yield Grid(["agreement of", "on", "same answer, %", "without ties, %", "alpha"], rows)
        yield "Krippendorff's alpha is 1 for full agreement, and 0 for no more than chance gives."
    if all(agreement.judge for agreement in ratings.agreement):
        yield "No item has two raters, so their agreement is not known."
    if ratings.wins and not any(agreement.judge for agreement in ratings.agreement):
        yield "The LLM judge gave no verdict on these pairs, so its agreement is not known."
