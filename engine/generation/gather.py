"""Gathering the shards' and data sets' files, and running the checks that span them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from .cross_shard_checks import Part, drop_leaks, drop_shared_replies, screen_imported
from .kept_rows import naming_damaged_file
from .pipeline import GenerationPipeline
from .settings_digest import code_digest
from .split_checks import (
    drop_quotations,
    drop_reviewed_on_held_out_lines,
    drop_tests_on_trained_lines,
)
from .unselected import traits_of_any, unselected_files

_BYTES_PER_READ = 1 << 18


@contextmanager
def checked_parts(
    pipeline: GenerationPipeline, imported: Mapping[str, Sequence[StoragePath]]
) -> Iterator[list[Part]]:
    """Yield all parts on this machine, in the tables' order, with their rejections marked.

    `imported` holds the data sets' files by character id. One person is in memory at a time.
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
        files: list[tuple[ShardName, Path, str | None]] = [
            *(
                (key.name, local_copies[path], value.build_id)
                for path, (key, value) in runs.items()
            ),
            *((name, path, None) for name, path in unselected),
        ]
        generated_parts: dict[str, list[Part]] = defaultdict(list)
        reviewed_parts = []
        for (character_id, recipe), path, build_id in sorted(files, key=lambda file: file[0]):
            part = _generated_part(path, build_id, traits_of_any(pipeline, recipe))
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
    for batch in _in_batches(parts):
        scans = [part.scan().filter(pl.col("reason").is_null() == kept) for part in batch]
        rows = pl.concat(scan.select(columns) for scan in scans).collect().to_arrow()
        owners = [cast_by_id[owner] for owner in rows["character_id"].to_pylist()]
        for column in map(schema.field, CAST_COLUMNS):
            values = pa.array([getattr(owner, column.name) for owner in owners], column.type)
            rows = rows.append_column(column, values)
        yield rows.select(schema.names)


def _generated_part(path: Path, build_id: str | None, traits: Traits) -> Part:
    return Part(
        path,
        build_id,
        rests_on_lines=traits.evidence != "examples",
        real_lines=not traits.replies_by_model,
        standalone_questions=traits.standalone_questions,
    )


def _check(
    pipeline: GenerationPipeline,
    generated: Mapping[str, Sequence[Part]],
    imported: Mapping[str, Sequence[Part]],
) -> list[Part]:
    job = pipeline.inputs.job
    cast = pipeline.inputs.cast

    def check_person(parts: Sequence[Part]) -> None:
        drop_quotations(parts, cast)
        drop_leaks(parts, job.filters.similarity)

    settings = digest(
        job.filters.similarity, cast.held_out.digest, cast.unseen_speeches.digest, code_digest()
    )
    leaks = _LeakCache(pipeline.inputs.output.kept / "leaks.json", settings)
    ordered = []
    for person in sorted(generated.keys() | imported.keys()):
        own_generated = generated.get(person, ())
        own_imported = imported.get(person, ())
        if own_imported:
            screen_imported(own_imported, own_generated, frozenset(job.exclude))
            check_person([*own_generated, *own_imported])
        elif all(part.build_id for part in own_generated):
            leaks.apply(check_person, own_generated)
        elif any(part.build_id for part in own_generated):
            check_person(own_generated)
        else:
            # All were checked against each other when they were published.
            drop_quotations(own_generated, cast)
        ordered += [*own_generated, *own_imported]
    leaks.save(keep_earlier=pipeline.selected is not None)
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
        self._found: dict[str, list[tuple[int, int, str]]] = {}
        try:
            self._earlier = orjson.loads(path.read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            self._earlier = {}

    def apply(self, check: Callable[[Sequence[Part]], None], parts: Sequence[Part]) -> None:
        key = digest([part.build_id for part in parts], self._settings)
        if key in self._earlier:
            for number, index, detail in self._earlier[key]:
                parts[number].rejections[index] = Rejection("test_leak", detail)
        else:
            check(parts)
        self._found[key] = [
            (number, index, rejection.detail)
            for number, part in enumerate(parts)
            for index, rejection in part.rejections.items()
        ]

    def save(self, *, keep_earlier: bool) -> None:
        if self._found:
            found = self._earlier | self._found if keep_earlier else self._found
            self._path.write_atomic(orjson.dumps(found), sync=False)


def _in_batches(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Opening a small file costs more than reading it, and less so when many are read at once."""
    batch: list[Part] = []
    size = 0
    for part in parts:
        batch.append(part)
        size += part.path.stat().st_size
        if size >= _BYTES_PER_READ:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
