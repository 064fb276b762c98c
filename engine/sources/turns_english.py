"""Who speaks in an English novel: by speech tag, pronoun and the taking of turns."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from .prose import Paragraph
from .tags_english import NAME, NARRATOR, Mention, introduction, speech_tag, subjects

_TITLES = {
    "he": re.compile(r"(?:Mr|Sir|Lord|Colonel|Captain|Master|Uncle|King|Prince|Duke|Father)\b"),
    "she": re.compile(r"(?:Mrs|Miss|Ms|Lady|Aunt|Queen|Princess|Duchess|Madame?|Mother)\b"),
}
_NAME = re.compile(NAME)
_PRONOUN = re.compile(r"\b(?:([Hh]e|[Hh]is|himself)|[Ss]he|[Hh]er|herself)\b")
_VAGUE = re.compile(r".*\b(?:other|latter|former|first|second|lady|gentleman|man|woman|voice|girl)")
_LONG_NARRATION = 300
_LONGEST_ACTION = 100
_REMEMBERED = 40


@dataclass
class _Turn:
    paragraphs: list[Paragraph]
    speaker: str | None
    tagged: bool
    """An untagged turn may be filled in from those around it."""
    pronoun: str | None = None


class _People:
    """The book's speakers, as its tags name them."""

    def __init__(self, book: list[Paragraph], tags: list[Mention]) -> None:
        text = " ".join(paragraph.text for paragraph in book)
        lower = Counter(re.findall(r"(?<!the )\b[a-z]+\b", text))
        inner = Counter(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+\b", text))
        # "Having" opens sentences; a name is capitalised inside them too.
        names = {tag.name for tag in tags if tag.name}
        names = {name for name in names if lower[name.lower()] <= 20 * inner[name] or " " in name}
        self.names = {name: f"Mr. {name}" if f"Mr. {name}" in names else name for name in names}
        self.names[NARRATOR] = NARRATOR
        for phrase, count in Counter(tag.phrase or "" for tag in tags).items():
            if count >= 2 and phrase.startswith("the ") and not _VAGUE.fullmatch(phrase):
                self.names[phrase] = phrase[4:].title()
        self.genders = self._genders(book)

    def name(self, mention: Mention | None) -> str | None:
        return mention and self.names.get(mention.name or mention.phrase or "")

    def pronoun(self, mention: Mention) -> str | None:
        return self.genders.get(self.name(mention) or "", mention.pronoun)

    def may_be(self, name: str | None, pronoun: str | None) -> bool:
        """Only the narrator is `I`, and only someone with no known gender is `it`."""
        if name is None or pronoun is None:
            return name is not None
        return name != NARRATOR and pronoun in (self.genders.get(name, "it"), "it")

    def _genders(self, book: list[Paragraph]) -> dict[str, str]:
        """By title, or else by the pronoun that most often comes next after the name."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for paragraph in book:
            for narration in map(paragraph.gap, range(len(paragraph.quotes) + 1)):
                for name in _NAME.finditer(narration):
                    pronoun = _PRONOUN.search(narration, name.end(), name.end() + 60)
                    if name[0] in self.names and pronoun:
                        votes[self.names[name[0]]]["he" if pronoun[1] else "she"] += 1
        genders = {name: counts.most_common(1)[0][0] for name, counts in votes.items()}
        for name in self.names.values():
            for pronoun, title in _TITLES.items():
                if title.match(name):
                    genders[name] = pronoun
        return genders


def attribute_english(book: list[Paragraph]) -> None:
    """Give each quotation its speaker, where the text settles it."""
    tags = [[speech_tag(each, index) for index in range(len(each.quotes))] for each in book]
    people = _People(book, [tag for found in tags for tag in found if tag])
    talk: list[_Turn] = []
    recent: list[Mention] = []
    for above, paragraph, found in zip([None, *book], book, tags, strict=False):
        if above and above.chapter != paragraph.chapter:
            _settle(talk, people)
            above, talk, recent = None, [], []
        if not paragraph.quotes:
            _settle(talk, people)
            talk, recent = [], [*recent[-8:], *subjects(paragraph.text)]
        elif above and above.quotes and not above.quotes[-1].closed and not any(found):
            talk[-1].paragraphs.append(paragraph)
        else:
            if len(paragraph.gap(0)) > _LONG_NARRATION:
                _settle(talk, people)
                talk = []
            if above and not above.quotes and not any(found):
                found[0] = introduction(above.text) or _only_subject(above, people)
            if not any(found):
                found[0] = _actor(paragraph, people)
            recent = [*recent[-_REMEMBERED:], *subjects(paragraph.gap(0))]
            talk.append(_turn(paragraph, found, talk, recent, people))
            recent += [Mention(name=talk[-1].speaker)] if talk[-1].speaker else []
    _settle(talk, people)


def _turn(
    paragraph: Paragraph,
    tags: list[Mention | None],
    talk: list[_Turn],
    recent: list[Mention],
    people: _People,
) -> _Turn:
    """The turn as far as its own tags, and the narration just before it, tell its speaker."""
    named = [people.name(tag) for tag in tags]
    speaker = next(filter(None, named), None)
    tag = next(filter(None, tags), None)
    if tag and not speaker and tag.pronoun and not tag.phrase:
        if tag.goes_on and talk and not paragraph.gap(0):
            speaker = talk[-1].speaker if people.may_be(talk[-1].speaker, tag.pronoun) else None
        elif paragraph.gap(0) or not talk:
            alike = (each for each in recent[::-1] if tag.pronoun in (people.pronoun(each), "it"))
            speaker = people.name(next(alike, None))
        speaker = None if _addresses(paragraph, speaker) else speaker
    current = speaker
    for quote, name, own in zip(paragraph.quotes, named, tags, strict=True):
        if name or (own and own.pronoun and not people.may_be(current, own.pronoun)):
            current = name
        quote.speaker = current
    sure = bool(speaker or paragraph.gap(0) or (tag and (tag.name or tag.goes_on)))
    return _Turn([paragraph], speaker, sure, tag and tag.pronoun)


def _settle(talk: list[_Turn], people: _People) -> None:
    """Two people take turns: fill each gap from the speakers two places before and after it."""
    known = [turn.speaker for turn in talk]
    sides = [_carried(known, talk), _carried(known[::-1], talk[::-1])[::-1]]
    for index, (turn, earlier, later) in enumerate(zip(talk, *sides, strict=True)):
        if not turn.tagged:
            guesses = {earlier, later} - {None}
            guess = guesses.pop() if len(guesses) == 1 else None
            beside = [
                side[i] for side in sides for i in (index - 1, index + 1) if 0 <= i < len(talk)
            ]
            fits = people.may_be(guess, turn.pronoun) and guess not in beside
            turn.speaker = guess if fits and not _addresses(turn.paragraphs[0], guess) else None
        for paragraph in turn.paragraphs[turn.tagged :]:
            for quote in paragraph.quotes:
                quote.speaker = turn.speaker


def _carried(known: list[str | None], talk: list[_Turn]) -> list[str | None]:
    carried: list[str | None] = [None, None]
    for speaker, turn in zip(known, talk, strict=True):
        carried.append(speaker if turn.tagged else carried[-2])
    return carried[2:]


def _only_subject(narration: Paragraph, people: _People) -> Mention | None:
    """Narration that breaks off into a quotation gives it to the one person it is about."""
    about = {people.name(each) for each in subjects(narration.text[-_LONG_NARRATION:])} - {None}
    return Mention(name=about.pop()) if len(about) == 1 and narration.text[-1] in ",:-—" else None


def _actor(paragraph: Paragraph, people: _People) -> Mention | None:
    """In `Odile frowned. “Why?”` a short action stands for the tag."""
    action = paragraph.gap(0) or paragraph.gap(1)
    about = {people.name(each) for each in subjects(action)}
    name = about.pop() if len(about) == 1 and len(action) < _LONGEST_ACTION else None
    opens = name and action.startswith(f"{'I' if name == NARRATOR else name} ")
    return Mention(name=name) if opens and not _addresses(paragraph, name) else None


def _addresses(paragraph: Paragraph, name: str | None) -> bool:
    """People do not call themselves by name."""
    short = (name or "").removeprefix("Mr. ")
    return bool(name) and any(short in quote.text for quote in paragraph.quotes)
