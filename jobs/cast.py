"""`rolecast cast`: who speaks, and how much. It needs no model and no Ray."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from rich.cells import cell_len

from ..engine.cast.aliases import likely_aliases
from ..engine.cast.roster import Roster, list_speakers
from ..engine.sources.read import SourceFile, read_sources
from ..engine.store.lock import lock_output
from ..engine.store.output import Output
from ..engine.store.ownership import check_replaceable
from ..engine.store.publication import open_publication
from ..engine.store.table_files import is_published
from ..engine.store.tables import to_arrow
from ..schemas.errors import BadInput
from ..schemas.job import Job
from ..schemas.records import Character, Line
from ..schemas.sources import CastSpec, Source
from .cast_profiles import profile_blocks
from .job_file import load_job

_TABLES = ("characters", "lines")
_JSON_FIELDS = ("work", "name", "aliases", "speeches")

_YAML_SUFFIXES = (".yaml", ".yml")
# A JSON file may also be a source, such as a card or a table.
_JSON_JOB_KEYS = (b'"sources"', b'"teacher"', b'"output"')
_MAX_JSON_JOB_BYTES = 1 << 20


@dataclass(frozen=True)
class CastResult:
    """How each file was read, and who speaks in them."""

    files: list[SourceFile]
    _roster: Roster
    _profiles: Sequence[str] = ()
    _left_out: Sequence[str] = ()

    @property
    def speakers(self) -> list[Character]:
        """Everyone who speaks, those with the most speeches first."""
        return self._roster.speakers

    @property
    def chosen(self) -> list[Character]:
        """The characters who are in the cast."""
        return self._roster.chosen

    @property
    def lines(self) -> list[Line]:
        """Every speech, stage direction and passage of narration."""
        return self._roster.lines

    def json(self) -> str:
        """Return a JSON list with the work, name, aliases and speeches of every speaker."""
        speakers = [
            {field: getattr(speaker, field) for field in _JSON_FIELDS} for speaker in self.speakers
        ]
        return json.dumps(speakers, ensure_ascii=False, indent=2)

    def __str__(self) -> str:
        """Return the report for a terminal. It is plain text, so print it with no markup."""
        blocks = [
            *_file_blocks(self.files, self._left_out),
            *_speaker_blocks(self._roster),
            *_alias_blocks(self._roster),
            *self._profiles,
        ]
        return "\n\n".join(blocks)


def cast(
    sources: Sequence[str | Path] | str | Path | Job,
    output: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> CastResult:
    """Read files, folders and globs, or one job's sources with its aliases applied.

    With `output`, publish every speaker in `characters/` and every line in `lines/` there.
    """
    destination = None if output is None else _open_destination(output)
    # An earlier call's tables may lie in a folder that is read, and are no sources.
    skip = [Path(str(destination.table(name))) for name in _TABLES] if destination else []
    inputs = [sources] if isinstance(sources, str | Path | Job) else list(sources)
    given_job = _find_job(inputs)
    profiles = []
    if given_job is not None:
        job = load_job(given_job, overrides)
        skip.append(Path(job.output))
        if not isinstance(given_job, Job):
            skip.append(Path(given_job))
        parsed = read_sources(job.sources, job.folder, skip)
        roster = list_speakers(parsed, job.cast)
        profiles = profile_blocks(job.output, roster.chosen)
    elif overrides:
        raise BadInput("--set changes a job file; give `cast` one in place of the sources")
    else:
        parsed = read_sources([Source(path=str(path)) for path in inputs], Path.cwd(), skip)
        roster = list_speakers(parsed, CastSpec())

    if destination:
        try:
            with lock_output(destination), open_publication(destination) as publication:
                publication.add_table("characters", [to_arrow("characters", roster.speakers)])
                publication.add_table("lines", [to_arrow("lines", roster.lines)])
        except OSError as error:
            raise BadInput(f"{output}: {error.strerror}; give a folder you can write to") from None
    return CastResult(parsed.files, roster, profiles, parsed.left_out)


def _open_destination(location: str | Path) -> Output:
    """Open the folder for the tables, unless that would replace a run's or the user's files."""
    output = Output.for_new_run(location)
    if output.journal.exists() or output.pins.exists() or is_published(output, "samples"):
        raise BadInput(
            f"{location}: `generate` writes here, and `cast` would replace its characters' "
            "profiles; give --output another folder"
        )
    for name in _TABLES:
        check_replaceable(output, name)
    return output


def _find_job(inputs: Sequence[Job | str | Path]) -> Job | str | Path | None:
    """Return the job if the inputs are one job, or None if they are all sources."""
    jobs = [item for item in inputs if isinstance(item, Job) or _is_job_file(Path(item))]
    has_empty_path = any(str(item) == "" for item in inputs)
    if not inputs or has_empty_path or (jobs and len(inputs) > 1):
        raise BadInput("give `cast` source files, folders or globs, or else one job file")
    return jobs[0] if jobs else None


def _is_job_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".json" and path.is_file() and path.stat().st_size < _MAX_JSON_JOB_BYTES:
        content = path.read_bytes()
        return all(key in content for key in _JSON_JOB_KEYS)
    return suffix in _YAML_SUFFIXES


def _file_blocks(files: list[SourceFile], left_out: Sequence[str]) -> Iterator[str]:
    """Yield the table of files, and then the readers' notes on them."""
    rows = [
        (file.path, file.format, file.encoding or "-", f"{file.speech_share:.0%}") for file in files
    ]
    yield _format_table([("File", "Format", "Encoding", "Speech"), *rows])
    notes = [f"{file.path}: {note}" for file in files for note in file.notes]
    notes += [f"Left out {fault}" for fault in left_out]
    if notes:
        yield "\n".join(notes)


def _speaker_blocks(roster: Roster) -> Iterator[str]:
    """Yield a table of speakers for each work, and then the legend."""
    people = set(map(roster.person_id, roster.chosen))
    chosen = {speaker for speaker in roster.speakers if roster.person_id(speaker) in people}
    by_work = attrgetter("work")
    for work, speakers in groupby(sorted(roster.speakers, key=by_work), key=by_work):
        rows = [(work, "Speeches")]
        for speaker in speakers:
            mark = "*" if speaker in chosen else " "
            aliases = f" (also {', '.join(speaker.aliases)})" if speaker.aliases else ""
            rows.append((f"{mark} {speaker.name}{aliases}", str(speaker.speeches)))
        yield _format_table(rows)
    yield (
        f"* in the cast: {len(chosen)} of {len(roster.speakers)} speakers. "
        "`cast.min_speeches`, `cast.names` or `cast.top` in the job file changes that."
    )


def _alias_blocks(roster: Roster) -> Iterator[str]:
    """Yield the guessed aliases, if there are any, as YAML to paste into the job file."""
    guesses = likely_aliases(roster)
    if not guesses:
        return
    has_several_works = len({speaker.work for speaker in roster.speakers}) > 1
    lines = [
        "Guesses at who has two names. Paste only the correct ones into the job file:",
        "cast:",
        "  characters:",
    ]
    for character, others in guesses.items():
        name = f"{character.work}/{character.name}" if has_several_works else character.name
        aliases = [*roster.spec(character).aliases, *(other.name for other in others)]
        lines.append(f"    {_quote(name)}: {{aliases: {_quote(aliases)}}}")
    yield "\n".join(lines)


def _quote(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _format_table(rows: Sequence[Sequence[str]]) -> str:
    """Align the columns on the left, and the last on the right. CJK characters count as two."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell + " " * (width - cell_len(cell))
            for cell, width in zip(row[:-1], widths[:-1], strict=True)
        ]
        cells.append(row[-1].rjust(widths[-1]))
        lines.append("  ".join(cells))
    return "\n".join(lines)
