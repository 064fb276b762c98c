"""RoleLLM's RoleGPT: general instructions, answered in the character's voice.

The teacher gets a system prompt, the character's nearest exchanges as real turns, and the
instruction. The plain answer is withheld, because seeing it weakens the voice. The options give
the alternatives that the paper compares with this.
"""

from collections.abc import AsyncIterator

from ...schemas.recipes import RoleGptOptions
from ...schemas.records import Rejection
from ..characters.examples import Example
from ..models.teacher import Teacher
from ..text.words import estimate_tokens, question_group
from .instruction_pool import INSTRUCTION_POOL
from .interface import Candidate, Instruction, Role, Traits
from .prompting import ANSWER_TOKENS, TeacherExamples, chat_with_examples, with_reminder
from .proportion import by_split

_RETRIEVAL_BATCH = 128
# No more than a starter has, so that the order stays when the pool grows.
_ASKED_IN_PROPORTION = 200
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
    ),
)
async def role_gpt(
    role: Role, options: RoleGptOptions, teacher: Teacher
) -> AsyncIterator[Candidate]:
    """Yield one candidate for each instruction of the pool."""
    system = role.text("role_gpt")
    room = teacher.room(ANSWER_TOKENS) - estimate_tokens(system)

    def candidate(original: Instruction, examples: list[Example]) -> Candidate:
        # Named before it is converted, an instruction has one split in both Chinese scripts.
        slot = question_group(original.text)
        instruction = _in_own_script(role, original)
        question = _question_for_teacher(role, options, teacher, instruction)
        room_for_examples = room - estimate_tokens(question)
        examples = _fitting(examples, room_for_examples)
        if options.prompting == "few_shot" and examples:
            pasted = role.text("role_gpt_few_shot", examples=examples, question=question)
            messages = chat_with_examples(system, (), pasted)
        else:
            messages = chat_with_examples(system, examples, question)

        async def answer(attempt: int) -> str:
            return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS)

        return Candidate(
            slot,
            instruction.text,
            answer,
            group=_group_of(original),
            references=options.references,
            plain_answer=instruction.plain_answer,
            evidence=[line_id for example in examples for line_id in example.line_ids],
            prompt=system,
            examples=tuple(example.reply for example in examples),
            rejection=_TOO_LONG if room_for_examples < 0 else None,
            distinct=True,
        )

    instructions = role.pool
    if options.shuffle:
        instructions = sorted(instructions, key=lambda item: role.draw("role_gpt", item.text))
    first = by_split(role, "role_gpt", instructions[:_ASKED_IN_PROPORTION], _group_of)
    instructions = [*first, *instructions[_ASKED_IN_PROPORTION:]]
    retriever = TeacherExamples(role)
    example_count = 0 if options.prompting == "zero_shot" else options.examples
    for start in range(0, len(instructions), _RETRIEVAL_BATCH):
        chunk = instructions[start : start + _RETRIEVAL_BATCH]
        retrieved = retriever.retrieve([item.text for item in chunk], example_count, room)
        for instruction, examples in zip(chunk, retrieved, strict=True):
            yield candidate(instruction, examples)


def _group_of(instruction: Instruction) -> str:
    return question_group(instruction.translation_of or instruction.text)


def _in_own_script(role: Role, instruction: Instruction) -> Instruction:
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


def _fitting(examples: list[Example], room: int) -> list[Example]:
    """A plain answer or a reminder takes room that the examples were chosen without."""
    while examples and sum(example.tokens for example in examples) > room:
        examples = examples[:-1]
    return examples
