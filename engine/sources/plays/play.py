"""Reading a plain-text play or transcript: find its cues, then sort speech from directions."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..front_matter import as_title, book_lines, is_act, is_closing, is_heading, strip_heading_marks
from ..script import RawLine, Script
from ..speech import (
    SIGN_OF_SPEECH,
    direction_text,
    has_directions_in_parentheses,
    spoken_text,
    unwrap,
)
from .abbreviations import find_full_names
from .boundaries import cues_in_dialogue, find_cast_lists, find_play_starts
from .cue_styles import Cue
from .cues import find_cues
from .line_numbers import strip_line_numbers

_DIRECTION_WORD = re.compile(r"(?:Enter|Exit|Exeunt|Re-enter|Flourish|Alarums?|SCENE|CURTAIN)\b")
_MARKDOWN_HEADING = re.compile(r"#{1,6} .+")
_LONG_ITALICS = re.compile(r"_[^_]{12}|\*[^*]{12}")
# The line break before a line that is all in parentheses.
_BREAK_BEFORE_PARENTHETICAL = re.compile(r"\n(?= *\([^()\n]*\)$)", re.MULTILINE)
_IN_QUOTATION_MARKS = re.compile(r'["“「] ?(\S.*?) ?["”」]')

_MAX_CAST_ENTRY_CHARS = 60
_MAX_SCENE_LABEL_CHARS = 100
_MAX_DIRECTIONS_AFTER_LAST_SPEECH = 3
_MAX_CHARS_PER_SIGN_OF_SPEECH = 150


def read_play(text: str, min_cues: float = 1) -> list[Script]:
    """Return a script for each play in the text, or none if it has fewer than `min_cues` cues."""
    lines, title = book_lines(text)
    lines = strip_line_numbers(lines)
    cues = find_cues(lines)
    cast_lines = find_cast_lists(lines, cues)
    cues = cues_in_dialogue(lines, {i: cue for i, cue in cues.items() if i not in cast_lines})
    if len(cues) < min_cues:
        return []
    titles_by_start = find_play_starts(lines, cues)
    if len(titles_by_start) == 1:
        first_line = next((line for line in lines[: min(cues)] if line), "")
        titles_by_start = {0: title or as_title(first_line)}
    scripts = []
    for start, end in pairwise([*titles_by_start, len(lines)]):
        play_cues = {i: cues[i] for i in range(start, end) if i in cues}
        raw_lines = _read_lines(lines, play_cues, start, end)
        full_names = find_full_names(
            cues=list(play_cues.values()),
            cast=_cast_entries(lines, cast_lines, start, first_cue=min(play_cues)),
            directions=[line.text for line in raw_lines if line.speaker is None],
        )
        scripts.append(Script(raw_lines, title=titles_by_start[start], full_names=full_names))
    return scripts


def _cast_entries(lines: list[str], cast_lines: set[int], start: int, first_cue: int) -> list[str]:
    """Return a play's cast list. Without a headed one, any short line above the dialogue counts."""
    front = [index for index in range(start, first_cue) if lines[index]]
    listed = [lines[index] for index in front if index in cast_lines]
    return listed or [lines[i] for i in front if len(lines[i]) < _MAX_CAST_ENTRY_CHARS]


def _read_lines(lines: list[str], cues: dict[int, Cue], start: int, end: int) -> list[RawLine]:
    """Read one play's speeches and directions."""
    blocks = list(_split_blocks(lines, cues, _trim_to_dialogue(lines, cues, start, end)))
    cut_parentheses = has_directions_in_parentheses(
        [part for _, text in blocks for part in _BREAK_BEFORE_PARENTHETICAL.split(text)]
    )
    builder = _PlayBuilder(cut_parentheses)
    last_cue = max(cues)
    for index, text in blocks:
        if index in cues:
            builder.start_speech(cues[index], text, file_line=index + 1)
        elif is_heading(lines[index]):
            builder.start_scene(text)
        elif is_closing(text) or text.strip(" .:") == "SCENE":
            builder.end_speech()
        elif _MARKDOWN_HEADING.fullmatch(text):
            builder.end_speech()
            builder.add_direction(strip_heading_marks(text), file_line=index + 1)
        elif not builder.continue_speech(text, after_blank_line=not lines[index - 1]):
            if (
                index > last_cue
                and builder.directions_since_cue >= _MAX_DIRECTIONS_AFTER_LAST_SPEECH
            ):
                break  # An afterword is no direction.
            builder.add_direction(text, file_line=index + 1)
    return _strip_quotation_marks(builder.finish())


class _PlayBuilder:
    """Collects a play's lines. A speech stays open, so it can go on after a direction."""

    def __init__(self, cut_parentheses: bool) -> None:
        self.directions_since_cue = 0
        self._cut_parentheses = cut_parentheses
        self._lines: list[RawLine] = []
        self._speech_parts: dict[int, list[str]] = {}
        self._open_speech: tuple[Cue, list[str]] | None = None
        self._act = ""
        self._scene = ""

    def start_scene(self, heading: str) -> None:
        """Open an act, or a scene of the current act."""
        label = unwrap(strip_heading_marks(heading))[:_MAX_SCENE_LABEL_CHARS]
        if is_act(heading):
            self._act = label.rstrip(".")
            self._scene = self._act
        else:
            self._scene = ", ".join(filter(None, [self._act, label]))
        self.end_speech()

    def start_speech(self, cue: Cue, text: str, file_line: int) -> None:
        """Open a speech with the block that follows its cue."""
        parts = [spoken_text(text, self._cut_parentheses)]
        self._speech_parts[len(self._lines)] = parts
        self._open_speech = (cue, parts)
        self._lines.append(RawLine(cue.name, text, file_line, self._scene))
        self.directions_since_cue = 0

    def continue_speech(self, text: str, after_blank_line: bool) -> bool:
        """Add a block with no cue to the open speech if it belongs there, and tell if it did."""
        if self._open_speech is None:
            return False
        cue, parts = self._open_speech
        if not _continues_speech(text, cue, parts, after_blank_line):
            return False
        speech = spoken_text(text, self._cut_parentheses)
        if speech:
            parts.append(speech)
        return bool(speech)

    def end_speech(self) -> None:
        """Close the open speech, so that no later block continues it."""
        self._open_speech = None

    def add_direction(self, text: str, file_line: int) -> None:
        """Add a block as narration."""
        self._lines.append(RawLine(None, direction_text(text), file_line, self._scene))
        self.directions_since_cue += 1

    def finish(self) -> list[RawLine]:
        """Return the lines. A cue after which nothing is said becomes a direction."""
        for position, parts in self._speech_parts.items():
            line = self._lines[position]
            speech = unwrap(" ".join(parts))
            if speech:
                self._lines[position] = line._replace(text=speech)
            else:
                text = direction_text(f"{line.speaker} {line.text}") if line.text.strip() else ""
                self._lines[position] = line._replace(speaker=None, text=text)
        return [line for line in self._lines if line.text]


def _trim_to_dialogue(lines: list[str], cues: dict[int, Cue], start: int, end: int) -> range:
    """Return the lines from the heading above the first cue to the closing line after the last."""
    first_cue = min(cues)
    headings = [i for i in range(start, first_cue) if is_heading(lines[i])]
    acts = [i for i in headings if is_act(lines[i])]
    openings = acts or headings or [first_cue]
    closings = (i for i in range(max(cues) + 1, end) if is_closing(lines[i]))
    return range(openings[-1], next(closings, end))


def _split_blocks(lines: list[str], cues: dict[int, Cue], span: range) -> Iterator[tuple[int, str]]:
    """Yield paragraphs by their first line's index, without the speakers' names.

    A paragraph is cut again at each cue, heading and entrance.
    """
    block: list[str] = []
    block_start = span.start
    for index in span:
        line = lines[index]
        is_cue = index in cues
        stands_alone = not is_cue and (is_heading(line) or _is_entrance(lines, index))
        if block and (not line or stands_alone or is_cue):
            yield block_start, "\n".join(block)
            block = []
        if stands_alone:
            yield index, line
        elif line:
            if not block:
                block_start = index
            block.append(cues[index].rest if is_cue else line)
    if block:
        yield block_start, "\n".join(block)


def _is_entrance(lines: list[str], index: int) -> bool:
    """Tell whether a line inside a paragraph is a direction with no brackets."""
    line = lines[index].strip()
    if not _DIRECTION_WORD.match(line) or SIGN_OF_SPEECH.search(line) or not lines[index - 1]:
        return False
    return line.endswith(".") or len(line.split()) < 4


def _continues_speech(text: str, cue: Cue, parts: list[str], after_blank_line: bool) -> bool:
    """Tell whether a block with no cue goes on with the speech before it, or is a direction."""
    unindented = text.lstrip()
    if _LONG_ITALICS.match(unindented):
        return False
    if parts == [""]:  # Nothing has been said since the cue.
        return True
    if _DIRECTION_WORD.match(unindented.lstrip("_")):
        return False
    if not after_blank_line:
        return True
    speech = spoken_text(text)
    signs = len(SIGN_OF_SPEECH.findall(speech))
    # Verse runs on over blank lines; its directions are short, indented and impersonal.
    if cue.style.alone:
        return signs > 0 or "\n" in text or text == unindented
    return signs > len(speech) / _MAX_CHARS_PER_SIGN_OF_SPEECH


def _strip_quotation_marks(lines: list[RawLine]) -> list[RawLine]:
    """Remove the quotation marks around speeches, if nearly all speeches have them."""
    speeches = [index for index, line in enumerate(lines) if line.speaker]
    unquoted = {}
    for index in speeches:
        if match := _IN_QUOTATION_MARKS.fullmatch(lines[index].text):
            unquoted[index] = lines[index]._replace(text=match[1])
    if len(unquoted) < 0.8 * len(speeches):
        return lines
    return [unquoted.get(index, line) for index, line in enumerate(lines)]
