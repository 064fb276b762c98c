"""Sampling each sequence's next token, with its own settings and its own random generator."""

import math
from collections import Counter
from collections.abc import Sequence

import torch

from ....schemas.errors import BadInput
from .decode_state import DecodeState

# Below this, dividing by the temperature could overflow, and sampling is all but greedy.
_GREEDY_TEMPERATURE = 1e-5


def sample_tokens(logits: torch.Tensor, sequences: Sequence[DecodeState]) -> list[int]:
    """Pick one token for each sequence. `logits` is (sequences, vocab), and is overwritten.

    A sequence with a `target` gets the next token of that, and its `loss` grows.
    Raises `BadInput` if the model has overflowed, since its replies would be stored as nonsense.
    """
    logits = logits.float().contiguous()
    if not logits.amax(dim=1).isfinite().all():
        raise BadInput(
            "the model's logits are not finite: its precision has overflowed, or its weights are "
            "damaged. Set its dtype to bfloat16 or float32."
        )
    target_tokens = {}
    for row, sequence in enumerate(sequences):
        if sequence.target:
            token = sequence.target[len(sequence.tokens) - sequence.prompt_length]
            sequence.loss += (logits[row].logsumexp(dim=0) - logits[row, token]).item()
            target_tokens[row] = token
        else:
            _process_logits(logits[row], sequence)
    tokens = _choose_tokens(logits, sequences)
    return [target_tokens.get(row, token) for row, token in enumerate(tokens)]


def _choose_tokens(logits: torch.Tensor, sequences: Sequence[DecodeState]) -> list[int]:
    sampled_rows = [
        row
        for row, sequence in enumerate(sequences)
        if sequence.sampling["temperature"] > _GREEDY_TEMPERATURE
    ]
    if len(sampled_rows) == len(sequences):
        return _sample_top_p(logits, sequences).tolist()
    tokens = logits.argmax(dim=1)
    if sampled_rows:
        sampled = [sequences[row] for row in sampled_rows]
        tokens[sampled_rows] = _sample_top_p(logits[sampled_rows], sampled)
    return tokens.tolist()


def _process_logits(logits: torch.Tensor, sequence: DecodeState) -> None:
    """Apply the penalties, the grammar, top-k and min-p, in place. `logits` is (vocab,)."""
    penalty = sequence.sampling["repetition_penalty"]
    if penalty != 1:
        seen_ids = torch.tensor(sequence.tokens, device=logits.device)
        seen = logits[seen_ids]
        logits[seen_ids] = torch.where(seen < 0, seen * penalty, seen / penalty)
    _penalize_used_tokens(logits, sequence)
    if sequence.repeats and (penalties := sequence.repeats.penalties()):
        logits[list(penalties)] -= logits.new_tensor(list(penalties.values()))
    if sequence.grammar:
        sequence.grammar.mask_logits(logits)
    top_k = sequence.sampling["top_k"]
    if 0 < top_k < len(logits):
        logits.masked_fill_(logits < logits.topk(top_k).values[-1], -torch.inf)
    if min_p := sequence.sampling["min_p"]:
        logits.masked_fill_(logits < logits.max() + math.log(min_p), -torch.inf)


def _penalize_used_tokens(logits: torch.Tensor, sequence: DecodeState) -> None:
    """Apply OpenAI's presence and frequency penalties, which count the reply's own tokens."""
    presence = sequence.sampling["presence_penalty"]
    frequency = sequence.sampling["frequency_penalty"]
    if not presence and not frequency:
        return
    if counts := Counter(sequence.tokens[sequence.prompt_length :]):
        logits[list(counts)] -= presence + frequency * logits.new_tensor(list(counts.values()))


def _sample_top_p(logits: torch.Tensor, sequences: Sequence[DecodeState]) -> torch.Tensor:
    """Exact nucleus sampling by rejection, which needs no sort.

    A token is in the nucleus when the likelier ones hold less than `top_p` between them. So draw
    from all tokens, and after a rejection draw again from those likelier than the rejected one.
    """

    def column(values: list[float]) -> torch.Tensor:
        return logits.new_tensor(values)[:, None]

    temperatures = column([sequence.sampling["temperature"] for sequence in sequences])
    # (pending rows, vocab)
    probs = logits.div_(temperatures).softmax(dim=1)
    tokens = torch.empty(len(sequences), dtype=torch.long, device=logits.device)
    pending_rows = list(range(len(sequences)))
    while pending_rows:
        cumulative = probs.cumsum(dim=1)
        # The target is above zero and at most the total, so it lands on a possible token.
        fractions = column([1 - sequences[row].rng.random() for row in pending_rows])
        targets = fractions * cumulative[:, -1:]
        drawn = torch.searchsorted(cumulative, targets).clamp_(max=probs.shape[1] - 1)
        tokens[pending_rows] = drawn[:, 0]

        probs.masked_fill_(probs <= probs.gather(1, drawn), 0)
        likelier_mass = probs.sum(dim=1).tolist()
        rejected = [
            index
            for index, row in enumerate(pending_rows)
            if likelier_mass[index] >= sequences[row].sampling["top_p"]
        ]
        probs = probs[rejected]
        pending_rows = [pending_rows[index] for index in rejected]
    return tokens
