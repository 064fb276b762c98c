"""The base of the shards that collect single replies from a model or from a file of answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...schemas.models import ModelSpec
from ...schemas.records import Rejection
from ...schemas.students import Retrieval
from ..execution.shard import ShardContext
from ..models.teacher import Rejected
from ..store.storage.storage_path import StoragePath
from .candidate_client import CandidateAnswer, CandidateClient, written_answer
from .scores import Metric, Score


@dataclass(frozen=True, kw_only=True)
class CandidateShard:
    """The base of a shard in which one candidate replies as one character."""

    candidate: str
    character_id: str
    source: ModelSpec | dict[str, str]
    """The model to ask, or an answer file's replies by the id of their question or cue."""
    retrieval: Retrieval | None
    part: StoragePath
    """Where its rows of `scores` go."""

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The candidate's model. An answer file needs none."""
        return [self.source] if isinstance(self.source, ModelSpec) else []

    def open_client(self, context: ShardContext, slot: str) -> CandidateClient | None:
        """Return the client of the candidate's model, or None for an answer file."""
        if not isinstance(self.source, ModelSpec):
            return None
        return CandidateClient(
            context,
            self.source,
            self.character_id,
            slot=slot,
            step=f"candidate {self.candidate}",
            retrieval=self.retrieval,
        )

    def look_up(self, question_id: str) -> CandidateAnswer:
        """Return the answer file's reply. Raises `Rejected` if it has none."""
        if isinstance(self.source, ModelSpec) or question_id not in self.source:
            raise Rejected(Rejection("missing"))
        return written_answer(self.source[question_id])

    def failure_row(self, columns: Mapping[str, Any], metric: Metric, failure: Rejected) -> Score:
        """Return the row that stands for a score which could not be had."""
        return Score(
            **columns,
            candidate=self.candidate,
            metric=metric,
            error=failure.rejection.reason,
            explanation=failure.rejection.detail or None,
        )
