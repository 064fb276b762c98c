"""One candidate's replies to one character's questions, with their ROUGE-L scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...schemas.judge import Rouge
from ...schemas.models import ModelSpec
from ...schemas.records import Rejection
from ..shards import Desk
from ..store.tables import to_arrow, write_part
from ..teachers.teacher import Rejected, Teacher
from ..text import spoken, words
from .questions import Question, read_questions
from .rouge import rouge_l
from .scores import Score
from .together import run_together

ANSWER_TOKENS = 256
# No recipe can have this name, so the teacher's answer is a draw of its own, never a reference.
_SLOT = "judge.answers"


@dataclass(frozen=True)
class AnswerShard:
    """The replies come from `source`: a model, or a file's texts by sample id."""

    candidate: str
    character_id: str
    ids: list[str]
    source: ModelSpec | dict[str, str]
    rouge: Rouge
    part: Path

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.source] if isinstance(self.source, ModelSpec) else []

    @property
    def size(self) -> int:
        return len(self.ids)

    async def run(self, desk: Desk) -> None:
        if isinstance(self.source, ModelSpec):
            step = partial(self._ask, desk, desk.teacher(self.source, self.character_id, _SLOT))
        else:
            step = partial(self._look_up, self.source)
        questions = read_questions(desk.output, self.character_id, self.ids)
        rows = await run_together([partial(step, question) for question in questions], desk.tally)
        write_part(self.part, to_arrow("scores", rows))

    async def _ask(self, desk: Desk, model: Teacher, question: Question) -> list[Score]:
        step, truncated = f"candidate {self.candidate}", False
        try:
            reply = await model.ask(question.prompt, slot=_SLOT, max_tokens=ANSWER_TOKENS)
        except Rejected as rejected:
            reply, truncated = rejected.text, rejected.rejection.reason == "truncated"
            if not (truncated and reply.strip()):
                desk.tally.fail(step, rejected.rejection, reply)
                return self._failed(question, rejected.rejection)
        desk.tally.passed[step] += 1
        return self._scored(question, reply.strip(), truncated)

    async def _look_up(self, replies: dict[str, str], question: Question) -> list[Score]:
        if reply := replies.get(question.id, "").strip():
            return self._scored(question, reply, truncated=False)
        return self._failed(question, Rejection("empty" if question.id in replies else "missing"))

    def _scored(self, question: Question, reply: str, truncated: bool) -> list[Score]:
        row = partial(Score, **question.columns, candidate=self.candidate, metric="rouge_l")
        # The tags alone would match, and reward the form of a reply that shares no word.
        said = spoken(reply)
        row = partial(row, reply=reply, words=len(words(said)), truncated=truncated)
        return [
            row(dimension=dimension, value=rouge_l(said, [*map(spoken, references)], self.rouge))
            for dimension, references in question.targets.items()
        ]

    def _failed(self, question: Question, why: Rejection) -> list[Score]:
        row = partial(Score, **question.columns, candidate=self.candidate, metric="rouge_l")
        return [
            row(dimension=dimension, error=why.reason, explanation=why.detail or None)
            for dimension in question.targets
        ]
