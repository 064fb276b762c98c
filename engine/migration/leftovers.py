"""What format 1 left beside its tables: a manifest for each on S3, and a killed run's scratch."""

import re
from collections.abc import Iterator

import orjson

from ..store.manifest import read_manifest
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..store.swap import SET_ASIDE_FOLDER, remove_empty_folders
from ..store.table_files import DamagedTable

_SCRATCH_FILE = re.compile(
    r"""
    handouts/[0-9a-f]{16}\.json
    | lines/\d+\.parquet
    | (parts|imported)/[^/]+/[^/]+\.parquet
    | publishing-(characters|lines|samples|rejects|scores)/part-\d{5}\.parquet
    | (dry-run|nodes)/[0-9a-f]{32}(/.+)?
    | wanted/[0-9a-f]{16}/.+
    | judging/(answers|verdicts|sitting|ratings)-[0-9a-f]{16}\.parquet
    | training/([0-9a-f]{32}|preparing|ray-\d+)/.+
    | results-\d{8}T\d{9}Z-[0-9a-f]{6}/.+
    """,
    re.VERBOSE,
)


def remove_leftovers(output: Output) -> None:
    """Delete them from a locked output, and set aside any table whose upload never ended."""
    _remove_scratch(output)
    for table, manifest, is_cut_off in list(_table_manifests(output)):
        if is_cut_off:
            for file in list((output.root / table).glob("part-*.parquet")):
                copy = output.root / SET_ASIDE_FOLDER / "cut-off" / table / file.name
                copy.write_atomic(file.read_bytes())
                file.unlink()
        manifest.unlink()
        manifest.parent.remove_if_empty()


def check_uploads_ended(output: Output) -> None:
    """Raise `DamagedTable` for a table that was cut off, for a command that takes no lock."""
    for table, _, is_cut_off in _table_manifests(output):
        if is_cut_off:
            command = "judge" if table == "scores" else "generate"
            raise DamagedTable(
                f"{output.root / table}: a run was killed while it published this table. "
                f"Run `rolecast {command}` again, which rebuilds it."
            )


def _remove_scratch(output: Output) -> None:
    """Delete a killed run's files from `.scratch/`, and leave any others, as the user's."""
    scratch = output.root / ".scratch"
    ours = [name for name in scratch.tree_sizes() if _SCRATCH_FILE.fullmatch(name)]
    if not ours or not output.pins.is_dir():
        return
    in_parallel(lambda name: (scratch / name).unlink(missing_ok=True), ours)
    remove_empty_folders(output, [f".scratch/{name}" for name in ours])


def _table_manifests(output: Output) -> Iterator[tuple[str, StoragePath, bool]]:
    """Yield a table's path in the output, its manifest, and whether its upload never ended."""
    for prefix in ("", "preview/"):
        for path in (output.root / f"{prefix}manifests").glob("*.json"):
            fields = _read_table_manifest(path)
            if fields:
                table = prefix + path.name.removesuffix(".json")
                was_republished = table in read_manifest(output).tables
                yield table, path, fields.get("complete") is False and not was_republished


def _read_table_manifest(path: StoragePath) -> dict[str, object]:
    try:
        fields = orjson.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) and "rolecast_manifest" in fields else {}
