"""One sequence as it is decoded: from a request's messages, token by token, to its `Reply`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ....schemas.requests import Finish, Reply, Request
from ....schemas.sampling import LOCAL_SAMPLING_DEFAULTS
from ...hashing import digest
from ..hf.chat_template import end_of_turn_ids, open_reasoning_tag, prompt_ids, reply_ids
from ..hf.loading import context_length
from .grammar import Grammar, GrammarCompiler
from .listener import ReplyListener
from .repeats import RepeatPenalty

DEFAULT_SAMPLING = LOCAL_SAMPLING_DEFAULTS | {
    "top_k": 0,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
_UNLIMITED_CONTEXT = 2**31
# Such as `<think>`, `[THINK]` and `<|channel>`, and the tokens that frame gpt-oss's channels.
_REASONING_MARKER = re.compile(
    r"think|thought|reason|channel|^<\|(start|message|end)\|>$", re.IGNORECASE
)
_MEMORY_REMEDY = "Free some memory, raise `gpus`, or use a smaller model, and run again."

ReplyCallback = Callable[[Reply], None]


@dataclass(eq=False, slots=True)
class DecodeState:
    """A sequence that is being decoded. `on_reply` is called the moment that it ends."""

    tokens: list[int]
    """The prompt, and the reply so far."""
    prompt_length: int
    max_length: int
    """Of the prompt and the reply together."""
    sampling: dict[str, Any]
    rng: Random
    grammar: Grammar | None
    stop_ids: frozenset[int]
    hidden_ids: frozenset[int]
    """Tokens that are left out of the text."""
    tokenizer: Any
    on_reply: ReplyCallback
    listener: ReplyListener | None = None
    open_tag: str | None = None
    """The reasoning tag that its prompt leaves open, unless a grammar skips the reasoning."""
    repeats: RepeatPenalty | None = None
    target: list[int] | None = None
    """The tokens that it takes in place of sampled ones, if the request is for their loss."""
    loss: float = 0.0
    """Of the target's tokens so far, in nats."""
    finished: bool = False
    slots: list[int] = field(default_factory=list)
    """The KV cache slots of the first `len(slots)` tokens. Only the packed decoder has any."""

    @property
    def max_new_tokens(self) -> int:
        """How many more tokens the reply may have."""
        return self.max_length - len(self.tokens)

    def append(self, token: int) -> None:
        """Add a sampled token, and finish the sequence if the reply ends with it."""
        self.tokens.append(token)
        if self.target:
            if len(self.tokens) == self.max_length:
                self._finish("stop")
            return
        if token in self.stop_ids:
            self._finish("stop")
            return
        if self.repeats:
            self.repeats.append(token)
        if self.grammar:
            if error := self.grammar.consume(token):
                self.fail("bad_request", f"the schema cannot be followed: {error}")
                return
            if self.grammar.is_complete:
                self._finish("stop")
                return
        if len(self.tokens) >= self.max_length:
            self._finish("length")
        elif self.listener and not self.finish_if_cancelled():
            self.listener.on_text(self.text())

    def finish_if_cancelled(self) -> bool:
        """Finish with the reply so far if its listener wants no more. Returns whether it did."""
        if self.listener and self.listener.cancelled:
            self._finish("stop")
            return True
        return False

    def text(self) -> str:
        """Decode the reply so far. Of the special tokens, only those that mark reasoning stay."""
        reply_ids = self.tokens[self.prompt_length :]
        return self.tokenizer.decode(
            [token for token in reply_ids if token not in self.hidden_ids],
            skip_special_tokens=False,
            clean_up_tokenization_spaces=False,
        )

    def fail(self, reason: str, explanation: str) -> None:
        """Finish with an error reply. `reason` is a reject reason such as `too_long`."""
        self.finished = True
        self.on_reply(_error_reply(reason, explanation))

    def fail_for_memory(self) -> None:
        """Finish with `out_of_memory`, which says nothing of how another run would fare."""
        explanation = f"there is too little memory for a request of {len(self.tokens)} tokens"
        self.fail("out_of_memory", f"{explanation}. {_MEMORY_REMEDY}")

    def _finish(self, finish: Finish) -> None:
        self.finished = True
        text = repr(self.loss) if self.target else self.text()
        if self.open_tag and finish == "length":
            # Nothing else would show that it was cut off inside its reasoning.
            text = f"<{self.open_tag}>{text}"
        reply = Reply(
            text=text,
            finish=finish,
            input_tokens=self.prompt_length,
            output_tokens=len(self.tokens) - self.prompt_length,
        )
        self.on_reply(reply)


class SequenceFactory:
    """Turns requests into sequences for one model."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, context: int | None = None
    ) -> None:
        self.context_length = context_length(model.config, context or _UNLIMITED_CONTEXT)
        """The most tokens that a prompt and its reply may have together."""
        self._tokenizer = tokenizer
        self._stop_ids = end_of_turn_ids(tokenizer, model)
        self._hidden_ids = self._stop_ids | {
            token_id
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special and not _REASONING_MARKER.search(token.content)
        }
        self._open_tag = open_reasoning_tag(tokenizer)
        self._grammars = GrammarCompiler(tokenizer, self._stop_ids)

    def create(
        self, request: Request, on_reply: ReplyCallback, listener: ReplyListener | None = None
    ) -> DecodeState | None:
        """Tokenise a request. If it cannot be answered, tell `on_reply` why and return None."""
        try:
            prompt, target = self._tokenize(request)
            grammar = None if request.schema is None else self._grammars.compile(request.schema)
        except (TemplateError, ValueError) as error:
            on_reply(_error_reply("bad_request", f"the model cannot take this: {error}"))
            return None
        length = len(prompt) + len(target)
        if length >= self.context_length:
            explanation = (
                f"the prompt has {length} tokens, and the context holds {self.context_length}"
            )
            on_reply(_error_reply("too_long", explanation))
            return None
        # Seeded by the request alone, so that a reply does not depend on the rest of the batch.
        seed = digest(request.messages, request.slot, request.attempt, request.sampling)
        return DecodeState(
            tokens=prompt,
            prompt_length=len(prompt),
            max_length=min(length + request.sampling["max_tokens"], self.context_length),
            sampling=DEFAULT_SAMPLING | request.sampling | ({"temperature": 0} if target else {}),
            rng=Random(seed),
            grammar=grammar,
            stop_ids=self._stop_ids,
            hidden_ids=self._hidden_ids,
            tokenizer=self._tokenizer,
            on_reply=on_reply,
            listener=listener,
            open_tag=None if grammar else self._open_tag,
            repeats=None if grammar else self._repeat_penalty(request),
            target=target or None,
        )

    def _repeat_penalty(self, request: Request) -> RepeatPenalty | None:
        multiplier = request.sampling.get("dry_multiplier")
        if not multiplier:
            return None
        own_turns = [
            self._tokenizer.encode(turn["content"], add_special_tokens=False)
            for turn in request.messages
            if turn["role"] == "assistant"
        ]
        return RepeatPenalty(multiplier, own_turns)

    def _tokenize(self, request: Request) -> tuple[list[int], list[int]]:
        """Return the tokens of the prompt, and of the turn whose loss is wanted, if one is."""
        if not request.wants_loss:
            return prompt_ids(self._tokenizer, request.messages), []
        prompt = prompt_ids(self._tokenizer, request.messages[:-1])
        *target, _stop_id = reply_ids(self._tokenizer, request.messages, prompt, self._stop_ids)
        if not target:
            raise ValueError("an empty turn has no loss")
        return prompt, target


def _error_reply(reason: str, explanation: str) -> Reply:
    return Reply(text=explanation, finish="error", error=reason)
