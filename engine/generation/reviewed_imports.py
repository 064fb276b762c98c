"""Applying the user's decisions to the rows that the job's data sets gave."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import orjson

from ...schemas.records import Rejection, Sample
from ..characters.view import CharacterView
from ..datasets.masked_turns import MASKED_TURNS, masked_turns
from ..filters.blocklist import Blocklist
from ..filters.screen import ConversationScreen
from ..lore.knowledge import Knowledge
from ..review.decisions import Decision
from ..review.marks import with_decision
from .exclusions import REJECTED_IN_REVIEW
from .reviewed_rows import find_blank, standing_references


class ReviewedImports:
    """Makes each imported row what the user has decided. `knowledge_of` takes a character's id."""

    def __init__(
        self,
        decisions: Mapping[str, Decision],
        blocked_phrases: Sequence[str],
        knowledge_of: Callable[[str], Knowledge],
    ) -> None:
        self._decisions = decisions
        blocklist = Blocklist(blocked_phrases)
        self._screen = cache(lambda character_id: _screen(knowledge_of(character_id), blocklist))

    def decided(self, made: Sample) -> Sample:
        """Return a row as it is to be published. An imported reject stays one.

        Imported rows meet no filter, but an edit meets the rules that any edit does.
        """
        decision = self._decisions.get(made.id)
        if decision is None:
            return made
        row = with_decision(made, decision)
        if row.reason or decision.action == "approve":
            return row
        if decision.action == "reject":
            return _rejected(row, REJECTED_IN_REVIEW)
        screen = self._screen(row.character_id)
        if rejection := find_blank(made, row) or screen.check(row.messages[1:]):
            return _rejected(row, rejection)
        return replace(row, references=_references(made, row, screen), meta=_meta(made, row))


def _screen(knowledge: Knowledge, blocklist: Blocklist) -> ConversationScreen:
    view = CharacterView(knowledge.character, (), knowledge=knowledge)
    return ConversationScreen(view=view, recipe="imported", filters=blocklist)


def _rejected(row: Sample, rejection: Rejection) -> Sample:
    return replace(row, reason=rejection.reason, detail=rejection.detail, references=[])


def _references(made: Sample, edited: Sample, screen: ConversationScreen) -> list[str]:
    """The edited reply takes the place of the first."""
    if not made.references:
        return []
    others = replace(edited, references=made.references[1:])
    further = standing_references(made, others, edited.messages[1:], screen)
    return [edited.messages[-1]["content"], *further]


def _meta(made: Sample, edited: Sample) -> str:
    """A masked reply stays masked wherever it now stands, unless the user has rewritten it."""
    masked = [made.messages[index] for index in masked_turns(made.meta)]
    meta = orjson.loads(edited.meta)
    meta.pop(MASKED_TURNS, None)
    if indices := [index for index, turn in enumerate(edited.messages[:-1]) if turn in masked]:
        meta[MASKED_TURNS] = indices
    return orjson.dumps(meta).decode()
