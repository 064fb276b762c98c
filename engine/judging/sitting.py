"""One candidate's part in the evaluations of one character."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, create_model

from ...schemas.models import ModelSpec
from ...schemas.records import Message
from ..recipes.persona import student_prompt
from ..shards import Desk
from ..store.tables import to_arrow, write_part
from ..teachers.teacher import Rejected, Teacher
from ..training.thoughts import without_thoughts
from .answering import ANSWER_TOKENS
from .probes import Probe, Subject
from .scores import Score
from .together import run_together

_SLOT = "judge.sittings"
_BARE_LETTER = re.compile(r"\W*([A-Z])(?:\W*$|[.):、．）])")


@dataclass(frozen=True)
class SittingShard:
    """It writes a `turn` row for each reply that is to be rated, and scores choices itself."""

    candidate: str
    subject: Subject
    probes: list[Probe]
    model: ModelSpec
    interviewer: ModelSpec
    rounds: int
    part: Path

    @property
    def models(self) -> Sequence[ModelSpec]:
        interviews = any(probe.kind == "conversation" for probe in self.probes)
        return [self.model, self.interviewer] if interviews else [self.model]

    @property
    def size(self) -> int:
        return len(self.probes)

    async def run(self, desk: Desk) -> None:
        steps = [
            partial(self._choose if one.options else self._talk, desk, one) for one in self.probes
        ]
        write_part(self.part, to_arrow("scores", await run_together(steps, desk.tally)))

    async def _talk(self, desk: Desk, probe: Probe) -> list[Score]:
        row = partial(self._row(probe), metric="turn", dimension=probe.kind)
        chat, rows, led = self._opening(), [], probe.kind == "conversation"
        for order in range(self.rounds if led else len(probe.questions)):
            who = "interviewer"
            try:
                question = (
                    await self._question(desk, probe, chat) if led else probe.questions[order]
                )
                who, chat = "reply", [*chat, Message(role="user", content=question)]
                reply, cut = await self._say(desk, self.model, chat, f"candidate {self.candidate}")
            except Rejected as rejected:
                why = rejected.rejection
                return [*rows, row(order=order, error=f"{who}_{why.reason}")]
            chat = [*chat, Message(role="assistant", content=reply)]
            rows.append(row(order=order, explanation=question, reply=reply, truncated=cut))
        return rows

    async def _question(self, desk: Desk, probe: Probe, chat: list[Message]) -> str:
        heard = without_thoughts(chat[1:])
        messages = self.subject.messages(
            "interviewer", topic=probe.questions[0], conversation=heard
        )
        return (await self._say(desk, self.interviewer, messages, "interviewer"))[0]

    async def _say(
        self, desk: Desk, model: ModelSpec, chat: list[Message], step: str
    ) -> tuple[str, bool]:
        """The reply, and whether it was cut off."""
        try:
            text = await self._teacher(desk, model).ask(chat, slot=_SLOT, max_tokens=ANSWER_TOKENS)
            cut = False
        except Rejected as rejected:
            text, cut = rejected.text, rejected.rejection.reason == "truncated"
            if not (cut and text.strip()):
                desk.tally.fail(step, rejected.rejection, text)
                raise
        desk.tally.passed[step] += 1
        return text.strip(), cut

    async def _choose(self, desk: Desk, probe: Probe) -> list[Score]:
        # A candidate that cannot choose is a finding, so its failures do not stop the run.
        [asked] = probe.questions
        row = partial(self._row(probe), metric="motivation", dimension="accuracy")
        row = partial(row, explanation=f"{asked}\n\nRight: {probe.right}")
        chat = [*self._opening(), Message(role="user", content=asked)]
        model, shape = self._teacher(desk, self.model), _shape(probe.options)
        try:
            found = await model.ask_json(chat, shape, slot=_SLOT, max_tokens=ANSWER_TOKENS)
            letter = dict(found)["answer"]
        except Rejected as rejected:
            reason, bare = rejected.rejection.reason, _BARE_LETTER.match(rejected.text)
            if not (reason == "malformed" and bare and bare[1] in probe.options):
                return [row(reply=rejected.text or None, error=f"reply_{reason}")]
            letter = bare[1]
        return [row(reply=letter, value=float(letter == probe.right))]

    def _teacher(self, desk: Desk, model: ModelSpec) -> Teacher:
        return desk.teacher(model, self.subject.character.character_id, _SLOT)

    def _opening(self) -> list[Message]:
        system = student_prompt(self.subject.character, self.subject.prompts)
        return [Message(role="system", content=system)]

    def _row(self, probe: Probe) -> "partial[Score]":
        return partial(Score, **self.subject.columns_of(probe), candidate=self.candidate)


@cache
def _shape(letters: tuple[str, ...]) -> type[BaseModel]:
    choice: Any = Literal
    return create_model("Choice", answer=choice[letters])
