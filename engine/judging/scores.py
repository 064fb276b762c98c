"""A row of the `scores` table."""

from dataclasses import dataclass
from typing import Literal

Metric = Literal[
    "rouge_l",
    "win",
    "rank",
    "own_line",
    "turn",
    "interview",
    "conversation",
    "trait",
    "trait_conversation",
    "fidelity",
    "full_fidelity",
    "consistency",
    "motivation",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """One measurement. A failed one has an `error` and no `value`."""

    sample_id: str
    character_id: str
    recipe: str | None
    split: str | None
    group: str
    candidate: str | None = None
    reply: str | None = None
    metric: Metric
    dimension: str
    judge: str | None = None
    opponent: str | None = None
    order: int | None = None
    value: float | None = None
    error: str | None = None
    words: int | None = None
    truncated: bool | None = None
    explanation: str | None = None
    prompt_tokens: int | None = None
