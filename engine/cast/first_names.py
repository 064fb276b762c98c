"""`pins/names.json`: the name under which an output first met each of the user's ids.

Texts that hold a character's name are hashed with that first name, so a rename buys nothing.
"""

from dataclasses import dataclass, field
from functools import cached_property

import orjson

from ..sources.card_fields import Identity
from ..store.output import Output
from ..store.versioned import read_versioned
from .character_ids import id_of_identity

_VERSION = 1


@dataclass(frozen=True)
class _StoredNames:
    """The content of the file."""

    works: dict[str, dict[str, Identity]] = field(default_factory=dict)
    """By the source's `work`, which is mostly empty, and then by id."""
    format: int = _VERSION


class FirstNames:
    """The identities that an output knows, and those that it meets in this run."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._path = output.pins / "names.json"
        self._has_new = False

    def recall(self, identity: Identity, work: str) -> Identity:
        """Return the identity under which the output first met a card that is now in `work`."""
        assert identity.source_id
        known = self._stored.works.setdefault(identity.work, {})
        if identity.source_id not in known:
            known[identity.source_id] = self._with_earlier_samples(identity, work)
            self._has_new = True
        return known[identity.source_id]

    def save(self) -> None:
        """Pin the identities, if any is new."""
        if self._has_new:
            self._path.write_atomic(orjson.dumps(self._stored, default=list))

    def _with_earlier_samples(self, identity: Identity, work: str) -> Identity:
        """A character whose replies were bought before they had an id keeps those."""
        by_name = Identity(work, identity.name, None)
        if id_of_identity(identity) in self._owners:
            return identity
        named_id = id_of_identity(by_name)
        return by_name if named_id in self._owners and by_name not in self._taken else identity

    @cached_property
    def _stored(self) -> _StoredNames:
        if not self._path.exists():
            return _StoredNames()
        remedy = "the file is damaged. Copy it again, or delete it and check `rolecast plan`."
        return read_versioned(self._path, _StoredNames, _VERSION, if_damaged=remedy)

    @cached_property
    def _taken(self) -> set[Identity]:
        return {each for known in self._stored.works.values() for each in known.values()}

    @cached_property
    def _owners(self) -> set[str]:
        """The ids of the characters that have stored replies or rows, without a language's code."""
        folders = self._output.journal, self._output.kept
        stored = (path.name for folder in folders for path in folder.glob("*"))
        return {owner for name in stored for owner in (name, "-".join(name.split("-")[:2]))}
