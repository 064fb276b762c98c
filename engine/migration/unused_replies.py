"""Stopping before a run buys again what format 1 paid for and never published.

Such a reply is found only by its request, and a later release's prompts or caps make other ones.
The default recipes' requests are worked out again, so only other replies stop a run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.requests import Reply
from ..execution.shard import RunShards, Shard, ShardContext, ShardResult, ShardWrapper, Value
from ..generation.inputs import GenerationInputs
from ..generation.pipeline import GenerationPipeline
from ..progress import log
from ..store.journal import Journal
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..templates import Prompts
from .requests import ResumingShard
from .samples import hand_over_rows
from .unpublished import KeysByPartition, unpublished_replies


def check_unused_replies(
    job: Job, output: Output, versions: Sequence[Output], *, planning: bool
) -> None:
    """Raise `BadInput` if unpublished replies would be bought again, until the user agrees.

    They agree by deleting the list that this leaves. A plan only logs the count.
    """
    listing = output.manifest.parent / "unused-replies.txt"
    was_listed = output.manifest.parent / "unused-replies-listed"
    if was_listed.exists() and not listing.exists():
        return
    unused = _resume_or_list(job, output, unpublished_replies(job, output, versions))
    if not unused:
        return
    total = sum(map(len, unused.values()))
    finding = (
        f"rolecast 0.1.0 bought or ordered {total:,} {'reply' if total == 1 else 'replies'} that "
        "it never published. The prompts or the job file have changed since, so"
    )
    if planning:
        log(f"{finding} this plan counts new ones, and `generate` will stop first.")
        return
    lines = [
        f"{folder.parent.name}/{folder.name}: {len(keys)}\n" for folder, keys in unused.items()
    ]
    listing.write_atomic("".join(sorted(lines)).encode())
    was_listed.write_atomic(b"")
    raise BadInput(
        f"{output.root}: {finding} this run would pay for new ones. Nothing was bought.\n"
        "To use them, finish `rolecast generate` with 0.1.0 and the job file as it was; its "
        f"samples are then kept. To go on without them, delete {listing} and run again."
    )


def _resume_or_list(job: Job, output: Output, unpublished: KeysByPartition) -> KeysByPartition:
    """Replay the job as `plan` does, and leave unfinished shards the requests that they lack.

    Return the keys that even so nothing will ask for.
    """
    if not unpublished:
        return {}
    # It is slow to import, and few outputs come this far.
    from ..execution.inline import InlineExecutor

    lookups = _Lookups(unpublished, set())
    inputs = GenerationInputs(
        job, output, redraft=False, keeps_rows=False, check_cast=lambda cast: None
    )
    pipeline = GenerationPipeline(inputs, prepare=partial(hand_over_rows, inputs))
    with InlineExecutor(output) as executor:

        def replay(shards: Sequence[Shard[Value]], label: str) -> list[ShardResult[Value]]:
            return executor.replay([_WatchedShard(shard, lookups) for shard in shards], label)

        pipeline.run_pass(replay)
        unused = {
            folder: keys
            for folder, keys in lookups.never_asked.items()
            if keys and folder in lookups.lacking
        }
        unused |= _resume(pipeline, unused, executor.replay)
        if executor.stopped:
            raise executor.stopped
    output.scratch.remove_tree()
    return {folder: keys for folder, keys in unused.items() if keys}


def _resume(
    pipeline: GenerationPipeline, unused: KeysByPartition, replay: RunShards
) -> KeysByPartition:
    """Look for the requests of the recipes' unused replies, and return the keys that are left."""
    output = pipeline.inputs.output
    pinned = Prompts.load(output, pipeline.inputs.job.prompts)
    shards = {
        folder: ResumingShard(run.shard, pinned, frozenset(unused[folder]))
        for key, run in pipeline.runs.items()
        if (folder := output.journal.joinpath(*key.name)) in unused
    }
    results = replay(list(shards.values()), "")
    return {
        folder: result.value
        for folder, result in zip(shards, results, strict=True)
        if result.value is not None
    }


@dataclass(frozen=True)
class _Lookups:
    """What a replay has looked up in the journal so far."""

    never_asked: KeysByPartition
    lacking: set[StoragePath]
    """The partitions in which a request had no reply."""


class _WatchedJournal(Journal):
    """A partition that notes each key which is looked up in it."""

    def __init__(self, lookups: _Lookups, folder: StoragePath, run_id: str) -> None:
        super().__init__(folder, run_id)
        self._lookups = lookups

    async def get_or_claim(self, key: str) -> Reply | None:
        self._lookups.never_asked.get(self._folder, set()).discard(key)
        stored = await super().get_or_claim(key)
        if stored is None:
            self._lookups.lacking.add(self._folder)
        return stored


@dataclass(frozen=True)
class _WatchedShard(ShardWrapper[Value]):
    """Wraps a shard that runs in this process, so that its lookups are noted."""

    lookups: _Lookups

    async def run(self, context: ShardContext) -> Value:
        context.open_journal = partial(_WatchedJournal, self.lookups)
        return await self.shard.run(context)
