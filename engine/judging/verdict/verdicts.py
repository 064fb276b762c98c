"""Adding a verdict for each student, and each of the user's candidates, to a judging's results."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import polars as pl

from ....schemas.records import Character
from ..judge_results import CandidateInfo, JudgeResults
from .decide import decide
from .habits import review_replies
from .replies import count_replies, read_replies
from .wording import verdict_sentences

_Results = TypeVar("_Results", bound=JudgeResults)


def with_verdicts(
    results: _Results, rows: pl.LazyFrame, samples: pl.LazyFrame, cast: Iterable[Character]
) -> _Results:
    """Return the results with their `verdict` and `outcomes`. `rows` are those of `scores`."""
    judged = [info for info in results.candidates if _gets_a_verdict(info)]
    if not judged:
        return results
    names = {name for info in judged for name in (info.name, info.opponent) if name}
    characters = {character.character_id: character for character in cast}
    reviewed = {
        name: review_replies(replies, characters)
        for name, replies in read_replies(rows, samples, names).items()
    }
    counts = count_replies(rows, names)
    verdict = {}
    outcomes = {}
    for info in judged:
        decision = decide(results, info, reviewed, counts, "test")
        on_unseen = decide(results, info, reviewed, counts, "unseen")
        if on_unseen.replies and not decision.replies:
            decision = on_unseen
        has_both = on_unseen.replies and on_unseen is not decision
        sentences = verdict_sentences(results, info, decision, on_unseen if has_both else None)
        verdict[info.name] = "\n".join(sentences)
        outcomes[info.name] = decision.outcome
    return replace(results, verdict=verdict, outcomes=outcomes)


def _gets_a_verdict(info: CandidateInfo) -> bool:
    return info.opponent is not None and info.role in ("student", "model", "file")
