"""RolePersonality: the character is interviewed with the questions of psychological scales.

A question that does not suit their world is dropped, and so is an answer that a rater puts on the
wrong side of a label that the user gave.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from pydantic import BaseModel, Field, create_model

from ....schemas.recipe_options import PersonalityOptions
from ....schemas.records import Message, Rejection
from ...cast.roster import Roster
from ...characters.examples import ExampleRetriever
from ...filters.cleaning import clean_reply
from ...hashing import digest
from ...models.teacher import Rejected, Teacher
from ...name_lookup import resolve_name
from ...store.output import Output
from ...store.shared_file import SharedFile
from ...text.keywords import keywords
from ...text.words import estimate_tokens, replace_whole_words, words
from ..interface import Batch, Candidate, ExpectedRequest, NextTurn, Role, Traits, TurnByTurn
from ..prompting import ANSWER_TOKENS, chat_with_examples
from .ordering import InterviewPlan, ScaleQuestion, plan_interviews
from .scales import ScaleItem, load_items

_REVIEW_TOKENS = 96
_RATING_TOKENS = 256
_WORDS_PER_EXAMPLE = 60
_NOTHING = ("none", "nothing", "无", "無")

_Labels = dict[tuple[str, str], str]
"""`high` or `low`, by scale and dimension."""


class QuestionReview(BaseModel):
    """The teacher's verdict on whether a question suits a character."""

    # This comes first, because a small model's bare yes or no is random.
    unknown_thing: str
    suitable: bool


@dataclass(frozen=True)
class _PersonalityInputs:
    """The items to ask, and the user's labels for one character."""

    items: SharedFile[ScaleItem]
    labels: _Labels


def _read_inputs(
    options: PersonalityOptions, roster: Roster, output: Output
) -> dict[str, _PersonalityInputs]:
    items = load_items(options.items, output)
    scales = dict.fromkeys(item.scale for item in items)
    chosen = {
        resolve_name("recipes.personality.scales", "scale", name, scales)
        for name in options.scales or scales
    }
    shared = SharedFile.of(output, ScaleItem, [item for item in items if item.scale in chosen])
    labels: dict[str, _Labels] = defaultdict(dict)
    for name, by_scale in options.labels.items():
        resolved = _resolve_labels(f"recipes.personality.labels.{name}", by_scale, items)
        for character in roster.find(name, "recipes.personality.labels: "):
            labels[character.character_id].update(resolved)
    return {
        character.character_id: _PersonalityInputs(shared, labels[character.character_id])
        for character in roster.chosen
    }


@Traits(
    evidence="examples",
    read_inputs=_read_inputs,
    templates=("personality", "personality_statement", "personality_review", "personality_rating"),
)
async def personality(
    role: Role, options: PersonalityOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield one interview at a time: a single question, or a conversation on one scale."""
    inputs: _PersonalityInputs = role.inputs
    interviewer = _Interviewer(role, options, teacher, inputs.labels)
    for plan in plan_interviews(role, inputs.items.read(), options):
        yield interviewer.batch(plan)


class _Interviewer:
    """The requests that choose an interview's questions, answer them and rate the answers."""

    def __init__(
        self, role: Role, options: PersonalityOptions, teacher: Teacher, labels: _Labels
    ) -> None:
        self._role = role
        self._options = options
        self._teacher = teacher
        self._labels = labels
        self._system = role.text("personality")
        self._retriever = ExampleRetriever(role)
        with_examples = self._system + " word" * _WORDS_PER_EXAMPLE * options.examples
        self._typical_prompt = [Message(role="system", content=with_examples)]

    def batch(self, plan: InterviewPlan) -> Batch:
        first_choice = plan.offered[: plan.turns]
        return Batch(
            _slot(first_choice),
            1,
            partial(self._choose_questions, plan),
            answer_requests=self._expected_requests(first_choice, self._typical_prompt),
        )

    async def _choose_questions(self, plan: InterviewPlan, attempt: int) -> list[Candidate]:
        chosen: list[ScaleQuestion] = []
        for question in plan.offered:
            if not self._options.review or await self._suits(question, attempt):
                chosen.append(question)
            if len(chosen) == plan.turns:
                return [self._candidate(chosen, None)]
        offered = len(plan.offered)
        detail = f"{offered - len(chosen)} of {offered} questions do not suit the character"
        return [self._candidate(plan.offered[: plan.turns], Rejection("unsuitable", detail))]

    async def _suits(self, question: ScaleQuestion, attempt: int) -> bool:
        messages = self._role.messages("personality_review", question=question.text)
        # Named by the question alone, so one verdict serves every interview that holds it.
        review = await self._teacher.ask_json(
            messages,
            QuestionReview,
            slot=question.group,
            attempt=attempt,
            max_tokens=_REVIEW_TOKENS,
        )
        # A small model may say no although it finds nothing amiss, or nothing in the question.
        if review.suitable or "".join(words(review.unknown_thing)) in _NOTHING:
            return True
        is_in_question = keywords(question.text) & keywords(review.unknown_thing)
        return self._teacher.model.is_small and not is_in_question

    def _candidate(
        self, questions: Sequence[ScaleQuestion], rejection: Rejection | None
    ) -> Candidate:
        text = "\n".join(question.text for question in questions)
        earlier_answers = ANSWER_TOKENS * (len(questions) - 1)
        room = self._teacher.room(ANSWER_TOKENS) - estimate_tokens(self._system) - earlier_answers
        [examples] = self._retriever.retrieve([text], self._options.examples, room)
        first_prompt = chat_with_examples(self._system, examples, questions[0].text)
        slot = _slot(questions)
        return Candidate(
            slot,
            text,
            self._interview(first_prompt, questions, slot),
            group=questions[0].group,
            evidence=[line_id for example in examples for line_id in example.line_ids],
            meta={
                "scale": questions[0].item.scale,
                "dimensions": [question.item.dimension for question in questions],
                "items": [question.group for question in questions],
            },
            prompt=self._system,
            examples=tuple(example.reply for example in examples),
            rejection=rejection,
            distinct=len(questions) == 1,
            follow_ups=self._expected_requests(questions, first_prompt)[1:],
        )

    def _interview(
        self, first_prompt: list[Message], questions: Sequence[ScaleQuestion], slot: str
    ) -> TurnByTurn | Callable[[int], Awaitable[str]]:
        async def answer(question: ScaleQuestion, turns: list[Message], attempt: int) -> str:
            reply = await self._teacher.ask(
                first_prompt[:-1] + turns, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS
            )
            reply = clean_reply(reply, self._role.character)
            await self._check_label(question, reply, attempt)
            return reply

        turns: list[Message | NextTurn] = []
        for question in questions:
            asked = Message(role="user", content=question.text)
            if len(questions) == 1:
                return partial(answer, question, [asked])
            requests = self._expected_requests([question], first_prompt)
            turns += [asked, NextTurn("assistant", partial(answer, question), requests)]
        return TurnByTurn(turns)

    async def _check_label(self, question: ScaleQuestion, reply: str, attempt: int) -> None:
        """Raise `Rejected` if a rater puts the reply on the wrong side of the user's label."""
        item = question.item
        label = self._label_of(question)
        if not label:
            return
        # The rater is told neither the label nor whose answer it is, so can only read the answer.
        names = [self._role.character.name, *self._role.character.aliases]
        masked = replace_whole_words(reply, names, "X")
        messages = self._role.messages(
            "personality_rating", item=item, question=question.text, answer=masked, explain=True
        )
        rating = await self._teacher.ask_json(
            messages,
            _rating_shape(item.lowest, item.highest),
            slot=question.group,
            attempt=attempt,
            max_tokens=_RATING_TOKENS,
        )
        score = dict(rating)["score"]
        middle = (item.lowest + item.highest) / 2
        contradicts = score < middle if label == "high" else score > middle
        if contradicts:
            detail = f"{item.dimension} is labelled {label}, but rated {score} of {item.highest}"
            raise Rejected(Rejection("contradicts_label", detail), reply)

    def _label_of(self, question: ScaleQuestion) -> str | None:
        return self._labels.get((question.item.scale, question.item.dimension))

    def _expected_requests(
        self, questions: Sequence[ScaleQuestion], like: list[Message]
    ) -> list[ExpectedRequest]:
        """An interview takes an answer to each question, and a rating of those with a label."""
        labelled = [question for question in questions if self._label_of(question)]
        return [ExpectedRequest(like, ANSWER_TOKENS)] * (len(questions) + len(labelled))


def _resolve_labels(
    key: str, by_scale: Mapping[str, Mapping[str, str]], items: Sequence[ScaleItem]
) -> _Labels:
    """Return one character's labels under the items' own spellings of scales and dimensions."""
    scales = dict.fromkeys(item.scale for item in items)
    labels = {}
    for typed_scale, by_dimension in by_scale.items():
        scale = resolve_name(key, "scale", typed_scale, scales)
        dimensions = dict.fromkeys(item.dimension for item in items if item.scale == scale)
        for typed, label in by_dimension.items():
            dimension = resolve_name(f"{key}.{typed_scale}", "dimension", typed, dimensions)
            labels[scale, dimension] = label
    return labels


@cache
def _rating_shape(lowest: int, highest: int) -> type[BaseModel]:
    return create_model("Rating", analysis=(str, ...), score=(int, Field(ge=lowest, le=highest)))


def _slot(questions: Sequence[ScaleQuestion]) -> str:
    return digest([question.group for question in questions])
