"""Fitting a long chat into a model's context, by leaving out its oldest exchanges."""

from collections.abc import Callable

from ....schemas.records import Message
from ...inference.chat import ANSWER_TOKENS
from ...models.teacher import Rejected
from ...text.words import estimate_tokens
from ..candidate_client import CandidateAnswer, CandidateClient

_TURNS_PER_EXCHANGE = 2
# What a chat template puts around a message.
_TOKENS_PER_MESSAGE = 5


class ChatWindow:
    """One model's view of one growing chat. `make_prompt` turns the part in view into a prompt."""

    def __init__(
        self, client: CandidateClient, make_prompt: Callable[[list[Message]], list[Message]]
    ) -> None:
        self._client = client
        self._make_prompt = make_prompt
        self._room = client.teacher.room(ANSWER_TOKENS)
        # The model's count over our estimate. An English tokeniser takes far more for Chinese.
        self._token_ratio = 1.0

    async def answer(self, chat: list[Message], *, may_be_empty: bool = True) -> CandidateAnswer:
        """Ask with as much of the chat's end as fits. Raises `Rejected` if the request failed."""
        while True:
            prompt = self._make_prompt(chat)
            estimate = _estimate_prompt_tokens(prompt)
            can_shorten = len(chat) > _TURNS_PER_EXCHANGE
            if can_shorten and estimate * self._token_ratio > self._room:
                chat = chat[_TURNS_PER_EXCHANGE:]
                continue
            try:
                answer = await self._client.answer(prompt, may_be_empty=may_be_empty)
            except Rejected as rejected:
                if rejected.rejection.reason != "too_long" or not can_shorten:
                    raise
                # The model's real context is smaller than the job says.
                self._room = estimate * self._token_ratio / 2
                continue
            self._token_ratio = max(1.0, (answer.prompt_tokens or 0) / estimate)
            return answer


def _estimate_prompt_tokens(prompt: list[Message]) -> int:
    return sum(estimate_tokens(message["content"]) + _TOKENS_PER_MESSAGE for message in prompt)
