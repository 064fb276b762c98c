"""Pinning how an output's local candidates are sampled, so that a new default buys nothing."""

from dataclasses import asdict, dataclass
from typing import Any

import orjson

from ..inference.chat import CHAT_SAMPLING
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.versioned import read_versioned

GREEDY = {"temperature": 0}

_VERSION = 1


@dataclass(frozen=True)
class AnswerSampling:
    """`pins/answer_sampling.json`: what stands in for the keys that `judge.sampling` leaves out."""

    local: dict[str, Any]
    format: int = _VERSION


def pinned_local_sampling(output: Output) -> dict[str, Any]:
    """Return the output's default sampling for local candidates, pinning it on first use.

    An output that has been judged without this pin was judged greedily.
    """
    path = _pin_path(output)
    if not path.exists():
        was_judged = any(output.journal.glob("*/judge.*/*"))
        pin_local_sampling(output, GREEDY if was_judged else CHAT_SAMPLING)
    remedy = "the file is damaged. Restore it, or delete it to judge greedily."
    return read_versioned(path, AnswerSampling, _VERSION, if_damaged=remedy).local


def pin_local_sampling(output: Output, sampling: dict[str, Any] = CHAT_SAMPLING) -> None:
    """Pin a sampling, which is today's by default."""
    content = orjson.dumps(asdict(AnswerSampling(sampling)), option=orjson.OPT_INDENT_2)
    _pin_path(output).write_atomic(content)


def _pin_path(output: Output) -> StoragePath:
    return output.pins / "answer_sampling.json"
