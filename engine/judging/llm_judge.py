"""Asking the LLM judge to rank anonymous replies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from ...schemas.records import Character, Message, Rejection
from ..models.teacher import Rejected, Teacher
from ..shard_stats import ShardStats
from ..templates import Prompts
from ..text.words import first_sentences

MAX_REPLIES = len(ascii_uppercase)
_MAX_REPLIES_TO_ENUMERATE = 5
_EXPLAINED_VERDICT_TOKENS = 512
_BARE_VERDICT_TOKENS = 24
_TOKENS_PER_LETTER = 4
_MIN_DESCRIPTION_TOKENS = 64
_STEP = "judge"


@dataclass(frozen=True, slots=True)
class JudgeVerdict:
    """The judge's ranking of some replies, best first. It is empty if there is an `error`."""

    ranking: list[str] = field(default_factory=list)
    explanation: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class LLMJudge:
    """The judge of one character. It sees replies under letters, and never who wrote them."""

    teacher: Teacher
    prompts: Prompts
    criteria: str
    character: Character
    stats: ShardStats

    async def rank(
        self,
        replies: Sequence[str],
        conversation: Sequence[Message] = (),
        reference: str | None = None,
    ) -> JudgeVerdict:
        """Rank two or more different replies, shown in this order."""
        by_letter = dict(zip(ascii_uppercase, replies, strict=False))
        # A local judge pays for a reason in time, token by token, on every verdict.
        explain = self.teacher.model.kind != "local"
        if explain:
            max_tokens = _EXPLAINED_VERDICT_TOKENS
        else:
            max_tokens = _BARE_VERDICT_TOKENS + _TOKENS_PER_LETTER * len(by_letter)
        messages = self.prompts.messages(
            "judge",
            self.character.language,
            character=self.character,
            description=self._short_description(),
            criteria=self.criteria,
            conversation=[turn for turn in conversation if turn["role"] != "system"],
            reference=reference,
            replies=by_letter,
            explain=explain,
        )
        shape = _verdict_shape(len(by_letter), explain)
        try:
            parsed = await self.teacher.ask_json(messages, shape, max_tokens=max_tokens)
            letters = _ranked_letters(parsed, list(by_letter))
        except Rejected as rejected:
            self.stats.fail(_STEP, rejected.rejection, rejected.text)
            explanation = rejected.text or rejected.rejection.detail or None
            return JudgeVerdict(explanation=explanation, error=rejected.rejection.reason)
        self.stats.passed[_STEP] += 1
        return JudgeVerdict(
            ranking=[by_letter[letter] for letter in letters],
            explanation=getattr(parsed, "reason", "") or None,
        )

    def _short_description(self) -> str:
        """Cut the character's description to a quarter of what the prompt may take."""
        prompt_tokens = self.teacher.room(_EXPLAINED_VERDICT_TOKENS)
        max_tokens = max(prompt_tokens // 4, _MIN_DESCRIPTION_TOKENS)
        return first_sentences(self.character.description or "", max_tokens)


@cache
def _verdict_shape(reply_count: int, explain: bool) -> type[BaseModel]:
    """Build the reply schema: a `winner` of two replies, or a `ranking` of more."""
    letters = tuple(ascii_uppercase[:reply_count])
    # Type checkers refuse a Literal of values that are known only at run time.
    one_of: Any = Literal
    fields: dict[str, Any] = {"reason": (str, "")} if explain else {}
    if reply_count == 2:
        fields["winner"] = one_of[letters]
    elif not explain and reply_count <= _MAX_REPLIES_TO_ENUMERATE:
        # A schema cannot forbid a repeat within a list, and small judges repeat.
        fields["ranking"] = one_of[tuple(", ".join(order) for order in permutations(letters))]
    else:
        each_once = Field(min_length=reply_count, max_length=reply_count)
        fields["ranking"] = (list[one_of[letters]], each_once)
    return create_model("Verdict", **fields)


def _ranked_letters(parsed: Any, letters: list[str]) -> list[str]:
    """Return the letters best first, from any of the shapes that `_verdict_shape` builds."""
    if len(letters) == 2:
        return letters if parsed.winner == letters[0] else letters[::-1]
    ranking = parsed.ranking.split(", ") if isinstance(parsed.ranking, str) else parsed.ranking
    if sorted(ranking) != letters:
        raise Rejected(Rejection("malformed", "a reply is ranked twice"), parsed.model_dump_json())
    return ranking
