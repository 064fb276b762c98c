"""The part of a job that `--only` and `--redo` choose."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from ...schemas.errors import BadInput
from ..characters.conditions import Condition
from ..history.run_counts import ShardName
from ..store.table_files import is_published
from ..store.tables import scan_table, to_arrow
from .inputs import GENERATED_TABLES, GenerationInputs

SHARD_COLUMNS: tuple[str, ...] = ("character_id", "recipe")


@dataclass(frozen=True)
class Selected:
    """The shards that a run works on. It leaves the published rows of all others as they are."""

    shards: frozenset[ShardName]
    redo: dict[ShardName, frozenset[str]] = field(default_factory=dict)
    """The ids of the samples that are to get new replies."""
    cannot_redo: int = 0
    """The samples that match `--redo`, and are reviewed or not a model's replies for this job."""

    @property
    def redo_ids(self) -> list[str]:
        """The ids of `redo`, over all shards."""
        return [sample_id for ids in self.redo.values() for sample_id in ids]

    def notes(self, cast_size: int) -> Iterator[str]:
        """Yield what the user should know before anything is bought."""
        characters = len({character_id for character_id, _ in self.shards})
        if self.redo:
            yield f"Redoing {len(self.redo_ids):,} samples of {characters:,} characters."
        else:
            yield f"Working on {characters:,} of {cast_size:,} characters. The rest is left as is."
        if self.cannot_redo:
            yield (
                f"{self.cannot_redo:,} more match, and stay: they are reviewed, real lines, "
                "imported, or no longer asked for by the job."
            )


@dataclass(frozen=True)
class Selection:
    """The conditions of `--only` and `--redo`. With both, a sample must meet both to be redone."""

    only: Condition | None
    redo: Condition | None

    @classmethod
    def parse(cls, only: str | None, redo: str | None) -> "Selection | None":
        """Check the conditions' syntax. Return None if there is neither."""
        if only is None and redo is None:
            return None
        return cls(
            None if only is None else Condition("--only", only),
            None if redo is None else Condition("--redo", redo),
        )

    def apply(self, inputs: GenerationInputs, shards: Collection[ShardName]) -> Selected:
        """Choose among the job's shards. Raises `BadInput` if nothing is left to do."""
        if is_published(inputs.output, "samples"):
            for name in GENERATED_TABLES:
                # The other shards' rows are copied from these, so damage must show before spending.
                scan_table(inputs.output, name)
        chosen = frozenset(shards)
        if self.only:
            rows = pl.LazyFrame(list(shards), dict.fromkeys(SHARD_COLUMNS, pl.String), orient="row")
            cast = pl.DataFrame(to_arrow("characters", inputs.roster.chosen))
            matched = self.only.select(rows, cast, SHARD_COLUMNS, "character and recipe of the job")
            chosen = frozenset(matched.iter_rows())
        if not self.redo:
            return Selected(chosen)
        return _samples_to_redo(self.redo, inputs, chosen, frozenset(shards) - chosen)


def _samples_to_redo(
    condition: Condition,
    inputs: GenerationInputs,
    chosen: frozenset[ShardName],
    passed_over: frozenset[ShardName],
) -> Selected:
    matched = condition.published_samples(inputs.output, *SHARD_COLUMNS, "id", "slot")
    redo: dict[ShardName, set[str]] = {}
    cannot_redo = 0
    for character_id, recipe, sample_id, slot in matched.iter_rows():
        shard = character_id, recipe
        must_stay = slot == sample_id or sample_id in inputs.decisions.by_id
        if shard in chosen and inputs.traits[recipe].replies_by_model and not must_stay:
            redo.setdefault(shard, set()).add(sample_id)
        elif shard not in passed_over:
            cannot_redo += 1
    if not redo:
        raise BadInput(
            f"--redo: none of the {len(matched):,} samples that match can be redone. They are "
            "reviewed, real lines, imported, outside --only, or no longer asked for by the job."
        )
    ids = {shard: frozenset(sample_ids) for shard, sample_ids in redo.items()}
    return Selected(frozenset(redo), ids, cannot_redo)
