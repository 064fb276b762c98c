"""Pinned profiles: one file for each teacher and character, and what still holds of each.

A pin keeps the draft whole. What the source no longer bears out, or the user has blocked, is left
out each time that it is read, so no new draft can bring that back and undoing the edit restores it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import orjson
from pydantic import BaseModel, ValidationError

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Character, Line
from ...schemas.sources import CharacterSpec
from ..hashing import digest
from ..models.journal_key import model_identity
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..store.storage.storage_path import StoragePath, in_parallel
from ..store.versioned import check_version
from ..text.language import in_another_language
from .catchphrases import find_unsaid, holds_phrase, without_sentences
from .machines import describes_a_machine

VERSION = 1


class Profile(BaseModel):
    """A character's profile, as the teacher writes it."""

    description: str
    catchphrases: list[str]
    machine: bool


class _PinnedProfile(Profile):
    """A profile as `pins/profiles/` stores it."""

    rolecast_profile: int = VERSION
    drafted_from: str = ""
    """A digest of the description that the teacher was shown."""
    script: str = ""
    """The name, and so the digest, of the script in which the catchphrases were found."""


class PinnedProfiles:
    """The profiles that the job's teacher has drafted for a cast, as they apply now.

    `scripts` holds each character's lines by their id.
    """

    def __init__(
        self,
        job: Job,
        output: Output,
        cast: Sequence[Character],
        scripts: Mapping[str, SharedFile[Line]],
        is_blocked: Callable[[str], bool],
    ) -> None:
        self._job = job
        self._output = output
        self._scripts = scripts
        self._is_blocked = is_blocked
        self._unchecked: dict[SharedFile[Line], list[Character]] = defaultdict(list)
        """The characters of each script whose catchphrases have not been looked for in it."""
        for character in cast:
            self._unchecked[scripts[character.character_id]].append(character)
        self._unsaid: dict[str, list[str]] = {}

    def apply(self, character: Character, spec: CharacterSpec) -> Character | None:
        """Return the character as the job file and pin describe them, or None if a draft is due."""
        language = character.language
        # The job file has one description for all of a character's languages. A card has its own.
        multilingual = len(spec.languages) > 1
        may_be_foreign = multilingual or (spec.language and not spec.description)
        needs_translation = may_be_foreign and in_another_language(
            character.description or "", language
        )
        has_description = character.description is not None and not needs_translation
        has_phrases = spec.catchphrases is not None or bool(character.catchphrases)
        if multilingual and in_another_language(" ".join(character.catchphrases), language):
            has_phrases = False

        pinned = self._read(character)
        if pinned is None:
            is_complete = has_phrases and character.machine is not None
            needs_no_draft = has_description and (is_complete or not character.speeches)
            return character if needs_no_draft else None
        if needs_translation and pinned.drafted_from != digest(character.description):
            return None
        drafted = self._still_true(character, pinned)
        return replace(
            character,
            description=character.description if has_description else drafted.description,
            catchphrases=character.catchphrases if has_phrases else tuple(drafted.catchphrases),
            machine=drafted.machine if character.machine is None else character.machine,
        )

    @cached_property
    def _teacher_identity(self) -> str:
        return model_identity(self._job.required_teacher)

    def _read(self, character: Character) -> _PinnedProfile | None:
        return _read_pin(pin_path(self._output, self._teacher_identity, character.character_id))

    def _still_true(self, character: Character, pinned: _PinnedProfile) -> Profile:
        unsaid = self._unsaid_phrases(character, pinned)

        def is_unwanted(text: str) -> bool:
            return self._is_blocked(text) or any(holds_phrase(text, phrase) for phrase in unsaid)

        descriptions = pinned.description, character.description or ""
        return Profile(
            description=without_sentences(pinned.description, is_unwanted),
            catchphrases=[phrase for phrase in pinned.catchphrases if not is_unwanted(phrase)],
            # Teachers answer this wrongly, and a wrong `true` lets AI admissions through.
            machine=pinned.machine and any(map(describes_a_machine, descriptions)),
        )

    def _unsaid_phrases(self, character: Character, pinned: _PinnedProfile) -> list[str]:
        """Return the catchphrases that have left the character's lines since they were drafted."""
        script = self._scripts[character.character_id]
        if not _needs_check(pinned, script):
            return []
        if script in self._unchecked:
            # All who share the script are checked at once, so that it is read once and not kept.
            characters = self._unchecked.pop(script)
            phrases = {
                other: pin.catchphrases
                for other, pin in zip(characters, in_parallel(self._read, characters), strict=True)
                if pin and _needs_check(pin, script)
            }
            self._unsaid |= find_unsaid(script, phrases)
        return self._unsaid.get(character.character_id, [])


def pin_path(output: Output, teacher_identity: str, character_id: str) -> StoragePath:
    """Return the file of the profile that the model with this `model_identity` drafted."""
    return output.pins / "profiles" / teacher_identity / f"{character_id}.json"


def write_pin(
    path: StoragePath, character: Character, profile: Profile, script: SharedFile[Line]
) -> None:
    """Pin a profile whose catchphrases have been found in `script`."""
    pinned = _PinnedProfile(
        **profile.model_dump(), drafted_from=digest(character.description), script=script.path.name
    )
    record = {"name": character.name, "work": character.work, **pinned.model_dump()}
    path.write_atomic(orjson.dumps(record, option=orjson.OPT_INDENT_2))


def _needs_check(pinned: _PinnedProfile, script: SharedFile[Line]) -> bool:
    return bool(pinned.catchphrases) and pinned.script != script.path.name


def _read_pin(path: StoragePath) -> _PinnedProfile | None:
    try:
        pinned = _PinnedProfile.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise BadInput(
            f"{path}: not a profile ({error.errors()[0]['msg']}). Delete it to restore the draft, "
            "and describe the character under cast.characters."
        ) from None
    check_version(path, pinned.rolecast_profile, VERSION)
    return pinned
