"""Running the filters on the rows of a chat file, using what each row says of its speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...schemas.filters import Filters
from ...schemas.records import Character, Message, Rejection
from ..filters.chain import FilterChain
from ..filters.cleaning import clean_reply
from ..filters.draft import Draft, Filter
from ..filters.duplicates import NearDuplicates, reply_hash
from ..filters.review import ReviewInput, reviews_for
from ..filters.wrong_language import asks_for_a_language
from ..hashing import digest
from ..ready_made.chat_rows import CHAT_FIELDS, ChatExchange, RowChat, read_chat, with_replies
from ..ready_made.repliers import asks_for_a_machine
from ..ready_made.turns import Row
from ..text.language import SUPPORTED_LANGUAGES, detect_language
from ..text.language_id import identify_language
from ..text.words import words

FILTERED_FIELDS = (*CHAT_FIELDS, "work", "language", "lang", "machine", "recipe")
"""The fields that `RowFilter` looks at."""
UNREADABLE = Rejection("unreadable", "not OpenAI messages, ShareGPT or Alpaca")
_LANGUAGE_SAMPLE_CHARS = 400
# In bytes, since a Chinese character says about as much as three letters.
_MAX_SHORT_CUE_BYTES = 15


@dataclass(frozen=True, slots=True)
class RowVerdict:
    """Whether a row is rejected, and what follows for one that is kept."""

    rejection: Rejection | None = None
    cleaned: dict[str, Any] = field(default_factory=dict)
    """New values for the fields of a kept row whose replies were cleaned."""
    review_input: ReviewInput | None = None
    """A kept row as a reviewer is to see it, if the settings ask for a review."""


class RowFilter:
    """Cleans and filters rows in their order. Of two duplicates, the first that passes is kept.

    With `can_review`, a kept row that the settings want reviewed is given a `review_input`.
    """

    def __init__(
        self, settings: Filters, custom: Sequence[Filter] = (), *, can_review: bool = False
    ) -> None:
        self._chain = FilterChain(settings, custom)
        self._similarity = settings.similarity
        self._rejects_shared_replies = "shared_reply" not in settings.off
        self._settings = settings
        self._can_review = can_review
        self._questions_by_character: dict[str, NearDuplicates] = {}
        self._first_speaker_by_reply: dict[int, str] = {}

    def __call__(self, row: Row) -> RowVerdict:
        chat = read_chat(row)
        if chat is None:
            return RowVerdict(UNREADABLE)
        if chat.fault:
            return RowVerdict(chat.fault)
        if not chat.exchanges:
            return RowVerdict(Rejection("empty", "no assistant turn to learn"))
        character = _character_of(row, chat)
        replies = [_clean(exchange, character) for exchange in chat.exchanges]
        rejection = self._filter_replies(character, _string_field(row, "recipe"), chat, replies)
        if rejection is None:
            rejection = self._check_repeats(character, chat, replies[-1])
        if rejection is not None:
            return RowVerdict(rejection)
        cleaned = _cleaned_fields(row, chat, replies)
        if self._can_review:
            language = character.language or _language_of_replies(replies)
            if reviews_for(self._settings, language, written_by_model=True):
                review_input = _review_input(replace(character, language=language), chat, replies)
                return RowVerdict(cleaned=cleaned, review_input=review_input)
        return RowVerdict(cleaned=cleaned)

    def _filter_replies(
        self, character: Character, recipe: str, chat: RowChat, replies: list[str]
    ) -> Rejection | None:
        for exchange, reply in zip(chat.exchanges, replies, strict=True):
            draft = Draft(
                character=character,
                recipe=recipe,
                question=exchange.question,
                reply=reply,
                prompt=chat.system,
            )
            rejection = self._chain(draft)
            if rejection:
                return rejection
        return None

    def _check_repeats(
        self, character: Character, chat: RowChat, last_reply: str
    ) -> Rejection | None:
        """Reject a row that repeats an earlier question or reply, and remember any other."""
        if character.character_id not in self._questions_by_character:
            self._questions_by_character[character.character_id] = NearDuplicates(self._similarity)
        earlier_questions = self._questions_by_character[character.character_id]
        # The questions are compared together, as many different conversations open with "Hello".
        questions = "\n".join(exchange.question for exchange in chat.exchanges).strip()
        # "Yes, madam." may come before anything, so a row with so short a cue is told by its reply.
        if questions and len(" ".join(words(questions)).encode()) <= _MAX_SHORT_CUE_BYTES:
            questions = f"{questions}\n{last_reply}"
        repeated = earlier_questions.match(questions) if questions else None
        if repeated is not None:
            return Rejection("duplicate", repeated)
        rejection = self._check_shared_reply(character.name, last_reply)
        if questions and rejection is None:
            earlier_questions.add(questions)
        return rejection

    def _check_shared_reply(self, name: str, reply: str) -> Rejection | None:
        # Without names, two system prompts are no evidence of two characters.
        if not self._rejects_shared_replies or not name:
            return None
        key = reply_hash(reply)
        if key is None:
            return None
        first_speaker = self._first_speaker_by_reply.setdefault(key, name)
        if first_speaker == name:
            return None
        return Rejection("shared_reply", f"also said by {first_speaker}")


def _clean(exchange: ChatExchange, character: Character) -> str:
    """Clean a reply, unless it stands in a field that is written back as it came."""
    reply = exchange.reply
    return reply.text.strip() if reply.index is None else clean_reply(reply.text, character)


def _character_of(row: Row, chat: RowChat) -> Character:
    name = chat.character
    work = _string_field(row, "work")
    language = _string_field(row, "language") or _string_field(row, "lang")
    return Character(
        character_id=digest(work, name) if chat.is_named else digest(chat.system),
        name=name,
        work=work,
        language=language or _language_of_questions(chat),
        machine=row.get("machine") is True
        or asks_for_a_machine(chat.system, chat.exchanges[0].question),
    )


def _language_of_questions(chat: RowChat) -> str:
    """Return the language of the system prompt and all questions, or "" if it is not clear."""
    if asks_for_a_language(chat.system):
        return ""
    texts = [chat.system, *(exchange.question for exchange in chat.exchanges)]
    languages = {detect_language(text[:_LANGUAGE_SAMPLE_CHARS]) for text in texts if text}
    if len(languages) != 1:
        return ""
    return languages.pop() or ""


def _language_of_replies(replies: list[str]) -> str:
    """Name the language if it clearly has no rules, so that no review is bought on a guess."""
    text = " ".join(replies)[:_LANGUAGE_SAMPLE_CHARS]
    if detect_language(text) in SUPPORTED_LANGUAGES:
        return "en"
    identified = identify_language(text)
    return identified if identified and identified not in SUPPORTED_LANGUAGES else "en"


def _cleaned_fields(row: Row, chat: RowChat, replies: list[str]) -> dict[str, Any]:
    changed = {
        exchange.reply.index: reply
        for exchange, reply in zip(chat.exchanges, replies, strict=True)
        if exchange.reply.index is not None and reply != exchange.reply.text.strip()
    }
    return {chat.field: with_replies(row, chat, changed)} if changed else {}


def _review_input(character: Character, chat: RowChat, replies: list[str]) -> ReviewInput:
    turns: list[Message] = []
    for exchange, reply in zip(chat.exchanges, replies, strict=True):
        turns.append(Message(role="user", content=exchange.question))
        turns.append(Message(role="assistant", content=reply))
    name = character.name
    if name and character.work:
        name = f"{name}, {character.work}"
    persona = "\n".join(filter(None, [name, chat.system]))
    return ReviewInput(character.language, persona, turns, machine=bool(character.machine))


def _string_field(row: Row, name: str) -> str:
    value = row.get(name)
    return value.strip() if isinstance(value, str) else ""
