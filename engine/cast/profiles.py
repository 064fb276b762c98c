"""Profiles: the teacher reads the source for facts and drafts a description, and both are pinned.

The catchphrases and habits that are pinned with them are counted, with no model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pydantic import Field

from ...schemas.models import ModelSpec
from ...schemas.records import Character, Fact, Line, Rejection
from ..execution.concurrent import map_concurrently
from ..execution.shard import ShardContext
from ..models.backend import ReplyUnavailable
from ..models.journal_key import model_identity
from ..models.teacher import Rejected
from ..shard_stats import MissingRequests
from ..store.opencc_pins import pinned_chinese_script
from ..store.shared_file import SharedFile
from ..templates import Prompts
from ..text.language import in_another_language
from ..text.words import estimate_tokens, first_sentences, words
from .catchphrases import phrases_in_language
from .facts import DraftedFact, distinct_facts, supported_facts
from .habits import SpeechCounts, count_speech, describe_habits
from .profile_pins import PinnedProfile, Profile, pin_path, write_pin
from .profile_requests import PROFILE_TOKENS, ProfileRequests
from .source_parts import Part

PARTITION = "profile"
_FACTS_STEP = "profile_facts"
# Everything else about a character waits on this one reply, so it gets more tries than an answer.
_TRIES = 8
_TRIES_PER_PART = 2
_MAX_CONCURRENT_PARTS = 16
_MIN_DESCRIPTION_WORDS = 6
# The description opens every sample that a student trains on.
_MAX_DESCRIPTION_TOKENS = 150


class _ProfileWithFacts(Profile):
    """The one reply of a large teacher that is shown all of a short source."""

    facts: list[DraftedFact] = Field(default_factory=list)


@dataclass(frozen=True)
class ProfileShard:
    """Drafts and pins one character's profile. It returns why it could not, or else None."""

    character: Character
    script: SharedFile[Line]
    model: ModelSpec
    prompts: Prompts
    max_parts: int
    limits: str = ""
    """See `pin_path`."""
    cast: frozenset[str] = frozenset()
    """The names of the script's chosen characters, whose speech is counted together."""
    size: int = 1

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.model]

    async def run(self, context: ShardContext) -> str | None:
        return await _Drafting(self, context).run()


class _Drafting:
    """One run of a `ProfileShard`."""

    def __init__(self, shard: ProfileShard, context: ShardContext) -> None:
        character = shard.character
        script = shard.script.read()
        self._shard = shard
        self._character = character
        self._output = context.output
        self._stats = context.stats
        self._teacher = context.teacher(shard.model, character.character_id, PARTITION)
        self._chinese = pinned_chinese_script(character, script, context.output)
        self._requests = ProfileRequests(
            character, script, self._teacher, shard.prompts, self._chinese
        )

    async def run(self) -> str | None:
        parts = self._requests.parts(self._shard.max_parts)
        only_part = parts.pop() if len(parts) == 1 and not self._shard.model.is_small else None
        facts = await self._read(parts)
        reason = None
        for attempt in range(_TRIES):
            try:
                draft = await self._ask_for_profile(facts, only_part, attempt)
            except Rejected as rejected:
                self._count_failure(PARTITION, rejected)
                reason = rejected.rejection.reason
                if rejected.final:
                    break
            else:
                if only_part and isinstance(draft, _ProfileWithFacts):
                    facts = distinct_facts(self._supported(draft.facts, only_part))
                self._pin(draft, facts)
                self._stats.done += 1
                self._stats.passed[PARTITION] += 1
                return None
        return reason

    async def _read(self, parts: list[Part]) -> list[Fact]:
        """Return the facts of all the parts. Raises `ReplyUnavailable` if any reply is missing."""
        found = await map_concurrently(self._read_part, parts, limit=_MAX_CONCURRENT_PARTS)
        if None in found:
            self._expect_description()
            raise ReplyUnavailable
        return distinct_facts(fact for facts in found for fact in facts or ())

    def _expect_description(self) -> None:
        """Count for `plan` the request that waits on the facts. Speeches stand in for them."""
        prompt = "".join(turn["content"] for turn in self._requests.profile())
        self._stats.count_missing(MissingRequests(1, estimate_tokens(prompt), PROFILE_TOKENS))

    async def _read_part(self, part: Part) -> list[Fact] | None:
        """Return a part's facts, which may be none, or None if its reply cannot be bought now."""
        requests = self._requests
        for attempt in range(_TRIES_PER_PART):
            try:
                drafts = await self._teacher.ask_list(
                    requests.facts(part),
                    DraftedFact,
                    most=requests.facts_per_part,
                    attempt=attempt,
                    max_tokens=requests.facts_tokens,
                )
            except ReplyUnavailable:
                return None
            except Rejected as rejected:
                self._count_failure(_FACTS_STEP, rejected)
                if rejected.final:
                    break
            else:
                self._stats.passed[_FACTS_STEP] += 1
                return self._supported(drafts, part)
        return []

    async def _ask_for_profile(self, facts: list[Fact], part: Part | None, attempt: int) -> Profile:
        requests = self._requests
        draft = await self._teacher.ask_json(
            requests.profile(facts=facts, part=part, phrases=self._phrases_to_translate()),
            _ProfileWithFacts if part else Profile,
            attempt=attempt,
            max_tokens=PROFILE_TOKENS + (requests.facts_tokens if part else 0),
        )
        description = draft.description
        if len(words(description)) < _MIN_DESCRIPTION_WORDS:
            raise Rejected(Rejection("empty", "no description"), description)
        if requests.must_translate and in_another_language(description, self._character.language):
            raise Rejected(Rejection("wrong_language"), description)
        return draft

    def _supported(self, drafts: list[DraftedFact], part: Part) -> list[Fact]:
        return supported_facts(drafts, part, self._character, self._requests.foreign_source)

    def _phrases_to_translate(self) -> Sequence[str]:
        if not self._requests.foreign_source:
            return ()
        return self._character.catchphrases or self._counts().catchphrases

    def _counts(self) -> SpeechCounts:
        name = self._character.name
        return _count_all(self._shard.script, self._shard.cast | {name})[name]

    def _pin(self, draft: Profile, facts: list[Fact]) -> None:
        character = self._character
        shard = self._shard
        convert = self._chinese.convert
        if self._requests.foreign_source:
            translated = phrases_in_language(draft.catchphrases, character.language)
            phrases = translated[: len(self._phrases_to_translate())]
            habits = ""
        else:
            phrases = self._counts().catchphrases
            habits = describe_habits(self._counts(), character.language, shard.prompts)
        description = draft.description
        if not character.description:
            description = first_sentences(description, _MAX_DESCRIPTION_TOKENS)
        profile = PinnedProfile(
            description=convert(description),
            catchphrases=[convert(phrase) for phrase in phrases],
            machine=draft.machine,
            habits=convert(habits),
            facts=[replace(fact, text=convert(fact.text)) for fact in facts],
        )
        path = pin_path(
            self._output, model_identity(shard.model), character.character_id, shard.limits
        )
        write_pin(path, character, profile, shard.script)

    def _count_failure(self, step: str, rejected: Rejected) -> None:
        self._stats.rejected += 1
        self._stats.fail(step, rejected.rejection, rejected.text)


# A work's characters run one after another, so a worker counts each script once.
@lru_cache(maxsize=16)
def _count_all(script: SharedFile[Line], speakers: frozenset[str]) -> dict[str, SpeechCounts]:
    return count_speech(script.read(), speakers)
