"""What one character may see, and what they may say.

No prompt is told a secret, not even its keeper's: a model cannot be talked out of what it lacks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...schemas.records import Character, Line, Message, Rejection
from ..cast.catchphrases import without_sentences
from ..hashing import digest
from ..text.keywords import keywords
from ..text.language import primary_language
from ..text.words import estimate_tokens
from .admissions import find_agreement, without_denials
from .entries import Entry, FactQuestions, person_of
from .search import LoreIndex, likely_keys
from .statements import Statement, find_phrase, sentence_keywords

_MAX_ENTRIES_PER_TURN = 3
_MAX_TOKENS_PER_TURN = 200
_TURNS_BEFORE_REPEATING = 4
# The Chinese words are the same in both scripts.
_PREFACES = {"en": "(You know: {})\n\n", "zh": "（你知道：{}）\n\n"}


@dataclass(frozen=True)
class Knowledge:
    """A character's view of the lore and facts of their works."""

    character: Character = field(default_factory=lambda: Character("", "", "", "en"))
    entries: Sequence[Entry] = ()
    """All those of the character's works, whoever knows them. Show a model only `lore`."""
    drafts: Mapping[str, FactQuestions] = field(default_factory=dict)
    """By the id of each of `own_facts`, once the teacher has drafted them."""

    @cached_property
    def last_chapter(self) -> int | None:
        """Their `as_of`, or else the last chapter before a secret comes out."""
        if self.character.as_of is not None:
            return self.character.as_of
        ends = [entry.secret_until - 1 for entry in self.entries if entry.secret_until]
        return min(ends, default=None)

    @cached_property
    def secrets(self) -> list[Entry]:
        """The facts that they know and must not tell."""
        return _distinct(fact for fact in self._known if self._is_still_secret(fact))

    @cached_property
    def lore(self) -> list[Entry]:
        """The lore and facts that they know and may tell."""
        kept = {secret.id for secret in self.secrets}
        may_tell = {entry.id for entry in self._known} - kept
        return _distinct(
            entry
            for entry in self._known
            if entry.id in may_tell and may_tell.issuperset(entry.stated_facts)
        )

    @cached_property
    def own_facts(self) -> list[Entry]:
        """The facts whose `known_by` names them."""
        return [*self.secrets, *self.open_facts] if self.entries else []

    @cached_property
    def open_facts(self) -> list[Entry]:
        """The facts whose `known_by` names them, and which they may tell."""
        return [fact for fact in self.lore if fact.is_fact and fact.known_by is not None]

    @cached_property
    def ids(self) -> frozenset[str]:
        """The ids of all that a sample of theirs may rest on."""
        return frozenset([*(entry.id for entry in self.lore), *map(secret_id, self.secrets)])

    def sees(self, line: Line) -> bool:
        """Return whether a line may be in their prompts."""
        return not self._is_later(line.chapter) and line.line_id not in self._hidden_line_ids

    def may_be_puzzled_by(self, line: Line) -> bool:
        """Return whether a line is later than their chapter, and tells nothing that is barred."""
        if not self._is_later(line.chapter) or line.line_id in self._hidden_line_ids:
            return False
        ends = [fact.secret_until for fact in self._barred if fact.secret_until]
        return all((line.chapter or 0) < end for end in ends)

    @property
    def barred_ids(self) -> frozenset[str]:
        """The ids of the facts that they may not tell."""
        return frozenset(fact.id for fact in self._barred)

    def may_show(self, text: str) -> bool:
        """Return whether a text, such as a description, may be in their prompts."""
        if not self._barred:
            return True
        sentences = sentence_keywords(text, self.character.name)
        if any(statement.is_in(sentences) for statement in self._statements.values()):
            return False
        return not any(find_phrase(text, secret.giveaways or ()) for secret in self.secrets)

    def redact(self, character: Character) -> Character:
        """Return the character without the sentences of their profile that may not be shown."""
        if not self._barred:
            return character

        def redacted(text: str | None) -> str | None:
            return without_sentences(text or "", lambda part: not self.may_show(part)) or None

        return replace(
            character,
            description=redacted(character.description),
            style=redacted(character.style),
            habits=redacted(character.habits),
            catchphrases=tuple(filter(self.may_show, character.catchphrases)),
            facts=tuple(fact for fact in character.facts if self.may_show(fact.text)),
        )

    def prompt(self, messages: Sequence[Message]) -> list[Message]:
        """Return a chat with the lore that each user turn brings up, at the start of that turn.

        No turn depends on a later one, so a growing chat keeps its prefix.
        """
        if not self.lore:
            return list(messages)
        return [
            Message(role=turn["role"], content=self._preface(entries) + turn["content"])
            for turn, entries in zip(messages, self.retrieve(messages), strict=True)
        ]

    def retrieve(self, messages: Sequence[Message]) -> Iterator[list[Entry]]:
        """Yield for each turn the entries that it brings up, but for those shown just before."""
        shown: list[list[Entry]] = []
        for turn in messages:
            if turn["role"] != "user" or not self.lore:
                yield []
                continue
            recent = [entry for entries in shown[-_TURNS_BEFORE_REPEATING:] for entry in entries]
            found = self._index.search(turn["content"])
            if not shown:
                found += [entry for entry in self.lore if entry.constant and entry not in found]
            best = found[:_MAX_ENTRIES_PER_TURN]
            shown.append(_fitting([entry for entry in best if entry not in recent]))
            yield shown[-1]

    def preface(self, chat: str | Sequence[Message]) -> str:
        """Return what `prompt` puts before a question, or before the last turn of a chat."""
        turns = [Message(role="user", content=chat)] if isinstance(chat, str) else chat
        *_, entries = self.retrieve(turns)
        return self._preface(entries)

    def _preface(self, entries: Sequence[Entry]) -> str:
        template = _PREFACES.get(primary_language(self.character.language), _PREFACES["en"])
        return template.format(" ".join(entry.text for entry in entries)) if entries else ""

    def triggers(self, entry: Entry) -> list[str]:
        """Return a lorebook's keys for an entry: its own, or else some of its words."""
        return list(entry.keys) or likely_keys(entry.text, self.character.name)

    def find_leak(self, question: str, reply: str, deniable: str = "") -> Rejection | None:
        """Return the evidence if a reply tells a secret or what they cannot know.

        It does so by a giveaway, by stating it, or by agreeing with a question that states it.
        A fact that `deniable` states may be repeated in order to deny or doubt it.
        """
        if not self._barred:
            return None
        agreement = find_agreement(reply)
        for fact in self._barred:
            statement = self._statements[fact.id]
            is_secret = fact in self.secrets
            reason = "secret" if is_secret else "unknown_fact"
            may_deny = deniable and self._holds_guess(deniable, fact)
            said = without_denials(reply, fact.text) if may_deny else reply
            if is_secret and (phrase := self._find_giveaway(fact, question, said)):
                return Rejection(reason, phrase)
            # "I" alone must not make "Elias is not in my cellar" count as most of a fact.
            with_name = sentence_keywords(said, self.character.name)
            if statement.is_in(sentence_keywords(said)) or statement.has_clause_in(with_name):
                return Rejection(reason, fact.text)
            if is_secret and self._tells_by_name(fact, reply):
                return Rejection(reason, fact.text)
            if agreement and self._holds_guess(question, fact):
                return Rejection(reason, agreement)
        return None

    def find_unknown(self, text: str) -> Rejection | None:
        """Return the evidence if something said to them states a fact that they do not know."""
        sentences = sentence_keywords(text) if self._barred else []
        for fact in self._barred:
            if fact not in self.secrets and self._statements[fact.id].is_in(sentences):
                return Rejection("unknown_fact", fact.text)
        return None

    def questions(self, fact: Entry) -> FactQuestions:
        """Return what the teacher has drafted on one of `own_facts`, which may be nothing."""
        return self.drafts.get(fact.id, FactQuestions())

    def _tells_by_name(self, secret: Entry, reply: str) -> bool:
        asserted = sentence_keywords(without_denials(reply, secret.text))
        return self._statements[secret.id].is_told_by_name(asserted, self.character.name)

    def _find_giveaway(self, secret: Entry, question: str, reply: str) -> str | None:
        """The user's giveaways always count, and the teacher's unless they tell an open fact.

        "In the cellar" is no leak in talk of the cellar's tunnel, but is after "Where is Elias?".
        """
        if secret.giveaways is not None:
            return find_phrase(reply, secret.giveaways)
        drafted = self.questions(secret)
        of_secret = keywords(secret.text) - keywords(self.character.name)
        is_fishing = any(asked in question for asked in (*drafted.questions, *drafted.guesses))
        for phrase in drafted.giveaways:
            if find_phrase(reply, [phrase]):
                own = keywords(phrase)
                told = [each for fact in self.open_facts if own <= (each := keywords(fact.text))]
                only_of_secret = of_secret.difference(*told)
                if not told or is_fishing or only_of_secret & keywords(f"{question} {reply}"):
                    return phrase
        return None

    def _holds_guess(self, text: str, fact: Entry) -> bool:
        is_stated = self._statements[fact.id].is_in(sentence_keywords(text, self.character.name))
        return is_stated or any(guess in text for guess in self.questions(fact).guesses)

    @cached_property
    def _known(self) -> list[Entry]:
        person = person_of(self.character)
        return [
            entry
            for entry in self.entries
            if entry.known_by is None or person in entry.known_by
            if not self._is_later(entry.chapter)
        ]

    @cached_property
    def _barred(self) -> list[Entry]:
        """Their secrets, and the facts that they lack. A secret that is out is neither."""
        if not self.entries:
            return []
        facts = [entry for entry in self.entries if entry.is_fact]
        allowed = {entry.id for entry in self.lore}
        allowed |= {fact.id for fact in facts if fact.is_secret and not self._is_still_secret(fact)}
        lacked = [fact for fact in facts if fact.id not in allowed and fact not in self.secrets]
        return [*self.secrets, *lacked]

    @cached_property
    def _hidden_line_ids(self) -> frozenset[str]:
        return frozenset(line_id for fact in self._barred for line_id in fact.line_ids)

    @cached_property
    def _statements(self) -> dict[str, Statement]:
        return {fact.id: fact.statement() for fact in self._barred}

    @cached_property
    def _index(self) -> LoreIndex:
        return LoreIndex(self.lore, self.character.name)

    def _is_later(self, chapter: int | None) -> bool:
        return chapter is not None and self.last_chapter is not None and chapter > self.last_chapter

    def _is_still_secret(self, entry: Entry) -> bool:
        return entry.is_secret and (not entry.secret_until or self._is_later(entry.secret_until))


def secret_id(secret: Entry) -> str:
    """Return the id of keeping a fact secret, which is not that of telling it."""
    return digest("secret", secret.text)


def _distinct(entries: Iterable[Entry]) -> list[Entry]:
    return list({entry.id: entry for entry in entries}.values())


def _fitting(entries: Sequence[Entry]) -> list[Entry]:
    """The best entry is shown whatever its length."""
    fitting = list(entries[:1])
    for entry in entries[1:]:
        if sum(estimate_tokens(each.text) for each in [*fitting, entry]) <= _MAX_TOKENS_PER_TURN:
            fitting.append(entry)
    return fitting
