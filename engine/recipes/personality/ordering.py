"""The order in which a character is asked the items of the personality scales."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import NamedTuple

from ....schemas.recipe_options import PersonalityOptions
from ...hashing import group_draw
from ...interleave import interleave
from ...text.words import question_group
from ..interface import Role
from .scales import ScaleItem

_RESERVED_SHARE = 0.25
_MAX_RESERVED_ITEMS = 8


@dataclass(frozen=True, slots=True)
class ScaleQuestion:
    """An item, worded as a question in the character's language."""

    item: ScaleItem
    text: str
    group: str
    """The same in every language, so that a held-out item is held out in all."""


class InterviewPlan(NamedTuple):
    """The questions for one sample."""

    offered: list[ScaleQuestion]
    """Best first. Later ones stand in for those that do not suit the character."""
    turns: int
    """How many of them make the sample."""


def plan_interviews(
    role: Role, items: Sequence[ScaleItem], options: PersonalityOptions
) -> Iterator[InterviewPlan]:
    """Yield single questions and conversations, keeping to `conversation_share` while both last."""
    questions = _without_reserved(role, _as_questions(role, items))
    by_scale = _group_by(questions, lambda question: question.item.scale)
    names = sorted(by_scale, key=lambda name: role.draw("personality", name))
    scales = [by_scale[name] for name in names]
    share = options.conversation_share
    singles = _single_questions(role, scales if share < 1 else [])
    conversations = _conversations(role, scales if share > 0 else [], options.turns)
    conversation_count = 0
    for number in count(1):
        if conversation_count + 1 <= share * number:
            plan = next(conversations, None) or next(singles, None)
        else:
            plan = next(singles, None) or next(conversations, None)
        if plan is None:
            return
        if plan.turns > 1:
            conversation_count += 1
        yield plan


def _as_questions(role: Role, items: Sequence[ScaleItem]) -> list[ScaleQuestion]:
    questions = []
    for item in items:
        text = _wording(role, item)
        if not text:
            continue
        if item.statement:
            text = role.text("personality_statement", statement=text)
        questions.append(ScaleQuestion(item, text, question_group(item.english or item.chinese)))
    return questions


def _without_reserved(role: Role, questions: list[ScaleQuestion]) -> list[ScaleQuestion]:
    """Keep a quarter of each dimension's items out of `train`, for evaluating personality.

    They are those that are first to be held out as `splits.test` rises, so those in `test` count.
    """
    if not role.test_share:
        return questions
    reserved = set()
    by_dimension = _group_by(questions, lambda each: f"{each.item.scale}.{each.item.dimension}")
    for of_dimension in by_dimension.values():
        groups = sorted(
            {question.group for question in of_dimension},
            key=lambda group: group_draw(role.seed, group),
        )
        most = min(len(groups) - 1, _MAX_RESERVED_ITEMS)
        reserved.update(groups[: min(ceil(len(groups) * _RESERVED_SHARE), most)])
    return [
        question
        for question in questions
        if question.group not in reserved or role.split(question.group) != "train"
    ]


def _wording(role: Role, item: ScaleItem) -> str:
    if not role.chinese.is_chinese:
        return item.english
    if role.chinese.traditional and item.traditional:
        return item.traditional
    return role.chinese.convert(item.chinese)


def _single_questions(role: Role, scales: list[list[ScaleQuestion]]) -> Iterator[InterviewPlan]:
    shuffled = (_across_dimensions(role, questions, "single") for questions in scales)
    for question in _distinct(list(interleave(shuffled))):
        yield InterviewPlan([question], 1)


def _conversations(
    role: Role, scales: list[list[ScaleQuestion]], turns: int
) -> Iterator[InterviewPlan]:
    """Each is on one scale and in one split. They end when a whole round brings no new set."""
    seen: set[frozenset[str]] = set()
    for visit in count():
        seen_before = len(seen)
        for questions in scales:
            by_split = _group_by(_distinct(questions), lambda question: role.split(question.group))
            for same_split in by_split.values():
                offered = _across_dimensions(role, same_split, visit)
                chosen = frozenset(question.group for question in offered[:turns])
                if len(chosen) == turns and chosen not in seen:
                    seen.add(chosen)
                    yield InterviewPlan(offered, turns)
        if len(seen) == seen_before:
            return


def _across_dimensions(
    role: Role, questions: list[ScaleQuestion], salt: object
) -> list[ScaleQuestion]:
    """Shuffle, with no dimension coming twice before every other has come once."""
    shuffled = sorted(
        questions, key=lambda question: role.draw("personality", salt, question.group)
    )
    by_dimension = _group_by(shuffled, lambda question: question.item.dimension)
    return list(interleave(by_dimension.values()))


def _distinct(questions: Iterable[ScaleQuestion]) -> list[ScaleQuestion]:
    """Two scales may share an item."""
    return list({question.group: question for question in questions}.values())


def _group_by(
    questions: Iterable[ScaleQuestion], key: Callable[[ScaleQuestion], str]
) -> dict[str, list[ScaleQuestion]]:
    groups = defaultdict(list)
    for question in questions:
        groups[key(question)].append(question)
    return groups
