"""Pinned profiles: one file for each teacher and character, and what still holds of each.

A pin keeps the draft whole. What the source no longer bears out, or the user has blocked, is left
out each time that it is read, so no new draft can bring that back and undoing the edit restores it.
What is counted for a character who needs no draft is pinned too, so a longer source changes no
system prompt.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import orjson
from pydantic import BaseModel, ValidationError

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Character, Fact, Line
from ...schemas.sources import CharacterSpec
from ..hashing import digest
from ..models.journal_key import model_identity
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..store.storage.storage_path import StoragePath, in_parallel
from ..store.versioned import check_version
from ..templates import Prompts
from ..text.language import in_another_language, primary_language
from .catchphrases import holds_phrase, without_sentences
from .habits import MIN_SPEECHES
from .machines import describes_a_machine
from .script_scans import Evidence, Voice, count_voices, find_lost_evidence

VERSION = 1
_NO_TEACHER = "counted"


class Profile(BaseModel):
    """A character's profile, as the teacher writes it."""

    description: str
    catchphrases: list[str]
    machine: bool


class PinnedProfile(Profile):
    """A profile as `pins/profiles/` stores it."""

    habits: str = ""
    facts: list[Fact] = []
    rolecast_profile: int = VERSION
    drafted_from: str = ""
    """A digest of the description that the teacher was shown."""
    script: str = ""
    """The name, and so the digest, of the script in which the catchphrases and facts were found."""

    @property
    def evidence(self) -> Evidence:
        """Its catchphrases, and the lines of its facts."""
        line_ids = [line_id for fact in self.facts for line_id in fact.line_ids]
        return Evidence(self.catchphrases, line_ids)


class PinnedProfiles:
    """The profiles that the job's teacher has drafted for a cast, as they apply now.

    `scripts` holds each character's lines by their id, and `limits` those of `pin_path`. Without
    `writes_pins`, as for `plan`, the output stays as it is.
    """

    def __init__(
        self,
        job: Job,
        output: Output,
        cast: Sequence[Character],
        scripts: Mapping[str, SharedFile[Line]],
        is_blocked: Callable[[str], bool],
        prompts: Prompts,
        *,
        writes_pins: bool,
        limits: Mapping[str, str],
    ) -> None:
        self._job = job
        self._output = output
        self._scripts = scripts
        self._is_blocked = is_blocked
        self._prompts = prompts
        self._writes_pins = writes_pins
        self._limits = limits
        # All who share a script are looked up at once, so that it is read once and not kept.
        self._cast_by_script: dict[SharedFile[Line], list[Character]] = defaultdict(list)
        for character in cast:
            self._cast_by_script[scripts[character.character_id]].append(character)
        self._names: dict[SharedFile[Line], frozenset[str]] = {}
        self._lost: dict[SharedFile[Line], dict[str, Evidence]] = {}
        self._voices: dict[SharedFile[Line], dict[str, Voice]] = {}

    def apply(
        self, character: Character, spec: CharacterSpec, *, has_card: bool = False
    ) -> Character | None:
        """Return the character as the job file and pin describe them, or None if a draft is due.

        A card says all that a draft would, so its description alone tells who is a machine.
        """
        language = character.language
        # The job file has one description for all of a character's languages. A card has its own.
        multilingual = len(spec.languages) > 1
        may_be_foreign = multilingual or (spec.language and not spec.description)
        needs_translation = may_be_foreign and in_another_language(
            character.description or "", language
        )
        has_description = character.description is not None and not needs_translation
        has_phrases = spec.catchphrases is not None or bool(character.catchphrases)
        foreign_phrases = multilingual and in_another_language(
            " ".join(character.catchphrases), language
        )

        # In a cast of thousands, looking for each one's pin would delay the first request.
        is_given = has_card and has_description and not foreign_phrases
        is_unpinned = is_given and character.character_id not in self._ids_pinned_earlier
        profile = None if is_unpinned else self._read_draft(character)
        if profile is None:
            if has_card and has_description and character.machine is None:
                character = replace(character, machine=_card_is_of_machine(character))
            has_open_question = foreign_phrases or _may_be_machine(character)
            needs_draft = not has_description or (has_open_question and character.speeches)
            if needs_draft and self._job.teacher:
                return None
            if not character.speeches or (is_unpinned and character.speeches < MIN_SPEECHES):
                return character
            profile = self._read_counted(character) or self._count(character)
        elif needs_translation and profile.drafted_from != digest(character.description):
            return None
        profile = self._still_true(character, profile)
        if not has_phrases or foreign_phrases:
            character = replace(character, catchphrases=tuple(profile.catchphrases))
        if not has_description and self._job.teacher:
            facts = tuple(profile.facts)
            character = replace(character, description=profile.description, facts=facts)
        return replace(
            character,
            machine=profile.machine if character.machine is None else character.machine,
            habits=profile.habits or None,
        )

    def names_in(self, script: SharedFile[Line]) -> frozenset[str]:
        """Return the names of the cast's characters who have this script."""
        if script not in self._names:
            self._names[script] = frozenset(each.name for each in self._cast_by_script[script])
        return self._names[script]

    @cached_property
    def _teacher_identity(self) -> str:
        return model_identity(self._job.required_teacher)

    @cached_property
    def _ids_pinned_earlier(self) -> set[str]:
        pins = (self._output.pins / "profiles").glob("*/*.json")
        return {pin.name.removesuffix(".json") for pin in pins}

    def _read(self, character: Character) -> PinnedProfile | None:
        return self._read_draft(character) or self._read_counted(character)

    def _read_draft(self, character: Character) -> PinnedProfile | None:
        if self._job.teacher is None:
            return None
        owner = character.character_id
        return _read_pin(pin_path(self._output, self._teacher_identity, owner, self._limits[owner]))

    def _read_counted(self, character: Character) -> PinnedProfile | None:
        return _read_pin(pin_path(self._output, _NO_TEACHER, character.character_id))

    def _count(self, character: Character) -> PinnedProfile:
        """Count and pin the parts of a profile that need no teacher."""
        script = self._scripts[character.character_id]
        if script not in self._voices:
            cast = self._cast_by_script[script]
            self._voices[script] = count_voices(script, cast, self._prompts, self._output)
        voice = self._voices[script].get(character.character_id, Voice())
        profile = PinnedProfile(
            description="",
            catchphrases=list(voice.catchphrases),
            machine=False,
            habits=voice.habits,
            script=script.path.name,
        )
        if self._writes_pins:
            path = pin_path(self._output, _NO_TEACHER, character.character_id)
            write_pin(path, character, profile, script)
        return profile

    def _still_true(self, character: Character, pinned: PinnedProfile) -> PinnedProfile:
        lost = self._lost_evidence(character, pinned)

        def is_unwanted(text: str) -> bool:
            return self._is_blocked(text) or any(holds_phrase(text, gone) for gone in lost.phrases)

        descriptions = pinned.description, character.description or ""
        return PinnedProfile(
            description=without_sentences(pinned.description, is_unwanted),
            catchphrases=[phrase for phrase in pinned.catchphrases if not is_unwanted(phrase)],
            # Teachers answer this wrongly, and a wrong `true` lets AI admissions through.
            machine=pinned.machine and any(map(describes_a_machine, descriptions)),
            habits=without_sentences(pinned.habits, is_unwanted),
            facts=[
                fact
                for fact in pinned.facts
                if set(fact.line_ids).isdisjoint(lost.line_ids) and not is_unwanted(fact.text)
            ],
        )

    def _lost_evidence(self, character: Character, pinned: PinnedProfile) -> Evidence:
        """Return what has left the source since the profile was drafted."""
        script = self._scripts[character.character_id]
        if not _needs_check(pinned, script):
            return Evidence()
        if script not in self._lost:
            cast = self._cast_by_script[script]
            evidence = {
                other: pin.evidence
                for other, pin in zip(cast, in_parallel(self._read, cast), strict=True)
                if pin and _needs_check(pin, script)
            }
            self._lost[script] = find_lost_evidence(script, evidence)
        return self._lost[script].get(character.character_id, Evidence())


def pin_path(
    output: Output, teacher_identity: str, character_id: str, limits: str = ""
) -> StoragePath:
    """Return the file of the profile that the model with this `model_identity` drafted.

    `limits` stands for what is kept from the character. A draft from before may tell it.
    """
    folder = f"{teacher_identity}-{limits}" if limits else teacher_identity
    return output.pins / "profiles" / folder / f"{character_id}.json"


def write_pin(
    path: StoragePath, character: Character, profile: PinnedProfile, script: SharedFile[Line]
) -> None:
    """Pin a profile whose catchphrases and facts have been found in `script`."""
    origin = {"drafted_from": digest(character.description), "script": script.path.name}
    record = {"name": character.name, "work": character.work, **profile.model_dump(), **origin}
    path.write_atomic(orjson.dumps(record, option=orjson.OPT_INDENT_2))


def _may_be_machine(character: Character) -> bool:
    """Return whether the user's description leaves it to the teacher to say."""
    return character.machine is None and describes_a_machine(character.description or "")


def _card_is_of_machine(character: Character) -> bool:
    description = character.description or ""
    if primary_language(character.language) == "en":
        # As a sentence, "Robot repair technician" is read by the English rules, which are strict.
        description = f"You are {character.name}: {description}"
    return describes_a_machine(description)


def _needs_check(pinned: PinnedProfile, script: SharedFile[Line]) -> bool:
    return bool(pinned.catchphrases or pinned.facts) and pinned.script != script.path.name


def _read_pin(path: StoragePath) -> PinnedProfile | None:
    try:
        pinned = PinnedProfile.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise BadInput(
            f"{path}: not a profile ({error.errors()[0]['msg']}). Delete it to restore the draft, "
            "and describe the character under cast.characters."
        ) from None
    check_version(path, pinned.rolecast_profile, VERSION)
    return pinned
