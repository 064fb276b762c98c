"""A turn of a playtest, as a row of `playtests` and as rows of `scores`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from ...hashing import digest
from ..scores import DETECTED_FAULTS, Metric, Score


class Fault(TypedDict):
    """A fault of a reply: the `metric` that counts it, its `reason`, and `words` that show it."""

    metric: Metric
    reason: str
    words: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PlaytestTurn:
    """A row of `playtests`. If a request failed, it has an `error` and no `reply`."""

    character_id: str
    candidate: str
    split: str
    player: str
    turn: int
    message: str | None
    reply: str | None = None
    truncated: bool | None = None
    faults: list[Fault] | None = None
    error: str | None = None
    also_counts: Sequence[Metric] = ()
    """The metrics that only some turns count towards, such as the user's checks. No column."""

    @property
    def sample_id(self) -> str:
        """The id of its rows in `scores`, which is the same for all candidates."""
        return digest("playtest", self.character_id, self.player, self.turn)


def score_rows(turn: PlaytestTurn) -> Iterator[Score]:
    """Yield a row for each metric that the turn counts towards.

    An empty reply counts only where it is a fault, or silence would win on `repeats`.
    """
    columns: dict[str, Any] = {
        "sample_id": turn.sample_id,
        "character_id": turn.character_id,
        "recipe": None,
        "split": turn.split,
        "group": digest("playtest", turn.character_id, turn.player),
        "candidate": turn.candidate,
        "dimension": turn.player,
        "order": turn.turn,
    }
    if turn.faults is None:
        yield Score(**columns, metric="faults", error=turn.error)
        return
    yield Score(
        **columns,
        metric="faults",
        value=float(bool(turn.faults)),
        reply=turn.reply,
        truncated=turn.truncated,
        explanation=turn.message,
    )
    faults = {fault["metric"]: fault for fault in turn.faults}
    is_empty = any(fault["reason"] == "empty" for fault in turn.faults)
    for metric in (*DETECTED_FAULTS, *turn.also_counts):
        if fault := faults.get(metric):
            explanation = f"{fault['reason']}: {fault['words']}".removesuffix(": ")
            yield Score(**columns, metric=metric, value=1.0, explanation=explanation)
        elif not is_empty:
            yield Score(**columns, metric=metric, value=0.0)
