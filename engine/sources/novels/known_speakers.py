"""The speakers of an English novel as its speech tags name them, with their genders."""

import re
from collections import Counter, defaultdict

from .english_tags import NAME, SOMEONE, Mention
from .paragraphs import NARRATOR, Paragraph

_GENDERED_TITLES = {
    "he": re.compile(r"(?:Mr|Sir|Lord|Colonel|Captain|Master|Uncle|King|Prince|Duke|Father)\b"),
    "she": re.compile(r"(?:Mrs|Miss|Ms|Lady|Aunt|Queen|Princess|Duchess|Madame?|Mother)\b"),
}
_GENDERED_PRONOUN = re.compile(r"\b(?:(?P<male>[Hh]e|[Hh]is|himself)|[Ss]he|[Hh]er|herself)\b")
# `the cook` is one person throughout a book, and `the other` is not.
_VAGUE_PHRASE = re.compile(
    r".*\b(?:other|latter|former|first|second|lady|gentleman|man|woman|voice|girl)"
)
# `a boy`, `one of them`, `the porter` or `Odile's aunt`.
_SOMEONE_ELSE = re.compile(r"(?:an?|one) |the |.*'s ")
_LOWERCASE_WORD = re.compile(r"(?<!the )\b[a-z]+\b")
_CAPITALISED_MID_SENTENCE = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b")

_TITLE = re.compile(
    rf"{_GENDERED_TITLES['he'].pattern}|{_GENDERED_TITLES['she'].pattern}|Dr\b|St\b"
)

_MAX_CHARS_FROM_NAME_TO_PRONOUN = 60
_MAX_LOWERCASE_USES_PER_NAME_USE = 20
_VOTES_PER_TITLE = 5


class KnownSpeakers:
    """The book's speakers, and whom each name or phrase stands for."""

    def __init__(self, book: list[Paragraph], tags: list[Mention]) -> None:
        names = _proper_names(book, tags)
        self._names = {name: f"Mr. {name}" if f"Mr. {name}" in names else name for name in names}
        self._names[NARRATOR] = NARRATOR
        phrase_counts = Counter(tag.phrase for tag in tags if tag.phrase)
        for phrase, count in phrase_counts.items():
            if count > 1 and phrase.startswith("the ") and not _VAGUE_PHRASE.fullmatch(phrase):
                self._names[phrase] = phrase.removeprefix("the ").title()
        self.tag_counts = Counter(filter(None, map(self.name_of, tags)))
        """How many tags name each speaker."""
        self._pronouns = self._infer_pronouns(book)

    def name_of(self, mention: Mention | None) -> str | None:
        """Return the speaker whom a tag's name or phrase stands for."""
        if mention is None:
            return None
        return self._names.get(mention.name or mention.phrase or "")

    def person_of(self, mention: Mention) -> str | None:
        """Return the speaker who is meant, also by a longer name than their tags give them."""
        words = (mention.name or "").split()
        forms = [mention.name or mention.phrase or ""]
        if len(words) > 1 and not _TITLE.match(words[0]):
            forms += [words[0], words[-1]]  # Odile Tarn
        elif len(words) > 2:
            forms += [" ".join(words[:2]), words[1]]  # Sir Hugh Tarn, Miss Odile Tarn
        elif words[:1] == ["Mr."]:
            forms += words[1:]
        elif len(words) == 1:
            forms.append(f"Mr. {words[0]}")
        people = [self._names[form] for form in forms if form in self._names]
        return max(people, key=self.tag_counts.__getitem__, default=None)

    def is_stranger(self, tag: Mention) -> bool:
        """Tell whether a tag points to someone who is none of the known speakers."""
        if self.person_of(tag):
            return False
        if tag == SOMEONE or tag.is_indirect or tag.pronoun == "they":
            return True
        phrase = tag.phrase or ""
        is_vague = phrase.startswith("the ") and _VAGUE_PHRASE.fullmatch(phrase)
        return bool(_SOMEONE_ELSE.match(phrase)) and not is_vague

    def pronoun_of(self, person: str) -> str | None:
        """Return `he` or `she`, if the book tells which."""
        return self._pronouns.get(person)

    def fits_pronoun(self, name: str | None, pronoun: str | None) -> bool:
        """Tell whether a pronoun could stand for a speaker.

        The narrator is only ever `I`. Any other speaker may be `it`.
        """
        if name is None:
            return False
        if pronoun is None:
            return True
        return name != NARRATOR and pronoun in (self._pronouns.get(name), "it")

    def _infer_pronouns(self, book: list[Paragraph]) -> dict[str, str]:
        """Go by title, or else by the pronoun that most often comes next after the name."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        narrations = (
            paragraph.narration_before(index)
            for paragraph in book
            for index in range(len(paragraph.quotes) + 1)
        )
        for narration in narrations:
            for match in NAME.finditer(narration):
                person = self.person_of(Mention(name=match[0]))
                if person is None:
                    continue
                search_end = match.end() + _MAX_CHARS_FROM_NAME_TO_PRONOUN
                if pronoun := pronoun_of_title(match[0]):
                    votes[person][pronoun] += _VOTES_PER_TITLE
                elif following := _GENDERED_PRONOUN.search(narration, match.end(), search_end):
                    votes[person]["he" if following["male"] else "she"] += 1
        pronouns = {name: counts.most_common(1)[0][0] for name, counts in votes.items()}
        for name in self._names.values():
            if pronoun := pronoun_of_title(name):
                pronouns[name] = pronoun
        return pronouns


def pronoun_of_title(name: str) -> str | None:
    """Return `he` or `she`, if a name starts with a title that tells which."""
    return next((pronoun for pronoun, title in _GENDERED_TITLES.items() if title.match(name)), None)


def _proper_names(book: list[Paragraph], tags: list[Mention]) -> set[str]:
    """Return the tags' names, without words such as `Having` that only open sentences."""
    text = " ".join(paragraph.text for paragraph in book)
    lowercase_uses = Counter(_LOWERCASE_WORD.findall(text))
    name_uses = Counter(_CAPITALISED_MID_SENTENCE.findall(text))
    names = {tag.name for tag in tags if tag.name and not tag.is_indirect}
    return {
        name
        for name in names
        if " " in name
        or lowercase_uses[name.lower()] <= _MAX_LOWERCASE_USES_PER_NAME_USE * name_uses[name]
    }
