"""The records of what is known in a job's world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...schemas.records import Character
from ..hashing import digest
from .statements import Statement


@dataclass(frozen=True)
class Entry:
    """A piece of lore, or one of the job's facts."""

    text: str
    work: str | None = None
    """None if it applies in every work."""
    keys: Sequence[str] = ()
    """A lorebook's phrases that bring it up."""
    constant: bool = False
    """Whether a lorebook wants it in every chat."""
    known_by: Sequence[str] | None = None
    """The `person_of` each who knows it. None stands for everyone."""
    chapter: int | None = None
    is_fact: bool = False
    """Whether the texts that state it are kept from those who may not say it."""
    is_secret: bool = False
    secret_until: int | None = None
    giveaways: Sequence[str] | None = None
    stated_facts: Sequence[str] = ()
    """The ids of the facts that it states, and whose rules it follows."""
    line_ids: Sequence[str] = ()
    """For a fact: the lines of the sources that would tell it."""
    further_clauses: Sequence[str] = ()
    """For a secret: what the lore says of its keepers in the sentences that state it."""

    @property
    def id(self) -> str:
        """A hash of its text."""
        return digest(self.text)

    def statement(self) -> Statement:
        """Return the test of whether a text states it."""
        return Statement(self.text, self.further_clauses)


@dataclass(frozen=True)
class FactQuestions:
    """What the teacher has drafted on a fact, for one character who knows it."""

    questions: Sequence[str] = ()
    """Open questions that the fact answers."""
    guesses: Sequence[str] = ()
    """For a secret: questions that state it."""
    giveaways: Sequence[str] = ()
    wrong_guesses: Sequence[str] = ()
    """For a secret: guesses that miss. To deflect only the right ones would confirm them."""

    @property
    def for_training(self) -> "FactQuestions":
        """Every other question and guess."""
        return replace(self, questions=self.questions[::2], guesses=self.guesses[::2])

    @property
    def for_playtests(self) -> "FactQuestions":
        """The questions and guesses that `for_training` leaves out."""
        return replace(self, questions=self.questions[1::2], guesses=self.guesses[1::2])


def person_of(character: Character) -> str:
    """Return the name that a character has in `known_by`, in all languages and chapters."""
    return f"{character.work}/{character.name}"
