"""Finding a published line in today's script, when the same text has been read another way.

A better reader gives a quotation its speaker, drops its tag, mends its punctuation, or joins and
parts speeches. The source has not changed, so the samples that cite the line must stay.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...schemas.records import Line
from ..characters.published import read_all_lines
from ..store.output import Output
from ..store.table_files import is_intact
from ..text.words import words


def reread_line_ids(output: Output, script: Sequence[Line]) -> dict[str, str]:
    """Map the id of each published line that the script has in another form to its id there."""
    if not script or not is_intact(output, "lines"):
        return {}
    by_place = _group_by_place(script)
    published_by_place = _group_by_place(read_all_lines(output, *{line.work for line in script}))
    current_ids = {line.line_id for line in script}
    new_ids = {}
    for place, published_lines in published_by_place.items():
        lines = by_place.get(place, [])
        for published in published_lines:
            if published.line_id in current_ids:
                continue
            line = next((line for line in lines if _is_same_line(published, line)), None)
            if line := line or _regrouped_speech(published, published_lines, lines):
                new_ids[published.line_id] = line.line_id
    return new_ids


def _group_by_place(lines: Iterable[Line]) -> dict[tuple[str, int], list[Line]]:
    by_place = defaultdict(list)
    for line in lines:
        by_place[line.file, line.file_line].append(line)
    return by_place


def _regrouped_speech(published: Line, before: list[Line], now: list[Line]) -> Line | None:
    """Return the speech that has a published one's words, if its paragraph says what it said."""
    if not published.speaker or _spoken_words(before) != _spoken_words(now):
        return None
    return next((line for line in now if line.speaker and _one_holds_other(published, line)), None)


def _spoken_words(lines: list[Line]) -> list[str]:
    return sorted(word for line in lines if line.speaker for word in words(line.text))


def _is_same_line(published: Line, line: Line) -> bool:
    if bool(published.speaker) == bool(line.speaker):
        return words(published.text) == words(line.text)
    # A quotation with no speaker keeps its tags, which a speech leaves out.
    return _one_holds_other(published, line)


def _one_holds_other(published: Line, line: Line) -> bool:
    shorter, longer = sorted((set(words(published.text)), set(words(line.text))), key=len)
    return bool(shorter) and shorter <= longer
