"""The items of the evaluations, and the character whom a candidate plays in them."""

from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Any, Literal, Self

from pydantic import BaseModel, create_model

from ....schemas.records import Character, Message
from ...characters.published import read_script
from ...characters.system_prompt import published_system_prompt, render_system_prompt
from ...hashing import digest, uniform_hash
from ...recipes.personality.scales import ScaleItem
from ...store.opencc_pins import pinned_chinese_script
from ...store.output import Output
from ...templates import Prompts
from ...text.language import primary_language

EvalKind = Literal["interview", "conversation", "trait", "trait_conversation", "motivation"]


@dataclass(frozen=True, slots=True, kw_only=True)
class EvalItem:
    """The questions of one fresh chat with a candidate. A `conversation` has its topic instead."""

    kind: EvalKind
    group: str
    questions: tuple[str, ...]
    scale_item: ScaleItem | None = None
    """For a personality trait: one item of its dimension, which tells the rater of the scale."""
    label: str | None = None
    """For a personality trait: the end of the scale that the user expects."""
    letters: tuple[str, ...] = ()
    """For multiple choice: the letters of the options."""
    correct_letter: str | None = None
    evidence: tuple[str, ...] = ()
    """The ids of the lines that it was written on."""


@dataclass(frozen=True, kw_only=True)
class MultipleChoice:
    """A question on a character's motive, before its options are shuffled and lettered."""

    scenario: str
    question: str
    options: list[str]
    correct_option: str


@dataclass(frozen=True, kw_only=True)
class EvalCharacter:
    """A character under evaluation. `split` is `unseen` if they were kept out of training."""

    profile: Character
    split: str
    prompts: Prompts
    seed: int
    traditional: bool
    """Whether they write in traditional Chinese characters."""

    @classmethod
    def of(
        cls, profile: Character, split: str, prompts: Prompts, output: Output, seed: int
    ) -> Self:
        """Return a published character, with the templates in their Chinese script."""
        speaks_chinese = primary_language(profile.language) == "zh"
        lines = read_script(output, profile.work) if speaks_chinese else ()
        chinese = pinned_chinese_script(profile, lines, output)
        return cls(
            profile=profile,
            split=split,
            prompts=prompts.in_script(chinese),
            seed=seed,
            traditional=chinese.traditional,
        )

    @property
    def id(self) -> str:
        """The character's id."""
        return self.profile.character_id

    def system_prompt(self, output: Output) -> str:
        """Return the system prompt that candidates play them with."""
        # Ready-made samples may have none.
        return published_system_prompt(output, self.id) or render_system_prompt(
            self.profile, self.prompts
        )

    def text(self, template: str, **values: Any) -> str:
        """Render a template in the character's language."""
        return self.prompts.text(template, self.profile.language, **self._values, **values)

    def messages(self, template: str, **values: Any) -> list[Message]:
        """Render a template as a chat, in the character's language."""
        return self.prompts.messages(template, self.profile.language, **self._values, **values)

    def score_columns(self, identity: object, group: str) -> dict[str, Any]:
        """Return the columns of `scores` that say what was asked, the same for all candidates.

        There is no sample, so `sample_id` is a digest of the character and `identity`.
        """
        return {
            "sample_id": digest(self.id, identity),
            "character_id": self.id,
            "recipe": None,
            "split": self.split,
            "group": group,
        }

    def item_columns(self, item: EvalItem) -> dict[str, Any]:
        """Return `score_columns` for an item."""
        trait = trait_of(item.scale_item) if item.scale_item else None
        return self.score_columns([item.kind, item.group, item.questions, trait], item.group)

    def choice_item(
        self, choice: MultipleChoice, group: str, evidence: tuple[str, ...] = ()
    ) -> EvalItem:
        """Word a multiple-choice question. Every candidate sees the same random order."""
        shuffled = sorted(
            choice.options,
            key=lambda option: uniform_hash(self.seed, "option", choice.question, option),
        )
        by_letter = dict(zip(ascii_uppercase, shuffled, strict=False))
        question = self.text(
            "motivation", scenario=choice.scenario, question=choice.question, options=by_letter
        )
        return EvalItem(
            kind="motivation",
            group=group,
            questions=(question,),
            letters=tuple(by_letter),
            correct_letter=ascii_uppercase[shuffled.index(choice.correct_option)],
            evidence=evidence,
        )

    @property
    def _values(self) -> dict[str, Any]:
        return {"character": self.profile, "traditional": self.traditional}


@cache
def choice_shape(letters: tuple[str, ...]) -> type[BaseModel]:
    """Build the schema of a reply to a multiple-choice question."""
    # Type checkers refuse a Literal of values that are known only at run time.
    one_of: Any = Literal
    return create_model("Choice", answer=one_of[letters])


def trait_of(scale_item: ScaleItem) -> str:
    """Return the trait that a scale's item measures, such as `bfi.openness`."""
    return f"{scale_item.scale}.{scale_item.dimension}"
