"""A source as a default job splits it, with its cues and its scorer."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rolecast.engine.cast.roster import list_speakers
from rolecast.engine.characters.choose_cues import choose_cues
from rolecast.engine.characters.cues import Cue
from rolecast.engine.judging.likeness.estimates import LikenessEstimates, estimate_likeness
from rolecast.engine.judging.likeness.scoring import LikenessScorer, Replies
from rolecast.engine.sources.read import read_sources
from rolecast.engine.splitting.source_split import split_source
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.engine.text.normalize import has_chinese
from rolecast.schemas.job import Job
from rolecast.schemas.records import Line

_MAX_CHARACTERS = 8
_MIN_PROSE_BYTES = 80


@dataclass(frozen=True)
class Work:
    """One work's lines, the cues of its largest parts, and assistant's prose in its language."""

    name: str
    lines: Sequence[Line]
    cues: Sequence[Cue]
    prose: Sequence[str]
    scorer: LikenessScorer

    def estimate(
        self, replies: Mapping[str, Replies], opponents: Mapping[str, str]
    ) -> LikenessEstimates:
        """Score the candidates' replies, and estimate their figures and differences."""
        scores = pl.DataFrame(to_arrow("scores", self.scorer.score(replies)))
        return estimate_likeness(scores, opponents)


def script_job(source: Path, folder: Path, characters: int, **keys: object) -> Job:
    """Return a job on a source's largest parts that needs no teacher."""
    data = {
        "output": "out",
        "sources": [str(source.resolve())],
        "cast": {"top": characters},
        "recipes": {"scenes": {"samples": 5}},
    }
    return Job.model_validate(data | keys, context={"folder": folder})


def read_work(source: Path, prose_files: Sequence[Path]) -> Work:
    """Read and split a source of one work."""
    with tempfile.TemporaryDirectory() as folder:
        job = script_job(source, Path(folder), _MAX_CHARACTERS)
        roster = list_speakers(read_sources(job.sources, job.folder, []), job.cast)
        lines = split_source(job, Output.at(job.output), roster, [], store=False).lines
    canon = pl.LazyFrame(to_arrow("lines", lines)).filter(split="canon")
    works = {character: roster.works(character) for character in roster.chosen}
    cues = list(choose_cues(job, canon, works, {}))
    is_chinese = cues[0].character.language.startswith("zh")
    rows = [row for path in prose_files for row in path.read_text("utf-8").split("\n") if row]
    prose = [
        text
        for text in (json.loads(row)["output"] for row in rows)
        if has_chinese(text) == is_chinese and len(text.encode()) >= _MIN_PROSE_BYTES
    ]
    name = source.parent.name if source.stem == "novel_text" else source.stem
    return Work(name, lines, cues, prose, LikenessScorer(cues, lines))
