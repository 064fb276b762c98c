"""Reading the script files of one game together: who is defined in one may speak in another."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from ....schemas.sources import Format
from ..chapters import chapter_number
from ..script import Script
from .branches import PLAYER, lay_out
from .ink import parse_ink
from .names import Definitions, FileNames, full_names
from .renpy import parse_renpy
from .steps import GameFile, Step
from .text import split_speaker
from .yarn import parse_yarn

GAME_PARSERS: dict[Format, Callable[[str], GameFile]] = {
    "renpy": parse_renpy,
    "yarn": parse_yarn,
    "ink": parse_ink,
}

_MAX_NAMES_IN_NOTE = 8
_QUOTATION_MARKS = ('""', "“”", "「」")


def read_game(files: Sequence[GameFile], players: Collection[str] = ()) -> list[Script]:
    """Return a script for each file. `players` are further names under which the player speaks."""
    definitions = Definitions(files, players)
    steps_by_file = []
    notes_by_file = []
    defined = set()
    for file in files:
        names = FileNames(file, definitions)
        steps_by_file.append(list(_with_chapters(_resolved_steps(file, names), file.chapter)))
        notes_by_file.append(tuple(_notes(names)))
        defined.update(filter(None, map(names.speaker, file.characters.values())))
    lines_by_file = lay_out(steps_by_file)
    speakers_by_file = [{line.speaker for line in lines if line.speaker} for lines in lines_by_file]
    completed = full_names(speakers_by_file, defined)
    return [
        Script(
            lines,
            full_names={name: completed[name] for name in speakers & completed.keys()},
            # "???" is whoever has not been introduced yet.
            extras=frozenset([PLAYER, *(name for name in speakers if not name.strip("?？ "))]),
            notes=notes,
        )
        for lines, speakers, notes in zip(
            lines_by_file, speakers_by_file, notes_by_file, strict=True
        )
    ]


def _resolved_steps(file: GameFile, names: FileNames) -> Iterator[Step]:
    """Give the steps their final speakers and texts, and leave out the lines that show nothing."""
    speakers = {step.speaker for step in file.steps}
    for step in file.steps:
        if step.kind == "choice":
            # A choice may be written as a line, `Name: words`, of whoever the player plays.
            speaker, words = split_speaker(step.text)
            has_name = speaker and (speaker in speakers or names.speaker(speaker) == PLAYER)
            yield step._replace(text=_unquoted(names.text(words if has_name else step.text)))
        elif step.kind in ("line", "extend"):
            text = _unquoted(names.text(step.text))
            if text.strip():
                yield step._replace(text=text, speaker=names.speaker(step.speaker))
        else:
            yield step


def _with_chapters(steps: Iterable[Step], first_chapter: int) -> Iterator[Step]:
    """Give each step its chapter. A chapter's label with no lines joins the next one's heading."""
    chapter = first_chapter
    unused_heading = ""
    for step in steps:
        if step.kind == "label":
            heading = step.heading or step.text
            if (number := chapter_number(heading)) is not None:
                chapter = max(first_chapter, number)
                unused_heading = heading
            elif unused_heading:
                step = step._replace(heading=f"{unused_heading}, {heading}")
        elif step.kind == "line":
            unused_heading = ""
        yield step._replace(chapter=chapter)


def _unquoted(text: str) -> str:
    """Remove the quotation marks around a whole speech."""
    speech = text.strip()
    marks = speech[:1] + speech[-1:]
    if marks in _QUOTATION_MARKS and not any(mark in speech[1:-1] for mark in marks):
        return speech[1:-1].strip()
    return text if speech else ""


def _notes(names: FileNames) -> Iterator[str]:
    """Yield what the user should check in a file whose steps have been resolved."""
    if names.undefined:
        listed = ", ".join(sorted(names.undefined)[:_MAX_NAMES_IN_NOTE])
        yield (
            f"no source names the speakers {listed}; add the file that defines them to this "
            "work, or list them as `aliases` in `cast.characters`"
        )
    if names.unknown_values:
        yield f"variables with no value in the sources, shown as '…': {names.unknown_values:,}"
