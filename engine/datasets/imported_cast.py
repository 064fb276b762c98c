"""Finding the character who replies in an imported row: one from the sources, or a new one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...schemas.job import Job
from ...schemas.records import Character
from ...schemas.sources import CharacterSpec
from ..cast.roster import character_id_of, language_versions
from ..cast.speakers import Speaker
from ..hashing import uniform_hash
from ..name_lookup import matches_character
from ..text.language import detect_language
from ..text.names import name_key
from .imported_row import ImportedRow


class ImportedCast:
    """Maps the speakers of imported rows to characters."""

    def __init__(self, job: Job, known: Sequence[Character]) -> None:
        self._job = job
        self.known = {character.character_id: character for character in known}
        """The sources' characters, by id."""
        self._known_by_name: dict[str, list[Character]] = defaultdict(list)
        for character in known:
            for key in {name_key(name) for name in (character.name, *character.aliases)}:
                self._known_by_name[key].append(character)
        self._by_speaker: dict[tuple[str, str, str], Character] = {}
        self._by_id: dict[str, Character] = {}

    def character_for(self, row: ImportedRow, default_work: str | None) -> Character:
        """Return the character who replies in a row. A new one is made from their first row."""
        work = row.speaker.work or default_work or ""
        key = (row.speaker.name, work, row.speaker.language)
        if key not in self._by_speaker:
            self._by_speaker[key] = self._resolve(row, work)
        return self._by_speaker[key]

    def is_unseen(self, character: Character) -> bool:
        """Return whether `splits.unseen` holds this character out of training."""
        unseen = self._job.splits.unseen
        if isinstance(unseen, list):
            return any(matches_character(character, name) for name in unseen)
        # All the languages of one person are held out together.
        person = character_id_of(Speaker(character.work, character.name))
        return uniform_hash(self._job.seed, "unseen", person) < unseen

    def _resolve(self, row: ImportedRow, work: str) -> Character:
        speaker = row.speaker
        character = self._find_known(row, work) or self._new_character(row, work or speaker.name)
        earlier = self._by_id.get(character.character_id)
        if earlier and speaker.language not in ("", earlier.language):
            character = _in_language(earlier, speaker.language)
        character = self.known.get(character.character_id, character)
        return self._by_id.setdefault(character.character_id, character)

    def _find_known(self, row: ImportedRow, work: str) -> Character | None:
        """Return the sources' character of this name and work, if there is exactly one."""
        namesakes = [
            character
            for character in self._known_by_name.get(name_key(row.speaker.name), ())
            if not work or name_key(work) == name_key(character.work)
        ]
        if len(namesakes) > 1:
            # A character may be cast in several languages.
            language = _language_of(row)
            namesakes = [character for character in namesakes if character.language == language]
        return namesakes[0] if len(namesakes) == 1 else None

    def _new_character(self, row: ImportedRow, work: str) -> Character:
        character = Character(
            character_id=character_id_of(Speaker(work, row.speaker.name)),
            name=row.speaker.name,
            work=work,
            language=_language_of(row),
            description=row.speaker.description,
        )
        specs = self._job.cast.characters
        # An entry for one work is applied last, so that it overrides an entry for all of them.
        for name in sorted(specs, key=lambda name: "/" in name):
            if matches_character(character, name):
                character = _apply_spec(character, specs[name])
        return character


def _in_language(character: Character, language: str) -> Character:
    speaker = Speaker(character.work, character.name, spec=CharacterSpec(language=language))
    return list(language_versions(character, speaker))[-1]


def _apply_spec(character: Character, spec: CharacterSpec) -> Character:
    return replace(
        character,
        language=spec.language if isinstance(spec.language, str) else character.language,
        catchphrases=tuple(spec.catchphrases or character.catchphrases),
        machine=character.machine if spec.machine is None else spec.machine,
        style=spec.style or character.style,
    )


def _language_of(row: ImportedRow) -> str:
    if row.speaker.language:
        return row.speaker.language
    text = " ".join([*(turn["content"] for turn in row.turns), row.speaker.description])
    fallback = "en" if text.isascii() else "other"
    return detect_language(text) or fallback
