"""Making one work of the files that belong together: a game's scripts, or a folder of chat logs."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...schemas.errors import BadInput
from ..text.names import name_key
from ..text.words import replace_surrogates
from .chapters import chapter_number
from .chat_logs.exports import CHAT_FORMATS
from .games.branches import PLAYER
from .games.game import read_game
from .masking import mask_name
from .read_file import ReadFile

RENPY_FOLDER = "game"
_MAX_FOLDERS_BELOW_GAME = 3


def join_projects(files: Sequence[ReadFile], job_folder: Path) -> None:
    """Give the game files their scripts, and each file of a project the project's title."""
    games: dict[str | Path, list[ReadFile]] = defaultdict(list)
    logs: dict[Path, list[ReadFile]] = defaultdict(list)
    named = {folder for file in files if file.parsed.game and (folder := _named_folder(file))}
    for file in files:
        if file.parsed.game:
            game_folder = _game_folder(file, named)
            file.named_chapter = _named_chapter(file, game_folder)
            games[file.source.work or game_folder].append(file)
        elif file.parsed.format in CHAT_FORMATS and not file.source.work:
            folder = _named_folder(file)
            if folder:
                logs[folder].append(file)
    cards = [
        file
        for file in files
        if file.parsed.format == "card" and not (file.source.work or file.source.format)
    ]
    for key, members in games.items():
        _read_scripts(members)
        if isinstance(key, Path):
            title = _game_title(members, job_folder)
            _name_project([*members, *_cards_of(members, cards, key)], title)
    for folder, members in logs.items():
        title = mask_name(_folder_title(members[0], job_folder))
        _name_project([*members, *_cards_of(members, cards, folder)], title)


def _read_scripts(members: Sequence[ReadFile]) -> None:
    games = [
        replace(file.parsed.game, chapter=file.source.chapter or file.named_chapter or 1)
        for file in members
        if file.parsed.game
    ]
    players = {file.source.player for file in members if file.source.player}
    scripts = read_game(games, players)
    if all(line.speaker in (None, PLAYER) for script in scripts for line in script.lines):
        raise BadInput(
            f"{members[0].name}: no character speaks in this game's scripts; add the files that "
            "hold its dialogue. In Yarn and Ink, give each speech its speaker, as in `Name: words`"
        )
    for file, script in zip(members, scripts, strict=True):
        # A file that only defines characters has no lines, and is no copy of another such file.
        file.parsed = replace(file.parsed, scripts=[script] if script.lines else [])


def _named_chapter(file: ReadFile, game_folder: Path) -> int | None:
    """Return the latest chapter that a script's path names, as `chapter3/act1.rpy` does."""
    path = Path(os.path.abspath(file.path))
    names = path.relative_to(game_folder).with_suffix("").parts
    return max(
        (number for number in map(chapter_number, names) if number is not None), default=None
    )


def _game_folder(file: ReadFile, named_folders: Collection[Path]) -> Path:
    """Return Ren'Py's `game` folder if the file is in one, and else the folder that was named.

    A file that has a source of its own, for its `chapter`, stays in the game around it.
    """
    path = Path(os.path.abspath(file.path))
    around = (folder for folder in path.parents if folder in named_folders)
    named = _named_folder(file) or next(around, path.parent)
    above = path.parents[: _MAX_FOLDERS_BELOW_GAME + 1]
    return next((folder for folder in above if folder.name == RENPY_FOLDER), named)


def _named_folder(file: ReadFile) -> Path | None:
    """Return the folder of a source that is a folder or a glob."""
    path = Path(os.path.abspath(file.source.path))
    if path.is_file():
        return None
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def _cards_of(
    members: Sequence[ReadFile], cards: Sequence[ReadFile], folder: Path
) -> list[ReadFile]:
    """Find the cards in a project's folder that describe its speakers."""
    scripts = [script for file in members for script in file.parsed.scripts]
    names = {line.speaker for script in scripts for line in script.lines if line.speaker}
    names.update(name for script in scripts for name in script.full_names.values())
    keys = {name_key(name) for name in names - {PLAYER}}
    return [
        file
        for file in cards
        if Path(os.path.abspath(file.path)).is_relative_to(folder)
        and all(name_key(script.title or "") in keys for script in file.parsed.scripts)
    ]


def _game_title(members: Sequence[ReadFile], job_folder: Path) -> str:
    titles = (file.parsed.game.title for file in members if file.parsed.game)
    first = min(members, key=lambda file: (not _named_folder(file), not file.parsed.scripts))
    return next(filter(None, titles), None) or _folder_title(first, job_folder)


def _folder_title(first: ReadFile, job_folder: Path) -> str:
    """Name a work after its folder, or else its first file.

    The job's own folder is never used, since the job may be moved without buying anything again.
    """
    folder = _named_folder(first)
    if folder is None or Path(os.path.abspath(job_folder)).is_relative_to(folder):
        return first.path.stem
    return folder.name


def _name_project(members: Sequence[ReadFile], title: str) -> None:
    for file in members:
        file.project = " ".join(replace_surrogates(title).split()) or file.path.name
