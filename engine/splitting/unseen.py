"""The characters that `splits.unseen` holds out of training whole."""

from ...schemas.job import Job
from ...schemas.records import Character
from ..cast.roster import Roster
from ..hashing import uniform_hash


def unseen_characters(job: Job, roster: Roster) -> list[Character]:
    """Return those of the sources' characters. A name may also be an imported character's."""
    unseen = job.splits.unseen
    if isinstance(unseen, list):
        return [character for name in unseen for character in roster.find(name, required=False)]
    return [
        character
        for character in roster.chosen
        if unseen and uniform_hash(job.seed, "unseen", roster.person_id(character)) < unseen
    ]


def unseen_speakers(job: Job, roster: Roster) -> set[tuple[str, str]]:
    """Return the work and the name under which their speeches stand in the lines."""
    return {
        (work, character.name)
        for character in unseen_characters(job, roster)
        for work in roster.works(character)
    }
