"""Tokenising a conversation with its loss mask: the character's replies and their stop tokens.

Each reply follows exactly the prompt that decoding would build for it, so the template needs no
generation markers.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...schemas.records import Message
from ..models.hf.chat_template import prompt_ids, reply_ids

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


@dataclass(frozen=True)
class TokenSequence:
    """Token ids and their loss mask, both (length,). The last token always carries loss."""

    tokens: np.ndarray
    loss_mask: np.ndarray
    """True for each token that the student is trained to predict."""

    def truncate(self, max_length: int) -> "TokenSequence | None":
        """Cut after the last token with loss within `max_length`, or return None if none is."""
        with_loss = np.flatnonzero(self.loss_mask[:max_length])
        if len(with_loss) == 0:
            return None
        end = with_loss[-1] + 1
        return TokenSequence(self.tokens[:end], self.loss_mask[:end])


def tokenize_with_loss_mask(
    tokenizer: "PreTrainedTokenizerBase",
    messages: Sequence[Message],
    stop_ids: frozenset[int],
    example_turns: int = 0,
    masked: Container[int] = (),
) -> list[TokenSequence]:
    """Tokenise a conversation, and put loss on each assistant reply and the token that ends it.

    The result is usually one sequence. Where the template rewrites earlier turns, as Qwen3's does,
    it is one for each reply. The `example_turns` after the first message carry no loss, nor do
    the `masked` turns, whose indexes do not count those examples.
    """
    sequences: list[TokenSequence] = []
    tokens: list[int] = []
    mask: list[bool] = []
    for turn, message in enumerate(messages):
        is_reply = message["role"] == "assistant" and message["content"].strip()
        if turn <= example_turns or turn - example_turns in masked or not is_reply:
            continue
        prompt = prompt_ids(tokenizer, messages[:turn])
        reply = reply_ids(tokenizer, messages[: turn + 1], prompt, stop_ids)
        if prompt[: len(tokens)] != tokens:
            # The template has rewritten an earlier turn, so this reply starts a new sequence.
            sequences.append(_to_sequence(tokens, mask))
            mask = []
        new_prompt_tokens = len(prompt) - len(mask)
        mask += [False] * new_prompt_tokens + [True] * len(reply)
        tokens = prompt + reply
    if tokens:
        sequences.append(_to_sequence(tokens, mask))
    return sequences


def common_prefix_length(first: np.ndarray, second: np.ndarray) -> int:
    """Count the leading tokens that two sequences share."""
    length = min(len(first), len(second))
    differing = np.flatnonzero(first[:length] != second[:length])
    return int(differing[0]) if len(differing) else length


def _to_sequence(tokens: list[int], mask: list[bool]) -> TokenSequence:
    return TokenSequence(np.array(tokens, np.int32), np.array(mask, bool))
