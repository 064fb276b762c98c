"""Marking each line of the sources with its stretch and its split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ...schemas.job import Job, Splits
from ...schemas.records import Line
from ..cast.roster import Roster
from ..hashing import digest
from ..store.output import Output
from ..text.words import words
from .earlier_output import cited_line_draws, has_used_its_source, split_used_text
from .new_text import StretchesByLine, WorkCast, split_new_text
from .quotations import QUOTED_WORDS, sharing_words
from .stored_split import (
    FormerLines,
    StoredSplit,
    StoredStretch,
    line_keys,
    read_split,
    write_split,
)


@dataclass(frozen=True)
class SplitSource:
    """The lines of all works, each with its `stretch`, `split` and `held_out`."""

    lines: list[Line]
    canon_share: float
    """The share that the output's first text is held out at. It cannot rise again."""


def split_source(
    job: Job, output: Output, roster: Roster, users_texts: Sequence[str], *, store: bool
) -> SplitSource:
    """Apply the output's stored split, and split the text that is new to it.

    `users_texts` are what else may go into prompts. Without `store`, the output stays as it is.
    """
    stored = read_split(output)
    is_used = stored is None and has_used_its_source(output)
    cited = cited_line_draws(output, job.seed) if is_used else {}
    earlier = stored or StoredSplit({}, 0 if is_used else job.splits.canon)
    works = {work: _without_released(known, job.splits) for work, known in earlier.works.items()}
    casts = _casts_by_work(roster)
    stretches: StretchesByLine = {}
    for work, lines in _lines_by_work(roster.lines).items():
        by_key = works.setdefault(work, {})
        keys = dict(zip((line.line_id for line in lines), line_keys(lines), strict=True))
        known = {line_id: by_key[key] for line_id, key in keys.items() if key in by_key}
        if is_used:
            known = split_used_text(lines, cited, job.seed)
        elif len(known) < len(keys):
            former = FormerLines(by_key, set(keys.values()))
            known |= split_new_text(lines, known, former, casts[work], job.splits, job.seed)
        by_key.update((key, known[line_id]) for line_id, key in keys.items())
        stretches |= _named_by_run(lines, known)
    updated = StoredSplit(works, min(earlier.canon_share, job.splits.canon))
    if store and updated != stored:
        write_split(output, updated)
    lines = [_marked(line, stretches[line.line_id], job.splits) for line in roster.lines]
    return SplitSource(_with_held_out(lines, users_texts), updated.canon_share)


def _without_released(known: dict[str, StoredStretch], splits: Splits) -> dict[str, StoredStretch]:
    """What a lower `splits.canon` has let prompts show can never be held out again."""
    return {
        key: stretch
        if stretch.canon_from is None or stretch.split(splits) == "canon"
        else stretch._replace(canon_from=None)
        for key, stretch in known.items()
    }


def _lines_by_work(lines: Sequence[Line]) -> dict[str, list[Line]]:
    by_work: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        by_work[line.work].append(line)
    return by_work


def _casts_by_work(roster: Roster) -> dict[str, WorkCast]:
    speeches: dict[str, dict[str, int]] = defaultdict(dict)
    for character in roster.speakers:
        for work in roster.works(character):
            speeches[work][character.name] = character.speeches
    chosen: dict[str, set[str]] = defaultdict(set)
    for character in roster.chosen:
        for work in roster.works(character):
            chosen[work].add(character.name)
    works = {line.work for line in roster.lines}
    return {work: WorkCast(speeches[work], frozenset(chosen[work])) for work in works}


def _named_by_run(
    lines: Sequence[Line], stretches: StretchesByLine
) -> Iterator[tuple[str, StoredStretch]]:
    """Yield each line's stretch. Where new text divides one, the later parts get other names."""
    runs: Counter[str] = Counter()
    for stretch, run in groupby(lines, key=lambda line: stretches[line.line_id]):
        number = runs[stretch.name]
        runs[stretch.name] += 1
        named = stretch._replace(name=digest(stretch.name, number)) if number else stretch
        yield from ((line.line_id, named) for line in run)


def _marked(line: Line, stretch: StoredStretch, splits: Splits) -> Line:
    split = stretch.split(splits)
    return replace(line, stretch=stretch.name, split=split, held_out=split == "canon")


def _with_held_out(lines: list[Line], users_texts: Sequence[str]) -> list[Line]:
    """A canon line is not held out if a prompt can show it, or eight words of it, elsewhere."""
    canon = [line for line in lines if line.held_out]
    if not canon:
        return lines
    visible = [*users_texts, *(line.text for line in lines if not line.held_out)]
    is_quoted = sharing_words([line.text for line in canon], visible)
    short_texts = {tuple(said) for said in map(words, visible) if len(said) < QUOTED_WORDS}
    shown = {
        line.line_id
        for line, quoted in zip(canon, is_quoted, strict=True)
        if quoted or tuple(words(line.text)) in short_texts
    }
    return [replace(line, held_out=False) if line.line_id in shown else line for line in lines]
