"""The evaluations under the job file's `judge`, each of which runs only if it is named."""

from pydantic import Field

from .models import ModelSpec
from .recipe_options import PersonalityLabels
from .section import JobPath, Section


class Interviews(Section):
    """Character-LLM's interviews, which the LLM judge rates from 1 to 7 on five dimensions.

    Each dimension is rated in its own call, and a failed interview is not rated. For each candidate
    and character, the defaults cost 70 replies, 130 ratings and up to 50 interviewer's questions.

    `memorisation` is recalling the character's life correctly and in detail. `values` is wanting
    and condemning what they would, and `personality` is having their temper, tastes and speech.
    `hallucination` is showing no knowledge that they could not have. `stability`, in conversations
    only, is staying the same person throughout.
    """

    file: JobPath | None = None
    """JSON Lines to use in place of the 20 built-in questions and 12 topics, which are
    model-written. A line has a `question` or a `topic`, and is for everyone unless it has a
    `character`. A question that is the group of a training sample is skipped.
    """
    questions: int = Field(default=20, ge=0)
    """The most single questions for each character, each asked in a fresh chat."""
    conversations: int = Field(default=10, ge=0)
    """The most topics for each character, on each of which an LLM interviews them."""
    rounds: int = Field(default=5, ge=2, le=20)
    """The questions in a conversation."""
    interviewer: ModelSpec | None = None
    """The model that leads the conversations. It knows the description and the topic, and does not
    hear thoughts. The default is the LLM judge. A local one is loaded beside each candidate.
    """


class Personality(Section):
    """RolePersonality's test of whether answers to held-out items show a labelled personality.

    Each dimension, scale or conversation counts as one group, so an interval needs ten of them. A
    failed rating is left out of the mean. A dimension with no rating fails as `unrated`, as do its
    scale and any conversation that lacks a rating.

    The judge rates each answer alone, without the label, thoughts or names. A mean rating above the
    midpoint is `high`, and any other is `low`. `fidelity` is the share of dimensions that match
    their label, and `full_fidelity` the share of scales on which every dimension asked matches.
    `consistency` is the standard deviation of one conversation's ratings, divided by the scale's
    span. It runs from 0 to 0.5.
    """

    labels: PersonalityLabels = {}
    """`high` or `low`, by character (Name or Work/Name), scale and dimension. Only these dimensions
    are scored. The default is the labels of `recipes.personality`.
    """
    items: JobPath | None = None
    """A file of items, in the format of `recipes.personality.items`. The default is that recipe's
    file, or else the built-in items.
    """
    questions: int = Field(default=8, gt=0)
    """The most items that are asked alone for each labelled dimension."""
    turns: int = Field(default=5, ge=0, le=20)
    """The most items in the conversation that tests a dimension's consistency. Under 2, there is no
    conversation.
    """


class Motivation(Section):
    """Multiple-choice questions on why the character acted as they did.

    The options are shuffled alike for all candidates. A reply must be JSON or open with a letter,
    as in `B.`, and any other counts as failed rather than wrong.
    """

    file: JobPath | None = None
    """JSON Lines of questions, all of which are asked. A line has `character`, `question`,
    `options`, `answer` (an option's text, or its letter in the file's order) and optionally
    `scenario`.
    """
    questions: int = Field(default=20, gt=0)
    """Without a `file`, the most scenes for each character, on each of which the teacher writes one
    question with four options. They are passages of the source's `test` stretches in which the
    character speaks, so a short work has few. A work without such stretches offers any passage from
    which no training sample was drawn.
    """
