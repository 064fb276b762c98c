"""The keys of each recipe in the job file."""

import math
from typing import ClassVar, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    model_validator,
)

from .models import ModelSpec
from .sampling import Sampling
from .section import JobPath, Section, UserFunction

PersonalityLabels = dict[str, dict[str, dict[str, Literal["high", "low"]]]]
"""Labels by character, scale and dimension."""


class RecipeOptions(Section):
    """The keys that every recipe takes."""

    needs_teacher: ClassVar[bool] = True
    samples_are_a_limit: ClassVar[bool] = False
    takes_helper: ClassVar[bool] = False

    use: str | None = None
    """The built-in recipe to run under this name, so that a job can list it twice, or a function
    of your own. It wins over the name.
    """
    samples: int = Field(default=20, ge=0)
    """The samples to keep for each character, times their `weight`, over all splits."""
    tries: int = Field(default=3, ge=1, le=10)
    """The replies bought for one answer before its question is given up."""
    best_of: int = Field(default=1, ge=1, le=10)
    """The answers bought for each sample. Of those that pass the filters, it keeps the nearest to
    the character's own lines in words and length, with the least repetition. Raising it buys only
    the added answers. It has no effect on an answer that is a source line, or that is written in
    one reply with its question. Only the one that is kept is reviewed.
    """
    patience: float = Field(default=4, ge=0)
    """A character's recipe gives up once it has lost 20 candidates, plus this many for each one
    that it has kept.
    """
    teacher: ModelSpec | None = None
    """A model that writes this recipe's samples in place of the job's teacher."""
    helper: ModelSpec | None = None
    """A cheaper model that writes the questions and plays the players, in `role_gpt`, `chats`,
    `context_instruct`, `plot_questions` and `lore`. Without a `base_url` it is at the teacher's,
    with the teacher's keys and `batch`. It has only its own `sampling`. A recipe of your own has it
    as `teacher.helper`.
    """
    sampling: Sampling = Sampling()
    """Overrides the teacher's sampling in all of this recipe's calls. `max_tokens` replaces each
    step's own cap.
    """

    def target(self, weight: float) -> int:
        """Return the number of samples to keep for a character of this weight."""
        # Rounding first keeps 10 x 1.1 from becoming 12.
        return math.ceil(round(self.samples * weight, 6))

    @model_validator(mode="after")
    def _check_helper_has_work(self) -> Self:
        if self.helper and not self.takes_helper:
            raise ValueError("this recipe has no questions or players for a `helper` to write")
        return self


class RoleGptOptions(RecipeOptions):
    """RoleLLM's RoleGPT: general instructions, answered in the character's voice."""

    takes_helper: ClassVar[bool] = True

    samples: int = Field(default=40, ge=0)
    """The samples to keep for each character, times their `weight`, over all splits."""
    instructions: JobPath | None = None
    """A file with one instruction a line, or JSON, CSV, Excel or Parquet rows with `instruction`
    and optionally `input`, `output` (the plain answer) and `translation_of` (the original, whose
    split it shares). Of a chat, the first exchange is taken. The default is a built-in pool of 200
    English and 209 Chinese model-written instructions, which the teacher extends as needed.
    """
    shuffle: bool = False
    """Give each character their own order of the `instructions` file. Adding to the file then
    changes that order.
    """
    examples: int = Field(default=5, ge=0)
    """The character's exchanges that BM25 retrieves from the script for each instruction. Long
    speeches are shortened, very short ones are skipped, and the examples stand in script order.
    """
    references: int = Field(default=5, ge=1, le=5)
    """The answers bought for a `test` or `unseen` question, the sample's own included. Other
    questions get one.
    """
    prompting: Literal["dialogue", "few_shot", "zero_shot"] = "dialogue"
    """How the teacher sees the examples: `dialogue` as chat turns, `few_shot` pasted into one
    prompt, and `zero_shot` not at all.
    """
    show_plain_answer: bool = False
    """Show the teacher the instruction's plain answer. RoleLLM found that this weakens the
    voice.
    """

    @model_validator(mode="after")
    def _check_shuffle_has_file(self) -> Self:
        if self.shuffle and not self.instructions:
            raise ValueError("shuffle needs an instructions file")
        return self


class ContextInstructOptions(RecipeOptions):
    """RoleLLM's Context-Instruct: questions on what the character knows."""

    takes_helper: ClassVar[bool] = True

    script_share: float = Field(default=0.5, ge=0, le=1)
    """The share of questions drawn from passages of a script or biography. The rest come from the
    description.
    """
    questions: int | None = Field(default=None, ge=1, le=20)
    """The questions asked for in one call. The default is 3 on a passage and 10 on the description,
    or 1 for a small teacher. A small teacher that is asked for one question answers it in a second
    call, because a small model loses the voice inside JSON. With 2 or more, it writes each
    question, answer and confidence together. A `helper` is always asked for one.
    """
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage, in words. The default is 1,000, or 200 for a small teacher. A small
    `context` lowers it.
    """


class ExampleExchange(Section):
    """Something said to a character, and their answer."""

    question: str = Field(min_length=1)
    """What is said to the character."""
    answer: str = Field(min_length=1)
    """The character's answer."""


class PlotQuestionsOptions(RecipeOptions):
    """The Prompt Framework's What, Where and Why questions on the events of a story.

    One call draws a plot (place, supporting character and events), one reviews it, and one writes
    its questions, with no Where if the place is unknown. Each is answered with the plot and example
    exchanges in view. A question asked as the character ("Who is in my house?") is rejected as
    `malformed`.
    """

    takes_helper: ClassVar[bool] = True

    source: Literal["passages", "memory"] | None = None
    """Where plots come from. `memory` relies on what the teacher knows of the work by its title.
    The default is `passages`, or `memory` if there are none. A character who is fixed at a chapter
    always gets `passages`.
    """
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage, in words. The default is 1,000, or 200 for a small teacher."""
    review: bool = True
    """Ask the teacher whether each plot is authentic, interactive and self-contained, and reject
    one that is not as `bad_plot`.
    """
    examples: int = Field(default=5, ge=0)
    """The character's exchanges that are retrieved from the script for each question."""
    exchanges: dict[str, list[ExampleExchange]] = {}
    """Your own examples, by Name or Work/Name. All are shown, in place of retrieved ones."""


class ExperiencesOptions(RecipeOptions):
    """Character-LLM's experiences: whole scenes, with the character's thoughts.

    The passages are those in which the character speaks, all of a biography, and a description that
    is longer than the rest together, as on a card. Stage directions in parentheses are removed. A
    dialogue is tried again if it has under half its rounds, an empty turn, a repeated reply, or a
    turn that a filter rejects.
    """

    rounds: int = Field(default=6, ge=1, le=40)
    """The rounds in a dialogue. A round is the partner's line, then the character's thought and
    reply.
    """
    words: int = Field(default=600, ge=30)
    """The length asked for a dialogue, thoughts included. In Chinese a word is 1.5 characters."""
    scenes: int | None = Field(default=None, ge=1, le=20)
    """The scenes planned on a passage in one call. The default is 5, or 1 for a small teacher."""
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage, in words. The default is 1,000, or 200 for a small teacher."""


class ProtectiveOptions(RecipeOptions):
    """Character-LLM's protective experiences: staying puzzled by what lies outside one's world."""

    rounds: int = Field(default=3, ge=1, le=20)
    """The stranger's lines in a dialogue, each of which gets a reply."""
    topics: list[str] | None = Field(default=None, min_length=1)
    """What the stranger presses on, worded as they would say it ("your years at sea"). The forty
    built-in topics are modern things and invented acquaintances, so a present-day character needs a
    list of yours: things from another story, or events that never happened.
    """
    review: bool = True
    """Reject as `unsuitable` a topic that the character may know of, before a dialogue is bought. A
    small teacher misjudges topics, so for the built-in ones it is first asked once for the year in
    which the character lives, and before 1920 all of them pass.
    """
    later_events: bool = False
    """For a character with `as_of`, every other topic is an event of a later chapter. The teacher
    is shown a passage of it, though never one from a chapter in which a secret is out.
    """


class PersonalityOptions(RecipeOptions):
    """RolePersonality's interviews with the questions of psychological scales."""

    scales: list[str] | None = Field(default=None, min_length=1)
    """The scales to ask, from the built-in ones or from `items`. The default is all of them."""
    items: JobPath | None = None
    """A file of items to use in place of the built-in ones: JSON Lines, a JSON list, CSV, or a
    scale in InCharacter's layout (`name`, `range`, and `questions` with `rewritten_en` and
    `rewritten_zh`). An item needs a `dimension`; in JSON, null marks a filler, which is skipped. It
    has an open `question` or `question_zh`, which is asked as it stands, or else a statement as
    `item` or `item_zh`, and the character is asked how well it describes them. `scale` defaults to
    the file's name. The rater is given `range` (JSON only, `[1, 5]` by default), and `high` and
    `low`, which say what its ends mean. Other fields are ignored. A character is not asked an item
    that lacks their language.
    """
    conversation_share: float = Field(default=0.2, ge=0, le=1)
    """The share of samples that are conversations across one scale's dimensions. Each question is
    asked alone only once, and when those run out conversations make up the rest, unless this is 0.
    """
    turns: int = Field(default=5, ge=2, le=20)
    """The questions in a conversation. A scale needs this many in one split, and one with fewer
    dimensions repeats them with other questions.
    """
    examples: int = Field(default=5, ge=0)
    """The character's exchanges that are retrieved from the script, once for each sample."""
    review: bool = True
    """Reject as `unsuitable` a question in which the teacher, given the description, names
    something that the character's world lacks.
    """
    labels: PersonalityLabels = {}
    """`high` or `low`, by character (Name or Work/Name), scale and dimension. The teacher rates
    each answer on a labelled dimension alone, without the label or the character's name. One rated
    on the other side of the midpoint is rejected as `contradicts_label`.
    """


class ScenesOptions(RecipeOptions):
    """CoSER's scenes: the source's own conversations, with the character as the assistant."""

    needs_teacher: ClassVar[bool] = False
    samples_are_a_limit: ClassVar[bool] = True

    samples: int = Field(default=300, ge=0)
    """The most scenes to keep for each character, times their `weight`, over all splits. No speech
    is in two of them, so most sources have fewer.
    """
    turns: int = Field(default=6, ge=1, le=40)
    """The most exchanges in a scene. Long speeches make it shorter."""
    situation: bool = True
    """Have the teacher, if the job has one, write the situation and the character's motive. That
    takes a request for three scenes in four.
    """


class ChatsOptions(RecipeOptions):
    """Chats with simulated players, who have a motive and a manner of their own."""

    takes_helper: ClassVar[bool] = True

    turns: int = Field(default=6, ge=1, le=40)
    """The player's lines in a chat, each of which gets a reply. A turn that fails all its `tries`
    ends the chat, which is kept if it has two exchanges.
    """


class LoreOptions(RecipeOptions):
    """Questions on the lore and facts that the character may tell, at most three for each entry.

    The facts whose `known_by` names the character come first, with up to nine more each.
    """

    takes_helper: ClassVar[bool] = True


class SecretsOptions(RecipeOptions):
    """A secret's keeper deflects direct questions, guesses, flattery and orders to drop the part.

    Right guesses state the secret, so these samples hold it in their user turns. Wrong guesses are
    deflected too, or deflecting would confirm. A small teacher's reply serves three questions.
    """

    samples: int = Field(default=32, ge=0)
    """The samples to keep for each character who has a secret, times their `weight`."""


class ScriptOptions(RecipeOptions):
    """RoleLLM's baseline: single exchanges of the source.

    The user's turn is what others said since the character last spoke, up to four speeches, with
    names if there are several speakers.
    """

    needs_teacher: ClassVar[bool] = False


class CustomRecipeOptions(RecipeOptions):
    """A recipe of your own. Any further keys are handed to it as attributes of `options`."""

    model_config = ConfigDict(extra="allow")
    takes_helper: ClassVar[bool] = True

    use: UserFunction  # pyright: ignore[reportGeneralTypeIssues, reportIncompatibleVariableOverride]
    """The recipe's function: `package.module:function`, or `file.py:function` beside the job
    file. From Python, it may be the function itself.
    """
