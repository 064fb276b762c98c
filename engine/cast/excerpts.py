"""Cutting a novel into the excerpts in which the teacher is asked who speaks.

An excerpt holds a few quotations whose speaker is unknown, with the text around them. It depends
only on nearby text, so that an edit elsewhere in the book leaves its request as it was.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...schemas.records import Line
from ..hashing import digest, uniform_hash
from ..text.language import detect_work_language
from ..text.words import estimate_tokens, first_sentences, last_sentences

_MAX_LINE_TOKENS = 150
_MAX_BODY_TOKENS = 900
_MAX_TOKENS_BEFORE = 500
_MAX_TOKENS_AFTER = 250
_MAX_LINES_BETWEEN_QUOTATIONS = 12
_NEARBY_LINES = 80
_MAX_SPEAKERS = 20


@dataclass(frozen=True)
class Excerpt:
    """The text of one request. In `body`, the quotation of `line_ids[0]` is marked `[1]`."""

    slot: str
    language: str
    line_ids: list[str]
    body: list[str]
    before: list[str]
    after: list[str]
    speakers: list[str]
    """Those who speak nearby. The whole cast would change with an edit anywhere in the book."""

    def passage(self, max_tokens: int) -> list[str]:
        """Return the body, with as many of the lines before and after it as fit."""
        spare_tokens = max_tokens - _count_tokens(self.body)
        before = _take_within(reversed(self.before), spare_tokens * 2 // 3)
        after = _take_within(self.after, spare_tokens - _count_tokens(before))
        return [*reversed(before), *self.body, *after]


def build_excerpts(
    lines: Sequence[Line], unknown_ids: Collection[str], max_quotations: int
) -> list[Excerpt]:
    """Cut one work into excerpts that together ask about each of these lines once."""
    language = detect_work_language(lines) or "en"
    return [
        _build_excerpt(lines, group, language)
        for run in _runs_of_quotations(lines, unknown_ids)
        for group in _split_run(lines, run, max_quotations)
    ]


def _runs_of_quotations(lines: Sequence[Line], unknown_ids: Collection[str]) -> Iterator[list[int]]:
    """Yield the indexes of unknown quotations that stand close together in one scene."""
    run: list[int] = []
    for index, line in enumerate(lines):
        if line.line_id not in unknown_ids:
            continue
        if run:
            is_far = index - run[-1] > _MAX_LINES_BETWEEN_QUOTATIONS
            if is_far or line.scene != lines[run[-1]].scene:
                yield run
                run = []
        run.append(index)
    if run:
        yield run


def _split_run(lines: Sequence[Line], run: list[int], max_quotations: int) -> Iterator[list[int]]:
    """Split a run until each group fits in a request.

    The lines' hashes decide where it is cut, so that an edit moves no distant cut.
    """
    stack = [run]
    while stack:
        group = stack.pop()
        if _fits_in_one_request(lines, group, max_quotations):
            yield group
            continue
        hashes = [uniform_hash(lines[index].line_id) for index in group[1:]]
        cut = 1 + hashes.index(min(hashes))
        stack += [group[cut:], group[:cut]]


def _fits_in_one_request(lines: Sequence[Line], group: list[int], max_quotations: int) -> bool:
    if len(group) == 1:
        return True
    if len(group) > max_quotations:
        return False
    body = map(_format_line, lines[group[0] : group[-1] + 1])
    return _count_tokens(body) <= _MAX_BODY_TOKENS


def _build_excerpt(lines: Sequence[Line], group: list[int], language: str) -> Excerpt:
    start = group[0]
    end = group[-1] + 1
    markers = {index: f"[{number}] " for number, index in enumerate(group, 1)}
    body = [markers.get(index, "") + _format_line(lines[index]) for index in range(start, end)]

    nearby = range(max(0, start - _NEARBY_LINES), min(len(lines), end + _NEARBY_LINES))
    scene = lines[start].scene
    before = _context(reversed(lines[nearby.start : start]), scene, _MAX_TOKENS_BEFORE)
    after = _context(lines[end : nearby.stop], scene, _MAX_TOKENS_AFTER)

    line_ids = [lines[index].line_id for index in group]
    return Excerpt(
        slot=digest(*line_ids),
        language=language,
        line_ids=line_ids,
        body=body,
        before=before[::-1],
        after=after,
        speakers=_nearest_speakers(lines, nearby, start),
    )


def _context(nearest_first: Iterable[Line], scene: str, max_tokens: int) -> list[str]:
    texts = (_format_line(line) for line in nearest_first if line.scene == scene)
    return _take_within(texts, max_tokens)


def _nearest_speakers(lines: Sequence[Line], nearby: range, centre: int) -> list[str]:
    nearest_first = sorted(nearby, key=lambda index: abs(index - centre))
    speakers = (lines[index].speaker for index in nearest_first)
    distinct = list(dict.fromkeys(filter(None, speakers)))
    return sorted(distinct[:_MAX_SPEAKERS])


def _format_line(line: Line) -> str:
    """Write a line as the teacher sees it.

    A long one loses its middle, because speech tags and names stand at its ends.
    """
    text = line.text
    if estimate_tokens(text) > _MAX_LINE_TOKENS:
        half = _MAX_LINE_TOKENS // 2
        text = f"{first_sentences(text, half)} … {last_sentences(text, half)}"
    return f"{line.speaker}: “{text}”" if line.speaker else text


def _take_within(texts: Iterable[str], max_tokens: int) -> list[str]:
    """Take texts from the start for as long as they fit."""
    taken = []
    used = 0
    for text in texts:
        used += estimate_tokens(text)
        if used > max_tokens:
            break
        taken.append(text)
    return taken


def _count_tokens(texts: Iterable[str]) -> int:
    return sum(map(estimate_tokens, texts))
