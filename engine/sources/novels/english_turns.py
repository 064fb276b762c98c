"""Cutting an English novel into conversations, and noting the clues to who speaks each turn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .english_tags import (
    ANY_NAME,
    NAME,
    Mention,
    after_first_sentence,
    clause_subjects,
    first_subject,
    introduced_speaker,
    last_sentence,
    spoken_to,
)
from .known_speakers import KnownSpeakers, pronoun_of_title
from .paragraphs import NARRATOR, Paragraph

Tags = list[Mention | None]
"""The tag of each of a paragraph's quotations."""

_PRONOUN_BY_ADDRESS = {
    **dict.fromkeys(("sir", "father", "papa", "dad", "uncle"), "he"),
    **dict.fromkeys(("madam", "ma'am", "mama", "mamma", "mother", "mum", "mom", "aunt"), "she"),
}
# `Well, Odile, ...` or `My dear sir!`
_VOCATIVE = re.compile(
    r"(?:(?P<comma>, )|^|[!?;—-] ?|(?<!Mr|Dr|St|Ms)(?<!Mrs)\. )"
    r"(?P<dear>(?:[Oo]h,? )?(?:[Mm]y )?(?:[Dd]ear(?:est)?|good|sweet) )?"
    rf"(?P<who>{NAME.pattern}|{'|'.join(_PRONOUN_BY_ADDRESS)})"
    r"(?(comma)(?=[,.!?;:—-]|$)|(?(dear)\W|,))"
)
_FIRST_PERSON = re.compile(r"\b(?:I|me|my)\b")
_SAYS_NOTHING = re.compile(
    r"\b(?:no (?:answer|reply)|silen\w+|said nothing|not (?:answer|reply)|bowed|nodded)\b"
)

_MAX_NARRATION_IN_CONVERSATION = 1500
_MAX_TURNS = 150
_NEARBY_CHARS = 400
_LAST_CLAUSE_CHARS = 60
_MAX_CHARS_FROM_ANTECEDENT = 200
_CHARS_TO_HALVE_A_MENTION = 1200
_FORGOTTEN_MENTIONS = 0.02


@dataclass
class Turn:
    """One speaker's turn, which may run over several paragraphs, and the clues to who it is."""

    paragraphs: list[Paragraph]
    tags: Tags
    """Those of the first paragraph."""
    narration: str
    """All that stands between the last turn's words and this one's."""
    mentions: dict[str, float]
    """How much each person has been named of late."""
    tag: Mention = field(default_factory=Mention)
    subjects: list[Mention] = field(default_factory=list)
    """Whom the narration just before it is about, in order."""
    actor: Mention | None = None
    """Who acts in its own paragraph, as in `Odile frowned. “Why?”`"""
    antecedent: Mention | None = None
    """Whom a tag's pronoun stands for, as in `Odile frowned. “Why?” she asked.`"""
    follows_silence: bool = False
    addressed: list[Mention] = field(default_factory=list)
    talked_about: set[str] = field(default_factory=set)


def find_conversations(
    book: list[Paragraph], tags_by_paragraph: list[Tags], speakers: KnownSpeakers
) -> list[list[Turn]]:
    """Return the runs of turns that no chapter's end or long narration breaks."""
    conversations: list[list[Turn]] = []
    turns: list[Turn] = []
    mentions = _RecentMentions(speakers)
    narration: list[str] = []
    above = None
    for paragraph, tags in zip(book, tags_by_paragraph, strict=True):
        if above and above.chapter != paragraph.chapter:
            turns = []
            narration = []
            mentions = _RecentMentions(speakers)
            above = None
        if not paragraph.quotes:
            narration.append(paragraph.text)
            mentions.read(paragraph.text)
        elif above and above.quotes and not above.quotes[-1].closed and not any(tags):
            turns[-1].paragraphs.append(paragraph)
        else:
            mentions.read(paragraph.narration_before(0))
            turn = _start_turn(paragraph, tags, narration, mentions.weights(), speakers)
            if len(turn.narration) > _MAX_NARRATION_IN_CONVERSATION or len(turns) >= _MAX_TURNS:
                turns = []
            if not turns:
                conversations.append(turns)
            turns.append(turn)
            for index, quote in enumerate(paragraph.quotes):
                mentions.fade(len(quote.text))
                mentions.read(paragraph.narration_after(index))
            narration = [_after_tag(paragraph, tags)]
        above = paragraph
    return conversations


class _RecentMentions:
    """Counts the narration's names, each for less the further back it stands."""

    def __init__(self, speakers: KnownSpeakers) -> None:
        self._speakers = speakers
        self._weights: dict[str, float] = {}

    def read(self, narration: str) -> None:
        if not narration:
            return
        self.fade(len(narration))
        for match in ANY_NAME.finditer(narration):
            if person := self._speakers.person_of(Mention(name=match[0])):
                self._add(person, _faded(len(narration) - match.end()) / 2)
        for subject in clause_subjects(narration[-_NEARBY_CHARS:]):
            if person := self._speakers.person_of(subject):
                self._add(person, 1 / 2)
        if self._speakers.tag_counts[NARRATOR] and _FIRST_PERSON.search(narration):
            self._add(NARRATOR, 1)

    def fade(self, chars: int) -> None:
        factor = _faded(chars)
        self._weights = {
            person: weight * factor
            for person, weight in self._weights.items()
            if weight > _FORGOTTEN_MENTIONS
        }

    def weights(self) -> dict[str, float]:
        return dict(self._weights)

    def _add(self, person: str, weight: float) -> None:
        self._weights[person] = self._weights.get(person, 0) + weight


def _faded(chars: int) -> float:
    return 0.5 ** (chars / _CHARS_TO_HALVE_A_MENTION)


def _start_turn(
    paragraph: Paragraph,
    tags: Tags,
    narration_above: list[str],
    mentions: dict[str, float],
    speakers: KnownSpeakers,
) -> Turn:
    opening = paragraph.narration_before(0)
    narration = " ".join(filter(None, [*narration_above, opening]))
    introduction = opening
    if narration and not opening and not any(tags):
        introduction = last_sentence(narration)
        tags = [introduced_speaker(introduction), *tags[1:]]
    named = (tag for tag in tags if speakers.name_of(tag))
    last_clause = narration[-_LAST_CLAUSE_CHARS:]
    turn = Turn(
        paragraphs=[paragraph],
        tags=tags,
        narration=narration,
        mentions=mentions,
        tag=next(named, None) or next(filter(None, tags), Mention()),
        subjects=clause_subjects(narration[-_NEARBY_CHARS:]),
        follows_silence=not opening and bool(_SAYS_NOTHING.search(last_clause)),
    )
    if not any(tags):
        action = opening or paragraph.narration_after(0)
        turn.actor = first_subject(action)
    elif turn.tag is tags[0] and turn.tag.pronoun in ("he", "she") and not turn.tag.phrase:
        turn.antecedent = _antecedent(introduction, turn.tag.pronoun, speakers)
    if listener := spoken_to(paragraph.narration_after(0)) or spoken_to(last_clause):
        turn.addressed.append(listener)
    for quote in paragraph.quotes:
        turn.addressed += _vocatives(quote.text, speakers)
        people = (speakers.person_of(Mention(name=name)) for name in ANY_NAME.findall(quote.text))
        turn.talked_about.update(filter(None, people))
    turn.talked_about.difference_update(map(speakers.person_of, turn.addressed))
    return turn


def _antecedent(narration: str, pronoun: str, speakers: KnownSpeakers) -> Mention | None:
    """Return the one with whom a short narration opens, if the pronoun fits no other subject."""
    if len(narration) > _MAX_CHARS_FROM_ANTECEDENT or _SAYS_NOTHING.search(narration):
        return None

    def fits(mention: Mention) -> bool:
        if person := speakers.person_of(mention):
            return person != NARRATOR and speakers.pronoun_of(person) in (pronoun, None)
        return (mention.pronoun or pronoun_of_title(mention.name or "")) == pronoun

    first = first_subject(narration)
    subjects = list(filter(fits, clause_subjects(narration)))
    people = {speakers.person_of(subject) or subject for subject in subjects}
    return first if first in subjects and len(people) == 1 else None


def _vocatives(speech: str, speakers: KnownSpeakers) -> Iterator[Mention]:
    """Yield those whom a speech calls by a name, or by a word such as "sir"."""
    for match in _VOCATIVE.finditer(speech):
        word = match["who"].lower()
        mention = Mention(name=match["who"])
        if word in _PRONOUN_BY_ADDRESS and not speakers.person_of(mention):
            yield Mention(pronoun=_PRONOUN_BY_ADDRESS[word], phrase=word)
        # Any word may open a sentence with a capital, as in `Well, no`.
        elif match["comma"] or match["dear"] or speakers.person_of(mention):
            yield mention


def _after_tag(paragraph: Paragraph, tags: Tags) -> str:
    """Return the narration that ends a paragraph, without the sentence that is a tag."""
    narration = paragraph.narration_before(len(paragraph.quotes))
    return after_first_sentence(narration) if tags[-1] else narration
