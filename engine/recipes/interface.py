"""The public interface of recipes: what a recipe is given, what it yields, and what it declares.

A recipe is `async def recipe(role, options, teacher)`, an async generator of `Candidate`s and
`Batch`es. Its sequence must depend on its arguments alone and never on the target, because to
resume is to run it again. It may be endless: the shard stops asking when it has enough.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, get_args

import orjson

from ...schemas.records import Line, Message, Rejection, Split
from ..cast.roster import Roster
from ..characters.passages import Passage, passage_tokens, passages_of, stretch_of_group
from ..characters.system_prompt import render_system_prompt
from ..characters.view import CharacterView
from ..hashing import group_draw, uniform_hash
from ..lore.knowledge import Knowledge
from ..models.teacher import Teacher
from ..store.output import Output
from ..templates import Prompts
from ..text.language import language_to_ask_for
from ..text.words import first_sentences

_TYPICAL_LINES = 4
_TYPICAL_LINE_TOKENS = 50
_MIN_TYPICAL_LINE_LENGTH = 40

LORE_IDS = "lore_ids"
"""The key in a sample's `meta` for the lore that it rests on. If that changes, it is replaced."""

Answer = str | list[Message]
"""The character's reply to the question, or a whole conversation that ends on their turn.

A conversation may open with a system message, which is added to the student's system prompt.
"""


@dataclass(frozen=True, slots=True)
class ExpectedRequest:
    """A request that cannot be made until another's reply is there. `plan` prices it."""

    like: Sequence[Message]
    """Messages of about the length that it will have."""
    max_tokens: int
    by_helper: bool = False
    """Whether it goes to `teacher.helper`."""


@dataclass(frozen=True, slots=True)
class NextTurn:
    """A turn of a conversation that has still to be bought."""

    role: Literal["user", "assistant"]
    write: Callable[[list[Message], int], Awaitable[str]]
    """Buys its text, given the turns so far and the number of the attempt."""
    requests: Sequence[ExpectedRequest] = ()
    """The requests that `write` makes, for `plan`."""


@dataclass(frozen=True, slots=True)
class TurnByTurn:
    """A conversation in which each reply is filtered before the next turn is bought.

    Each turn has the recipe's `tries`. If one fails them all, the exchanges before it are kept,
    provided that there are two.
    """

    turns: Sequence[Message | NextTurn]

    def __post_init__(self) -> None:
        last = self.turns[-1] if self.turns else None
        if not (isinstance(last, NextTurn) and last.role == "assistant"):
            raise ValueError("turns must end on a NextTurn of the assistant")


@dataclass(frozen=True, slots=True)
class Candidate:
    """A proposed sample. Its question is checked for duplicates before its answer is bought."""

    slot: str
    """A name for it within the shard, made from its content rather than its position."""
    question: str
    answer: Answer | TurnByTurn | Callable[[int], Awaitable[Answer]]
    """The answer, or a function that buys one given the number of the attempt."""
    group: str | None = None
    """Samples of one group share a split. Left out, the question is its own group."""
    references: int = 1
    """The number of answers to collect if it is held out."""
    plain_answer: str | None = None
    """An answer in nobody's voice, for the RAW score."""
    evidence: Sequence[str] = ()
    """The ids of the source lines that it came from."""
    meta: dict[str, Any] = field(default_factory=dict)
    prompt: str = ""
    """The system prompt that the teacher was shown, so that filters can spot a copy."""
    examples: tuple[str, ...] = ()
    """The example replies that the teacher was shown, for the same reason."""
    rejection: Rejection | None = None
    """The recipe's own reason to turn it down."""
    distinct: bool = False
    """Skip the check for duplicate questions."""
    follow_ups: Sequence[ExpectedRequest] = ()
    """The requests that `answer` makes after its first, in order."""

    def __post_init__(self) -> None:
        # Raised here, a mistake has the recipe's own line, and comes before the answer is bought.
        texts = self.slot, self.question, self.group or "", self.plain_answer or "", *self.evidence
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("slot, question, group, plain_answer and evidence must be text")
        if self.references < 1:
            raise ValueError("references must be 1 or more")
        orjson.dumps(self.meta)


@dataclass(frozen=True, slots=True)
class Batch:
    """Up to `most` candidates that one purchase brings. It is bought only if they are needed."""

    slot: str
    most: int
    fetch: Callable[[int], Awaitable[Sequence[Candidate]]]
    """Given the number of the attempt. If it raises `Rejected`, it is tried again."""
    follow_ups: Sequence[ExpectedRequest] = ()
    """The requests that `fetch` makes after its first, in order."""
    answer_requests: Sequence[ExpectedRequest] = ()
    """The requests that answering its candidates will take."""

    def __post_init__(self) -> None:
        # Such batches would count towards neither target nor patience, and be bought without end.
        if self.most < 1:
            raise ValueError("most must be 1 or more")


@dataclass(frozen=True, slots=True)
class Instruction:
    """A question that any character can be asked: one entry of a `QuestionPool`."""

    text: str
    plain_answer: str | None = None
    translation_of: str | None = None
    """The instruction that it stands for in another language, and whose split it shares."""


@dataclass(frozen=True, kw_only=True)
class Role(CharacterView):
    """The character that a recipe writes for, with all that the recipe may draw on."""

    prompts: Prompts
    seed: int = 0
    test_share: float = 0
    unseen: bool = False
    """Whether the character is held out of training altogether."""
    left_out: frozenset[str] = frozenset()
    """The ids of the unseen characters' speeches, which `script` lacks."""
    evidence_is_examples: bool = False
    """Whether the recipe's `evidence` trait is `examples`."""
    pool: Sequence[Instruction] = ()
    """The questions of the recipe's `QuestionPool`. The list grows at its end when it runs out."""
    inputs: Any = None
    """What the recipe's `read_inputs` trait gave for this character."""
    later_lines: Sequence[Line] = ()
    """The lines after the character's chapter, which only questions that puzzle them may use."""

    def draw(self, *parts: object) -> float:
        """Return a number in [0, 1) that is fixed by the seed, the character and the parts."""
        return uniform_hash(self.seed, self.character.character_id, *parts)

    def split(self, group: str, evidence: Sequence[str] = ()) -> Split:
        """Return the split of this character's sample in a group.

        It is that of the lines which the sample rests on, or which its group names as a stretch
        or a passage. Lines of both splits make it `train`. Without lines, the group's is drawn.
        """
        if self.unseen:
            return "unseen"
        names = [stretch_of_group(group), *(() if self.evidence_is_examples else evidence)]
        known = self.index.splits
        splits = {known[name] for name in names if name in known}
        is_test = splits == {"test"} if splits else group_draw(self.seed, group) < self.test_share
        return "test" if is_test else "train"

    def passages(
        self, teacher: Teacher, *, words: int | None = None, max_tokens: int = 256
    ) -> list[Passage]:
        """Return the character's passages, cut to fit a prompt beside a reply of `max_tokens`."""
        return passages_of(self, passage_tokens(words, teacher, max_tokens))

    def text(self, template: str, /, **values: Any) -> str:
        """Render a template in the character's language. It is also given `character`."""
        return self._prompts.text(template, self.character.language, **self._values, **values)

    def messages(self, template: str, /, **values: Any) -> list[Message]:
        """Render a template as a chat, as `text` does."""
        return self._prompts.messages(template, self.character.language, **self._values, **values)

    @cached_property
    def system_prompt(self) -> str:
        """The character's system prompt, as their student gets it."""
        return render_system_prompt(self.character, self.prompts)

    @cached_property
    def typical_lines(self) -> list[str]:
        """A few of the character's speeches, for prompts that have no question to retrieve by."""
        speeches = sorted(
            self.train_speeches,
            key=lambda line: (
                len(line.text) < _MIN_TYPICAL_LINE_LENGTH,
                self.draw("line", line.line_id),
            ),
        )
        chosen = speeches[:_TYPICAL_LINES]
        return [first_sentences(line.text, _TYPICAL_LINE_TOKENS) for line in chosen]

    @cached_property
    def _prompts(self) -> Prompts:
        return self.prompts.in_script(self.chinese)

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {
            "character": self.character,
            "traditional": self.chinese.traditional,
            "write_in": language_to_ask_for(self.character.language, self.foreign),
            "foreign_lines": self.typical_lines if self.foreign else [],
        }


Recipe = Callable[[Role, Any, Any], AsyncIterator[Candidate | Batch]]
"""It is given a `Teacher`, or None if its options need none and the job has none."""
_AnyRecipe = TypeVar("_AnyRecipe", bound=Recipe)

EvidenceKind = Literal["passage", "examples"]
ScoreName = Literal["cus", "spe", "other"]


@dataclass(frozen=True)
class QuestionPool:
    """Questions that are written once for each language, and put to all its characters.

    The pool is filled to the recipe's largest target, and further if rejects use it up.
    """

    write: Recipe
    """Yields the questions with plain answers. Its role is an assistant with no script."""
    starter: Callable[[Output, str], list[Instruction]] | None = None
    """Given the output and a language, returns the questions that the pool starts with."""
    read_file: Callable[[Any], list[Instruction] | None] | None = None
    """Given the options, returns the user's own questions, if any. They are then the whole pool."""
    step: str | None = None
    """Its name in the journal and the plan. Left out, the recipe's name and `.pool`."""
    exhausted_message: str = "the pool has no more distinct questions"
    """Why a character fell short of the target, if the pool ran out."""
    exhausted_remedy: str = ""
    """What the user can do about that."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the other stages need to know about a recipe. Use it as the recipe's decorator."""

    evidence: EvidenceKind | None = None
    """What its samples' `evidence` is.

    `passage`: the lines that a sample asks about, and whose split it has. `examples`: train lines
    that only showed the teacher a style. Left out, the lines decide the split too.
    """
    score: ScoreName = "other"
    """The ROUGE-L score that its held-out samples count towards.

    `cus` is style, and also feeds RAW where there is a plain answer. `spe` is knowledge, for which
    the LLM judge is shown the reference.
    """
    pool: QuestionPool | None = None
    """Work that all characters share, which the recipe finds in `role.pool`."""
    templates: tuple[str, ...] | None = None
    """The templates that it renders. The user's edit of one replaces its kept samples.

    Left out, an edit of any template that could be a recipe's does.
    """
    uses_teacher: bool = True
    """If not, the `teacher` column of its samples is empty."""
    real_lines: bool = False
    """Its replies are the source's own lines, though a teacher may write the rest.

    The filters for a model's faults, such as a pasted line, then pass them.
    """
    only_talk: bool = False
    """Nothing that it asks calls for an assistant's phrases, code or lists, which are rejected."""
    standalone_questions: bool = True
    """Whether each user turn is a question in itself, which `train` must not share with `test`.

    If not, as with "Why?" in a chat, only all of a sample's user turns together are compared.
    """
    read_inputs: Callable[[Any, Roster, Output], Mapping[str, Any]] | None = None
    """Reads and checks what the options name, before anything is spent. Returns `role.inputs`
    by character id."""
    most_samples: Callable[[Knowledge], int | None] | None = None
    """Given what a character knows, returns any cap on their target. With 0 they are left out."""

    def __post_init__(self) -> None:
        if self.evidence not in (None, *get_args(EvidenceKind)):
            raise ValueError(f"evidence is 'passage' or 'examples', not {self.evidence!r}")
        if self.score not in get_args(ScoreName):
            raise ValueError(f"score is 'cus', 'spe' or 'other', not {self.score!r}")
        if not isinstance(self.pool, QuestionPool | None):
            raise TypeError("pool must be a QuestionPool")

    @property
    def replies_by_model(self) -> bool:
        """Whether a model writes the character's turns. If not, they are lines of the source."""
        return self.uses_teacher and not self.real_lines

    def __call__(self, recipe: _AnyRecipe) -> _AnyRecipe:
        vars(recipe)["traits"] = self
        return recipe
