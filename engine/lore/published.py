"""Storing a job's lore and facts in the metadata of `lines`, for the stages after `generate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import orjson

from ...schemas.records import Character
from ..store.output import Output
from ..store.table_files import is_published, table_metadata
from .entries import Entry, FactQuestions
from .knowledge import Knowledge
from .world import World

_KEY = b"rolecast.lore"


@dataclass(frozen=True)
class PublishedLore:
    """The lore and facts that an output's samples were made with."""

    world: World = field(default_factory=World)
    drafts: Mapping[str, Mapping[str, FactQuestions]] = field(default_factory=dict)
    """By the character's id, and then the fact's."""

    def knowledge_of(self, character: Character, works: Sequence[str]) -> Knowledge:
        """Return what a character of these works knows."""
        drafts = self.drafts.get(character.character_id, {})
        return Knowledge(character, self.world.entries_of(works), drafts)

    def as_metadata(self) -> dict[bytes, bytes]:
        """Return it in the form that `read_published_lore` reads. Without lore that is nothing."""
        if not self.world.entries:
            return {}
        fields = {"entries": self.world.entries, "drafts": dict(sorted(self.drafts.items()))}
        return {_KEY: orjson.dumps(fields)}


def read_published_lore(output: Output) -> PublishedLore:
    """Return an output's lore and facts, which may be none."""
    stored = table_metadata(output, "lines").get(_KEY) if is_published(output, "lines") else None
    return _parse(stored) if stored else PublishedLore()


@lru_cache(maxsize=1)
def _parse(stored: bytes) -> PublishedLore:
    fields = orjson.loads(stored)
    drafts = {
        character_id: {fact_id: FactQuestions(**draft) for fact_id, draft in by_fact.items()}
        for character_id, by_fact in fields["drafts"].items()
    }
    return PublishedLore(World([Entry(**entry) for entry in fields["entries"]]), drafts)
