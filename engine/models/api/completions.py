"""Reading a chat completion's text and finish reason, and detecting useless replies."""

import re
from dataclasses import replace
from typing import Any

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ....schemas.requests import Finish, Reply, Request
from ...text.words import estimate_tokens, replace_surrogates
from .dialect import BYTES_PER_TOKEN, RequestSize
from .usage import billed_reply

# The prefixes of `finish_reason`, as the providers spell them.
_ABORTED_REASONS = ("error", "abort", "insufficient_system_resource")
_FILTERED_REASONS = ("content_filter", "safety", "recitation", "prohibited", "refusal", "sensitive")
_LENGTH_REASONS = ("length", "max_tokens", "model_length")

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_MAX_REASONING_TOKENS = 10**9

_FATAL_SHARE_CUT = 0.1
"""The run stops when this share of the prompts is cut, and at least `_MIN_CUT_PROMPTS` are."""
_MIN_CUT_PROMPTS = 5

_MIN_CREDIBLE_PROMPT_TOKENS = 256
"""A lower count comes from a server that leaves out cached tokens, or does not count at all."""
_MAX_USUAL_BYTES_PER_TOKEN = 5
"""A prompt with no more bytes than this for each counted token is taken to be whole."""
_MAX_CJK_CHARACTERS_PER_TOKEN = 2.2
_MIN_TOKENS_MARGIN = 0.95
_CJK_CHARACTER = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]")
_WORD = re.compile(r"\S*\w\S*")


class CompletionReader:
    """Turns one endpoint's response bodies into replies, and counts the prompts that were cut."""

    def __init__(self, spec: ModelSpec) -> None:
        self.fatal_error: BadInput | None = None
        """Set once it is clear that further replies would be paid for and useless."""
        self.cut_lengths: frozenset[int] = frozenset()
        """The counts of tokens to which the server is known to cut a longer prompt."""
        self._spec = spec
        self._replies = 0
        self._cut_prompts = 0

    def read(self, body: Any, request: Request, size: RequestSize) -> Reply | None:
        """Return the reply in a response's body, or None if the body holds none."""
        parsed = _text_and_finish(body)
        if parsed is None:
            return None
        text, finish = parsed
        reply = billed_reply(text, finish, body.get("usage"), size, self._spec.price)
        self._replies += 1

        if finish == "length":
            reply = replace(reply, reasoning_tokens=_reasoning_tokens(body))
        fills_context = reply.input_tokens in self.cut_lengths
        if fills_context or _prompt_was_cut(request, size.prompt_bytes, reply.input_tokens):
            explanation = (
                f"{self._spec.base_url} silently cut a prompt of about "
                f"{size.prompt_bytes // BYTES_PER_TOKEN} tokens to {reply.input_tokens}. "
                "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama), "
                "or set this model's `context` to what the server has."
            )
            if not request.failed_before:
                self._count_cut_prompt(explanation)
            return replace(reply, text=explanation, finish="error", error="prompt_cut")
        return reply

    def _count_cut_prompt(self, message: str) -> None:
        self._cut_prompts += 1
        if self._cut_prompts >= max(_MIN_CUT_PROMPTS, _FATAL_SHARE_CUT * self._replies):
            self.fatal_error = BadInput(message)


def _text_and_finish(body: Any) -> tuple[str, Finish] | None:
    """The first choice's text and finish reason, or None if generation failed or was aborted."""
    match body:
        case {"choices": [dict(choice), *_]} if not choice.get("error"):
            reason = str(choice.get("finish_reason") or "").lower()
        case _:
            return None
    if reason.startswith(_ABORTED_REASONS):
        return None
    message = choice.get("message")
    if not isinstance(message, dict):
        if not reason:
            return None
        message = {}
    text = replace_surrogates(_content_text(message.get("content")))
    if message.get("refusal") and not text:
        return replace_surrogates(str(message["refusal"])), "filtered"
    return text, _standard_finish(reason)


def _reasoning_tokens(body: Any) -> int:
    """The tokens of reasoning that a body reports, or else holds in a field of their own."""
    match body:
        case {"usage": {"completion_tokens_details": {"reasoning_tokens": int(count)}}} if (
            count > 0
        ):
            return min(count, _MAX_REASONING_TOKENS)
        case {"choices": [{"message": dict(message)}, *_]}:
            texts = [str(message[name]) for name in _REASONING_FIELDS if message.get(name)]
            return estimate_tokens(replace_surrogates(texts[0])) if texts else 0
    return 0


def _content_text(content: Any) -> str:
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _standard_finish(reason: str) -> Finish:
    if reason.startswith(_FILTERED_REASONS):
        return "filtered"
    return "length" if reason.startswith(_LENGTH_REASONS) else "stop"


def _prompt_was_cut(request: Request, prompt_bytes: int, counted_tokens: int) -> bool:
    """Whether the server counted fewer tokens than any tokeniser could make of the prompt."""
    if counted_tokens < _MIN_CREDIBLE_PROMPT_TOKENS:
        return False
    if counted_tokens > prompt_bytes / _MAX_USUAL_BYTES_PER_TOKEN:
        return False
    text = " ".join(message["content"] for message in request.messages)
    words = len(_WORD.findall(text))
    cjk_tokens = len(_CJK_CHARACTER.findall(text)) / _MAX_CJK_CHARACTERS_PER_TOKEN
    return counted_tokens < _MIN_TOKENS_MARGIN * max(words, cjk_tokens)
