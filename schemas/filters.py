"""The job file's `filters`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .models import ModelSpec
from .section import Section, UserFunction, true_means_defaults


class Review(Section):
    """A model's review of each reply that passes the rules, at one more request each.

    The reviewer sees the student's system prompt, the conversation, any plain answer, and up to
    1,500 tokens of source lines (300 for a small model). `plan` counts it in each recipe's row, or
    as `filters.review` if it has its own model. Changing `policy` or `questions` buys the reviews
    again, and the replacements. A failed request, or two unreadable verdicts, rejects the question
    as `unreviewed`, and nearly all being unreadable stops the run.
    """

    model: ModelSpec | None = None
    """The reviewer, which is asked at temperature 0 unless its own `sampling` sets one. The default
    is the recipe's teacher. In batch mode give it `batch` too, or the replacements for what it
    rejects are bought live.
    """
    questions: list[Literal["answers", "in_style", "correct", "grounded"]] = [
        "answers",
        "in_style",
        "correct",
    ]
    """Which of RoleLLM's audit questions are asked. `answers` rejects as `no_answer` a reply that
    does not respond to what was said, though puzzlement in character is a response. `in_style`
    rejects as `out_of_style` replies that do not sound like the character. `correct` rejects as
    `incorrect` a reply that gets a fact wrong or contradicts the source. `grounded` rejects as
    `invented_event` a reply that tells of what its passage does not; alone, it buys reviews only
    for the samples that ask about a passage. An empty list applies only the policy.
    """
    policy: str | None = Field(default=None, pattern=r"\S")
    """What questions and replies must not hold, in your own words. A breach is rejected as
    `unsafe`.
    """

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.questions and not self.policy:
            raise ValueError("a review needs `questions` or a `policy`")
        return self


class Filters(Section):
    """Which replies are rejected.

    Changing a setting filters the stored replies again, and buys only what is then missing.
    """

    similarity: float = Field(default=0.65, gt=0, le=1)
    """How alike two questions must be to count as near-duplicates: their shared content words,
    divided by the shared and added ones together. At most eight shared words count, or sixteen
    Chinese characters. 1 finds only exact repeats. Case, punctuation, filler words and word endings
    are ignored. One question must have all the content words of the other, and no two things may
    have changed places, as in "miles to feet" and "feet to miles". They must also agree in figures,
    negations, question words and task input, which is whatever stands in quotes or after a colon or
    line break.
    """
    blocklist: list[str] = []
    """Words and phrases that no question, reply or scene may hold. They match whole words in any
    case, so `rat` does not reject "pirate".
    """
    off: list[
        Literal[
            "refusal",
            "ai_identity",
            "repetition",
            "wrong_language",
            "blocklist",
            "speaks_for_user",
            "special_token",
            "third_person",
            "prompt_leak",
            "copied_example",
            "echo",
            "repeated_turn",
            "out_of_character",
            "pasted_line",
            "wrong_addressee",
            "invented_name",
            "overused_phrase",
            "shared_reply",
        ]
    ] = []
    """The built-in filters to turn off, named by the reason that they give."""
    custom: list[UserFunction] = []
    """Your own filters, which run after the built-in ones. Each is `package.module:function`, or
    `file.py:function` beside the job file. From Python, it may be the function itself.
    """
    review: Annotated[Review | Literal[False] | None, true_means_defaults(Review, False)] = None
    """Have a model review each reply that passes the rules, where `true` takes the defaults. Unless
    it is `false`, a model stands in for the rules in languages other than English and Chinese.
    """

    @property
    def blocked_phrases(self) -> list[str]:
        """The `blocklist`, unless that filter is off."""
        return [] if "blocklist" in self.off else self.blocklist

    @property
    def models(self) -> list[ModelSpec]:
        """The reviewer, if the filters name one other than the teacher."""
        return [self.review.model] if self.review and self.review.model else []
