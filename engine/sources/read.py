"""Reading a job's sources: find the files, parse each one, and give every line an id."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

from ...schemas.errors import BadInput
from ...schemas.records import Line
from ...schemas.sources import Source
from ..hashing import digest
from ..submitted_paths import as_submitted
from ..text.names import title_case_name
from ..text.words import replace_surrogates
from .card_fields import Card
from .card_works import CardWorks, Recall, work_in_ids
from .chapters import ChapterCounter, chapter_number, line_headings
from .chat_logs.exports import CHAT_FORMATS
from .formats import SUFFIXES, WEB_PAGE_SUFFIXES, suffix_format
from .games.game import GAME_PARSERS
from .globbing import find_files
from .lore import WrittenLore
from .masking import mask_name, mask_script, masking_note
from .projects import join_projects
from .read_file import ReadFile, read_file
from .reading_progress import ReadingProgress
from .script import Script
from .speech import join_broken_words

_SHORT_LINE_CHARS = 40


@dataclass(frozen=True)
class SourceFile:
    """How a file was read. Binary formats have no `encoding`."""

    path: str
    format: str
    encoding: str | None
    speech_share: float
    """The share of its text that was given to a speaker."""
    notes: tuple[str, ...] = ()
    masked: int = 0
    """How many private details were masked."""
    former_format: str | None = None
    """The `format` that reads it as 0.1.0 did, if it is now read in another way."""
    is_format_given: bool = False


@dataclass(frozen=True)
class ParsedSources:
    """The lines of all sources, with speakers as they are written.

    `full_names`, `descriptions` and `extras` are those of `Script`, keyed by work and speaker.
    """

    lines: list[Line] = field(default_factory=list)
    files: list[SourceFile] = field(default_factory=list)
    full_names: dict[tuple[str, str], str] = field(default_factory=dict)
    descriptions: dict[tuple[str, str], str] = field(default_factory=dict)
    extras: set[tuple[str, str]] = field(default_factory=set)
    quotations: dict[str, str] = field(default_factory=dict)
    """By line id, what is said in each line that quotes an unknown speaker."""
    cards: dict[tuple[str, str], Card] = field(default_factory=dict)
    """By work and speaker: the card, or the row of a table, that gave their description."""
    left_out: list[str] = field(default_factory=list)
    """The name and the fault of each file in a folder that was passed over."""
    lore: list[WrittenLore] = field(default_factory=list)


def read_sources(
    sources: Sequence[Source], folder: Path, skip: Sequence[Path] = (), recall: Recall | None = None
) -> ParsedSources:
    """Read every file of the sources once, and name it relative to `folder`.

    No folder or glob reaches the files and folders in `skip`. `recall` gives the identities under
    which an output knows the cards that have an id.
    """
    files = _list_files(sources, skip)
    stem_counts = Counter(path.stem for path, source in files if not source.work)
    collector = _SourceCollector(CardWorks(recall))
    read = _read_files(files, folder, collector.result.left_out)
    join_projects(read, folder)
    for file in read:
        default_title = file.path.stem
        if stem_counts[default_title] > 1:
            # Untitled files of one name are different works, told apart by folder and suffix.
            default_title = f"{Path(file.name).parent.name} {file.path.name}".strip()
        collector.add_file(file, replace_surrogates(default_title))
    return collector.result


def source_bytes(sources: Sequence[Source], skip: Sequence[Path] = ()) -> int:
    """Return the total size of the sources' files."""
    return sum(path.stat().st_size for path, _ in _list_files(sources, skip) if path.is_file())


def source_files(source: Source, skip: Sequence[Path]) -> list[Path]:
    """List a source's files. One that states its format may have any suffix."""
    return find_files(source.path, None if source.format else SUFFIXES, skip)


class _SourceCollector:
    """Gathers parsed files into one `ParsedSources`, numbering lines across the files."""

    def __init__(self, card_works: CardWorks) -> None:
        self.result = ParsedSources()
        self._card_works = card_works
        self._first_file_by_content: dict[tuple[object, ...], str] = {}
        self._chapters: dict[str, ChapterCounter] = defaultdict(ChapterCounter)
        self._next_position: Counter[str] = Counter()
        self._scene_counts: Counter[tuple[str, str]] = Counter()
        self._repeat_counts: Counter[tuple[str | None, ...]] = Counter()

    def add_file(self, read: ReadFile, default_title: str) -> None:
        """Add a file's scripts, except those that an earlier file already held."""
        parsed, source, path, file = read.parsed, read.source, read.path, read.name
        notes = [note for script in parsed.scripts for note in script.notes]
        masked: Counter[str] = Counter()
        is_masked = parsed.format in CHAT_FORMATS if source.mask is None else source.mask
        if is_masked:
            parsed = replace(parsed, scripts=[mask_script(each, masked) for each in parsed.scripts])
            default_title = mask_name(default_title)
        # A messenger names its export after the other person's number.
        file_of_lines = mask_name(file) if is_masked and parsed.format in CHAT_FORMATS else file
        if masked:
            notes.append(masking_note(masked))
        shared_work = source.work or read.project
        for script in parsed.scripts:
            title = title_case_name(script.title) if script.title else default_title
            work = shared_work or title
            if script.card:
                script, work = self._card_works.place(script, work, shared_work, path, file)
            # A copy's passages would get splits of their own, and so train on the test set.
            content = (work, *(part for line in script.lines for part in (line.speaker, line.text)))
            is_repeated_card = script.card and content in self._first_file_by_content
            first_file = self._first_file_by_content.setdefault(content, file)
            if first_file != file or is_repeated_card:
                notes.append(f"'{work}' is the same as in {first_file}, and was read once")
                continue
            chapters: Iterator[int | None] = repeat(source.chapter)
            if source.chapter is None and not script.card:
                chapters = self._chapters[work].chapters(line_headings(script), read.named_chapter)
            has_prefix = source.work or (read.project and title != work)
            prefix = title if has_prefix else ""
            self._add_lines(script, work, file_of_lines, chapters, prefix, parsed.broken_words)
            notes += self._add_speakers(script, work)
        for entry in parsed.lore:
            chapter = entry.chapter if source.chapter is None else source.chapter
            self.result.lore.append(replace(entry, file=file, work=shared_work, chapter=chapter))
        self.result.files.append(
            SourceFile(
                path=file,
                format=parsed.format,
                encoding=parsed.encoding,
                speech_share=parsed.speech_share,
                notes=tuple(dict.fromkeys(notes)),
                masked=masked.total(),
                former_format=_former_format(read),
                is_format_given=bool(source.format),
            )
        )

    def _add_lines(
        self,
        script: Script,
        work: str,
        file: str,
        chapters: Iterator[int | None],
        scene_prefix: str,
        broken_words: frozenset[str],
    ) -> None:
        lines: list[Line] = []
        current_heading = None
        scene = ""
        previous_text = ""
        id_work = work_in_ids(script, work)
        for index, (speaker, text, file_line, heading) in enumerate(script.lines):
            id_speaker, id_text = script.id_parts[index] if script.id_parts else (speaker, text)
            if heading != current_heading:
                current_heading = heading
                scene = self._unique_scene(work, scene_prefix, heading)
                previous_text = ""
            lines.append(
                Line(
                    line_id=self._line_id(id_work, id_speaker, id_text, previous_text),
                    work=work,
                    scene=scene,
                    position=self._next_position[work],
                    speaker=speaker,
                    # Ids are made before this, since stored samples cite lines by them.
                    text=join_broken_words(text, broken_words),
                    file=file,
                    file_line=file_line,
                    chapter=next(chapters),
                )
            )
            self._next_position[work] += 1
            previous_text = id_text
        self.result.lines.extend(lines)
        for index, quoted in script.quotations.items():
            self.result.quotations[lines[index].line_id] = quoted

    def _line_id(self, work: str, speaker: str | None, text: str, previous_text: str) -> str:
        """Make an id from the line's content, so that edits elsewhere do not change it."""
        # "Yes." is told from the others by what it answers: counting them would let one
        # added in the first scene rename all the later ones.
        context = previous_text if len(text) < _SHORT_LINE_CHARS else ""
        content = (work, speaker, text, context)
        repeats = self._repeat_counts[content]
        self._repeat_counts[content] += 1
        return digest(*content, repeats)

    def _unique_scene(self, work: str, prefix: str, heading: str) -> str:
        """Label a scene, with a number if the work has used the label before."""
        scene = ", ".join(filter(None, [prefix, heading])) or work
        self._scene_counts[work, scene] += 1
        count = self._scene_counts[work, scene]
        return f"{scene} ({count})" if count > 1 else scene

    def _add_speakers(self, script: Script, work: str) -> list[str]:
        """Record what the script says about its speakers, and return notes for the user."""
        for name, full_name in script.full_names.items():
            self.result.full_names[work, name] = full_name
        self.result.extras.update((work, name) for name in script.extras)
        notes = []
        for name, description in script.descriptions.items():
            earlier = self.result.descriptions.get((work, name))
            if script.card and not earlier:
                self.result.cards[work, name] = script.card
            kept = earlier or description
            self.result.descriptions[work, name] = kept
            if description and description != kept:
                notes.append(
                    f"{name} keeps an earlier file's description; "
                    "if they are two people, give each source its own `work`"
                )
        return notes


def _list_files(sources: Sequence[Source], skip: Sequence[Path]) -> list[tuple[Path, Source]]:
    by_real_path: dict[Path | int, tuple[Path, Source]] = {}
    for number, source in enumerate(sources):
        if source.parquet:
            by_real_path[number] = (Path(source.path), source)
            continue
        has_options = source.model_fields_set != {"path"}
        for path in source_files(source, skip):
            # A file named twice is read once, by the entry that says more about it.
            if has_options or path.resolve() not in by_real_path:
                by_real_path[path.resolve()] = (path, source)
    return list(by_real_path.values())


def _read_files(
    files: Sequence[tuple[Path, Source]], folder: Path, left_out: list[str]
) -> list[ReadFile]:
    """Parse each file. One that a folder merely happens to hold may go to `left_out` instead."""
    game_folders = {source.path for path, source in files if suffix_format(path) in GAME_PARSERS}
    read = []
    errors: dict[str, BadInput] = {}
    with ReadingProgress(len(files)) as progress:
        for path, source in files:
            name = _display_path(path, folder)
            progress.start_file(name)
            try:
                parsed = read_file(path, source, name)
                chapter = chapter_number(path.stem)
                read.append(ReadFile(path, name, source, parsed, named_chapter=chapter))
            except BadInput as error:
                if not _is_optional(path, source, source.path in game_folders):
                    raise
                errors.setdefault(source.path, error)
                # A game has hundreds of pictures, of which nobody needs to be told.
                if suffix_format(path) != "card":
                    left_out.append(str(error))
    for source_path in sorted(errors.keys() - {file.source.path for file in read}):
        raise errors[source_path]
    return read


def _is_optional(path: Path, source: Source, holds_game: bool) -> bool:
    """A folder's documents are often notes or indexes, and a game's folder is full of assets."""
    if not Path(source.path).is_dir() or suffix_format(path) in GAME_PARSERS:
        return False
    return holds_game or path.suffix.lower() in (".docx", *WEB_PAGE_SUFFIXES)


def _former_format(file: ReadFile) -> str | None:
    format = file.parsed.format
    if format == "card":
        return format if file.project else None
    if format not in GAME_PARSERS and format not in CHAT_FORMATS:
        return None
    by_suffix = suffix_format(file.path)
    return by_suffix if by_suffix and by_suffix not in GAME_PARSERS else "play"


def _display_path(path: Path, folder: Path) -> str:
    """Spell a path as the user's own machine does, relative to `folder` if it is inside."""
    path = Path(as_submitted(os.path.abspath(path)))
    folder = Path(as_submitted(os.path.abspath(folder)))
    if path.is_relative_to(folder):
        path = path.relative_to(folder)
    return replace_surrogates(path.as_posix())
