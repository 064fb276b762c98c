"""Asking the LLM judge for one rating, of an interview or of what an answer shows of a trait."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, create_model

from ...models.teacher import Teacher
from ...recipes.personality.scales import ScaleItem
from ...text.words import replace_whole_words, strip_thoughts
from ..scores import INTERVIEW_SCALE
from .eval_items import EvalCharacter

_MAX_TOKENS = 512


class Rating(NamedTuple):
    """A score, and the rater's reason if it was asked for one."""

    score: int
    analysis: str | None


@dataclass(frozen=True)
class Rater:
    """The rater of one character's answers. Its methods raise `Rejected` for an unusable reply."""

    teacher: Teacher
    character: EvalCharacter

    async def rate_interview(self, dimension: str, exchanges: Sequence[tuple[str, str]]) -> Rating:
        """Rate an interview's questions and replies on one dimension."""
        return await self._rate(
            "interview_rating", INTERVIEW_SCALE, dimension=dimension, exchanges=exchanges
        )

    async def rate_trait(self, item: ScaleItem, question: str, reply: str) -> Rating:
        """Place a reply on the item's scale. Names are hidden, or it would rate their fame."""
        profile = self.character.profile
        answer = replace_whole_words(strip_thoughts(reply), [profile.name, *profile.aliases], "X")
        scale = item.lowest, item.highest
        return await self._rate(
            "personality_rating", scale, item=item, question=question, answer=answer
        )

    async def _rate(self, template: str, scale: tuple[int, int], **values: Any) -> Rating:
        explained = self.character.messages(template, explain=True, **values)
        messages = explained
        # A small model's analysis takes ten times as long as its score.
        if self.teacher.model.is_small:
            messages = self.character.messages(template, explain=False, **values)
        # A pinned or user's template that ignores `explain` still asks for the analysis.
        shape = _rating_shape(*scale, explain=messages == explained)
        rating = dict(await self.teacher.ask_json(messages, shape, max_tokens=_MAX_TOKENS))
        return Rating(rating["score"], rating.get("analysis"))


@cache
def _rating_shape(lowest: int, highest: int, explain: bool) -> type[BaseModel]:
    fields: dict[str, Any] = {"analysis": (str, ...)} if explain else {}
    return create_model("Rating", **fields, score=(int, Field(ge=lowest, le=highest)))
