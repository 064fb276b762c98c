"""Asking a candidate's model, with the prompt that it is meant to get."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...schemas.models import ModelSpec
from ...schemas.records import Message
from ...schemas.students import Retrieval
from ..execution.shard import ShardContext
from ..inference.chat import ANSWER_TOKENS
from ..models.journal_key import has_path
from ..models.teacher import Rejected, rejection_error
from ..text.reasoning import strip_reasoning
from ..text.words import strip_thoughts
from ..training.retrieval import prompter_for


@dataclass(frozen=True, slots=True)
class CandidateAnswer:
    """A candidate's reply. `prompt_tokens` is the model's own count, where it gives one."""

    text: str
    truncated: bool = False
    prompt_tokens: int | None = None
    why_empty: str | None = None
    """What came in place of a reply, if `text` is empty."""


def is_empty_reply(rejected: Rejected) -> bool:
    """Whether the model said nothing to its user. A request that failed is not its doing."""
    reason = rejected.rejection.reason
    if reason in ("empty", "truncated", "malformed"):
        return not strip_thoughts(rejected.text).strip()
    return reason == "filtered"


def written_answer(text: str) -> CandidateAnswer:
    """Return a reply from a file of answers. One that is only reasoning or a thought is empty."""
    reply = strip_reasoning(text).strip()
    if strip_thoughts(reply):
        return CandidateAnswer(reply)
    return CandidateAnswer("", why_empty=reply or None)


class CandidateClient:
    """The client of one model for one character.

    `slot` names its draws and their partition of the journal. Its successes and failures are
    counted under `step`.
    """

    def __init__(
        self,
        context: ShardContext,
        model: ModelSpec,
        character_id: str,
        *,
        slot: str,
        step: str,
        retrieval: Retrieval | None = None,
    ) -> None:
        self.teacher = context.teacher(model, character_id, slot)
        self._stats = context.stats
        self._slot = slot
        self._step = step
        # A student has learnt `<thought>` as the character's. In any other model it is reasoning.
        self._keeps_thoughts = bool(model.adapter) or has_path(model)
        self._prompter = prompter_for(context.output, character_id, retrieval, model.context)

    def prompt(
        self, chat: Sequence[Message], evidence: Collection[str] = (), answers: Collection[str] = ()
    ) -> list[Message]:
        """Return the chat with any lore, and any examples that give away no evidence or answer."""
        if self._prompter is None:
            return list(chat)
        return self._prompter.prompt(chat, evidence, answers)

    async def answer(self, prompt: list[Message], *, may_be_empty: bool = True) -> CandidateAnswer:
        """Return the reply, even if it hit the token cap. Raises `Rejected` if the request failed.

        A reply that was filtered, or is only a thought, counts as empty.
        """
        reply = await self.teacher.reply(
            prompt, slot=self._slot, max_tokens=ANSWER_TOKENS, keeps_thoughts=self._keeps_thoughts
        )
        text = reply.text.strip()
        why_empty = None
        if not strip_thoughts(text) or reply.finish not in ("stop", "length"):
            rejected = rejection_error(reply)
            if not (may_be_empty and is_empty_reply(rejected)):
                self._stats.fail(self._step, rejected.rejection, reply.text)
                raise rejected
            why_empty = rejected.rejection.detail or text or None
            text = ""
        self._stats.passed[self._step] += 1
        return CandidateAnswer(
            text,
            truncated=reply.finish == "length",
            prompt_tokens=reply.input_tokens or None,
            why_empty=why_empty,
        )
