"""Finding a published line in today's script, when the same text has been read another way.

A better reader gives a quotation its speaker, drops its tag or mends its punctuation. The source
has not changed, so the samples that cite the line must stay.
"""

from collections import defaultdict
from collections.abc import Sequence

from ...schemas.records import Line
from ..characters.published import read_all_lines
from ..store.output import Output
from ..store.table_files import is_intact
from ..text.words import words


def reread_line_ids(output: Output, script: Sequence[Line]) -> dict[str, str]:
    """Map the id of each published line that the script has in another form to its id there."""
    if not script or not is_intact(output, "lines"):
        return {}
    by_place: dict[tuple[str, int], list[Line]] = defaultdict(list)
    for line in script:
        by_place[line.file, line.file_line].append(line)
    current_ids = {line.line_id for line in script}
    new_ids = {}
    for published in read_all_lines(output, *{line.work for line in script}):
        if published.line_id in current_ids:
            continue
        for line in by_place.get((published.file, published.file_line), ()):
            if _is_same_line(published, line):
                new_ids[published.line_id] = line.line_id
                break
    return new_ids


def _is_same_line(published: Line, line: Line) -> bool:
    published_words = words(published.text)
    line_words = words(line.text)
    if bool(published.speaker) == bool(line.speaker):
        return published_words == line_words
    # A quotation with no speaker keeps its tags, which a speech leaves out.
    shorter, longer = sorted((set(published_words), set(line_words)), key=len)
    return bool(shorter) and shorter <= longer
