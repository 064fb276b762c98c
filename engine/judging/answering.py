"""Collecting a candidate's replies to the held-out questions, and scoring them with ROUGE-L."""

from dataclasses import dataclass
from functools import partial

from ...schemas.judge import Rouge
from ..execution.shard import ShardContext
from ..models.teacher import Rejected
from ..store.tables import to_arrow, write_part
from ..text.words import strip_thoughts, words
from .candidate_client import CandidateAnswer, CandidateClient
from .candidate_shard import CandidateShard
from .gather import gather_scores
from .questions import HeldOutQuestion, read_questions
from .rouge import rouge_l
from .scores import Score

# No recipe can have this name, so the teacher's answer is a draw of its own, never a reference.
_SLOT = "judge.answers"


@dataclass(frozen=True, kw_only=True)
class AnswerShard(CandidateShard):
    """The shard in which one candidate answers one character's held-out questions."""

    sample_ids: list[str]
    rouge: Rouge

    @property
    def size(self) -> int:
        """The number of questions."""
        return len(self.sample_ids)

    async def run(self, context: ShardContext) -> None:
        """Write a `rouge_l` row to `part` for each score that each question counts towards."""
        client = self.open_client(context, _SLOT)
        questions = read_questions(context.output, self.character_id, self.sample_ids)
        tasks = [partial(self._answer, client, question) for question in questions]
        rows = await gather_scores(tasks, context.stats)
        write_part(self.part, to_arrow("scores", rows))

    async def _answer(
        self, client: CandidateClient | None, question: HeldOutQuestion
    ) -> list[Score]:
        try:
            if client:
                prompt = client.prompt(question.prompt, question.evidence, question.references)
                answer = await client.answer(prompt)
            else:
                answer = self.look_up(question.id)
        except Rejected as rejected:
            columns = question.score_columns
            return [
                self.failure_row({**columns, "dimension": dimension}, "rouge_l", rejected)
                for dimension in question.references_by_score
            ]
        return self._score_rows(question, answer)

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
