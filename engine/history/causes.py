"""What differs between the inputs of two runs, and so may be why their samples differ."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from rapidfuzz.distance import Prefix

from .run_record import RunRecord
from .snapshot import PROFILE_FIELDS, Snapshot

Change = Literal["added", "removed", "changed"]

_KEYS_WITHOUT_EFFECT = ("output", "workers", "students", "judge")
_MAX_OF_A_KIND = 10
_MAX_VALUE_LENGTH = 60
_CONTEXT_LENGTH = 15


@dataclass(frozen=True)
class KeyChange:
    """A key of the job with another value. A value is None where the key is not set."""

    key: str
    before: Any
    after: Any

    def __str__(self) -> str:
        if self.before is None:
            return f"{self.key} was set to {_show(self.after)}"
        if self.after is None:
            return f"{self.key} is no longer set; it was {_show(self.before)}"
        if isinstance(self.before, list) and isinstance(self.after, list):
            edits = {
                "gained": _missing_from(self.before, self.after),
                "lost": _missing_from(self.after, self.before),
            }
            parts = [f"{verb} {_show(items)}" for verb, items in edits.items() if items]
            if parts:
                return f"{self.key} {' and '.join(parts)}"
        before, after = _show_difference(self.before, self.after)
        return f"{self.key} changed from {before} to {after}"


@dataclass(frozen=True)
class SourceChange:
    """A source file with other lines. An edited line counts as one gained and one lost."""

    file: str
    gained: int
    lost: int

    def __str__(self) -> str:
        edits = {"gained": self.gained, "lost": self.lost}
        parts = [f"{verb} {plural(count, 'line')}" for verb, count in edits.items() if count]
        return f"{self.file} {' and '.join(parts)}"


@dataclass(frozen=True)
class FileChange:
    """A template, data set or other file that the job names, with other content."""

    file: str
    change: Change

    def __str__(self) -> str:
        verb = {"added": "is new", "removed": "is no longer read", "changed": "was edited"}
        return f"{self.file} {verb[self.change]}"


@dataclass(frozen=True)
class ProfileChange:
    """A character who joined or left the cast, or whose profile has other `fields`."""

    character_id: str
    character: str
    change: Change
    fields: list[str]

    def __str__(self) -> str:
        if self.change == "changed":
            return f"{self.character}'s profile changed: {', '.join(self.fields)}"
        return f"{self.character} {'joined' if self.change == 'added' else 'left'} the cast"


@dataclass(frozen=True)
class Causes:
    """All known differences between the inputs of two runs."""

    keys: list[KeyChange]
    sources: list[SourceChange]
    files: list[FileChange]
    profiles: list[ProfileChange]
    other: list[str]
    """Sentences on a new version of rolecast, on flags like `--redo`, and on a run that stopped."""

    def sentences(self) -> Iterator[str]:
        """Yield the first few causes of each kind, in words."""
        kinds: dict[str, Sequence[object]] = {
            "keys": self.keys,
            "source files": self.sources,
            "files": self.files,
            "characters": self.profiles,
        }
        for noun, changes in kinds.items():
            yield from map(str, changes[:_MAX_OF_A_KIND])
            if len(changes) > _MAX_OF_A_KIND:
                yield f"and {len(changes) - _MAX_OF_A_KIND:,} more {noun}"
        yield from self.other


def find_causes(
    runs: tuple[RunRecord, RunRecord], snapshots: tuple[Snapshot, Snapshot], names: dict[str, str]
) -> Causes:
    """Compare an earlier run's inputs with a later one's. `names` are by character id."""
    before, after = runs
    old, new = snapshots
    keys = []
    files = []
    if before.job and after.job:
        changes = _key_changes(before.job.keys, after.job.keys)
        keys = [change for change in changes if _may_affect_samples(change.key)]
        files = list(_file_changes(before.job.files, after.job.files))
    return Causes(
        keys=keys,
        sources=_source_changes(old.lines, new.lines),
        files=files,
        profiles=list(_profile_changes(old.characters, new.characters, names)),
        other=list(_other_causes(before, after)),
    )


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 line" and "2 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _may_affect_samples(key: str) -> bool:
    return key.partition(".")[0] not in _KEYS_WITHOUT_EFFECT


def _key_changes(before: Any, after: Any, path: tuple[str, ...] = ()) -> Iterator[KeyChange]:
    """Yield the innermost keys that differ. A section that is not set counts as an empty one."""
    if before == after:
        return
    sections = [{} if value is None else value for value in (before, after)]
    if all(isinstance(section, dict) for section in sections) and any(sections):
        old, new = sections
        for key in old | new:
            yield from _key_changes(old.get(key), new.get(key), (*path, key))
    elif _are_parallel_sections(before, after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _key_changes(old, new, (*path, str(index)))
    else:
        yield KeyChange(".".join(path), before, after)


def _are_parallel_sections(before: Any, after: Any) -> bool:
    if not isinstance(before, list) or not isinstance(after, list):
        return False
    return len(before) == len(after) and all(isinstance(item, dict) for item in before + after)


def _source_changes(old: pl.DataFrame, new: pl.DataFrame) -> list[SourceChange]:
    signed = pl.concat([old.with_columns(net=-1), new.with_columns(net=1)])
    by_line = signed.group_by("file", "line").agg(pl.col("net").sum()).filter(pl.col("net") != 0)
    by_file = by_line.group_by("file").agg(
        gained=pl.col("net").clip(lower_bound=0).sum(),
        lost=-pl.col("net").clip(upper_bound=0).sum(),
    )
    largest_first = by_file.sort(-(pl.col("gained") + pl.col("lost")), "file")
    return [SourceChange(**row) for row in largest_first.iter_rows(named=True)]


def _file_changes(old: dict[str, str], new: dict[str, str]) -> Iterator[FileChange]:
    for file in sorted(old | new):
        if old.get(file) != new.get(file):
            yield FileChange(file, _kind_of_change(old.get(file), new.get(file)))


def _profile_changes(
    old: pl.DataFrame, new: pl.DataFrame, names: dict[str, str]
) -> Iterator[ProfileChange]:
    old_profiles = old.rows_by_key("character_id", named=True, unique=True)
    new_profiles = new.rows_by_key("character_id", named=True, unique=True)
    for character_id in new_profiles | old_profiles:
        before = old_profiles.get(character_id)
        after = new_profiles.get(character_id)
        fields = []
        if before and after:
            fields = [field for field in PROFILE_FIELDS if before[field] != after[field]]
            if not fields:
                continue
        change = _kind_of_change(before, after)
        yield ProfileChange(character_id, names[character_id], change, fields)


def _kind_of_change(before: object, after: object) -> Change:
    if before is None:
        return "added"
    return "removed" if after is None else "changed"


def _other_causes(before: RunRecord, after: RunRecord) -> Iterator[str]:
    if before.id == after.id:
        return
    if before.version and after.version and before.version != after.version:
        yield f"rolecast changed from version {before.version} to {after.version}"
    for flag in ("redraft", "redo", "only"):
        if after.flags and after.flags.get(flag):
            yield f"the second run had --{flag}"
    for ordinal, run in (("first", before), ("second", after)):
        if run.job is None:
            yield f"the {ordinal} run's job and version were not recorded, and may differ too"
        if run.published == "preview":
            yield f"the {ordinal} run was a preview"
        if run.stopped:
            yield f"the {ordinal} run stopped early: {run.stopped}"


def _missing_from(items: list[Any], others: list[Any]) -> list[Any]:
    known = {_to_json(item) for item in items}
    return [item for item in others if _to_json(item) not in known]


def _show(value: Any) -> str:
    return _shorten(_to_json(value))


def _show_difference(before: Any, after: Any) -> list[str]:
    """Show two values, and long ones from just before where they begin to differ."""
    texts = [_to_json(before), _to_json(after)]
    start = Prefix.similarity(*texts) - _CONTEXT_LENGTH
    if start > 0 and max(map(len, texts)) > _MAX_VALUE_LENGTH:
        texts = [f"...{text[start:]}" for text in texts]
    return [_shorten(text) for text in texts]


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}..."


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
