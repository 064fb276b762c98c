"""The checks that span shards. They only reject rows, so that no shard depends on another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import polars as pl

from ...schemas.records import Rejection
from ..filters.duplicates import NearDuplicates
from .exclusions import EXCLUDED
from .parts import Part, part_batches, read_samples

ACROSS_SHARDS = ("test_leak", "shared_reply")
"""The reasons that these checks give a generated sample."""

_ALSO_GENERATED = Rejection("duplicate", "repeats a generated sample")
_QUESTIONS = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] == "user").struct["content"]
)
_WHOLE_SIDE = _QUESTIONS.list.join("\n")


def screen_imported(
    imported: Sequence[Part], generated: Sequence[Part], exclude: Collection[str]
) -> None:
    """Reject a character's imported rows that are excluded, or that a recipe has made too."""
    generated_ids = set(read_samples(generated, "id")["id"]) if generated else set()
    for batch in part_batches(imported):
        for number, index, sample_id in read_samples(batch, "id").iter_rows():
            if sample_id in exclude:
                batch[number].rejections[index] = EXCLUDED
            elif sample_id in generated_ids:
                batch[number].rejections[index] = _ALSO_GENERATED


def drop_leaks(people: Sequence[Sequence[Part]], similarity: float) -> None:
    """Reject the samples that would let training see their own character's test split."""
    parts = list(chain(*people))
    if not parts:
        return
    owners = _owners(people)
    standalone = [number for number, part in enumerate(parts) if part.standalone_questions]
    is_standalone = pl.col("part").is_in(standalone)
    asked = pl.when(is_standalone).then(_QUESTIONS).otherwise(pl.concat_list(_WHOLE_SIDE))
    samples = read_samples(parts, "split", asked=asked)
    test_questions: dict[int, NearDuplicates] = defaultdict(lambda: NearDuplicates(similarity))
    for number, _, _, questions in samples.filter(split="test").iter_rows():
        for question in questions:
            test_questions[owners[number]].add(question)
    for number, index, _, questions in samples.filter(split="train").iter_rows():
        tested = test_questions.get(owners[number])
        if tested and (repeated := _first_match(tested, questions)):
            parts[number].rejections[index] = Rejection("test_leak", repeated)


def drop_shared_replies(people: Sequence[Sequence[Part]]) -> None:
    """Reject a reply that an earlier character gave too: it is in nobody's own voice."""
    parts = list(chain(*people))
    owners = pl.Series(_owners(people), dtype=pl.UInt32)
    hashes = []
    start = 0
    for batch in part_batches(parts):
        hashes.append(read_samples(batch, "reply_hash").with_columns(pl.col("part") + start))
        start += len(batch)
    replies = pl.concat(hashes).drop_nulls("reply_hash")
    firsts = replies.with_columns(first_part=pl.col("part").first().over("reply_hash"))
    shared = firsts.filter(owners.gather(firsts["part"]) != owners.gather(firsts["first_part"]))
    rejections = {}
    for number in shared["first_part"].unique():
        name = read_samples([parts[number]], "character")["character"][0]
        rejections[number] = Rejection("shared_reply", f"also said by {name}")
    for number, index, first_part in shared.select("part", "index", "first_part").iter_rows():
        parts[number].rejections[index] = rejections[first_part]


def _owners(people: Sequence[Sequence[Part]]) -> list[int]:
    """Return for each of their parts the number of the person that it belongs to."""
    return [owner for owner, parts in enumerate(people) for _ in parts]


def _first_match(index: NearDuplicates, questions: Iterable[str]) -> str | None:
    return next(filter(None, map(index.match, questions)), None)
