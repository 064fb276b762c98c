"""Committing staged files and swapping them in, in steps that are safe to repeat after a crash."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import PurePosixPath

from ..progress import log
from ..stopping import STOP_SIGNALS, signal_handlers
from .manifest import Manifest, PendingSwap, read_manifest, write_manifest
from .output import Output
from .storage.storage_path import StoragePath

SET_ASIDE_FOLDER = "set-aside"
"""Where files go that stood in a table's place, and may be the user's."""


def commit_and_swap(output: Output, manifest: Manifest) -> None:
    """Write a manifest that has a pending swap, and carry that out."""
    with _uninterrupted(output):
        write_manifest(output, manifest)
        _swap(output, manifest)
    output.staging.remove_tree()


def finish_pending_swap(output: Output) -> None:
    """Complete a publication that was cut off after its commit, or discard one cut off before."""
    manifest = read_manifest(output)
    if manifest.pending:
        _set_aside_newcomers(output, manifest.id, manifest.pending)
        with _uninterrupted(output):
            _swap(output, manifest)
    output.staging.remove_tree()


def sizes_at(output: Output, relative_path: str) -> dict[str, int]:
    """Return the size of each file at or under a path, by its own path in the output."""
    path = output.root / relative_path
    if path.is_file():
        return {relative_path: path.stat().st_size}
    return {f"{relative_path}/{name}": size for name, size in path.tree_sizes().items()}


def remove_empty_folders(output: Output, removed_paths: list[str]) -> None:
    """Delete the folders that held nothing but these files."""
    for folder in _folders_above(output.root, removed_paths):
        folder.remove_if_empty()


def _swap(output: Output, manifest: Manifest) -> None:
    assert manifest.pending
    root = output.root
    moves = {staged: target for target, staged in _waiting(output, manifest.pending).items()}
    root.swap_in(moves, trash=f"{output.STAGING}/replaced")
    for path in manifest.pending.removed:
        (root / path).unlink(missing_ok=True)
    remove_empty_folders(output, manifest.pending.removed)
    for folder in _folders_above(root, [*manifest.pending.staged, *manifest.pending.removed]):
        with suppress(FileNotFoundError):
            folder.sync_folder()
    root.sync_folder()
    write_manifest(output, manifest.model_copy(update={"pending": None}))


def _waiting(output: Output, pending: PendingSwap) -> dict[str, str]:
    """Return the part of `pending.staged` that has not been renamed into place."""
    return {
        target: staged
        for target, staged in pending.staged.items()
        if (output.root / staged).exists()
    }


def _folders_above(root: StoragePath, paths: list[str]) -> list[StoragePath]:
    """Return the folders below the root that hold these paths, the innermost first."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}
    return [root / folder for folder in sorted(folders, reverse=True)]


def _set_aside_newcomers(output: Output, publication_id: str, pending: PendingSwap) -> None:
    """Save what the user has put in the swap's way since it was cut off."""
    for target, staged in _waiting(output, pending).items():
        new_sizes = sizes_at(output, staged)
        for path, size in sizes_at(output, target).items():
            new_size = new_sizes.get(staged + path.removeprefix(target))
            if size not in (pending.replaced.get(path), new_size):
                saved = output.root / SET_ASIDE_FOLDER / publication_id / path
                saved.write_atomic((output.root / path).read_bytes())
                log(f"{output.root / path} was in the way of a table, and is now {saved}")


@contextmanager
def _uninterrupted(output: Output) -> Iterator[None]:
    """Hold the stop signals back until the block has ended, unless it waits on a network."""
    can_hold = output.root.can_rename and threading.current_thread() is threading.main_thread()
    with _deferred_signals() if can_hold else nullcontext():
        yield


@contextmanager
def _deferred_signals() -> Iterator[None]:
    received: list[int] = []
    try:
        handlers = dict.fromkeys(STOP_SIGNALS, lambda number, _frame: received.append(number))
        with signal_handlers(handlers):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
