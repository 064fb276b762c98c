"""Gathering the shards' and data sets' files, and running the checks that span them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson
import polars as pl
import pyarrow as pa

from ...schemas.records import Character, Rejection
from ...schemas.tables import CAST_COLUMNS, REJECTS, SAMPLES
from ..hashing import digest
from ..history.run_counts import ShardName
from ..recipes.interface import Traits
from ..store.storage.storage_path import StoragePath
from .cross_shard_checks import drop_leaks, drop_shared_replies, screen_imported
from .kept_rows import naming_damaged_file
from .parts import Part, in_batches, part_batches, scan_parts
from .pipeline import GenerationPipeline
from .recipe_result import RecipeResult
from .settings_digest import code_digest
from .split_checks import (
    drop_quotations,
    drop_reviewed_on_held_out_lines,
    drop_tests_on_trained_lines,
)
from .unselected import traits_of_any, unselected_files


@contextmanager
def checked_parts(
    pipeline: GenerationPipeline, imported: Mapping[str, Sequence[StoragePath]]
) -> Iterator[list[Part]]:
    """Yield all parts on this machine, in the tables' order, with their rejections marked.

    `imported` holds the data sets' files by character id. Few people are in memory at a time.
    """
    inputs = pipeline.inputs
    output = inputs.output
    # All of a character's languages count as one person.
    person_of = {
        character.character_id: inputs.roster.person_id(character)
        for character in inputs.roster.chosen
    }
    runs = {
        run.shard.file(output): (key, run.result.value)
        for key, run in pipeline.runs.items()
        if run.result.value and run.result.value.build_id
    }
    imported_paths = [path for paths in imported.values() for path in paths]
    characters = {each.character_id: each for each in inputs.imported.characters}
    characters |= inputs.cast_by_id
    with (
        naming_damaged_file(runs),
        output.root.as_local_files([*runs, *imported_paths]) as local_copies,
        unselected_files(pipeline) as unselected,
        inputs.decisions.applied_to_imported(
            [local_copies[path] for path in imported_paths],
            knowledge_of=lambda character_id: inputs.knowledge(characters[character_id]),
        ) as revised,
    ):
        files: list[tuple[ShardName, Path, RecipeResult | None]] = [
            *((key.name, local_copies[path], value) for path, (key, value) in runs.items()),
            *((name, path, None) for name, path in unselected),
        ]
        generated_parts: dict[str, list[Part]] = defaultdict(list)
        reviewed_parts = []
        for (character_id, recipe), path, result in sorted(files, key=lambda file: file[0]):
            part = _generated_part(path, result, traits_of_any(pipeline, recipe))
            generated_parts[person_of[character_id]].append(part)
            if inputs.decisions.of_shard((character_id, recipe)):
                reviewed_parts.append(part)
        imported_parts: dict[str, list[Part]] = defaultdict(list)
        for character_id, paths in sorted(imported.items()):
            person = person_of.get(character_id, character_id)
            copies = [local_copies[path] for path in paths]
            imported_parts[person] += [Part(revised.get(copy, copy)) for copy in copies]
        parts = _check(pipeline, generated_parts, imported_parts)
        drop_reviewed_on_held_out_lines(reviewed_parts, inputs.cast)
        yield parts


def table_rows(
    parts: Sequence[Part], cast: Sequence[Character], *, kept: bool
) -> Iterator[pa.Table]:
    """Yield the rows of `samples`, or if not `kept` those of `rejects`."""
    schema = SAMPLES if kept else REJECTS
    columns = [name for name in schema.names if name not in CAST_COLUMNS]
    cast_by_id = {character.character_id: character for character in cast}
    if not kept:
        parts = [part for part in parts if part.may_have_rejects or part.rejections]
    for batch in part_batches(parts):
        wanted = scan_parts(batch).filter(pl.col("reason").is_null() == kept)
        rows = wanted.select(columns).collect().to_arrow()
        owners = [cast_by_id[owner] for owner in rows["character_id"].to_pylist()]
        for column in map(schema.field, CAST_COLUMNS):
            values = pa.array([getattr(owner, column.name) for owner in owners], column.type)
            rows = rows.append_column(column, values)
        yield rows.select(schema.names)


def _generated_part(path: Path, result: RecipeResult | None, traits: Traits) -> Part:
    return Part(
        path,
        result.build_id if result else None,
        rests_on_lines=traits.evidence != "examples",
        real_lines=not traits.replies_by_model,
        standalone_questions=traits.standalone_questions,
        may_have_rejects=result is None or bool(result.reasons),
    )


def _check(
    pipeline: GenerationPipeline,
    generated: Mapping[str, Sequence[Part]],
    imported: Mapping[str, Sequence[Part]],
) -> list[Part]:
    job = pipeline.inputs.job
    cast = pipeline.inputs.cast
    settings = digest(
        job.filters.similarity, cast.held_out.digest, cast.unseen_speeches.digest, code_digest()
    )
    leaks = _LeakCache(pipeline.inputs.output.kept / "leaks.json", settings)
    ordered = []
    unchecked = []
    published = []
    remembered = []
    for person in sorted(generated.keys() | imported.keys()):
        own_generated = generated.get(person, ())
        own_imported = imported.get(person, ())
        parts = [*own_generated, *own_imported]
        ordered += parts
        if own_imported:
            screen_imported(own_imported, own_generated, frozenset(job.exclude))
            unchecked.append(parts)
        elif all(part.build_id for part in parts):
            remembered.append(parts)
            if not leaks.restore(parts):
                unchecked.append(parts)
        elif any(part.build_id for part in parts):
            unchecked.append(parts)
        else:
            # All were checked against each other when they were published.
            published.append(parts)
    drop_quotations([*unchecked, *published], cast)
    for people in in_batches(unchecked, lambda parts: sum(part.size for part in parts)):
        drop_leaks(people, job.filters.similarity)
    leaks.save(remembered, keep_earlier=pipeline.selected is not None)
    drop_tests_on_trained_lines(ordered)
    # Imported rows are spared this check, which would thin a published test set.
    if len(generated) > 1 and "shared_reply" not in job.filters.off:
        drop_shared_replies([generated[person] for person in sorted(generated)])
    return ordered


class _LeakCache:
    """Remembers the leaks of each person, since finding them is most of publishing's time."""

    def __init__(self, path: StoragePath, settings: str) -> None:
        self._path = path
        self._settings = settings
        try:
            self._earlier = orjson.loads(path.read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            self._earlier = {}

    def restore(self, parts: Sequence[Part]) -> bool:
        """Mark a person's leaks as an earlier run found them. Return whether one has."""
        found = self._earlier.get(self._key(parts))
        for number, index, detail in found or ():
            parts[number].rejections[index] = Rejection("test_leak", detail)
        return found is not None

    def save(self, people: Sequence[Sequence[Part]], *, keep_earlier: bool) -> None:
        """Store the leaks that are marked in these people's parts."""
        if not people:
            return
        found = dict(self._earlier) if keep_earlier else {}
        for parts in people:
            found[self._key(parts)] = [
                (number, index, rejection.detail)
                for number, part in enumerate(parts)
                for index, rejection in part.rejections.items()
            ]
        self._path.write_atomic(orjson.dumps(found), sync=False)

    def _key(self, parts: Sequence[Part]) -> str:
        return digest([part.build_id for part in parts], self._settings)
