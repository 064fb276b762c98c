"""Putting the evaluations' items to a candidate, and recording its replies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ....schemas.models import ModelSpec
from ....schemas.records import Message
from ....schemas.students import Retrieval
from ...execution.shard import ShardContext
from ...inference.chat import ANSWER_TOKENS
from ...models.teacher import Rejected
from ...store.storage.storage_path import StoragePath
from ...store.tables import to_arrow, write_part
from ...text.words import without_thoughts
from ..candidate_client import CandidateClient, is_empty_reply
from ..gather import gather_scores
from ..scores import Score
from .eval_items import EvalCharacter, EvalItem, choice_shape

# Stored journals have this slot and partition, so under another name they would be bought again.
_SLOT = "judge.sittings"
_BARE_LETTER = re.compile(r"\W*([A-Z])(?:\W*$|[.):、．）])")


@dataclass(frozen=True, kw_only=True)
class EvalAnswerShard:
    """The shard in which one candidate answers one character's evaluation items."""

    candidate: str
    character: EvalCharacter
    items: list[EvalItem]
    model: ModelSpec
    retrieval: Retrieval | None
    interviewer: ModelSpec
    rounds: int
    """How many questions the interviewer asks in a conversation."""
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The candidate's model, and the interviewer if there is a conversation to lead."""
        if any(item.kind == "conversation" for item in self.items):
            return [self.model, self.interviewer]
        return [self.model]

    @property
    def size(self) -> int:
        """The number of items."""
        return len(self.items)

    async def run(self, context: ShardContext) -> None:
        """Write a `turn` row to `part` for each reply that is to be rated, and score choices."""
        client = CandidateClient(
            context,
            self.model,
            self.character.id,
            slot=_SLOT,
            step=f"candidate {self.candidate}",
            retrieval=self.retrieval,
        )
        interviewer = CandidateClient(
            context, self.interviewer, self.character.id, slot=_SLOT, step="interviewer"
        )
        system = Message(role="system", content=self.character.system_prompt(context.output))
        interview = partial(self._interview, client, interviewer, system)
        ask_choice = partial(self._ask_choice, client, system)
        tasks = [partial(ask_choice if item.letters else interview, item) for item in self.items]
        rows = await gather_scores(tasks, context.stats)
        write_part(self.part, to_arrow("scores", rows))

    async def _interview(
        self, client: CandidateClient, interviewer: CandidateClient, system: Message, item: EvalItem
    ) -> list[Score]:
        """Hold one chat, and return a row for each turn. A failed or empty turn is the last."""
        turn_row = partial(self._row, item, metric="turn", dimension=item.kind)
        has_interviewer = item.kind == "conversation"
        turn_count = self.rounds if has_interviewer else len(item.questions)
        chat = [system]
        rows = []
        for order in range(turn_count):
            if has_interviewer:
                try:
                    question = await self._next_question(interviewer, item, chat)
                except Rejected as rejected:
                    error = f"interviewer_{rejected.rejection.reason}"
                    return [*rows, turn_row(order=order, error=error)]
            else:
                question = item.questions[order]
            chat.append(Message(role="user", content=question))
            try:
                answer = await client.answer(client.prompt(chat))
            except Rejected as rejected:
                return [*rows, turn_row(order=order, error=f"reply_{rejected.rejection.reason}")]
            chat.append(Message(role="assistant", content=answer.text))
            row = turn_row(
                order=order,
                explanation=question,
                reply=answer.text,
                truncated=answer.truncated,
                prompt_tokens=answer.prompt_tokens,
            )
            rows.append(row)
            if not answer.text:
                break
        return rows

    async def _next_question(
        self, interviewer: CandidateClient, item: EvalItem, chat: list[Message]
    ) -> str:
        """Ask the interviewer, who sees neither the system prompt nor the candidate's thoughts."""
        messages = self.character.messages(
            "interviewer", topic=item.questions[0], conversation=without_thoughts(chat[1:])
        )
        question = await interviewer.answer(messages, may_be_empty=False)
        return question.text

    async def _ask_choice(
        self, client: CandidateClient, system: Message, item: EvalItem
    ) -> list[Score]:
        # A candidate that cannot choose is a finding, so its failures do not stop the run.
        [question] = item.questions
        choice_row = partial(
            self._row,
            item,
            metric="motivation",
            dimension="accuracy",
            explanation=f"{question}\n\nRight: {item.correct_letter}",
        )
        prompt = client.prompt([system, Message(role="user", content=question)], item.evidence)
        try:
            parsed = await client.teacher.ask_json(
                prompt, choice_shape(item.letters), slot=_SLOT, max_tokens=ANSWER_TOKENS
            )
            letter = dict(parsed)["answer"]
        except Rejected as rejected:
            if is_empty_reply(rejected):
                return [choice_row(reply="", value=0.0)]
            letter = _bare_letter(rejected)
            if letter not in item.letters:
                error = f"reply_{rejected.rejection.reason}"
                return [choice_row(reply=rejected.text or None, error=error)]
        return [choice_row(reply=letter, value=float(letter == item.correct_letter))]

    def _row(self, item: EvalItem, **columns: Any) -> Score:
        return Score(**self.character.item_columns(item), candidate=self.candidate, **columns)


def _bare_letter(rejected: Rejected) -> str | None:
    """Return the letter of a reply such as "B." that was rejected only for not being JSON."""
    if rejected.rejection.reason != "malformed":
        return None
    match = _BARE_LETTER.match(rejected.text)
    return match[1] if match else None
