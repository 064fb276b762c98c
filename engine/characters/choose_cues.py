"""Choosing the cues that the candidates reply to, within the job's limits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Character, Line
from ..hashing import uniform_hash
from ..lore.published import PublishedLore
from ..text.language import has_foreign_source
from .cues import Cue, cues_in, stretches_by_speaker
from .stretches import Stretch

_CUES_FOR_AN_INTERVAL = 10


@dataclass(frozen=True)
class ChosenCues:
    """The cues to ask, and why each of the other characters has none. Both are by character id."""

    by_character: dict[str, list[Cue]]
    left_out: dict[str, str]
    """`no_cues`, `other_language` or `limit`."""

    def __iter__(self) -> Iterator[Cue]:
        return (cue for cues in self.by_character.values() for cue in cues)

    def __len__(self) -> int:
        return sum(map(len, self.by_character.values()))


def choose_cues(
    job: Job,
    canon_lines: pl.LazyFrame,
    works: Mapping[Character, Sequence[str]],
    splits: Mapping[str, str],
    lore: PublishedLore | None = None,
) -> ChosenCues:
    """Choose cues from the lines of the canon stretches, for characters of these works.

    A higher limit only adds cues. Under a tight one, the largest parts get enough for an interval.
    """
    spec = job.judge.likeness
    if not spec.cues:
        return ChosenCues({}, {})
    reasons = {character.character_id: "no_cues" for character in works}
    found: dict[str, list[Cue]] = defaultdict(list)
    for character, stretches in _stretches_by_character(canon_lines, works):
        character_id = character.character_id
        if has_foreign_source(character, [line for each in stretches for line in each.lines]):
            reasons[character_id] = "other_language"
            continue
        knowledge = (lore or PublishedLore()).knowledge_of(character, works[character])
        stretches = [stretch for stretch in stretches if all(map(knowledge.sees, stretch.lines))]
        cues = cues_in(stretches, character, splits.get(character_id, "test"))
        for cue in filter(lambda cue: cue.is_held_out, cues):
            found[character_id].append(cue)
            reasons[character_id] = "limit"
        found[character_id].sort(key=lambda cue: uniform_hash(job.seed, "likeness", cue.id))
        del found[character_id][spec.per_character :]

    largest_first = sorted(found.values(), key=len, reverse=True)
    queue = [(rank, cue) for cues in largest_first for rank, cue in enumerate(cues)]
    queue.sort(key=lambda entry: max(entry[0] + 1, _CUES_FOR_AN_INTERVAL))
    chosen: dict[str, list[Cue]] = defaultdict(list)
    for _, cue in queue[: spec.cues]:
        chosen[cue.character.character_id].append(cue)
    left_out = {key: reason for key, reason in reasons.items() if key not in chosen}
    return ChosenCues(dict(sorted(chosen.items())), left_out)


def _stretches_by_character(
    canon_lines: pl.LazyFrame, works: Mapping[Character, Sequence[str]]
) -> Iterator[tuple[Character, list[Stretch]]]:
    """Yield each character with the stretches in which they speak, one work at a time."""
    cast_by_work: dict[str, list[Character]] = defaultdict(list)
    for character, titles in works.items():
        for title in titles:
            cast_by_work[title].append(character)
    of_cast = canon_lines.filter(pl.col("work").is_in(list(cast_by_work))).sort("work", "position")
    rows = (row for batch in of_cast.collect_batches() for row in batch.iter_rows(named=True))
    for work, lines in groupby((Line(**row) for row in rows), key=lambda line: line.work):
        by_speaker = stretches_by_speaker(lines)
        for character in cast_by_work[work]:
            if character.name in by_speaker:
                yield character, by_speaker[character.name]
