"""`JudgeSummary`: what `judge` returns, and `summary.json` holds."""

from dataclasses import dataclass

from .display.summary_text import render_summary
from .judge_results import JudgeResults


@dataclass(frozen=True, kw_only=True)
class JudgeSummary(JudgeResults):
    """A judging's results, which `str()` lays out as `rolecast judge` prints them."""

    def __str__(self) -> str:
        return render_summary(self)
