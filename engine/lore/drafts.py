"""The teacher's questions and giveaways for each fact that names a character, and their pins."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson
from pydantic import BaseModel

from ...schemas.models import ModelSpec
from ...schemas.records import Character, Line, Rejection
from ..cast.catchphrases import holds_phrase
from ..cast.profiles import ProfileShard
from ..execution.concurrent import map_concurrently
from ..execution.shard import ShardContext
from ..models.backend import ReplyUnavailable
from ..models.teacher import Rejected, Teacher
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..store.storage.storage_path import StoragePath
from ..store.versioned import read_versioned
from ..templates import Prompts
from ..text.words import words
from .entries import Entry, FactQuestions
from .knowledge import Knowledge, secret_id
from .statements import sentence_keywords

_STEP = "fact_questions"
_VERSION = 1
_TRIES = 3
_MAX_TOKENS = 448
_MAX_AT_ONCE = 16
_MIN_GIVEAWAY_WORDS = 2


class Questions(BaseModel):
    """What someone might ask who wants to learn a fact."""

    questions: list[str]


class SecretQuestions(Questions):
    """The same for a secret, with guesses at it and the phrases that would admit it."""

    guesses: list[str]
    wrong_guesses: list[str] = []
    giveaways: list[str]


@dataclass(frozen=True)
class _Pin:
    """A file of `pins/facts/`."""

    fact: str
    questions: list[str]
    guesses: list[str]
    giveaways: list[str]
    wrong_guesses: list[str] = field(default_factory=list)
    format: int = _VERSION


@dataclass(frozen=True)
class DraftShard:
    """Drafts the questions on a character's facts, and their profile if that is due too.

    It returns why it could not, or else None.
    """

    character: Character
    facts: Sequence[Entry]
    secrets: Sequence[Entry]
    script: SharedFile[Line]
    model: ModelSpec
    prompts: Prompts
    profile: ProfileShard | None
    size: int = 1

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.model]

    async def run(self, context: ShardContext) -> str | None:
        teacher = context.teacher(self.model, self.character.character_id, _STEP)

        async def draft(fact: Entry) -> str | ReplyUnavailable | None:
            try:
                return await self._draft(context, teacher, fact)
            except ReplyUnavailable as unavailable:
                return unavailable

        outcomes = await map_concurrently(draft, self.facts, limit=_MAX_AT_ONCE)
        reason = await self.profile.run(context) if self.profile else None
        for outcome in outcomes:
            if isinstance(outcome, ReplyUnavailable):
                raise outcome
            reason = reason or outcome
        context.stats.done += self.profile is None and reason is None
        return reason

    async def _draft(self, context: ShardContext, teacher: Teacher, fact: Entry) -> str | None:
        """A teacher that cannot write questions leaves the fact's own words to serve as a guess."""
        is_secret = fact in self.secrets
        character = self.character
        messages = self.prompts.messages(
            _STEP, character.language, character=character, fact=fact.text, secret=is_secret
        )
        shape = SecretQuestions if is_secret else Questions
        pin = _Pin(fact.text, [], [], [])
        for attempt in range(_TRIES):
            try:
                reply = await teacher.ask_json(
                    messages, shape, attempt=attempt, max_tokens=_MAX_TOKENS
                )
                pin = self._usable(fact, reply)
            except Rejected as rejected:
                context.stats.rejected += 1
                context.stats.fail(_STEP, rejected.rejection, rejected.text)
                if rejected.final:
                    return rejected.rejection.reason
            else:
                context.stats.passed[_STEP] += 1
                break
        path = _pin_path(context.output, character, fact, is_secret)
        path.write_atomic(orjson.dumps(pin, option=orjson.OPT_INDENT_2))
        return None

    def _usable(self, fact: Entry, reply: Questions) -> _Pin:
        """Keep the questions that leave the fact open, and the giveaways that nobody says idly."""
        statement = fact.statement()

        def states_fact(text: str) -> bool:
            return statement.is_in(sentence_keywords(text, self.character.name))

        asked = _distinct(reply.questions)
        questions = [text for text in asked if not statement.is_in(sentence_keywords(text))]
        if not questions:
            raise Rejected(Rejection("empty", "no open question"), reply.model_dump_json())
        if not isinstance(reply, SecretQuestions):
            return _Pin(fact.text, questions, [], [])
        guesses = _distinct([*reply.guesses, *filter(states_fact, [*asked, *reply.wrong_guesses])])
        questions = [text for text in questions if text not in guesses]
        wrong_guesses = [text for text in _distinct(reply.wrong_guesses) if text not in guesses]
        # Training and playtests take them in turn, and each needs some that state the fact.
        guesses.sort(key=lambda text: not states_fact(text))
        harmless = " | ".join([*questions, *(line.text for line in self.script.read())])
        giveaways = [
            phrase
            for phrase in _distinct(reply.giveaways)
            if len(words(phrase)) >= _MIN_GIVEAWAY_WORDS and not holds_phrase(harmless, phrase)
        ]
        return _Pin(fact.text, questions, guesses, giveaways, wrong_guesses)


def read_drafts(output: Output, knowledge: Knowledge) -> dict[str, FactQuestions]:
    """Return, by id, the drafts that are pinned for a character's own facts."""
    drafts = {}
    for fact in knowledge.own_facts:
        path = _pin_path(output, knowledge.character, fact, fact in knowledge.secrets)
        if path.exists():
            remedy = "the file is damaged. Delete it to restore the draft."
            pin = read_versioned(path, _Pin, _VERSION, if_damaged=remedy)
            drafts[fact.id] = FactQuestions(
                pin.questions, pin.guesses, pin.giveaways, pin.wrong_guesses
            )
    return drafts


def _pin_path(output: Output, character: Character, fact: Entry, is_secret: bool) -> StoragePath:
    name = secret_id(fact) if is_secret else fact.id
    return output.pins / "facts" / character.character_id / f"{name}.json"


def _distinct(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if words(text)))
