"""Merging the spellings of each speaker's name, and the job file's aliases, into one speaker."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...schemas.errors import BadInput
from ...schemas.records import Line
from ...schemas.sources import CastSpec, CharacterSpec
from ..name_lookup import closest_names
from ..sources.card_fields import Card
from ..sources.read import ParsedSources
from ..text.names import bare_name, name_key, title_case_name

_CROWD_LABEL = re.compile(r"(?:all|both)(?: .*)?|omnes|together|every(?:one|body)|[众眾]人?|合")
_NAME_SEPARATOR = re.compile(r"\s+and\s+|\s*[&/、,]\s*", re.IGNORECASE)
_INITIALS = re.compile(r"[A-Z]{2,5}")
_SHORT_CAPITALISED_WORD = re.compile(r"\b[A-Z][A-Za-z]{1,4}\b")
_MAX_SUGGESTIONS = 3
# How similar a name must be to be suggested, and to be taken for a typing mistake.
_SUGGESTION_CUTOFF = 0.5
_TYPO_CUTOFF = 0.8
_NO_SETTINGS = CharacterSpec()


@dataclass(eq=False)
class Speaker:
    """What is known of one character while the cast is being put together."""

    work: str
    name: str
    spellings: set[tuple[str, str]] = field(default_factory=set)
    """Each work and spelling under which they speak."""
    aliases: set[str] = field(default_factory=set)
    description: str | None = None
    spec: CharacterSpec = field(default_factory=lambda: _NO_SETTINGS)
    described: bool = False
    """Whether a card, a biography or the job file presents them, so that they need no speeches."""
    card: Card | None = None
    extra: bool = False
    """Whether this is no character: several people speaking at once, or a card's user."""

    @property
    def works(self) -> tuple[str, ...]:
        """Their own work, then the others in which they speak."""
        other_works = {work for work, _ in self.spellings} - {self.work}
        return (self.work, *sorted(other_works))


def gather_speakers(sources: ParsedSources, cast: CastSpec) -> list[Speaker]:
    """Find the sources' speakers, and apply the entries of `cast.characters` to them."""
    speakers = _merge_spellings(sources)
    known = {(speaker.work, name_key(speaker.name)) for speaker in speakers}
    for speaker in speakers:
        if not speaker.described:
            speaker.extra = speaker.spellings <= sources.extras or _is_group(speaker, known)
    # An entry for one work is applied last, so that it overrides an entry for all of them.
    for name in sorted(cast.characters, key=lambda name: ("/" in name, name)):
        speakers = _apply_entry(speakers, name, cast.characters[name])
    return speakers


def matching_speakers(speakers: Iterable[Speaker], name: str) -> list[Speaker]:
    """Return the speakers that `Name`, `Work/Name` or the user's id stands for.

    Within a work, a speaker with that name is preferred to one with that alias.
    """
    work, _, short_name = name.rpartition("/")
    by_name: list[Speaker] = []
    by_alias: list[Speaker] = []
    for speaker in speakers:
        keys = {name_key(name)}
        if work and name_key(work) in map(name_key, speaker.works):
            keys.add(name_key(short_name))
        if name_key(speaker.name) in keys or (speaker.card and speaker.card.source_id == name):
            by_name.append(speaker)
        elif not keys.isdisjoint(map(name_key, speaker.aliases)):
            by_alias.append(speaker)
    works_with_name = {speaker.work for speaker in by_name}
    return by_name + [speaker for speaker in by_alias if speaker.work not in works_with_name]


def unknown_character_error(
    speakers: list[Speaker],
    name: str,
    where: str = "",
    remedy: str = "`rolecast cast` lists the speakers",
) -> BadInput:
    """Build the error for a name that no speaker has, with the closest names that some do."""
    suggestions = _suggest_names(speakers, name)
    hint = f"did you mean {' or '.join(map(repr, suggestions))}? " if suggestions else ""
    return BadInput(f"{where}no character '{name}' in the sources; {hint}{remedy}")


def _merge_spellings(sources: ParsedSources) -> list[Speaker]:
    counts = Counter((line.work, line.speaker) for line in sources.lines if line.speaker)
    counts.update(dict.fromkeys(sources.descriptions, 0))

    def preference(spelling: tuple[str, str]) -> tuple[bool, int, tuple[str, str]]:
        """The first spelling gives the name: one in mixed case if any, and the commonest."""
        _, label = spelling
        return label.isupper(), -counts[spelling], spelling

    initials = _spelt_in_capitals(sources.lines, counts)
    speakers: dict[tuple[str, str], Speaker] = {}
    for spelling in sorted(counts, key=preference):
        work, label = spelling
        full_name = sources.full_names.get(spelling, label)
        key = (work, name_key(full_name))
        if key not in speakers:
            name = full_name if (work, full_name) in initials else _display_name(full_name)
            speakers[key] = Speaker(work=work, name=name)
        speaker = speakers[key]
        speaker.spellings.add(spelling)
        if spelling in sources.descriptions:
            speaker.described = True
            if not speaker.description:
                speaker.card = sources.cards.get(spelling, speaker.card)
            speaker.description = speaker.description or sources.descriptions[spelling] or None
        if name_key(label) != name_key(full_name):
            speaker.aliases.add(title_case_name(bare_name(label)))
    return list(speakers.values())


def _spelt_in_capitals(
    lines: Iterable[Line], spellings: Iterable[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Return the short labels in capitals that the speeches spell so too, such as a robot's."""
    labels = {(work, label) for work, label in spellings if _INITIALS.fullmatch(label)}
    works = {work for work, _ in labels}
    uses = Counter(
        (line.work, word)
        for line in lines
        if line.speaker and line.work in works and not line.text.isupper()
        for word in _SHORT_CAPITALISED_WORD.findall(line.text)
    )
    return {
        (work, label) for work, label in labels if uses[work, label] > uses[work, label.title()] + 1
    }


def _display_name(label: str) -> str:
    name = title_case_name(bare_name(label))
    return title_case_name(name.upper()) if name.islower() else name


def _is_group(speaker: Speaker, known: set[tuple[str, str]]) -> bool:
    """Return whether a name stands for several people, as "All" and "Jack and Algernon" do."""
    if _CROWD_LABEL.fullmatch(speaker.name.casefold()):
        return True
    members = [member for member in _NAME_SEPARATOR.split(speaker.name) if member]
    if len(members) < 2:
        return False
    speaks_alone = [(speaker.work, name_key(member)) in known for member in members]
    # One person's name may hold a comma, so such a name needs more evidence.
    return all(speaks_alone) if "," in speaker.name else any(speaks_alone)


def _apply_entry(speakers: list[Speaker], name: str, spec: CharacterSpec) -> list[Speaker]:
    """Join an entry's aliases to its character, and give the character the entry's settings."""
    named = matching_speakers(speakers, name)
    groups = _groups_to_merge(speakers, named, name, spec)
    if not groups:
        return [*speakers, _speaker_without_source(speakers, name, spec)]
    merged_away: set[Speaker] = set()
    for kept, *others in groups:
        for other in dict.fromkeys(others):
            if other is not kept:
                _merge_into(kept, other, name)
                merged_away.add(other)
        if kept not in named:
            _rename(kept, name)
        kept.aliases |= {alias for alias in spec.aliases if "/" not in alias}
        kept.spec = kept.spec.model_copy(update=spec.model_dump(exclude_unset=True))
        kept.extra = False
    return [speaker for speaker in speakers if speaker not in merged_away]


def _groups_to_merge(
    speakers: list[Speaker], named: list[Speaker], name: str, spec: CharacterSpec
) -> list[list[Speaker]]:
    """Group the speakers that an entry names or has as aliases, with one group for each work."""
    work = name.rpartition("/")[0]
    by_work = {speaker.work: [speaker] for speaker in named}
    from_other_works: list[Speaker] = []
    for alias in spec.aliases:
        if "/" in alias:
            matches = matching_speakers(speakers, alias)
            if not matches:
                raise unknown_character_error(speakers, alias, f"cast.characters.{name}.aliases: ")
            from_other_works += matches
        else:
            for speaker in matching_speakers(speakers, f"{work}/{alias}" if work else alias):
                by_work.setdefault(speaker.work, []).append(speaker)
    if not from_other_works:
        return list(by_work.values())
    # An alias that names its work makes one character of them all.
    grouped = [speaker for title in sorted(by_work) for speaker in by_work[title]]
    return [grouped + from_other_works]


def _merge_into(kept: Speaker, other: Speaker, entry_name: str) -> None:
    if other.spec.model_fields_set and other.spec is not kept.spec:
        raise _claimed_twice_error(other, entry_name)
    kept.spellings |= other.spellings
    kept.aliases |= {other.name, *other.aliases}
    if other.card and not kept.description:
        # The card describes them from now on, but their id stays their own.
        kept.card = replace(other.card, identity=kept.card.identity if kept.card else None)
    kept.description = kept.description or other.description
    kept.described |= other.described


def _rename(speaker: Speaker, entry_name: str) -> None:
    """Give a speaker the entry's name, and keep their old name as an alias."""
    if speaker.spec.model_fields_set:
        raise _claimed_twice_error(speaker, entry_name)
    speaker.aliases.add(speaker.name)
    speaker.name = entry_name.rpartition("/")[2]


def _speaker_without_source(speakers: list[Speaker], name: str, spec: CharacterSpec) -> Speaker:
    where = "cast.characters: "
    if spec.description is None:
        remedy = "A character with no source needs a `description`."
        raise unknown_character_error(speakers, name, where, remedy)
    # A typing mistake must not quietly pay for a second character who has no lines.
    in_sources = [speaker for speaker in speakers if speaker.spellings]
    if _is_probable_typo(in_sources, name):
        remedy = "Write a new character as `New Work/Name`."
        raise unknown_character_error(in_sources, name, where, remedy)
    work, _, short_name = name.rpartition("/")
    return Speaker(
        work=work or short_name,
        name=short_name,
        aliases=set(spec.aliases),
        description=spec.description,
        spec=spec,
        described=True,
    )


def _claimed_twice_error(speaker: Speaker, entry_name: str) -> BadInput:
    return BadInput(
        f"cast.characters.{entry_name}.aliases: '{speaker.name}' belongs to another entry too; "
        "keep each name under one character"
    )


def _is_probable_typo(speakers: list[Speaker], name: str) -> bool:
    """Return whether a speaker's name is nearly this one, and their work too if one is given."""
    work, _, short_name = name.rpartition("/")
    if work:
        works = {speaker.work for speaker in speakers}
        similar_works = closest_names(work, works, limit=_MAX_SUGGESTIONS, cutoff=_TYPO_CUTOFF)
        speakers = [speaker for speaker in speakers if speaker.work in similar_works]
    names = {speaker.name.casefold() for speaker in speakers}
    return bool(closest_names(short_name.casefold(), names, limit=1, cutoff=_TYPO_CUTOFF))


def _suggest_names(speakers: list[Speaker], name: str) -> list[str]:
    """Return the names that are spelt most like this one, then those that have it as a word."""
    work, _, short_name = name.rpartition("/")
    wanted = short_name.casefold()
    display_names = {
        speaker.name.casefold(): f"{speaker.work}/{speaker.name}" if work else speaker.name
        for speaker in speakers
    }
    keys = closest_names(wanted, display_names, limit=_MAX_SUGGESTIONS, cutoff=_SUGGESTION_CUTOFF)
    keys += [key for key in display_names if wanted in key.split() and key not in keys]
    return [display_names[key] for key in keys[:_MAX_SUGGESTIONS]]
