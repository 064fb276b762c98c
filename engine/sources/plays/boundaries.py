"""Finding where a file's cast lists, its dialogue and the plays of a collection start and end."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from ..front_matter import as_title, is_act, is_cast_heading, is_closing, is_first_act, is_heading
from ..speech import spoken_text
from .cue_styles import Cue, CueStyle

_END_OF_LISTED_NAME = re.compile(r"[,.:(：]")
_MAX_CAST_LIST_LINES = 200
_MAX_REPEATS_IN_CAST_LIST = 2
_MAX_LINES_FROM_NAME_TO_SPEECH = 3
_MAX_LINES_FROM_HEADING_TO_CUE = 8
_MAX_PARAGRAPH_LINES = 60
_MIN_LINES_BETWEEN_PLAYS = 5


def find_cast_lists(lines: list[str], cues: dict[int, Cue]) -> set[int]:
    """Return the indexes of the lines in cast lists, whose entries look like speeches."""
    listed: set[int] = set()
    for index, line in enumerate(lines):
        if line and index not in listed and is_cast_heading(line):
            listed.update(range(index, _cast_list_end(lines, cues, heading=index)))
    return listed


def cues_in_dialogue(lines: list[str], cues: dict[int, Cue]) -> dict[int, Cue]:
    """Keep the cues from the first section with a recurring name to the last.

    A title page or a preface has lines that look like cues, but with names that do not recur.
    """
    if not cues:
        return {}
    main_style, _ = Counter(cue.style for cue in cues.values()).most_common(1)[0]
    cues = {i: cue for i, cue in cues.items() if _has_speech(lines, i, cues, main_style)}
    name_counts = Counter(cue.name.casefold() for cue in cues.values())

    def recurs(cue: Cue) -> bool:
        return cue.style == main_style and name_counts[cue.name.casefold()] > 1

    sections = _split_into_sections(lines, list(cues))
    with_dialogue = [
        number for number, section in enumerate(sections) if any(recurs(cues[i]) for i in section)
    ]
    if not with_dialogue:
        # Only a colon is sure enough for an exchange in which nobody speaks twice.
        return cues if len(name_counts) > 1 and main_style.mark == "colon" else {}
    kept: list[int] = []
    for number, section in enumerate(sections):
        if with_dialogue[0] <= number <= with_dialogue[-1]:
            kept += section
        elif section and _follows_heading(lines, section[0]):
            # A prologue's only speaker follows a heading; a title page's look-alikes do not.
            kept += [i for i in section if cues[i].style == main_style]
    return {index: cues[index] for index in kept}


def find_play_starts(lines: list[str], cues: dict[int, Cue]) -> dict[int, str | None]:
    """Return the index at which each play of a collection starts, with its title."""
    cue_indexes = list(cues)
    front_titles = (as_title(line) for line in lines[: cue_indexes[0]])
    front_title_counts = Counter(title.casefold() for title in front_titles if title)
    first_title = _first_title(lines, cue_indexes[0], front_title_counts)
    starts = {0: first_title}
    for previous_cue, next_cue in pairwise(cue_indexes):
        start = _play_start_between(lines, previous_cue, next_cue, front_title_counts)
        if start:
            index, title = start
            if title != first_title:
                starts[index] = title
    return _without_sections(lines, cues, starts)


def _without_sections(
    lines: list[str], cues: dict[int, Cue], starts: dict[int, str | None]
) -> dict[int, str | None]:
    """Drop the titles after which the same people talk on, with no new cast list or first act."""
    plays = {}
    cast: set[str] = set()
    for start, end in pairwise([*starts, len(lines)]):
        indexes = [index for index in range(start, end) if index in cues]
        names = [cues[index].name.casefold() for index in indexes]
        has_same_cast = sum(name in cast for name in names) > len(names) / 2
        if not has_same_cast or _find_opening(lines, start, indexes[0]) is not None:
            plays[start] = starts[start]
            cast = set()
        cast.update(names)
    return plays


def _cast_list_end(lines: list[str], cues: dict[int, Cue], heading: int) -> int:
    span = range(heading + 1, min(heading + _MAX_CAST_LIST_LINES, len(lines)))
    end = next((i for i in span if is_heading(lines[i])), span.stop)
    names = [cues[i].name.casefold() for i in range(span.start, end) if i in cues]
    repeats = len(names) - len(set(names))
    if end != span.stop and repeats <= _MAX_REPEATS_IN_CAST_LIST:
        return end
    # Dialogue begins before any heading, so the list ends where its spacing changes,
    # or where someone who is listed speaks.
    first_entry = next((i for i in span if lines[i]), heading)
    is_single_spaced = any(lines[first_entry + 1 : first_entry + 2])
    blank_lines = 1 if is_single_spaced else 2
    end = next((i for i in span if i > first_entry and not any(lines[i : i + blank_lines])), end)
    listed_names: set[str] = set()
    for index in range(first_entry, end):
        if index in cues and cues[index].name.casefold() in listed_names:
            return index
        listed_names.add(_END_OF_LISTED_NAME.split(lines[index].strip())[0].casefold())
    return end


def _has_speech(lines: list[str], index: int, cues: dict[int, Cue], main_style: CueStyle) -> bool:
    """Tell a cue from an entry in a cast list, after which nothing is said."""
    cue = cues[index]
    if cue.style == main_style and cue.rest:
        return True
    if cue.style.alone and main_style.alone:
        end = min(index + 1 + _MAX_LINES_FROM_NAME_TO_SPEECH, len(lines))
        below = next((i for i in range(index + 1, end) if lines[i]), None)
        return below is not None and below not in cues and not is_heading(lines[below])
    rest_of_paragraph = takewhile(bool, lines[index + 1 : index + _MAX_PARAGRAPH_LINES])
    return bool(spoken_text(" ".join([cue.rest, *rest_of_paragraph]), cut_parentheses=True))


def _split_into_sections(lines: list[str], cue_indexes: list[int]) -> list[list[int]]:
    """Group cues that no heading or closing line separates."""
    sections: list[list[int]] = [[]]
    for previous, index in pairwise([0, *cue_indexes]):
        if any(is_heading(line) or is_closing(line) for line in lines[previous:index] if line):
            sections.append([])
        sections[-1].append(index)
    return sections


def _follows_heading(lines: list[str], index: int) -> bool:
    start = max(0, index - _MAX_LINES_FROM_HEADING_TO_CUE)
    return any(map(is_heading, lines[start:index]))


def _first_title(lines: list[str], first_cue: int, front_title_counts: Counter[str]) -> str | None:
    """Choose the first play's title: one that the contents repeat, or else the nearest above."""
    titles = _possible_titles(lines, 0, first_cue)
    in_contents = [title for title in titles.values() if front_title_counts[title.casefold()] > 1]
    opening = _find_opening(lines, 0, first_cue) or first_cue
    above_opening = [title for index, title in titles.items() if index < opening]
    in_capitals = [title for title in above_opening if title.isupper()]
    candidates = in_contents or in_capitals or above_opening
    return candidates[-1] if candidates else None


def _play_start_between(
    lines: list[str], previous_cue: int, next_cue: int, front_title_counts: Counter[str]
) -> tuple[int, str] | None:
    """Find a new play's title between two cues: one from the contents, or one above an opening."""
    if next_cue - previous_cue < _MIN_LINES_BETWEEN_PLAYS:
        return None
    titles = _possible_titles(lines, previous_cue + 2, next_cue)
    if not titles:
        return None
    opening = _find_opening(lines, previous_cue, next_cue)
    if opening is None and any(map(is_act, lines[previous_cue:next_cue])):
        return None  # A later act of the same play.
    for index, title in titles.items():
        if title.casefold() in front_title_counts and not lines[index - 2]:
            return index, title
    for index, title in titles.items():
        if opening is not None and index < opening:
            return index, title
    return None


def _possible_titles(lines: list[str], start: int, end: int) -> dict[int, str]:
    """Return the lines that open a paragraph and could be titles, by index."""
    titles = {}
    for index in range(start, end):
        if lines[index] and (index == 0 or not lines[index - 1]):
            title = as_title(lines[index])
            if title:
                titles[index] = title
    return titles


def _find_opening(lines: list[str], start: int, end: int) -> int | None:
    """Return the index of the first cast list or first act, with which a play opens."""
    for index in range(start, end):
        if is_cast_heading(lines[index]) or is_first_act(lines[index]):
            return index
    return None
