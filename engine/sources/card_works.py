"""Giving each card its work, so that namesakes are two people and an id stays one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...schemas.errors import BadInput
from ..hashing import digest
from ..text.names import name_key, namesakes_work
from .card_fields import Card, Identity
from .cards import USER_SPEAKER, given_description, with_first_name
from .script import Script

Recall = Callable[[Identity, str], Identity]
"""Given a card's identity today and its work, returns the one that the output knows it by."""


class CardWorks:
    """Places the cards of a job's sources, in the order in which they are read."""

    def __init__(self, recall: Recall | None = None) -> None:
        self._recall = recall
        self._first_by_name: dict[tuple[str, str], Card] = {}
        self._by_id: dict[tuple[str, str], tuple[Script, str, str]] = {}
        """By the source's `work` and the id: the script, its work, and where it stands."""

    def place(
        self, script: Script, work: str, shared_work: str | None, path: Path, file: str
    ) -> tuple[Script, str]:
        """Return a card's script with its identity, and its work, which a namesake has to itself.

        `shared_work` is the source's `work`, in which other files may have the card's speakers.
        """
        assert script.card
        card = script.card
        where = f"{file}:{card.row}" if card.row else file
        id_key = shared_work or "", card.source_id or ""
        if id_key in self._by_id:
            return self._copy_of(id_key, script, where)
        first = self._first_by_name.setdefault((work, name_key(card.name)), card)
        if first is not card and _are_two_people(first, card):
            work = namesakes_work(work, card.source_id or digest(given_description(card), size=3))
        if shared_work:
            script = replace(script, extras=script.extras & {USER_SPEAKER})
        if not card.source_id:
            return replace(script, card=replace(card, file=path)), work
        identity = Identity(shared_work or "", card.name, card.source_id)
        if self._recall:
            identity = self._recall(identity, work)
        script = with_first_name(script, replace(card, file=path, identity=identity))
        self._by_id[id_key] = script, work, where
        return script, work

    def _copy_of(self, id_key: tuple[str, str], script: Script, where: str) -> tuple[Script, str]:
        first, work, first_where = self._by_id[id_key]
        said = [[(line.speaker, line.text) for line in each.lines] for each in (first, script)]
        if first.title != script.title or said[0] != said[1]:
            raise BadInput(
                f"{where}: the id '{id_key[1]}' is also that of {first.title} in {first_where}; "
                "give each character their own id, or each source its own `work`"
            )
        return first, work


def work_in_ids(script: Script, work: str) -> str:
    """Return what stands for the work in the ids of a script's lines."""
    identity = script.card.identity if script.card else None
    if identity is None:
        return work
    return f"{identity.work}#{identity.source_id}" if identity.source_id else identity.work


def _are_two_people(first: Card, second: Card) -> bool:
    if first.source_id and second.source_id:
        return True
    descriptions = {given_description(first), given_description(second)}
    return len(descriptions) > 1 and "" not in descriptions
