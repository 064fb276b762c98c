"""The roster: every speaker in the sources as a character, and those that the job chooses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...schemas.errors import BadInput
from ...schemas.records import Character, Line
from ...schemas.sources import CastSpec, CharacterSpec
from ..sources.card_fields import Card
from ..sources.cards import given_description
from ..sources.read import ParsedSources
from ..text.language import (
    SUPPORTED_LANGUAGES,
    contradicts,
    detect_language,
    detect_work_language,
    speech_sample,
)
from ..text.names import name_key
from .character_ids import id_of_identity, id_of_name, language_suffix
from .speakers import Speaker, gather_speakers, matching_speakers, unknown_character_error

_MAX_SPEAKERS_IN_MESSAGE = 5


@dataclass(frozen=True)
class Roster:
    """The sources' lines and characters. Those with the most speeches come first."""

    lines: list[Line]
    """Speakers have their characters' names. A joint speech keeps a label that is nobody's."""
    speakers: list[Character]
    """Everyone who could be chosen."""
    chosen: list[Character]
    """The job's cast. A character who is in several languages or chapters is listed for each."""
    _speaker_by_id: dict[str, Speaker]

    @property
    def has_only_cards(self) -> bool:
        """Whether everyone comes from a card or a table of characters, and nobody from a script."""
        return bool(self.speakers) and all(map(self.card, self.speakers))

    def spec(self, character: Character) -> CharacterSpec:
        """Return the job file's settings for a character."""
        return self._speaker_by_id[character.character_id].spec

    def card(self, character: Character) -> Card | None:
        """Return the card, or the row of a table of characters, that presents a character."""
        return self._speaker_by_id[character.character_id].card

    def given_description(self, character: Character) -> str | None:
        """Return the user's description of a character in the form that their settings hash."""
        card = self.card(character)
        is_cards = card and character.description and not self.spec(character).description
        return given_description(card) if card and is_cards else character.description

    def works(self, character: Character) -> tuple[str, ...]:
        """Return a character's own work, then any whose speeches the job file joins to them."""
        return self._speaker_by_id[character.character_id].works

    def find(self, name: str, where: str = "", *, required: bool = True) -> list[Character]:
        """Return the characters called `Name` or `Work/Name`, in all their languages.

        If one is required and there is none, raise `BadInput` with `where` opening the message.
        """
        speakers = list(self._speaker_by_id.values())
        matches = matching_speakers(speakers, name)
        if required and not matches:
            raise unknown_character_error(speakers, name, where)
        return [
            character
            for character in dict.fromkeys([*self.speakers, *self.chosen])
            if self._speaker_by_id[character.character_id] in matches
        ]

    def person_id(self, character: Character) -> str:
        """Return the id that a character's versions in all languages and chapters share."""
        return character_id_of(self._speaker_by_id[character.character_id])


def build_roster(sources: ParsedSources, cast: CastSpec) -> Roster:
    """Build the roster as `list_speakers` does, and raise `BadInput` if nobody is chosen."""
    roster = list_speakers(sources, cast)
    if not roster.chosen:
        largest = ", ".join(
            f"{character.name} ({character.speeches})"
            for character in roster.speakers[:_MAX_SPEAKERS_IN_MESSAGE]
        )
        raise BadInput(
            f"no character has {cast.min_speeches} speeches or more; the largest parts are "
            f"{largest or 'none'}. Lower `cast.min_speeches`, or list them in `cast.names`"
        )
    return roster


def list_speakers(sources: ParsedSources, cast: CastSpec) -> Roster:
    """Make a character of every speaker, and choose the job's cast, which may be empty."""
    speakers = gather_speakers(sources, cast)
    lines, speeches = _assign_lines(sources.lines, speakers)
    work_languages = _work_languages(lines)
    speaker_of = {
        _build_character(speaker, speeches[speaker], work_languages.get(speaker.work)): speaker
        for speaker in speakers
        if not speaker.extra
    }
    characters = sorted(speaker_of, key=_most_speeches_first)
    speaker_by_id = {character.character_id: speaker_of[character] for character in characters}
    roster = Roster(lines=lines, speakers=characters, chosen=[], _speaker_by_id=speaker_by_id)

    versions: dict[Character, Speaker] = {}
    for character in _choose_cast(roster, cast, speaker_of):
        speaker = speaker_of[character]
        for version in language_versions(character, speaker):
            versions |= dict.fromkeys(_chapter_versions(version, speaker), speaker)
    version_ids = {version.character_id: speaker for version, speaker in versions.items()}
    return replace(roster, chosen=list(versions), _speaker_by_id=speaker_by_id | version_ids)


def language_versions(character: Character, speaker: Speaker) -> Iterator[Character]:
    """Yield the character, and then a copy for each other language that the job file asks for.

    The first keeps its id when a language is added, and so keeps the replies stored under that id.
    """
    yield character
    base_id = character.character_id.removesuffix(language_suffix(character.language))
    for language in _distinct_languages(speaker.spec):
        if language != character.language:
            version_id = base_id + language_suffix(language)
            yield replace(character, character_id=version_id, language=language)


def character_id_of(speaker: Speaker) -> str:
    """Return the id of a speaker in their source's language, the same for all their spellings."""
    if speaker.card and speaker.card.identity:
        return id_of_identity(speaker.card.identity)
    return id_of_name(speaker.work, speaker.name)


def _chapter_versions(character: Character, speaker: Speaker) -> list[Character]:
    """Each has an id of its own, so that no profile or sample of a later chapter serves it."""
    versions = [
        replace(character, character_id=f"{character.character_id}-ch{chapter}", as_of=chapter)
        for chapter in speaker.spec.chapters
    ]
    return versions or [character]


def _assign_lines(
    lines: list[Line], speakers: list[Speaker]
) -> tuple[list[Line], dict[Speaker, list[str]]]:
    """Return the lines with one spelling of each speaker's name, and each speaker's speeches."""
    by_spelling = {spelling: speaker for speaker in speakers for spelling in speaker.spellings}
    speeches: dict[Speaker, list[str]] = defaultdict(list)
    renamed = []
    for line in lines:
        if line.speaker:
            speaker = by_spelling[line.work, line.speaker]
            speeches[speaker].append(line.text)
            if line.speaker != speaker.name:
                line = replace(line, speaker=speaker.name)
        renamed.append(line)
    return renamed, speeches


def _work_languages(lines: list[Line]) -> dict[str, str | None]:
    by_work: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        by_work[line.work].append(line)
    return {work: detect_work_language(work_lines) for work, work_lines in by_work.items()}


def _most_speeches_first(character: Character) -> tuple[int, str, str]:
    return -character.speeches, character.work, character.name


def _choose_cast(
    roster: Roster, cast: CastSpec, speaker_of: dict[Character, Speaker]
) -> list[Character]:
    """Choose those whom the job names, or else those with enough speeches or a description."""
    if cast.names:
        named = {match for name in cast.names for match in roster.find(name, "cast.names: ")}
        return [character for character in roster.speakers if character in named]
    min_speeches = cast.min_speeches
    # `top` alone means those with the most speeches, however few that is.
    if cast.top and "min_speeches" not in cast.model_fields_set:
        min_speeches = 1
    eligible = [character for character in roster.speakers if character.speeches >= min_speeches]
    largest = set(eligible[: cast.top])
    return [
        character
        for character in roster.speakers
        if character in largest or speaker_of[character].described
    ]


def _build_character(speaker: Speaker, speeches: list[str], work_language: str | None) -> Character:
    spec = speaker.spec
    description = spec.description or speaker.description
    source_language = _source_language(speeches, description or "", work_language)
    card = speaker.card
    language = _first_language(spec, source_language)
    if card and not spec.language:
        language = _language_of_row(card, source_language) or language
    character_id = character_id_of(speaker)
    # The plain id is the source language's, so no change of `language` hands it to another.
    if contradicts(source_language, language):
        character_id += language_suffix(language)
    return Character(
        character_id=character_id,
        name=speaker.name,
        work=speaker.work,
        language=language,
        aliases=_distinct_aliases(speaker),
        speeches=len(speeches),
        description=description,
        catchphrases=tuple(spec.catchphrases or ()),
        machine=spec.machine,
        style=spec.style,
        source_id=card.source_id if card else None,
        tags=card.tags if card else (),
        meta=card.meta if card else {},
    )


def _language_of_row(card: Card, detected: str | None) -> str | None:
    """Return the language that a row states, or its table's if the row is too short to show one."""
    return card.language or (card.table_language if detected is None else None)


def _source_language(
    speeches: list[str], description: str, work_language: str | None
) -> str | None:
    detected = detect_language(speech_sample(speeches) or description)
    if detected in SUPPORTED_LANGUAGES:
        return detected
    # Speeches in dialect or telegraphese are no evidence against their work's language.
    return work_language or detected or detect_language(description)


def _first_language(spec: CharacterSpec, source_language: str | None) -> str:
    """Pick, of the languages that the job file asks for, the closest to the source's."""
    languages = _distinct_languages(spec)
    if not languages:
        return source_language or "other"
    return min(
        languages,
        key=lambda language: (contradicts(source_language, language), language != source_language),
    )


def _distinct_aliases(speaker: Speaker) -> tuple[str, ...]:
    """Keep one spelling of each alias, and none of the speaker's name."""
    by_key = {name_key(alias): alias for alias in sorted(speaker.aliases, reverse=True)}
    by_key.pop(name_key(speaker.name), None)
    return tuple(sorted(by_key.values()))


def _distinct_languages(spec: CharacterSpec) -> list[str]:
    """Keep one of any codes that would give the same id, such as `zh` and `ZH`."""
    by_suffix = {language_suffix(language): language for language in spec.languages}
    return list(by_suffix.values())
