"""The pieces of a prompt that several recipes use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from ...schemas.records import Message
from ..characters.examples import Example, ExampleRetriever
from ..characters.passages import Passage
from ..text.address import without_addressees
from .interface import Role
from .proportion import in_proportion

ANSWER_TOKENS = 256
"""The output cap for one reply of a character."""


class TeacherExamples(ExampleRetriever):
    """Retrieves examples that address nobody by name, or a teacher would call the stranger so."""

    def __init__(self, role: Role) -> None:
        super().__init__(role)
        self._names = role.index.name_words
        self._changed: dict[tuple[str, str], Example] = {}

    def retrieve(self, questions: Sequence[str], count: int, room: int) -> list[list[Example]]:
        """Return the examples for each question, as `ExampleRetriever` chooses them.

        The longest come first. They are retrieved most often, so more prompts start alike.
        """
        return [
            list(map(self._to_a_stranger, sorted(examples, key=lambda example: -example.tokens)))
            for examples in super().retrieve(questions, count, room)
        ]

    def _to_a_stranger(self, example: Example) -> Example:
        if example.line_ids not in self._changed:
            # A cue's "Aunt Augusta" would say who is speaking, too.
            cue, reply = (
                Message(role=turn["role"], content=without_addressees(turn["content"], self._names))
                for turn in example.turns
            )
            self._changed[example.line_ids] = replace(example, turns=(cue, reply))
        return self._changed[example.line_ids]


def chat_with_examples(system: str, examples: Sequence[Example], question: str) -> list[Message]:
    """Return a chat in which the examples are earlier turns, and the question is the last."""
    return [
        Message(role="system", content=system),
        *(turn for example in examples for turn in example.turns),
        Message(role="user", content=question),
    ]


def with_reminder(role: Role, question: str, passage: str = "") -> str:
    """Return the question with a reminder of the role. A small model follows what it read last."""
    number = int(role.draw("reminder", question) * 1000)
    return role.text("reminder", question=question, passage=passage, number=number)


def cycle_passages(
    role: Role, salt: str, passages: Sequence[Passage], train_size: float = 1
) -> Iterator[tuple[Passage, int]]:
    """Yield the passages in the character's own order, without end, each with its visit from 0.

    Those of `test` come in proportion. A train passage brings `train_size` times their samples.
    """
    ordered = sorted(passages, key=lambda passage: role.draw(salt, passage.name))
    test = [passage for passage in ordered if role.split(passage.name) == "test"]
    train = [passage for passage in ordered if role.split(passage.name) != "test"]
    return in_proportion(role, salt, _visits(train), _visits(test), train_size=train_size)


def _visits(passages: Sequence[Passage]) -> Iterator[tuple[Passage, int]]:
    if not passages:
        return
    for visit in count():
        for passage in passages:
            yield passage, visit
