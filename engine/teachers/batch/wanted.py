"""The requests that a replay misses, written to files by the workers that meet them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Generic

import orjson

from ....schemas.models import ModelSpec
from ....schemas.requests import Request
from ...hashing import digest
from ...shards import Desk, Shard, Value
from ...store.output import Output
from ..keys import model_identity, request_key


@dataclass(frozen=True, slots=True)
class Wanted:
    """A request, and the place in the journal where its reply belongs."""

    character_id: str
    partition: str
    key: str
    request: Request

    def line(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_APPEND_NEWLINE)


@dataclass(frozen=True)
class Gathering(Generic[Value]):
    """Any shard, to be replayed. What it lacks goes into one file a model and partition."""

    shard: Shard[Value]

    @property
    def models(self) -> Sequence[ModelSpec]:
        return self.shard.models

    @property
    def size(self) -> int:
        return self.shard.size

    async def run(self, desk: Desk) -> Value:
        files: dict[tuple[str, str, str], BinaryIO] = {}
        noted: set[tuple[str, str, str]] = set()
        with ExitStack() as stack:

            def note(model: ModelSpec, character_id: str, partition: str, request: Request) -> None:
                if not model.batch:
                    return
                key = request_key(model_identity(model), request)
                if (character_id, partition, key) in noted:
                    return
                noted.add((character_id, partition, key))
                if (place := (model.key, character_id, partition)) not in files:
                    folder = wanted_folder(desk.output, model)
                    folder.mkdir(parents=True, exist_ok=True)
                    path = folder / f"{character_id}.{partition}.jsonl"
                    files[place] = stack.enter_context(path.open("wb"))
                files[place].write(Wanted(character_id, partition, key, request).line())

            desk.on_missing = note
            return await self.shard.run(desk)


def wanted_folder(output: Output, model: ModelSpec) -> Path:
    return output.scratch / "wanted" / digest(model.key)


def read_wanted(path: Path) -> Iterator[Wanted]:
    with path.open("rb") as lines:
        for line in lines:
            record = orjson.loads(line)
            yield Wanted(**record | {"request": Request(**record["request"])})
