"""RoleLLM's RoleGPT: general instructions, answered in the character's voice.

The teacher gets a system prompt, the character's nearest exchanges as real turns, and the
instruction. The plain answer is withheld, because seeing it weakens the voice. The options give
the alternatives that the paper compares with this.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, islice, repeat

from ...schemas.recipe_options import RoleGptOptions
from ...schemas.records import Message, Rejection
from ..characters.examples import Example
from ..models.teacher import Teacher
from ..text.words import estimate_tokens, question_group
from .instruction_pool import INSTRUCTION_POOL
from .interface import Batch, Candidate, ExpectedRequest, Instruction, Role, Traits
from .personas import Variety, card_lines, own_questions, read_variety
from .phrase_rate import PhraseRate, without_phrases
from .prompting import ANSWER_TOKENS, TeacherExamples, chat_with_examples, with_reminder
from .proportion import by_split

_FIRST_RETRIEVAL_BATCH = 8
_RETRIEVAL_BATCH = 128
# No more than a starter has, so that the order stays when the pool grows.
_ASKED_IN_PROPORTION = 200
_TYPICAL_QUESTION = "word " * 16
_TOO_LONG = Rejection("too_long", "raise teacher.context")


@Traits(
    evidence="examples",
    score="cus",
    pool=INSTRUCTION_POOL,
    templates=(
        "role_gpt",
        "role_gpt_few_shot",
        "role_gpt_plain_answer",
        "reminder",
        "instructions",
        "persona_questions",
        "card_lines",
    ),
    read_inputs=read_variety,
)
async def role_gpt(
    role: Role, options: RoleGptOptions, teacher: Teacher
) -> AsyncIterator[Candidate | Batch]:
    """Yield one candidate for each instruction of the pool.

    Unless the user gives the instructions, a persona is asked as many questions of their own.
    """
    variety = Variety() if options.instructions else Variety.of(role)
    answers = _Answers(role, options, teacher)
    general = answers.to_instructions(_in_order(role, options.shuffle, variety.shuffled))
    if not variety.from_description:
        for candidate in general:
            yield candidate
        return
    for number in count():
        batch = own_questions(role, teacher, number, answers.to_question, answers.typical_request)
        yield batch
        candidates = list(islice(general, batch.most))
        if not candidates:
            return
        for candidate in candidates:
            yield candidate


class _Answers:
    """Makes the candidates that have the teacher answer in one character's voice."""

    def __init__(self, role: Role, options: RoleGptOptions, teacher: Teacher) -> None:
        self._role = role
        self._options = options
        self._teacher = teacher
        self._example_count = 0 if options.prompting == "zero_shot" else options.examples
        self._card_lines = card_lines(role) if self._example_count else []
        self._system = self._render_system(role)
        self._phrase_rate = PhraseRate(role, teacher)
        self._room = teacher.room(ANSWER_TOKENS) - estimate_tokens(self._system)
        self._retriever = TeacherExamples(role)

    @property
    def typical_request(self) -> ExpectedRequest:
        """For `plan`: the request that answers a question which is not written yet."""
        _, messages = self._prompt(Instruction(_TYPICAL_QUESTION), self._retrieve_one(""))
        return ExpectedRequest(messages, ANSWER_TOKENS)

    def to_instructions(self, instructions: Iterator[Instruction]) -> Iterator[Candidate]:
        """Yield the candidate for each instruction."""
        # Most characters of a large cast need only the first few.
        sizes = chain([_FIRST_RETRIEVAL_BATCH], repeat(_RETRIEVAL_BATCH))
        while chunk := list(islice(instructions, next(sizes))):
            texts = [item.text for item in chunk]
            retrieved = self._retriever.retrieve(texts, self._example_count, self._room)
            for instruction, examples in zip(chunk, retrieved, strict=True):
                # Named before it is converted, an instruction has one slot in both Chinese scripts.
                slot = question_group(instruction.text)
                yield self._candidate(slot, instruction, examples, distinct=True)

    def to_question(self, slot: str, question: str) -> Candidate:
        """Return the candidate for a question that was written for this character."""
        examples = self._retrieve_one(question)
        return self._candidate(slot, Instruction(question), examples, distinct=False)

    def _render_system(self, role: Role) -> str:
        system = role.text("role_gpt")
        if self._card_lines:
            system += "\n" + role.text("card_lines", lines=self._card_lines)
        return system

    @cached_property
    def _plain_system(self) -> str:
        return self._render_system(without_phrases(self._role))

    def _retrieve_one(self, question: str) -> list[Example]:
        return self._retriever.retrieve([question], self._example_count, self._room)[0]

    def _candidate(
        self, slot: str, original: Instruction, retrieved: list[Example], *, distinct: bool
    ) -> Candidate:
        instruction = in_own_script(self._role, original)
        examples, messages = self._prompt(instruction, retrieved)

        async def answer(attempt: int) -> str:
            return await self._teacher.ask(
                messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS
            )

        return Candidate(
            slot,
            instruction.text,
            answer,
            group=_group_of(original),
            references=self._options.references,
            plain_answer=instruction.plain_answer,
            evidence=[line_id for example in examples or () for line_id in example.line_ids],
            prompt=messages[0]["content"],
            examples=(*(example.reply for example in examples or ()), *self._card_lines),
            rejection=_TOO_LONG if examples is None else None,
            distinct=distinct,
        )

    def _prompt(
        self, instruction: Instruction, retrieved: list[Example]
    ) -> tuple[list[Example] | None, list[Message]]:
        """Return the examples that fit, or None if not even the question does, and the prompt."""
        question = _question_for_teacher(self._role, self._options, self._teacher, instruction)
        question = self._role.knowledge.preface(instruction.text) + question
        room = self._room - estimate_tokens(question)
        examples = fitting_examples(retrieved, room)
        has_phrases = self._phrase_rate.includes(instruction.text)
        system = self._system if has_phrases else self._plain_system
        if self._options.prompting == "few_shot" and examples:
            pasted = self._role.text("role_gpt_few_shot", examples=examples, question=question)
            return examples, chat_with_examples(system, (), pasted)
        return examples if room >= 0 else None, chat_with_examples(system, examples, question)


def _in_order(role: Role, shuffle_all: bool, shuffle_first: bool) -> Iterator[Instruction]:
    """Yield the pool, with its first instructions in proportion to the splits."""

    def shuffled(instructions: Sequence[Instruction]) -> list[Instruction]:
        return sorted(instructions, key=lambda item: role.draw("role_gpt", item.text))

    pool = shuffled(role.pool) if shuffle_all else role.pool
    first = pool[:_ASKED_IN_PROPORTION]
    yield from by_split(role, "role_gpt", shuffled(first) if shuffle_first else first, _group_of)
    yield from pool[_ASKED_IN_PROPORTION:]


def _group_of(instruction: Instruction) -> str:
    return question_group(instruction.translation_of or instruction.text)


def in_own_script(role: Role, instruction: Instruction) -> Instruction:
    """Return the instruction in the character's Chinese script, if they speak Chinese."""
    if not role.chinese.is_chinese:
        return instruction
    plain_answer = instruction.plain_answer
    if plain_answer:
        plain_answer = role.chinese.convert(plain_answer)
    return Instruction(role.chinese.convert(instruction.text), plain_answer)


def _question_for_teacher(
    role: Role, options: RoleGptOptions, teacher: Teacher, instruction: Instruction
) -> str:
    if options.show_plain_answer and instruction.plain_answer:
        return role.text("role_gpt_plain_answer", instruction=instruction)
    if teacher.model.is_small:
        return with_reminder(role, instruction.text)
    return instruction.text


def fitting_examples(examples: list[Example], room: int) -> list[Example]:
    """Drop the last examples, where a plain answer or a reminder has taken their room."""
    while examples and sum(example.tokens for example in examples) > room:
        examples = examples[:-1]
    return examples
