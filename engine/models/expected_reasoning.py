"""How much each model is expected to reason, for estimates of cost and time."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean
from typing import Any

from ...schemas.models import ModelSpec
from ..store.journal import read_records
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..text.reasoning import strip_reasoning
from ..text.words import estimate_tokens
from .cost import TYPICAL_SHARE_OF_CAP, Reasoning
from .reasoning_room import FIRST_ROOM

_PARTITIONS_PER_STEP = 4
_REPLIES_PER_PARTITION = 50
_MAX_TOKENISER_FACTOR = 2
"""A tokeniser may make this many times our estimate of a text, with no reasoning at all."""
_MAX_CLOSING_TOKENS = 16


class ExpectedReasoning:
    """Measures reasoning on a sample of an output's latest replies, which it reads once."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def of(self, model: ModelSpec) -> Reasoning:
        """Return what the model's replies show, or else a guess from its `reasoning_tokens`."""
        room = model.reasoning_tokens
        if measured := self._tokens_by_model.get(model.model):
            tokens = fmean(measured)
        else:
            tokens = (room or 0) * TYPICAL_SHARE_OF_CAP
        if room is None:
            room = FIRST_ROOM if tokens else 0
        return Reasoning(tokens, room)

    @cached_property
    def _tokens_by_model(self) -> dict[str, list[int]]:
        tokens = defaultdict(list)
        for records in in_parallel(_latest_records, self._sampled_partitions()):
            for record in records:
                tokens[record["model"]].append(_reasoning_tokens(record))
        return tokens

    def _sampled_partitions(self) -> Iterator[StoragePath]:
        by_step = defaultdict(list)
        for partition in sorted(self._output.journal.glob("*/*")):
            by_step[partition.name].append(partition)
        for partitions in by_step.values():
            yield from partitions[:_PARTITIONS_PER_STEP]


def _latest_records(partition: StoragePath) -> deque[dict[str, Any]]:
    """Only whole replies show how long the model would reason."""
    whole = (record for record in read_records(partition) if record["finish"] == "stop")
    return deque(whole, _REPLIES_PER_PARTITION)


def _reasoning_tokens(record: dict[str, Any]) -> int:
    """The output tokens that were paid for and are not the answer's, whether they show or not."""
    billed = record["token_bounds"][1] if "token_bounds" in record else record["output_tokens"]
    answer = estimate_tokens(strip_reasoning(record["text"]))
    return billed - answer if billed > _MAX_TOKENISER_FACTOR * answer + _MAX_CLOSING_TOKENS else 0
