"""A shard is a unit of work, such as one character and one recipe. This is its interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Protocol, TypeVar

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ...schemas.requests import Reply, Request
from ...schemas.sampling import Sampling
from ..models.backend import Backend, DriverLease, ModelStopped, ReplyUnavailable, RequestGroup
from ..models.reasoning_room import ReasoningRoom
from ..models.teacher import Teacher
from ..plugins import user_code_error
from ..shard_stats import ShardStats
from ..store.journal import Journal
from ..store.output import Output
from ..store.storage.storage_path import StoragePath

Value = TypeVar("Value", covariant=True)

StopReason = BadInput | StoppedEarly
"""An error that ends the buying of replies. A `ModelStopped` need end only one model's."""

_PENDING_PER_WORKER = 1024
_MIN_PENDING_PER_SHARD = 256


class Shard(Protocol[Value]):
    """A unit of work. It is pickled to a worker, writes its own files, and may run repeatedly."""

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The models that it may send requests to."""
        ...

    @property
    def size(self) -> int:
        """About how many replies it needs. It reports progress towards this in `stats.done`."""
        ...

    async def run(self, context: "ShardContext") -> Value:
        """Do all the work that stored and bought replies allow, and leave no request in flight.

        Catch `ReplyUnavailable` around each request, so that one missing reply loses no others.
        """
        ...


@dataclass(frozen=True)
class ShardWrapper(Generic[Value]):
    """The base of a shard that runs another, after changing its context."""

    shard: Shard[Value]

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The wrapped shard's models."""
        return self.shard.models

    @property
    def size(self) -> int:
        """The wrapped shard's size."""
        return self.shard.size


@dataclass(frozen=True)
class ShardResult(Generic[Value]):
    """What one run of a shard returned, with its counts."""

    value: Value | None
    """None if the shard could not return a value for lack of a reply."""
    stats: ShardStats
    stop: StopReason | None = None

    @property
    def finished(self) -> bool:
        """Whether the shard got every reply that it asked for."""
        return not self.stats.missing and self.stop is None


class RunShards(Protocol):
    """A function that runs shards, such as `Executor.replay` or `Executor.run_live`."""

    def __call__(self, shards: Sequence[Shard[Value]], label: str, /) -> list[ShardResult[Value]]:
        """Return the results in the shards' order. `label` names the progress bar."""
        ...


class ShardContext:
    """What one run of one shard works with: the output, its counts, and journalled teachers.

    Without `backends` the run is a replay: its teachers answer from the journal alone.
    """

    def __init__(
        self,
        output: Output,
        backends: Callable[[ModelSpec], Backend] | None,
        lease: DriverLease | None = None,
    ) -> None:
        self.output = output
        self.stats = ShardStats()
        self.stop: StopReason | None = None
        self.on_missing: Callable[[ModelSpec, str, str, Request], None] | None = None
        """Called with the model, character id and partition of each request that is missing."""
        self.on_stop: Callable[[], None] | None = None
        """Called as soon as the shard meets a reason to stop the whole run."""
        self.open_journal: Callable[[StoragePath, str], Journal] = Journal
        """Given a partition's folder and the id of the run."""
        self.count_running_shards: Callable[[], int] = lambda: 1
        """Returns how many shards its worker is running, this one included."""
        self._backends = backends
        self._only_stored = False
        self._lease = lease or DriverLease()
        self._journals: dict[tuple[str, str], Journal] = {}
        self._groups: dict[str, RequestGroup] = {}
        self._rooms: dict[str, ReasoningRoom] = {}

    @property
    def live(self) -> bool:
        """Whether replies that the journal lacks may be bought."""
        return self._backends is not None

    @property
    def max_pending(self) -> int:
        """How many items the shard may work on at once, which bounds a worker's memory.

        A shard with few others beside it needs more, or it could not keep a slow provider busy.
        """
        share = _PENDING_PER_WORKER // self.count_running_shards() if self.live else 0
        return max(share, _MIN_PENDING_PER_SHARD)

    def teacher(
        self, model: ModelSpec, character_id: str, partition: str, sampling: Sampling | None = None
    ) -> Teacher:
        """Return a client of the model, which stores its replies in the character's journal.

        `partition` names a folder of that journal. Only one shard may use it at a time.
        """
        key = character_id, partition
        if key not in self._journals:
            folder = self.output.journal / character_id / partition
            self._journals[key] = self.open_journal(folder, self.output.run_id)
        if character_id not in self._groups:
            self._groups[character_id] = RequestGroup(
                character_id, lease=self._lease, on_error=self.stats.count_provider_error
            )
        buy = partial(self._buy, model, self._groups[character_id], partition)
        journal = self._journals[key]
        return Teacher(model, sampling, journal, self._room_of, buy, self.stats, self.halt)

    @contextmanager
    def stored_replies_only(self) -> Iterator[None]:
        """Buy nothing during the block, and count no reply that it lacks as missing."""
        missing_before = self.stats.missing_by_model
        self._only_stored = True
        try:
            yield
        finally:
            self._only_stored = False
            self.stats.missing_by_model = missing_before

    def halt(self, reason: StopReason | None = None) -> None:
        """Buy nothing more. The shard goes on from the journal."""
        if reason and (self.stop is None or isinstance(self.stop, ModelStopped)):
            self.stop = reason
        self._backends = None
        for group in self._groups.values():
            group.open = False
        if reason and not isinstance(reason, ModelStopped) and self.on_stop:
            self.on_stop()

    async def run(self, shard: Shard[Value]) -> ShardResult[Value]:
        """Run the shard and close its journals. Only a bug of our own is raised."""
        value = None
        try:
            value = await shard.run(self)
        except ReplyUnavailable:
            pass
        except (BadInput, StoppedEarly) as reason:
            self.halt(reason)
        except Exception as error:
            user_error = user_code_error(error)
            if user_error is None:
                raise
            self.halt(user_error)
        finally:
            await self._close_journals()
        return ShardResult(value, self.stats, self.stop)

    def _room_of(self, model: ModelSpec) -> ReasoningRoom:
        if model.key not in self._rooms:
            self._rooms[model.key] = ReasoningRoom(self.output, model)
        return self._rooms[model.key]

    async def _close_journals(self) -> None:
        for journal in self._journals.values():
            try:
                await journal.aclose()
            except StoppedEarly as reason:
                self.halt(reason)

    async def _buy(
        self, model: ModelSpec, group: RequestGroup, partition: str, request: Request
    ) -> Reply:
        if self._only_stored:
            raise ReplyUnavailable
        if self._backends is None:
            if self.on_missing:
                missing = replace(request, fallbacks=())
                self.on_missing(model, group.character_id, partition, missing)
            raise ReplyUnavailable
        try:
            return await self._backends(model).complete(request, group)
        except ModelStopped as reason:
            self.halt(ModelStopped.of(model.key, reason))
        except (BadInput, StoppedEarly) as reason:
            self.halt(reason)
        raise ReplyUnavailable
