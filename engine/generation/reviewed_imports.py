"""Applying the user's decisions to the rows that the job's data sets gave."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import orjson

from ...schemas.records import Rejection, Sample
from ..datasets.imported_turns import facts_screen
from ..datasets.masked_turns import MASKED_TURNS, masked_turns
from ..lore.knowledge import Knowledge
from ..review.decisions import Decision
from ..review.marks import has_new_question, with_decision
from .exclusions import REJECTED_IN_REVIEW


class ReviewedImports:
    """Makes each imported row what the user has decided. `knowledge_of` takes a character's id."""

    def __init__(
        self, decisions: Mapping[str, Decision], knowledge_of: Callable[[str], Knowledge]
    ) -> None:
        self._decisions = decisions
        self._facts_screen = cache(lambda character_id: facts_screen(knowledge_of(character_id)))

    def decided(self, made: Sample) -> Sample:
        """Return a row as it is to be published. An imported reject stays one."""
        decision = self._decisions.get(made.id)
        if decision is None:
            return made
        row = with_decision(made, decision)
        if row.reason or decision.action == "approve":
            return row
        if decision.action == "reject":
            return _rejected(row, REJECTED_IN_REVIEW)
        screen = self._facts_screen(row.character_id)
        if screen and (rejection := screen.check(row.messages[1:])):
            return _rejected(row, rejection)
        return replace(row, references=_references(made, row), meta=_meta(made, row))


def _rejected(row: Sample, rejection: Rejection) -> Sample:
    return replace(row, reason=rejection.reason, detail=rejection.detail, references=[])


def _references(made: Sample, edited: Sample) -> list[str]:
    """The edited reply is the first. The others stay if they still answer the same question."""
    if not made.references:
        return []
    further = [] if has_new_question(made, edited) else made.references[1:]
    return [edited.messages[-1]["content"], *further]


def _meta(made: Sample, edited: Sample) -> str:
    """A masked reply stays masked wherever it now stands, unless the user has rewritten it."""
    masked = [made.messages[index] for index in masked_turns(made.meta)]
    meta = orjson.loads(edited.meta)
    meta.pop(MASKED_TURNS, None)
    if indices := [index for index, turn in enumerate(edited.messages[:-1]) if turn in masked]:
        meta[MASKED_TURNS] = indices
    return orjson.dumps(meta).decode()
