"""Reading WebVTT and SubRip subtitles."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..text.encoding import UnreadableContent
from .captions import TIME, Caption, captions_to_script, split_turns, to_seconds
from .script import Script

TIMING_LINE = re.compile(rf"^[ \t]*({TIME})[ \t]*-->[ \t]*({TIME})", re.MULTILINE)
"""Matches `00:01:02,000 --> 00:01:04,500`."""
_DAMAGED_TIMING_LINE = re.compile(r"[\d:., ]{5,30}-{1,2} ?>")

# `<v Odile>` or `<v.loud Odile>`.
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)
# `<i>`, `<00:01.500>` or `{\an8}`.
_STYLE_TAG = re.compile(
    r"</?(?:[ibucv]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
_MIN_ROLLED_SHARE = 0.3
_MAX_ROLLED_LINES = 4


def read_timed_text(text: str) -> list[Script]:
    """Read WebVTT or SubRip, in which a voice tag, a `NAME:` or a `[Name]` says who speaks."""
    subtitles = _split_subtitles([line.strip() for line in text.split("\n")])
    captions = [caption for subtitle in _undo_roll_up(subtitles) for caption in _captions(subtitle)]
    return [captions_to_script(captions)]


class _Subtitle(NamedTuple):
    """The numbered lines that are on screen together. Times are in seconds."""

    start: float
    end: float
    lines: list[tuple[int, str]]


def _split_subtitles(lines: list[str]) -> list[_Subtitle]:
    subtitles: list[_Subtitle] = []
    is_open = False
    for number, (line, below) in enumerate(pairwise([*lines, ""]), 1):
        if timing := TIMING_LINE.match(line):
            subtitles.append(_Subtitle(to_seconds(timing[1]), to_seconds(timing[2]), []))
            is_open = True
        elif _DAMAGED_TIMING_LINE.match(line):
            raise UnreadableContent("write these times as 00:01:02,000 --> 00:01:04,500", number)
        elif not line:
            is_open = is_open and not subtitles[-1].lines
        elif is_open and not (line.isdigit() and TIMING_LINE.match(below)):
            subtitles[-1].lines.append((number, line))
    return subtitles


def _undo_roll_up(subtitles: list[_Subtitle]) -> list[_Subtitle]:
    """Keep each line once, in a file whose subtitles open with the last lines of the one before."""
    texts = [[_STYLE_TAG.sub("", line) for _, line in subtitle.lines] for subtitle in subtitles]
    repeats = [_count_repeated(above, below) for above, below in pairwise([[], *texts])]
    # A subtitle that is repeated whole may be said twice, so it is no evidence.
    rolled = sum(0 < count < len(lines) for count, lines in zip(repeats, texts, strict=True))
    if rolled <= _MIN_ROLLED_SHARE * len(subtitles):
        return subtitles
    return [
        subtitle._replace(lines=subtitle.lines[count:])
        for subtitle, count in zip(subtitles, repeats, strict=True)
    ]


def _count_repeated(above: list[str], below: list[str]) -> int:
    """Count the lines that end one subtitle and open the next."""
    counts = range(min(len(above), len(below), _MAX_ROLLED_LINES), 0, -1)
    return next((count for count in counts if above[-count:] == below[:count]), 0)


def _captions(subtitle: _Subtitle) -> Iterator[Caption]:
    voice = None
    for number, line in subtitle.lines:
        # Splitting puts the voices at odd indexes. A voice lasts to the end of its subtitle.
        for index, piece in enumerate(_VOICE_TAG.split(line)):
            if index % 2:
                voice = html.unescape(piece).strip()
            else:
                text = html.unescape(_STYLE_TAG.sub("", piece))
                yield from split_turns(Caption(subtitle.start, subtitle.end, number, voice, text))
