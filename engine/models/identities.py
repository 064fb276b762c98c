"""Telling apart models that have one name, so that their replies are never mixed.

The output records which server had which model. The first model under a name has no mark, and each
that is clearly another has a mark of its own, which is a part of its journal keys. Where nothing
tells, the model's stored replies still apply, but no more are bought until the user says which it
is. So a finished job needs no server.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.judge import CandidateModel
from ...schemas.models import ModelSpec
from ...schemas.variant import Description, Variant
from ..hashing import digest
from ..progress import log
from ..store.journal import read_records
from ..store.output import Output
from ..store.versioned import read_versioned
from .api.preflight import fetch_description
from .batch.batch_job import open_batches
from .descriptions import is_different, is_same, load_options
from .journal_key import has_path, name_identity

_VERSION = 1
_RECORD_FILE = "model-identities.json"
_LOCAL = "local"
"""The address of all local and served models, which share replies."""


def identify_models(
    job: Job,
    output: Output,
    stage: Literal["generate", "judge"],
    *,
    same_model: bool = False,
    save: bool = True,
) -> Job:
    """Return a copy of the job in which the stage's models have their `variant`.

    The output must be locked. With `same_model`, a model that is in doubt is the one whose replies
    are stored. Without `save`, as for an estimate, nothing else is recorded.
    """
    job = job.model_copy(deep=True)
    teachers = [job.teacher] if job.teacher else []
    job_specs = [*teachers, *job.models("generate"), *job.models("judge")]
    identifier = _Identifier(output, job_specs, same_model=same_model)
    identifier.mark([*teachers, *job.models(stage)])
    if save or same_model:
        identifier.save()
    return job


def identify_model(spec: ModelSpec, output: Output, *, same_model: bool = False) -> ModelSpec:
    """Do `identify_models` for a command that has only one."""
    spec = spec.model_copy()
    identifier = _Identifier(output, [spec], same_model=same_model)
    identifier.mark([spec])
    identifier.save()
    return spec


class _Server(BaseModel):
    """What one address had when it was last used."""

    mark: str = ""
    described: bool = False
    """Whether it has ever described its model."""


class _Namesakes(BaseModel):
    """The models that have had one name, revision and adapter."""

    model: str
    descriptions: dict[str, list[Description]] = {"": []}
    """All that servers have said of each model, by its mark. The latest model comes last."""
    servers: dict[str, _Server] = {}
    """By address."""
    unmarked_options: Description = {}
    """The `load_options` of replies that are older than the record, and so have no mark."""

    def recognise(self, address: str, description: Description) -> str | None:
        """Return the mark of the model that a server has, or None if that is in doubt."""
        server = self.servers.get(address)
        possible = self.possible_marks(address, description)
        for mark in possible:
            if any(is_same(known, description) for known in _fullest(self.descriptions[mark])):
                return mark
        if server and not (server.described and description):
            return server.mark
        if server and description in self.descriptions[server.mark]:
            return server.mark
        return None if possible else digest(description)

    def possible_marks(self, address: str, description: Description) -> list[str]:
        """Return the models that a description does not rule out, the likeliest first."""
        marks = [
            mark
            for mark, descriptions in reversed(self.descriptions.items())
            if description in descriptions
            or not any(is_different(known, description) for known in descriptions)
        ]
        server = self.servers.get(address)
        return sorted(marks, key=lambda mark: not server or mark != server.mark)

    def add(self, mark: str, address: str, description: Description) -> None:
        """Record that the server at an address has this model."""
        descriptions = self.descriptions.pop(mark, [])
        self.descriptions[mark] = descriptions
        server = self.servers.setdefault(address, _Server())
        server.mark = mark
        if description:
            server.described = True
            if description not in descriptions:
                descriptions.append(description)


class _IdentityRecord(BaseModel):
    """The content of the output's file."""

    rolecast_models: int = _VERSION
    earlier: dict[str, list[str]] = {}
    """For each name, the addresses of the replies that are older than this record."""
    models: dict[str, _Namesakes] = {}
    """By `name_identity`."""


class _Identifier:
    """Compares one command's models with the output's record."""

    def __init__(self, output: Output, job_specs: Sequence[ModelSpec], *, same_model: bool) -> None:
        self._output = output
        self._job_specs = job_specs
        self._same_model = same_model
        self._path = output.root / _RECORD_FILE
        self._record = self._read()
        self._as_read = self._record.model_dump_json(indent=2)
        self._in_use: set[str] = set()
        """The `name_identity` of each model that this command has recognised."""

    def mark(self, specs: Sequence[ModelSpec]) -> None:
        """Set each spec's `variant`. Raise `BadInput` if even its stored replies are in doubt."""
        variants: dict[str, Variant | None] = {}
        for spec in specs:
            if spec.key not in variants:
                variants[spec.key] = self._variant(spec)
            spec.set_variant(variants[spec.key])

    def save(self) -> None:
        """Write the record if it has changed."""
        content = self._record.model_dump_json(indent=2)
        if content != self._as_read:
            self._path.write_atomic(content.encode())

    def _read(self) -> _IdentityRecord:
        if self._path.is_file():
            if_damaged = (
                "this record of which server had which model is damaged. Restore it, or move it "
                "away to take all models of one name for the first that had it."
            )
            return read_versioned(
                self._path, _IdentityRecord, _VERSION, key="rolecast_models", if_damaged=if_damaged
            )
        record = _IdentityRecord()
        for name, address in sorted(set(_purchases(self._output))):
            record.earlier.setdefault(name, []).append(address)
        return record

    def _variant(self, spec: ModelSpec) -> Variant | None:
        try:
            identity = name_identity(spec)
        except BadInput:
            # Weights that are missing are reported only if the command goes on to use them.
            return None
        if identity not in self._record.models:
            self._record.models[identity] = self._from_earlier_replies(spec)
        namesakes = self._record.models[identity]
        address = _address(spec)
        fetched = fetch_description(spec) if spec.kind == "api" else None
        description = fetched or {}

        mark = namesakes.recognise(address, description)
        if mark is None and not (identity in self._in_use or self._has_replies(namesakes)):
            # An address that was only tried, such as a mistyped one, left nothing to mix with.
            namesakes = self._record.models[identity] = _Namesakes(model=spec.model)
            mark = ""
        doubt = None
        if mark is None:
            mark = namesakes.possible_marks(address, description)[0]
            if not self._same_model:
                doubt = _doubt_message(spec, description, namesakes, mark)

        if doubt is None:
            if mark not in namesakes.descriptions:
                log(
                    f"{address} has another model under the name '{spec.model}' "
                    f"({_format(description)}). The earlier one's replies stay stored, unused."
                )
            namesakes.add(mark, address, description)
            self._in_use.add(identity)
        elif _blocks_reuse(spec, fetched, namesakes):
            raise BadInput(doubt)
        else:
            log(
                f"'{spec.model}' at {address} may not be the model whose replies are stored. If it "
                "is another, give it a new `revision`."
            )

        descriptions = tuple(namesakes.descriptions[mark])
        options = load_options(spec)
        if options and options != namesakes.unmarked_options:
            mark = digest(mark, options)
        return Variant(mark=mark, descriptions=descriptions, doubt=doubt)

    def _from_earlier_replies(self, spec: ModelSpec) -> _Namesakes:
        """Begin a model's record. The journal names the model and address, but no revision."""
        earlier = self._record.earlier
        addresses = earlier.get(spec.model, [])
        if has_path(spec):
            # A folder keeps its replies under any name.
            addresses = [_LOCAL] if any(_LOCAL in known for known in earlier.values()) else []
        if spec.revision and _address(spec) not in addresses:
            addresses = []
        namesakes = _Namesakes(
            model=spec.model, servers={address: _Server() for address in addresses}
        )
        if _LOCAL in addresses:
            options = [
                load_options(other) for other in self._job_specs if other.model == spec.model
            ]
            namesakes.unmarked_options = next(filter(None, options), {})
        return namesakes

    def _has_replies(self, namesakes: _Namesakes) -> bool:
        wanted = {(namesakes.model, address) for address in namesakes.servers}
        return bool(wanted) and not wanted.isdisjoint(_purchases(self._output))


def _fullest(descriptions: list[Description]) -> list[Description]:
    """Leave out those that another adds facts to, since they would match more models."""
    return [
        description
        for description in descriptions
        if not any(description.items() < other.items() for other in descriptions)
    ]


def _purchases(output: Output) -> Iterator[tuple[str, str]]:
    """Yield the model's name and address for each open batch and each stored reply."""
    for batch in open_batches(output):
        yield batch.record.model, batch.record.base_url
    for partition in output.journal.glob("*/*/"):
        for record in read_records(partition):
            source = record["source"]
            if source:
                yield record["model"], source if "://" in source else _LOCAL


def _address(spec: ModelSpec) -> str:
    return spec.base_url if spec.kind == "api" else _LOCAL


def _blocks_reuse(spec: ModelSpec, fetched: Description | None, namesakes: _Namesakes) -> bool:
    """Whether a doubt stops even a command that has nothing to buy.

    It does if a known server lists the model differently, or a candidate's new server is up: the
    stored answers would be scored as its own.
    """
    if fetched is None:
        return False
    lists_it_differently = spec.base_url in namesakes.servers and "id" not in fetched
    return lists_it_differently or isinstance(spec, CandidateModel)


def _doubt_message(
    spec: ModelSpec, description: Description, namesakes: _Namesakes, mark: str
) -> str:
    addresses = [address for address, server in namesakes.servers.items() if server.mark == mark]
    earlier = " and ".join(addresses or namesakes.servers)
    if namesakes.descriptions[mark]:
        earlier += f" ({_format(namesakes.descriptions[mark][-1])})"
    current = _address(spec)
    if description:
        current += f" ({_format(description)})"
    return (
        f"this output knows '{spec.model}' from {earlier}, and cannot tell whether the one from "
        f"{current} is the same model. If it is another, give it a new `revision` in the job "
        "file. If it is the same, run once with --same-model."
    )


def _format(description: Description) -> str:
    return ", ".join(f"{fact}: {value}" for fact, value in description.items())
