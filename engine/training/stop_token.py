"""Choosing the token with which a student learns to end its replies.

A base model, such as Qwen's, may have a chat template whose end token it never met in training.
That token's output weights equal those of other unused tokens, so nothing can make the model
prefer it unless those weights are trained too.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from ...schemas.records import Message
from ..models.hf.chat_template import end_of_turn_ids
from .loss_mask import tokenize_with_loss_mask

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_TRIAL_CHAT = [
    Message(role="user", content="What is the capital of France?"),
    Message(role="assistant", content="The capital of France is Paris."),
]
# In standard deviations of the logits. SmolLM2's base model gives 0.03, and its chat model 2.3.
_MIN_LOGIT_GAP = 0.25


@dataclass(frozen=True)
class StopToken:
    """The token that ends a reply in the chat template, and the one that is trained in its place.

    They are the same unless the model never learnt the first. Prompts keep the template's.
    """

    in_template: int
    target: int
    is_learnt: bool
    """False if the model has learnt no token that decoding stops at."""

    def replace_in(self, targets: torch.Tensor) -> torch.Tensor:
        """Return the ids of the tokens with loss, with `target` at the end of each reply."""
        return targets.masked_fill(targets == self.in_template, self.target)


@torch.no_grad()
def choose_stop_token(model: Any, tokenizer: "PreTrainedTokenizerBase") -> StopToken:
    """Take the template's end token if the model has learnt it, or else the model's own."""
    [trial] = tokenize_with_loss_mask(tokenizer, _TRIAL_CHAT, end_of_turn_ids(tokenizer))
    in_template = int(trial.tokens[-1])
    input_ids = torch.tensor(trial.tokens[None, :-1], dtype=torch.long, device=model.device)
    # (tokens, vocab)
    logits = model(input_ids=input_ids, use_cache=False).logits[0].float()
    for token in [in_template, *sorted(end_of_turn_ids(tokenizer, model))]:
        if _is_learnt(logits, token):
            return StopToken(in_template, token, is_learnt=True)
    return StopToken(in_template, in_template, is_learnt=False)


def _is_learnt(logits: torch.Tensor, token: int) -> bool:
    """Return whether the model tells the token from every other one, at some position."""
    if token >= logits.shape[1]:
        return False
    gaps = (logits - logits[:, token, None]).abs() / logits.std(dim=1, keepdim=True)
    lookalikes = gaps.amax(dim=0) < _MIN_LOGIT_GAP
    return int(lookalikes.sum()) <= 1
