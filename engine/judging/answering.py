"""Collecting a candidate's replies to the held-out questions, and scoring them with ROUGE-L."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...schemas.judge import Rouge
from ...schemas.models import ModelSpec
from ...schemas.records import Rejection
from ...schemas.students import Retrieval
from ..execution.shard import ShardContext
from ..models.teacher import Rejected
from ..store.storage.storage_path import StoragePath
from ..store.tables import to_arrow, write_part
from ..text.words import strip_thoughts, words
from .candidate_client import CandidateAnswer, CandidateClient, written_answer
from .gather import gather_scores
from .questions import HeldOutQuestion, read_questions
from .rouge import rouge_l
from .scores import Score

# No recipe can have this name, so the teacher's answer is a draw of its own, never a reference.
_SLOT = "judge.answers"


@dataclass(frozen=True, kw_only=True)
class AnswerShard:
    """The shard in which one candidate answers one character's held-out questions."""

    candidate: str
    character_id: str
    sample_ids: list[str]
    source: ModelSpec | dict[str, str]
    """The model to ask, or an answer file's replies by sample id."""
    retrieval: Retrieval | None
    rouge: Rouge
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The candidate's model. An answer file needs none."""
        return [self.source] if isinstance(self.source, ModelSpec) else []

    @property
    def size(self) -> int:
        """The number of questions."""
        return len(self.sample_ids)

    async def run(self, context: ShardContext) -> None:
        """Write a `rouge_l` row to `part` for each score that each question counts towards."""
        if isinstance(self.source, ModelSpec):
            client = CandidateClient(
                context,
                self.source,
                self.character_id,
                slot=_SLOT,
                step=f"candidate {self.candidate}",
                retrieval=self.retrieval,
            )
            answer = partial(self._ask_model, client)
        else:
            answer = partial(self._look_up, self.source)
        questions = read_questions(context.output, self.character_id, self.sample_ids)
        tasks = [partial(answer, question) for question in questions]
        rows = await gather_scores(tasks, context.stats)
        write_part(self.part, to_arrow("scores", rows))

    async def _ask_model(self, client: CandidateClient, question: HeldOutQuestion) -> list[Score]:
        prompt = client.prompt(question.prompt, question.evidence, question.references)
        try:
            answer = await client.answer(prompt)
        except Rejected as rejected:
            return self._failure_rows(question, rejected.rejection)
        return self._score_rows(question, answer)

    async def _look_up(self, replies: dict[str, str], question: HeldOutQuestion) -> list[Score]:
        if question.id not in replies:
            return self._failure_rows(question, Rejection("missing"))
        return self._score_rows(question, written_answer(replies[question.id]))

    def _score_rows(self, question: HeldOutQuestion, answer: CandidateAnswer) -> list[Score]:
        # The thought tags alone would match, and reward the form of a reply that shares no word.
        speech = strip_thoughts(answer.text)
        word_count = len(words(speech))
        return [
            Score(
                **question.score_columns,
                candidate=self.candidate,
                metric="rouge_l",
                dimension=dimension,
                value=rouge_l(speech, [strip_thoughts(text) for text in references], self.rouge),
                reply=answer.text,
                words=word_count,
                truncated=answer.truncated,
                explanation=answer.why_empty,
                prompt_tokens=answer.prompt_tokens,
            )
            for dimension, references in question.references_by_score.items()
        ]

    def _failure_rows(self, question: HeldOutQuestion, rejection: Rejection) -> list[Score]:
        return [
            Score(
                **question.score_columns,
                candidate=self.candidate,
                metric="rouge_l",
                dimension=dimension,
                error=rejection.reason,
                explanation=rejection.detail or None,
            )
            for dimension in question.references_by_score
        ]
