"""The characters that a student plays: their names, their prompts and the model for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, get_args

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ...schemas.records import Character
from ..characters.published import read_script_of
from ..characters.system_prompt import published_system_prompt
from ..name_lookup import spellings_of, unknown_name_error
from ..sources.cards import is_greeting
from ..store.output import Output
from ..store.tables import scan_table
from ..training.retrieval import RetrievalPrompter, check_retrievable, prompter_for
from ..training.students import base_model, stale_warning, training_records, tuned_model

BASE_SUFFIX = "-base"

# One with retrieval holds an index of its character's lines.
_CACHED_PERSONAS = 64


class CastMember(NamedTuple):
    """The columns of `characters` by which a name is looked up."""

    character_id: str
    name: str
    work: str
    language: str
    as_of: int | None

    @property
    def spellings(self) -> list[str]:
        """The ways to name the character, from the plainest to the one that is always unique."""
        return spellings_of(self.character_id, self.name, self.work)


@dataclass(frozen=True)
class ChatPersona:
    """A character, how to prompt for them, and the model that plays them."""

    name: str
    system_prompt: str
    prompter: RetrievalPrompter | None
    model: ModelSpec
    is_base: bool


class CastIndex:
    """Some characters, in order, to be found by any of their spellings in any case."""

    def __init__(self, members: Sequence[CastMember]) -> None:
        self.members = members
        self._by_spelling: defaultdict[str, list[CastMember]] = defaultdict(list)
        for member in members:
            for spelling in {spelling.casefold() for spelling in member.spellings}:
                self._by_spelling[spelling].append(member)

    def matches(self, query: str) -> list[CastMember]:
        """Return all who are called so."""
        return self._by_spelling.get(query.casefold(), [])

    def find(self, query: str, where: str = "chat") -> CastMember:
        """Return the one who is called so. Raises `BadInput` if there are none, or several."""
        matches = self.matches(query)
        if not matches:
            names = [self.unique_name(member) for member in self.members]
            raise unknown_name_error(where, "character", query, names)
        if len(matches) > 1:
            choices = " or ".join(f"'{self.unique_name(member)}'" for member in matches)
            raise BadInput(f"several characters are called '{query}'; write {choices}")
        return matches[0]

    def unique_name(self, member: CastMember) -> str:
        """Return the plainest spelling that finds only this character."""
        unique = (spelling for spelling in member.spellings if len(self.matches(spelling)) == 1)
        return next(unique, member.character_id)


class StudentCast:
    """Whom one candidate plays. That is a student, by default the first, or NAME-base."""

    def __init__(self, job: Job, output: Output, candidate: str | None, dtype: str) -> None:
        self.candidate = _choose_candidate(job, candidate)
        self.is_base = self.candidate not in job.students
        self._name = self.candidate.removesuffix(BASE_SUFFIX) if self.is_base else self.candidate
        self._student = job.students[self._name]
        self._job = job
        self._output = output
        self._dtype = _checked_dtype(dtype)
        if self._student.retrieval:
            check_retrievable(output, f"students.{self._name}")
        self.everyone = CastIndex(_sampled_cast(output))
        """All who have samples."""
        self.played = CastIndex(self._played_members())
        """Those whom the student is meant to play. The first is the default."""
        self.persona = lru_cache(_CACHED_PERSONAS)(self._persona)
        """Return a member's persona, as the candidate or with `base=True` as its base model."""
        self._tuned_model = lru_cache(None)(self._find_tuned_model)

    def warning(self) -> str | None:
        """Return a warning if the student is stale."""
        return None if self.is_base else stale_warning(self._job, self._output, self._name)

    def greeting(self, member: CastMember) -> str | None:
        """Return the first greeting that the character's source gives them."""
        script = read_script_of(self._output, Character(**member._asdict()))
        own = (line.text for line in script if line.speaker == member.name and is_greeting(line))
        return next(own, None)

    def _played_members(self) -> list[CastMember]:
        student = self._student
        named = [
            member for name in student.characters or () for member in self.everyone.matches(name)
        ]
        members = list(dict.fromkeys(named)) or list(self.everyone.members)
        if self.is_base:
            return members
        records = training_records(self._output, self._name, student)
        trained_ids = {trained.character_id for record in records for trained in record.characters}
        trained = [member for member in members if member.character_id in trained_ids]
        if student.per_character and trained:
            return trained
        return trained + [member for member in members if member.character_id not in trained_ids]

    def _persona(self, member: CastMember, *, base: bool = False) -> ChatPersona:
        student = self._student
        is_base = base or self.is_base
        if is_base:
            model = base_model(student)
        else:
            model = self._tuned_model(member.character_id if student.per_character else "")
        if model is None:
            raise BadInput(
                f"the student '{self._name}' has no adapter for {member.name}; "
                "choose a character it learnt"
            )
        prompter = prompter_for(
            self._output, member.character_id, student.retrieval, student.max_length
        )
        return ChatPersona(
            name=member.name,
            system_prompt=published_system_prompt(self._output, member.character_id),
            prompter=prompter,
            model=model.model_copy(update={"dtype": self._dtype}),
            is_base=is_base,
        )

    def _find_tuned_model(self, character_id: str) -> ModelSpec | None:
        """This reads the whole adapter, to check it."""
        return tuned_model(self._output, self._name, self._student, character_id)


def _choose_candidate(job: Job, requested: str | None) -> str:
    if not job.students:
        raise BadInput("the job has no students; add one, such as students: {small: {model: NAME}}")
    choices = [name + suffix for name in job.students for suffix in ("", BASE_SUFFIX)]
    candidate = requested or choices[0]
    if candidate not in choices:
        raise BadInput(f"the job has no student '{candidate}'; choose among {', '.join(choices)}")
    return candidate


def _checked_dtype(dtype: str) -> str:
    choices = get_args(ModelSpec.model_fields["dtype"].annotation)
    if dtype not in choices:
        raise BadInput(f"unknown dtype '{dtype}'; choose among {', '.join(choices)}")
    return dtype


def _sampled_cast(output: Output) -> list[CastMember]:
    """List the characters that have samples, the one with the most speeches first."""
    sampled_ids = scan_table(output, "samples").select("character_id").unique()
    characters = scan_table(output, "characters").join(sampled_ids, on="character_id")
    ordered = characters.sort("speeches", "character_id", descending=[True, False])
    rows = ordered.select(CastMember._fields).collect().rows()
    if not rows:
        raise BadInput(f"{output.table('samples')}: there are no samples; run `rolecast generate`")
    return [CastMember(*row) for row in rows]
