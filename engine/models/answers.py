"""Finding the answer in a stored reply, and whether reasoning cut it off."""

import re
from dataclasses import dataclass, replace

from ...schemas.requests import Reply, Request
from ..text.reasoning import (
    GENERIC_TAGS,
    THOUGHT_TAG,
    may_hold_reasoning,
    reads_like_reasoning,
    strip_reasoning,
)
from ..text.words import estimate_tokens, first_sentences

_MIN_REASONING_TOKENS = 16
"""Fewer are a template's own tokens, or the empty block of a model whose thinking is off."""
_PLAIN_CHARACTER = re.compile(r"[A-Za-z ]")
_MAX_TOKENS_PER_PLAIN_CHARACTER = 0.4
_ESTIMATE_MARGIN = 2
_CHARACTERS_PER_TOKEN_IN_WIDE_SCRIPTS = 5
"""Hindi or Thai letters take three bytes each, so an estimate from bytes is far too high."""
_MAX_CHARACTERS_PER_TOKEN = 32
_MIN_LENGTH_LIMIT = 8192


@dataclass(slots=True)
class AnswerReader:
    """Reads the replies to one request, whose `max_tokens` is the cap for the answer alone.

    Below, `added_tokens` is the room for reasoning that a reply was bought with.
    """

    request: Request
    keeps_thoughts: bool
    may_hide_reasoning: bool
    """Whether the model can count tokens that it does not show, as an API can."""

    def answer(self, reply: Reply, added_tokens: int) -> Reply:
        """Return the reply without its reasoning. One far past its cap counts as cut off."""
        if reply.finish == "error":
            return reply
        text = self._answer_text(reply.text)
        cap = self.request.sampling["max_tokens"]
        if added_tokens > 0 and self.request.schema is None:
            is_too_long = (
                estimate_tokens(text) > _ESTIMATE_MARGIN * cap
                and len(text) > _CHARACTERS_PER_TOKEN_IN_WIDE_SCRIPTS * cap
            )
        else:
            limit = _MAX_CHARACTERS_PER_TOKEN * (cap + added_tokens)
            is_too_long = len(text) > max(limit, _MIN_LENGTH_LIMIT)
        if is_too_long:
            return replace(reply, text=first_sentences(text, cap), finish="length")
        return reply if text is reply.text else replace(reply, text=text)

    def shows_reasoning(self, reply: Reply) -> bool:
        """Whether the provider reports reasoning, the text holds some, or the bill implies it."""
        answer = self._answer_text(reply.text)
        if estimate_tokens(reply.text) - estimate_tokens(answer) >= _MIN_REASONING_TOKENS:
            return True
        if not self.may_hide_reasoning:
            return False
        if reply.reasoning_tokens or (reply.finish == "length" and not reply.text):
            return True
        spent = reply.output_tokens
        if reply.finish == "length" and reply.token_bounds:
            _, spent = reply.token_bounds
        return spent - _most_tokens(reply.text) >= _MIN_REASONING_TOKENS

    def ran_out_in_reasoning(self, reply: Reply, added_tokens: int) -> bool:
        """Whether the reply was cut off before its answer had all of its own room."""
        if reply.finish != "length":
            return False
        if self.shows_reasoning(reply):
            answer_tokens = estimate_tokens(self._answer_text(reply.text))
            if reply.reasoning_tokens:
                answer_tokens = min(answer_tokens, reply.output_tokens - reply.reasoning_tokens)
            return answer_tokens < self.request.sampling["max_tokens"]
        # Where the chat template opens the reasoning, a reply that ends inside it has no mark.
        json_expected = self.request.schema is not None
        return added_tokens > 0 or reads_like_reasoning(reply.text, json_expected=json_expected)

    def _answer_text(self, text: str) -> str:
        """Strip the reasoning, but for the tags that the prompt asks for."""
        if not may_hold_reasoning(text):
            return text
        if self.request.schema:
            return strip_reasoning(text, keep=(), leading_only=True)
        prompt = "".join(message["content"] for message in self.request.messages).lower()
        keep = {tag for tag in GENERIC_TAGS if f"<{tag}>" in prompt}
        if self.keeps_thoughts:
            keep.add(THOUGHT_TAG)
        return strip_reasoning(text, keep)


def _most_tokens(text: str) -> float:
    """A token has at least one byte, and words in Latin letters take far fewer than that."""
    plain = len(_PLAIN_CHARACTER.findall(text))
    return len(text.encode()) - plain + plain * _MAX_TOKENS_PER_PLAIN_CHARACTER
