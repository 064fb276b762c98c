"""Storage in a folder of a local or mounted file system."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .local_lock import hold_file_lock
from .segments import LocalSegmentWriter, stream_segments
from .storage_path import SegmentWriter, StoragePath

# `Path` itself can be subclassed only from Python 3.12 on.
if sys.platform == "win32":
    from pathlib import WindowsPath as _NativePath
else:
    from pathlib import PosixPath as _NativePath


class LocalPath(_NativePath, StoragePath):
    """A real `pathlib.Path` that also has the operations of `StoragePath`."""

    __slots__ = ()

    can_rename = True

    def __repr__(self) -> str:
        # Users get these back in results, where they are documented as ordinary paths.
        return repr(Path(self))

    def write_atomic(self, content: bytes, *, sync: bool = True) -> None:
        with self._partial_file(sync=sync) as partial:
            partial.write_bytes(content)

    @contextmanager
    def atomic_file(self) -> Iterator[Path]:
        with self._partial_file(sync=True) as partial:
            yield partial

    @contextmanager
    def temp_dir(self) -> Iterator[Path]:
        self.remove_tree()
        self.mkdir(parents=True)
        try:
            yield self
        finally:
            self.remove_tree()

    def replace_dir(self, finished: Path, *, last: str | None = None) -> None:
        former = self.with_name(f".{self.name}.former")
        former.remove_tree()
        _sync_tree(finished)
        self.parent.mkdir(parents=True, exist_ok=True)
        if self.exists():
            self.rename(former)
        finished.rename(self)
        self.parent.sync_folder()
        former.remove_tree()

    def remove_tree(self) -> None:
        shutil.rmtree(self, ignore_errors=True)

    @contextmanager
    def as_local(self) -> Iterator[Path]:
        yield self

    @contextmanager
    def as_local_files(self, paths: Sequence[StoragePath]) -> Iterator[Mapping[StoragePath, Path]]:
        yield {path: path.local_copy() for path in paths}

    def local_copy(self) -> Path:
        return self

    def path_or_bytes(self) -> Path:
        return self

    def filter_existing(self, paths: Sequence[StoragePath]) -> set[StoragePath]:
        return {path for path in paths if path.exists()}

    def contains_local(self, file: Path) -> bool:
        return file.resolve().is_relative_to(self.resolve())

    def tree_sizes(self) -> dict[str, int]:
        files = (path for path in sorted(self.rglob("*")) if path.is_file())
        return {file.relative_to(self).as_posix(): file.stat().st_size for file in files}

    def swap_in(self, moves: Mapping[str, str], trash: str) -> None:
        renames = {self / staged: self / target for staged, target in moves.items()}
        for folder in {self / trash, *(target.parent for target in renames.values())}:
            folder.mkdir(parents=True, exist_ok=True)
        occupied = [target for target in renames.values() if target.exists()]
        discards = {target: self / trash / uuid.uuid4().hex for target in reversed(occupied)}
        # The tables are missing from here on, so nothing but renames follows.
        for source, destination in (discards | renames).items():
            source.rename(destination)

    def sync_folder(self) -> None:
        if sys.platform == "win32":
            return  # A folder cannot be opened there.
        descriptor = os.open(self, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
                raise
        finally:
            os.close(descriptor)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.rmdir()

    @contextmanager
    def lock(self) -> Iterator[None]:
        with hold_file_lock(self):
            yield

    def is_locked(self) -> bool:
        if not self.exists():
            return False
        try:
            with FileLock(self, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False  # A reader who may not write cannot try the lock.

    def new_segment(self, header: bytes) -> SegmentWriter:
        return LocalSegmentWriter(self, header)

    def file_sizes(self, pattern: str) -> Mapping[StoragePath, int]:
        return {path: path.stat().st_size for path in self.glob(pattern) if path.is_file()}

    def replace_file(self, finished: Path) -> None:
        self.parent.mkdir(parents=True, exist_ok=True)
        with finished.open("rb+") as file:
            os.fsync(file.fileno())
        finished.replace(self)

    def read_segments(self) -> Iterable[tuple[StoragePath, Iterable[bytes]]]:
        return stream_segments(self)

    @contextmanager
    def _partial_file(self, *, sync: bool) -> Iterator[Path]:
        """Yield a hidden file beside this one, and rename it into place afterwards."""
        self.parent.mkdir(parents=True, exist_ok=True)
        partial = self.with_name(f".{self.name}.{uuid.uuid4().hex}")
        try:
            yield partial
            if sync:
                _sync_file(partial)
            partial.replace(self)
        except BaseException as error:
            with suppress(OSError):
                partial.unlink()
            # A failed write names no file, and the hidden one means nothing to a user.
            if isinstance(error, OSError) and error.filename in (None, str(partial)):
                raise OSError(error.errno, error.strerror or str(error), str(self)) from error
            raise


def _sync_tree(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            _sync_file(Path(parent, name))
        LocalPath(parent).sync_folder()


def _sync_file(path: Path) -> None:
    # Windows syncs only a file that is open for writing, and elsewhere it may be read-only.
    with path.open("rb+" if sys.platform == "win32" else "rb") as file:
        os.fsync(file.fileno())
