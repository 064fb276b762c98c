"""The general instructions that RoleGPT asks: the user's file, or a pool that the teacher grows."""

from collections.abc import AsyncIterator
from functools import partial
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from ...schemas.errors import BadInput
from ...schemas.recipe_options import RoleGptOptions
from ..models.teacher import Teacher
from ..ready_made.chat_rows import read_task
from ..ready_made.row_files import is_text, numbered_rows, text_rows
from ..ready_made.turns import Row, content_text
from ..store.output import Output
from ..store.pins import pin_file
from ..text.encoding import read_text
from ..text.language import primary_language
from ..text.words import words
from .interface import Batch, Candidate, Instruction, QuestionPool, Role

_SHAPE = '{"instruction": "...", "input": "optional", "output": "optional"}'
_TEXT_FIELDS = ("input", "output", "translation_of")
_SEPARATOR_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
_TASKS_PER_REQUEST = 10
_TOKENS_PER_TASK = 150
_EXAMPLES_PER_REQUEST = 3


class Task(BaseModel):
    """A new instruction with its plain answer, as the teacher writes it."""

    question: str
    answer: str


async def write_instructions(
    role: Role, options: RoleGptOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield requests for new instructions without end, each shown a few of the starter's."""
    most = 1 if teacher.model.is_small else _TASKS_PER_REQUEST

    async def fetch(slot: str, number: int, attempt: int) -> list[Candidate]:
        draws = [role.draw(slot, index) for index in range(_EXAMPLES_PER_REQUEST)]
        examples = [role.pool[int(draw * len(role.pool))] for draw in draws]
        messages = role.messages("instructions", count=most, number=number, examples=examples)
        tasks = await teacher.ask_list(
            messages,
            Task,
            most=most,
            slot=slot,
            attempt=attempt,
            max_tokens=most * _TOKENS_PER_TASK,
        )
        return [Candidate(slot, task.question, task.answer) for task in tasks]

    for number in count():
        slot = f"call.{number}"
        yield Batch(slot, most, partial(fetch, slot, number))


def starter_instructions(output: Output, language: str) -> list[Instruction]:
    """Return the built-in instructions as this output pinned them, in English if need be."""
    path = Path(__file__).with_name(f"starter.{primary_language(language)}.jsonl")
    if not path.exists():
        path = path.with_name("starter.en.jsonl")
    with pin_file(output, path.name, path).as_local() as pinned:
        return read_instructions(pinned)


def read_instructions(path: Path) -> list[Instruction]:
    """Read any file of ready-made data, or else plain text with one instruction on each line."""
    text = read_text(path, "instructions") if is_text(path) else None
    rows = numbered_rows(path) if text is None else text_rows(path, text)
    if rows is None:
        instructions = _from_plain_lines(path, text or "")
    else:
        instructions = [_parse_instruction(row, f"{path}:{number}") for number, row in rows]
    if not instructions:
        raise BadInput(f"{path}: no instructions; give one a line, as text or as {_SHAPE}")
    return instructions


def _read_users_file(options: RoleGptOptions) -> list[Instruction] | None:
    return read_instructions(Path(options.instructions)) if options.instructions else None


def _from_plain_lines(path: Path, text: str) -> list[Instruction]:
    lines = [line.strip() for line in text.split("\n") if words(line)]
    separator = _SEPARATOR_BY_SUFFIX.get(path.suffix.lower())
    if separator and lines and all(separator in line for line in lines):
        raise BadInput(
            f"{path}:1: no `instruction` column; add a header such as `instruction,output`, "
            "or name the file .txt if each line is one instruction"
        )
    return [Instruction(line) for line in lines]


def _parse_instruction(row: Row, where: str) -> Instruction:
    fields = {key.lower(): value for key, value in row.items()}
    task = read_task(fields)
    if task is None or not words(task.instruction):
        raise BadInput(f"{where}: no instruction; write {_SHAPE}")
    if any(isinstance(fields.get(name), dict | list) for name in _TEXT_FIELDS):
        raise BadInput(f"{where}: `input`, `output` and `translation_of` must be text")
    return Instruction(
        text=f"{task.instruction.strip()}\n\n{task.input.strip()}".strip(),
        plain_answer=next(filter(None, map(str.strip, task.answers)), None),
        translation_of=content_text(fields.get("translation_of")).strip() or None,
    )


INSTRUCTION_POOL = QuestionPool(
    write_instructions,
    starter=starter_instructions,
    read_file=_read_users_file,
    step="instructions",
    exhausted_message="no more distinct instructions",
    exhausted_remedy="give more in `instructions`",
)
