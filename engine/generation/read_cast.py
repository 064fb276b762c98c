"""Reading a job's sources into its cast, with the lines left in scratch files."""

from collections.abc import Sequence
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
from ..execution.shard import ShardResult
from ..garbage import collecting_seldom
from ..lore.knowledge import Knowledge
from ..lore.world import World, build_world, card_files
from ..progress import log
from ..sources.read import ParsedSources, read_sources, source_bytes
from ..splitting.quotations import QuotationIndex
from ..splitting.source_split import SplitSource, split_source
from ..splitting.unseen import unseen_speakers
from ..splitting.users_texts import users_texts
from ..store.output import Output
from ..store.parquet_files import ROWS_PER_GROUP
from ..store.storage.storage_path import StoragePath
from ..store.tables import to_arrow, write_part
from ..subprocesses import call_in_subprocess
from ..templates import Prompts
from .changed_readers import check_readers
from .character_files import CharacterFiles, check_chapters, write_character_files

# Reading takes about ten times the sources' size, which Python's allocator then holds on to.
_MAX_BYTES_READ_IN_PROCESS = 16 << 20

_Attributions = Sequence[ShardResult[AttributedSpeakers]]


@dataclass(frozen=True)
class LoadedCast:
    """The cast of a job. Its lines are on disk, so the driver's memory does not grow with them."""

    roster: Roster = field(default_factory=lambda: Roster([], [], [], {}))
    files: dict[str, CharacterFiles] = field(default_factory=dict)
    """What each chosen character's prompts may draw on, by character id."""
    world: World = field(default_factory=World)
    has_lore_files: bool = False
    notices: list[str] = field(default_factory=list)
    """What the user should know of how facts and chapters apply."""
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
    if size_of_sources(job, output) > _MAX_BYTES_READ_IN_PROCESS:
        return call_in_subprocess(_read_cast, *arguments)
    return _read_cast(*arguments)


def size_of_sources(job: Job, output: Output) -> int:
    """Return the bytes in the files of a job's sources."""
    return source_bytes(job.sources, _skipped_paths(job, output))


@collecting_seldom()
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
    world = build_world(job.facts, sources, roster)
    roster, notices = _with_redacted_profiles(roster, world)
    notices += check_chapters(roster, world, card_files(sources))
    # The split depends on who speaks, and nothing draws on the lines before that is known.
    source = SplitSource(roster.lines, job.splits.canon)
    if finished:
        texts = [*users_texts(job, roster), *questions]
        source = split_source(job, output, roster, texts, store=stores_split)
    lines = source.lines
    unseen = unseen_speakers(job, roster)
    return LoadedCast(
        roster=replace(roster, lines=[]),
        line_parts=_write_line_parts(lines, output),
        line_count=len(lines),
        files=write_character_files(replace(roster, lines=lines), world, unseen, output),
        world=world,
        has_lore_files=bool(sources.lore),
        notices=notices,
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


def _with_redacted_profiles(roster: Roster, world: World) -> tuple[Roster, list[str]]:
    """Take what a character may not tell out of the user's description, with a notice of it."""
    chosen = [
        Knowledge(character, world.entries_of(roster.works(character))).redact(character)
        for character in roster.chosen
    ]
    notices = [
        f"{given.name}: what states a secret, or a fact that they lack, is left out of their "
        "description."
        for given, redacted in zip(roster.chosen, chosen, strict=True)
        if given != redacted
    ]
    return replace(roster, chosen=chosen), list(dict.fromkeys(notices))


def _skipped_paths(job: Job, output: Output) -> list[Path]:
    """The output and the job file may lie in a folder of sources, and are none themselves."""
    return [Path(str(output.root)), *job.own_files]
