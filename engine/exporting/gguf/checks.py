"""Checking that llama.cpp runs a GGUF file as transformers runs the student."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from ....schemas.records import Message
from ...models.hf.chat_template import end_of_turn_ids, prompt_ids, reply_ids
from ...training.loss_mask import common_prefix_length
from .llama_server import FailedCheck, LlamaServer, run_llama_server
from .quantizations import Quantization

_GREEDY_CHATS = 3
_OPENING_TOKENS = 16
_MAX_REPLY_TOKENS = 128
# One token may be off by more than the mean that is allowed.
_TIE_WIDTH_IN_MEAN_ERRORS = 5
_TOKENS_SHOWN = 6
_AWKWARD_TEXT = "I'LL pay  1234.50 for the café's naïve CamelCase—won't you?\n\n7 *nods*\t你好 🙂"


@dataclass(frozen=True)
class CheckResults:
    """The figures of a file that passed."""

    prompts: int
    same_openings: int
    """Of `greedy_replies`. The others differ by no more than the type's rounding allows."""
    ended_replies: int
    greedy_replies: int
    lines: int
    file_loss: float
    student_loss: float
    """Both in bits a byte, as `line_loss` is."""
    logit_error: float

    def sentences(self, lines_are: str) -> list[str]:
        """Say what each check found. `lines_are` names the replies whose loss was measured."""
        change = self.file_loss / self.student_loss - 1
        all_same = self.same_openings == self.greedy_replies
        ties = "" if all_same else ", and the rest differ within this type's limit"
        return [
            f"Tokens: the same as in training, for {self.prompts} chats.",
            f"Greedy openings: {self.same_openings} of {self.greedy_replies} are the student's for "
            f"{_OPENING_TOKENS} tokens{ties}.",
            f"Endings: it stops at each end token, and {self.ended_replies} of "
            f"{self.greedy_replies} greedy replies ended within {_MAX_REPLY_TOKENS} tokens.",
            f"line_loss on {self.lines} {lines_are}: {self.file_loss:.3f}, beside the unquantised "
            f"student's {self.student_loss:.3f} ({change:+.2%}). A token's log-probability differs "
            f"by {self.logit_error:.3f} on average.",
        ]


class _Line(NamedTuple):
    """A reply whose loss is measured, and its prompt, as training tokenises them."""

    prompt: list[int]
    reply: list[int]
    size_in_bytes: int


def check_model_file(
    path: Path,
    model: Any,
    tokenizer: Any,
    quantization: Quantization,
    chats: Sequence[list[Message]],
) -> CheckResults:
    """Compare the file with the model on chats that end in a reply, or raise `FailedCheck`."""
    stop_ids = end_of_turn_ids(tokenizer, model)
    lines = [_tokenize(tokenizer, chat, stop_ids) for chat in chats]
    prompts = [*_awkward_chats(), *(chat[:-1] for chat in chats)]
    context = max(len(line.prompt) + len(line.reply) for line in lines) + _MAX_REPLY_TOKENS + 2
    with run_llama_server(path, stop_ids, context, torch.get_num_threads()) as server:
        for chat in prompts:
            _check_tokens(server, tokenizer, chat)
        _check_end_tokens(server, tokenizer, lines[0].prompt, stop_ids)
        greedy_replies = [
            (line.prompt, server.greedy_ids(line.prompt, _MAX_REPLY_TOKENS))
            for line in lines[:_GREEDY_CHATS]
        ]
        file_scores = [_file_log_probabilities(server, line) for line in lines]

    student_scores = [_student_log_probabilities(model, line) for line in lines]
    errors = (torch.cat(file_scores) - torch.cat(student_scores)).abs()
    results = CheckResults(
        prompts=len(prompts),
        same_openings=sum(
            _check_opening(model, tokenizer, prompt, reply[:_OPENING_TOKENS], quantization)
            for prompt, reply in greedy_replies
        ),
        ended_replies=sum(reply[-1] in stop_ids for _, reply in greedy_replies),
        greedy_replies=len(greedy_replies),
        lines=len(lines),
        file_loss=_line_loss(lines, file_scores),
        student_loss=_line_loss(lines, student_scores),
        logit_error=errors.mean().item(),
    )
    _check_loss(results, quantization)
    return results


def _tokenize(tokenizer: Any, chat: list[Message], stop_ids: frozenset[int]) -> _Line:
    prompt = prompt_ids(tokenizer, chat[:-1])
    *reply, _stop_id = reply_ids(tokenizer, chat, prompt, stop_ids)
    return _Line(prompt, reply, len(chat[-1]["content"].encode()))


def _awkward_chats() -> list[list[Message]]:
    """Return chats as front ends send them: with no system prompt, a greeting, or several turns."""
    orders: list[tuple[Any, ...]] = [
        ("user",),
        ("system", "assistant", "user"),
        ("system", "user", "assistant", "user"),
    ]
    return [[Message(role=role, content=_AWKWARD_TEXT) for role in roles] for roles in orders]


def _check_tokens(server: LlamaServer, tokenizer: Any, chat: list[Message]) -> None:
    expected = prompt_ids(tokenizer, chat)
    actual = server.prompt_ids(chat)
    if actual == expected:
        return
    start = common_prefix_length(np.array(expected), np.array(actual))
    trained, got = (
        tokenizer.convert_ids_to_tokens(ids[start : start + _TOKENS_SHOWN])
        for ids in (expected, actual)
    )
    raise FailedCheck(
        f"llama.cpp makes other tokens of a chat. From token {start + 1} on, training has "
        f"{trained} and llama.cpp {got}."
    )


def _check_end_tokens(
    server: LlamaServer, tokenizer: Any, prompt: list[int], stop_ids: frozenset[int]
) -> None:
    for token in stop_ids:
        if not server.stops_at(prompt, token):
            raise FailedCheck(f"a reply goes on past the end token {tokenizer.decode([token])}.")
    end_token = server.end_token()
    if end_token not in [tokenizer.decode([token]) for token in stop_ids]:
        raise FailedCheck(f"its end token is {end_token!r}, which ends no reply of the student's.")


def _check_opening(
    model: Any, tokenizer: Any, prompt: list[int], opening: list[int], quantization: Quantization
) -> bool:
    """Return whether the student would write the same tokens. Rounding may tip a choice."""
    scores = _next_token_scores(model, prompt, opening)
    shortfalls = scores.max(dim=1).values - scores[range(len(opening)), opening]
    if shortfalls.max() > _TIE_WIDTH_IN_MEAN_ERRORS * quantization.max_logit_error:
        raise FailedCheck(
            f"its greedy reply opens {tokenizer.decode(opening)!r}, which the student's would not."
        )
    return not shortfalls.any()


def _check_loss(results: CheckResults, quantization: Quantization) -> None:
    remedy = "" if quantization.name == "f16" else " Try a --quantize of more bits."
    if results.logit_error > quantization.max_logit_error:
        raise FailedCheck(
            f"its log-probabilities differ from the student's by {results.logit_error:.3f} on "
            f"average, and {quantization.name} may by {quantization.max_logit_error}.{remedy}"
        )
    if results.file_loss > results.student_loss * (1 + quantization.max_loss_increase):
        raise FailedCheck(
            f"its line_loss is {results.file_loss:.3f} and the student's {results.student_loss:.3f}"
            f", and {quantization.name} may add {quantization.max_loss_increase:.1%}.{remedy}"
        )


def _file_log_probabilities(server: LlamaServer, line: _Line) -> torch.Tensor:
    return torch.tensor(
        [
            server.log_probability(line.prompt + line.reply[:position], token)
            for position, token in enumerate(line.reply)
        ]
    )


def _student_log_probabilities(model: Any, line: _Line) -> torch.Tensor:
    return _next_token_scores(model, line.prompt, line.reply)[range(len(line.reply)), line.reply]


@torch.no_grad()
def _next_token_scores(model: Any, prompt: list[int], reply: list[int]) -> torch.Tensor:
    """Return the student's log-probabilities before each token of a reply, as (reply, vocab)."""
    input_ids = torch.tensor([prompt + reply[:-1]])
    logits = model(input_ids=input_ids, use_cache=False, logits_to_keep=len(reply)).logits
    return logits[0].log_softmax(dim=1)


def _line_loss(lines: Sequence[_Line], log_probabilities: Sequence[torch.Tensor]) -> float:
    return fmean(
        -scores.sum().item() / math.log(2) / line.size_in_bytes
        for line, scores in zip(lines, log_probabilities, strict=True)
    )
