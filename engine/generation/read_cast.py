"""Reading a job's sources into its cast, with the lines left in scratch files."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...schemas.job import Job
from ...schemas.records import Line
from ..cast.attribution import (
    AttributedSpeakers,
    AttributionShard,
    apply_attribution,
    attribution_shards,
)
from ..cast.first_names import FirstNames
from ..cast.roster import Roster, build_roster, list_speakers
from ..characters.published import PublishedSplit
from ..characters.stretches import visible_lines
from ..execution.shard import ShardResult
from ..progress import log
from ..sources.read import ParsedSources, read_sources, source_bytes
from ..splitting.quotations import QuotationIndex
from ..splitting.source_split import SplitSource, split_source
from ..splitting.unseen import unseen_speakers
from ..splitting.users_texts import users_texts
from ..store.output import Output
from ..store.parquet_files import ROWS_PER_GROUP
from ..store.shared_file import SharedFile
from ..store.storage.storage_path import StoragePath
from ..store.tables import to_arrow, write_part
from ..subprocesses import call_in_subprocess
from ..templates import Prompts
from .changed_readers import check_readers

# Reading takes about ten times the sources' size, which Python's allocator then holds on to.
_MAX_BYTES_READ_IN_PROCESS = 16 << 20

_Attributions = Sequence[ShardResult[AttributedSpeakers]]
_FilesById = dict[str, SharedFile[Line]]


@dataclass(frozen=True)
class LoadedCast:
    """The cast of a job. Its lines are on disk, so the driver's memory does not grow with them."""

    roster: Roster = field(default_factory=lambda: Roster([], [], [], {}))
    scripts: dict[str, SharedFile[Line]] = field(default_factory=dict)
    """The lines that each chosen character's prompts may draw on, by character id."""
    left_out: dict[str, SharedFile[Line]] = field(default_factory=dict)
    """By character id: the unseen characters' speeches that their script lacks, if any."""
    split: PublishedSplit = field(default_factory=PublishedSplit)
    held_out: QuotationIndex = field(default_factory=lambda: QuotationIndex(()))
    """The held-out lines, which no sample may quote."""
    unseen_speeches: QuotationIndex = field(default_factory=lambda: QuotationIndex(()))
    """The unseen characters' speeches, which no train sample may quote."""
    line_parts: list[StoragePath] = field(default_factory=list)
    """The parts of the `lines` table."""
    line_count: int = 0
    attribution: list[AttributionShard] = field(default_factory=list)
    """The shards that ask the teacher about the quotations whose speakers the rules left open."""
    attribution_finished: bool = True
    """Whether the roster has the answers of all those shards."""
    attributed: int = 0
    """The number of quotations that those answers gave a speaker."""


def read_cast(
    job: Job,
    output: Output,
    prompts: Prompts,
    attributions: _Attributions = (),
    *,
    questions: Sequence[str] = (),
    stores_split: bool = False,
) -> LoadedCast:
    """Read and split the sources, applying the results of an earlier reading's attribution shards.

    `questions` are the user's own, which may quote the sources.
    """
    if not job.generates:
        return LoadedCast()
    arguments = job, output, prompts, attributions, questions, stores_split
    if source_bytes(job.sources, _skipped_paths(job, output)) > _MAX_BYTES_READ_IN_PROCESS:
        return call_in_subprocess(_read_cast, *arguments)
    return _read_cast(*arguments)


def _read_cast(
    job: Job,
    output: Output,
    prompts: Prompts,
    attributions: _Attributions,
    questions: Sequence[str],
    stores_split: bool,
) -> LoadedCast:
    first_names = FirstNames(output)
    by_rules = read_sources(
        job.sources, job.folder, _skipped_paths(job, output), recall=first_names.recall
    )
    check_readers(by_rules.files, output, store=stores_split)
    if not attributions:
        _announce_omissions(by_rules)
    if stores_split:
        first_names.save()
    shards = attribution_shards(job, by_rules, output, prompts)
    sources = apply_attribution(by_rules, attributions)
    finished = sum(result.finished for result in attributions) == len(shards)
    # Until the teacher has answered, nobody may have enough speeches, which is no error yet.
    roster = build_roster(sources, job.cast) if finished else list_speakers(sources, job.cast)
    # The split depends on who speaks, and nothing draws on the lines before that is known.
    source = SplitSource(roster.lines, job.splits.canon)
    if finished:
        texts = [*users_texts(job, roster), *questions]
        source = split_source(job, output, roster, texts, store=stores_split)
    lines = source.lines
    unseen = unseen_speakers(job, roster)
    scripts, left_out = _write_scripts(replace(roster, lines=lines), unseen, output)
    return LoadedCast(
        roster=replace(roster, lines=[]),
        line_parts=_write_line_parts(lines, output),
        line_count=len(lines),
        scripts=scripts,
        left_out=left_out,
        split=PublishedSplit(source.canon_share, sorted(unseen)),
        held_out=QuotationIndex(line.text for line in lines if line.held_out),
        unseen_speeches=QuotationIndex(
            line.text for line in lines if (line.work, line.speaker) in unseen
        ),
        attribution=shards,
        attribution_finished=finished,
        attributed=len(by_rules.quotations) - len(sources.quotations),
    )


def _announce_omissions(sources: ParsedSources) -> None:
    if masked := sum(file.masked for file in sources.files):
        log(f"Private details masked in the sources: {masked:,}. `rolecast cast` says where.")
    if sources.left_out:
        log(f"Files left out of the sources: {len(sources.left_out):,}. `rolecast cast` says why.")


def _write_line_parts(lines: Sequence[Line], output: Output) -> list[StoragePath]:
    parts = []
    for start in range(0, len(lines), ROWS_PER_GROUP):
        part = output.scratch / "lines" / f"{start}.parquet"
        write_part(part, to_arrow("lines", lines[start : start + ROWS_PER_GROUP]))
        parts.append(part)
    return parts


def _write_scripts(
    roster: Roster, unseen: Collection[tuple[str, str]], output: Output
) -> tuple[_FilesById, _FilesById]:
    """Return the `scripts` and `left_out` of a cast. Characters of the same works share a file."""
    lines_by_work: dict[str, list[Line]] = defaultdict(list)
    for line in roster.lines:
        lines_by_work[line.work].append(line)
    sharing: dict[tuple[tuple[str, ...], bool], list[str]] = defaultdict(list)
    for character in roster.chosen:
        is_unseen = (character.work, character.name) in unseen
        sharing[roster.works(character), is_unseen].append(character.character_id)
    scripts: _FilesById = {}
    left_out: _FilesById = {}
    for (works, is_unseen), character_ids in sharing.items():
        lines = visible_lines(line for work in works for line in lines_by_work[work])
        speeches = [line for line in lines if (line.work, line.speaker) in unseen]
        if speeches and not is_unseen:
            left_out |= dict.fromkeys(character_ids, SharedFile.of(output, Line, speeches))
            lines = visible_lines(lines, unseen)
        scripts |= dict.fromkeys(character_ids, SharedFile.of(output, Line, lines))
    return scripts, left_out


def _skipped_paths(job: Job, output: Output) -> list[Path]:
    """The output and the job file may lie in a folder of sources, and are none themselves."""
    skipped = [Path(str(output.root))]
    if job.file:
        skipped.append(job.file)
    return skipped
