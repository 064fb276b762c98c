"""Finding the files that a path, folder or glob stands for."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ...schemas.errors import BadInput
from .own_output import is_job_output, without_own_output
from .rolebench import is_side_file

# Hidden files, Office's `~$` lock files, and a repository's own documents.
_IGNORED_NAME = re.compile(r"[.~]|(readme|license|licence|changelog)(\.\w+)?$", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_WHATSAPP_ATTACHMENT = re.compile(r"\d{8}-|[A-Z]{3}-\d{8}-WA\d")
_BESIDE_TELEGRAM_EXPORT = ("images", "photos", "stickers", "files")
_BESIDE_RENPY_SCRIPTS = ("tl", "gui", "cache", "saves")
_BESIDE_RENPY_GAME = (
    "renpy", "lib", "log.txt", "errors.txt", "traceback.txt", "lint.txt", "project.json",
)  # fmt: skip


def find_files(pattern: str, suffixes: Collection[str] | None, skip: Sequence[Path]) -> list[Path]:
    """List the files that a pattern matches, in natural order.

    A file that is named outright is always listed. A folder gives the files that have one of
    `suffixes`, or all of them if that is None. What rolecast wrote below it is left out.
    """
    if "://" in pattern:
        raise BadInput(f"{pattern}: a source must be a local file; download it first")
    path = Path(pattern)
    if path.is_file():
        return [path]
    named_folder = path if path.is_dir() else _literal_folder(path)
    matches = [path] if path.is_dir() else _expand_glob(path, named_folder)
    if not matches:
        raise BadInput(f"{pattern}: no such file or folder; check the path")
    candidates: set[Path] = set()
    for match in matches:
        candidates.update(_walk_folder(match, suffixes) if match.is_dir() else [match])
    # An output on S3 is no `Path`, and cannot hold a local file.
    skipped = [skipped_path.resolve() for skipped_path in skip if isinstance(skipped_path, Path)]
    files = [file for file in candidates if _is_source(file, skipped)]
    files = without_own_output(files, named_folder)
    if not files:
        known = f" ({' '.join(sorted(suffixes))})" if suffixes else ""
        raise BadInput(f"{pattern}: no source files here{known}; name the files, or their `format`")
    return sorted(files, key=_natural_order)


def _literal_folder(pattern: Path) -> Path:
    """Return the part of a glob that exists. It is no pattern: a job may live in "drafts [old]"."""
    return next(parent for parent in pattern.absolute().parents if parent.is_dir())


def _expand_glob(pattern: Path, root: Path) -> list[Path]:
    relative_pattern = str(pattern.absolute().relative_to(root))
    return [root / match for match in glob.glob(relative_pattern, root_dir=root, recursive=True)]


def _walk_folder(folder: Path, suffixes: Collection[str] | None) -> list[Path]:
    files = []
    for parent, subfolders, names in os.walk(folder):
        # Its journal is no dialogue, even if the folder is named outright.
        if is_job_output(Path(parent)):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        generated = _generated_names(Path(parent), subfolders, names)
        subfolders[:] = [name for name in subfolders if name not in generated]
        files += [Path(parent, name) for name in names if name not in generated]
    return [file for file in files if suffixes is None or file.suffix.lower() in suffixes]


def _generated_names(folder: Path, subfolders: list[str], names: list[str]) -> set[str]:
    """List what programs keep beside a saved page, a chat's export or a game's scripts."""
    pages = (name.rpartition(".")[0] for name in names if name.endswith((".html", ".htm")))
    generated = {f"{page}_files" for page in pages}
    generated.update(f"{name}_Files" for name in names)  # DiscordChatExporter's attachments.
    if "messages.html" in names or ("result.json" in names and "photos" in subfolders):
        generated.update(_BESIDE_TELEGRAM_EXPORT)
    if any(name == "_chat.txt" or "WhatsApp" in name for name in names):
        generated.update(filter(_WHATSAPP_ATTACHMENT.match, names))
    if any(name.endswith(".rpy") for name in names):
        generated.update(_BESIDE_RENPY_SCRIPTS)
    if "game" in subfolders and any((folder / "game").glob("*.rpy")):
        generated.update(_BESIDE_RENPY_GAME)
    return generated


def _is_source(file: Path, skipped: list[Path]) -> bool:
    if not file.is_file() or is_side_file(file) or _IGNORED_NAME.match(file.name):
        return False
    return not any(file.resolve().is_relative_to(path) for path in skipped)


def _natural_order(path: Path) -> tuple[str, str]:
    """Make a sort key under which episode 2 comes before episode 10."""
    name = path.as_posix()
    padded = _DIGITS.sub(lambda digits: digits[0].zfill(12), name.casefold())
    return padded, name
