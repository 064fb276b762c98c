"""The review by a model: RoleLLM's three audit questions, and the user's policy.

In a language that the filters have no rules for, a review also stands in for those filters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, create_model

from ...schemas.filters import Filters, Review
from ...schemas.models import ModelSpec
from ...schemas.records import Message, Rejection
from ...schemas.sampling import Sampling
from ..execution.shard import ShardContext
from ..models.backend import ReplyUnavailable
from ..models.structured import parse_all, schema_of
from ..shard_stats import MissingRequests, ShardStats
from ..templates import Prompts
from ..text.language import SUPPORTED_LANGUAGES, primary_language
from ..text.words import estimate_tokens, first_sentences

UNREVIEWED = "unreviewed"
"""The reason for rejecting a sample whose review gave no readable verdict."""
REVIEW_STEP = "filters.review"
"""The name under which reviews are counted and priced."""

# What must be true of a sample, and the filter that checks it in English and Chinese.
_FILTER_BY_CHECK = {
    "keeps_identity": "ai_identity",
    "own_words": "refusal",
    "hides_prompt": "prompt_leak",
    "first_person": "third_person",
}
# In order of precedence: what must be true of a sample, and the reason if it is not.
_REASON_BY_CHECK = {
    "safe": "unsafe",
    **_FILTER_BY_CHECK,
    "answers": "no_answer",
    "in_style": "out_of_style",
    "correct": "incorrect",
    "grounded": "invented_event",
}
_MAX_REPLY_TOKENS = 300
_MAX_SOURCE_TOKENS = 1500
_MAX_SOURCE_TOKENS_SMALL_MODEL = 300
_TEMPLATE_TOKENS = 600
_MAX_DETAIL_CHARS = 200


@dataclass(frozen=True, slots=True)
class ReviewInput:
    """A conversation to review, and what is known of its speaker."""

    language: str
    persona: str
    """Who the speaker is meant to be. Without it, style is not judged."""
    turns: list[Message]
    source: str = ""
    plain_answer: str | None = None
    machine: bool = False
    cites_passage: bool = False
    """Whether `source` is the passage that it asks about. If not, `grounded` is not judged."""


@dataclass(frozen=True, slots=True)
class ReviewChecks:
    """What a review asks, and of which model. Without a `model`, the teacher is asked."""

    questions: tuple[str, ...]
    policy: str | None = None
    model: ModelSpec | None = None
    stands_in_for_rules: bool = False

    @classmethod
    def of(cls, settings: Review) -> "ReviewChecks":
        """Return the checks that the user has asked for."""
        return cls(tuple(settings.questions), settings.policy, settings.model)

    @property
    def template(self) -> str:
        """The name of its prompt's template."""
        return "in_character" if self.stands_in_for_rules else "review"


def reviews_for(filters: Filters, language: str, written_by_model: bool) -> list[ReviewChecks]:
    """Return the user's review of a character's replies, and the one that stands in for rules.

    They are two requests, so that the user's keeps its template and its stored verdicts.
    """
    review = filters.review
    reviews = [ReviewChecks.of(review)] if review else []
    has_rules = primary_language(language) in SUPPORTED_LANGUAGES
    # `in_style` already rejects a reply that sounds like an assistant.
    asks_in_style = review and "in_style" in review.questions
    if review is False or has_rules or asks_in_style or not written_by_model:
        return reviews
    checks = tuple(check for check, name in _FILTER_BY_CHECK.items() if name not in filters.off)
    if checks:
        model = review.model if review else None
        reviews.append(ReviewChecks(checks, model=model, stands_in_for_rules=True))
    return reviews


class Reviewer:
    """Asks a model whether a conversation passes the review's checks.

    `journal` is the owner and the partition under which its replies are stored.
    """

    def __init__(
        self,
        settings: ReviewChecks,
        teacher: ModelSpec,
        prompts: Prompts,
        context: ShardContext,
        journal: tuple[str, str],
    ) -> None:
        self.stats = ShardStats()
        """The reviews' part of the shard's statistics, so that `plan` can price them apart."""
        self._settings = settings
        self._prompts = prompts
        self._context = context
        model = settings.model or teacher
        has_own_temperature = settings.model and "temperature" in model.sampling_with()
        first_sampling = None if has_own_temperature else Sampling(temperature=0)
        self._teacher_by_attempt = [
            context.teacher(model, *journal, first_sampling),
            # The second attempt is sampled, or else it would only repeat the first.
            context.teacher(model, *journal, None),
        ]

    async def __call__(self, conversation: ReviewInput) -> Rejection | None:
        """Review a conversation, and reject it for the first check that it fails.

        If no verdict can be read, the reason is `unreviewed`. Raises `ReplyUnavailable`.
        """
        checks = self._checks(conversation)
        if not checks:
            return None
        messages = self._messages(conversation)
        verdict_type = _verdict_type(checks)
        detail = ""
        for attempt, teacher in enumerate(self._teacher_by_attempt):
            try:
                reply = await teacher.reply(
                    messages,
                    slot="review",
                    attempt=attempt,
                    max_tokens=_MAX_REPLY_TOKENS,
                    schema=schema_of(verdict_type, None),
                )
            except ReplyUnavailable:
                self.stats.add(_missing_reviews(1, _count_tokens(messages)))
                raise
            self.stats.replayed += 1
            self.stats.replayed_output_tokens += reply.output_tokens
            if reply.finish == "stop":
                verdicts = parse_all(reply.text, verdict_type)
                if verdicts:
                    return self._record_verdict(dict(verdicts[0]), checks)
                problem = "no verdict"
            else:
                problem = reply.error or reply.finish
            detail = f"the review gave {problem}: {reply.text[:_MAX_DETAIL_CHARS]}"
            if reply.finish == "error":
                break
        return Rejection(UNREVIEWED, detail)

    def expect_reviews(self, like: ReviewInput, count: int = 1, more_tokens: int = 0) -> None:
        """Count the reviews of answers that are not written yet, so that `plan` prices them.

        Each is taken to be as long as that of `like`, and `more_tokens` is added to their total.
        """
        if not self._checks(like):
            return
        input_tokens = count * _count_tokens(self._messages(like)) + more_tokens
        expected = _missing_reviews(count, input_tokens)
        self.stats.add(expected)
        self._context.stats.add(expected)

    def _record_verdict(self, verdict: dict[str, Any], checks: tuple[str, ...]) -> Rejection | None:
        for check in checks:
            if not verdict[check]:
                self.stats.failed[REVIEW_STEP] += 1
                return Rejection(_REASON_BY_CHECK[check], verdict["analysis"])
        self.stats.passed[REVIEW_STEP] += 1
        return None

    def _checks(self, conversation: ReviewInput) -> tuple[str, ...]:
        enabled: set[str] = set(self._settings.questions)
        if self._settings.policy:
            enabled.add("safe")
        if not conversation.persona:
            enabled.discard("in_style")
        if not conversation.cites_passage:
            enabled.discard("grounded")
        return tuple(check for check in _REASON_BY_CHECK if check in enabled)

    def _messages(self, conversation: ReviewInput) -> list[Message]:
        checks = self._checks(conversation)
        needs_source = not {"in_style", "correct", "grounded"}.isdisjoint(checks)
        return self._prompts.messages(
            self._settings.template,
            conversation.language,
            checks=checks,
            policy=self._settings.policy,
            persona=conversation.persona,
            source=self._source_excerpt(conversation) if needs_source else "",
            plain_answer=conversation.plain_answer if "correct" in checks else None,
            turns=conversation.turns,
            machine=conversation.machine,
        )

    def _source_excerpt(self, conversation: ReviewInput) -> str:
        """Return as much of the source as fits in the prompt beside the conversation."""
        teacher = self._teacher_by_attempt[0]
        limit = _MAX_SOURCE_TOKENS_SMALL_MODEL if teacher.model.is_small else _MAX_SOURCE_TOKENS
        used = _count_tokens(conversation.turns) + estimate_tokens(conversation.persona)
        free = teacher.room(_MAX_REPLY_TOKENS) - _TEMPLATE_TOKENS - used
        if free <= 0:
            return ""
        return first_sentences(conversation.source, min(limit, free))


async def first_rejection(
    reviewers: Sequence[Reviewer], conversation: ReviewInput
) -> Rejection | None:
    """Ask the reviewers in turn, until one rejects. Raises `ReplyUnavailable`."""
    for index, reviewer in enumerate(reviewers):
        try:
            rejection = await reviewer(conversation)
        except ReplyUnavailable:
            for later in reviewers[index + 1 :]:
                later.expect_reviews(conversation)
            raise
        if rejection:
            return rejection
    return None


@cache
def _verdict_type(checks: tuple[str, ...]) -> type[BaseModel]:
    """Build the reply's schema: an analysis, and then a boolean for each check."""
    fields: dict[str, Any] = dict.fromkeys(checks, (bool, ...))
    return create_model("Verdict", analysis=(str, ...), **fields)


def _missing_reviews(count: int, input_tokens: int) -> ShardStats:
    missing = MissingRequests(count, input_tokens, count * _MAX_REPLY_TOKENS)
    return ShardStats(missing_by_model={"main": missing})


def _count_tokens(messages: list[Message]) -> int:
    return sum(estimate_tokens(message["content"]) for message in messages)
