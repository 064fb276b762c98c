"""`rolecast init`: a commented job file for some sources."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..engine.cast.roster import Roster, list_speakers
from ..engine.recipes.suggested_mix import suggested_mix
from ..engine.sources.games.game import GAME_PARSERS
from ..engine.sources.games.title import title_in_headings
from ..engine.sources.projects import RENPY_FOLDER
from ..engine.sources.read import ParsedSources, read_sources, source_files
from ..engine.store.storage.local_path import LocalPath
from ..schemas.errors import BadInput
from ..schemas.models import ModelSpec
from ..schemas.records import Character
from ..schemas.sources import CastSpec, Source

_TEMPLATE = Path(__file__).with_name("job.yaml.jinja")
_MIN_CAST_SIZE = 2
_MAX_SPEAKERS = 5
"""A first run should be cheap, however many speakers the sources have."""


def init(
    sources: Sequence[str | Path], path: str | Path = "job.yaml", local_teacher: str | None = None
) -> Path:
    """Check that the sources can be read, write a job file for them, and return its path.

    `local_teacher` is a Hugging Face model's name. An existing file is never replaced.
    """
    path = Path(path)
    if path.exists():
        raise BadInput(f"{path}: exists already; name another job file with --job")
    if not sources or any(str(source) == "" for source in sources):
        raise BadInput("name at least one source: a file, a folder or a glob")
    specs = [Source(path=str(source)) for source in sources]
    parsed = read_sources(specs, Path.cwd())
    roster = list_speakers(parsed, CastSpec())
    teacher = ModelSpec(kind="local", model=local_teacher) if local_teacher else None
    work = _better_title(specs, parsed)
    text = _render_job_file(path, sources, roster, bool(parsed.lore), work, teacher)
    try:
        LocalPath(path).write_atomic(text.encode())
    except OSError as error:
        raise BadInput(f"{path}: cannot write the job file ({error.strerror})") from None
    return path


def _better_title(sources: Sequence[Source], parsed: ParsedSources) -> str | None:
    """Return a title for a game that would be named after Ren'Py's `game` folder, or a file."""
    works = {line.work for line in parsed.lines}
    scripts = [Path(file.path).absolute() for file in parsed.files if file.format in GAME_PARSERS]
    stand_ins = {RENPY_FOLDER, *(script.stem for script in scripts)}
    if not scripts or len(works) != 1 or not works <= stand_ins:
        return None
    files = (file for source in sources for file in source_files(source, ()))
    folders = (folder for folder in scripts[0].resolve().parents if folder.name == RENPY_FOLDER)
    return title_in_headings(files) or next((folder.parent.name for folder in folders), None)


def _render_job_file(
    path: Path,
    sources: Sequence[str | Path],
    roster: Roster,
    has_lore: bool,
    work: str | None,
    teacher: ModelSpec | None,
) -> str:
    speakers = roster.speakers
    min_speeches = _min_speeches(speakers)
    eligible = [speaker for speaker in speakers if speaker.speeches >= min_speeches]
    largest = eligible[:_MAX_SPEAKERS]
    cast = [speaker for speaker in speakers if speaker in largest or speaker.description]
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    return template.render(
        name=re.sub(r"\W+", "-", work or Path(sources[0]).stem).strip("-") or "cast",
        sources=[_relative_to_job(source, path) for source in sources],
        min_speeches=min_speeches,
        top=_MAX_SPEAKERS,
        eligible=len(eligible),
        cast=[character.name for character in cast],
        only_cards=roster.has_only_cards,
        teacher=teacher,
        mix=suggested_mix(roster, cast, teacher),
        has_lore=has_lore,
        work=work,
    )


def _min_speeches(speakers: list[Character]) -> int:
    """Return the usual threshold, or less for a short script, so that its leads are cast."""
    leads = speakers[:_MIN_CAST_SIZE]
    lead_speeches = [speaker.speeches for speaker in leads if speaker.speeches]
    return min([CastSpec().min_speeches, *lead_speeches])


def _relative_to_job(source: str | Path, job_path: Path) -> str:
    """Rewrite a path from the working folder as one from the job file's, unless it is absolute."""
    source = Path(os.path.expanduser(source))
    if source.is_absolute():
        return source.as_posix()
    return Path(os.path.relpath(source, job_path.parent)).as_posix()
