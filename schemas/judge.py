"""The job file's `judge`."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from .evaluations import Interviews, Motivation, Personality
from .likeness import Likeness, LikenessOrSwitch
from .models import ModelSpec
from .playtest import Playtest
from .sampling import Sampling
from .section import CANDIDATE_NAME_PATTERN, JobPath, Section
from .students import RetrievalOrOff

_EVALUATIONS = ("interviews", "personality", "motivation", "playtest")
CandidateName = Annotated[str, Field(pattern=CANDIDATE_NAME_PATTERN)]


class AnswerFile(Section):
    """A candidate whose replies were made elsewhere."""

    answers: JobPath
    """A JSON Lines file. Each line has a `reply`, and names its question by `sample_id`, or by
    `character` and `question` (the last user turn). `export --format questions` lists the questions
    and the cues of likeness. One with no line counts as failed, with the reason `missing`.
    """


class CandidateModel(ModelSpec):
    """A model that answers the held-out questions as a candidate."""

    retrieval: RetrievalOrOff = None
    """Prompt it with retrieved examples in place of the system instruction, where `true` takes the
    defaults.
    """

    @cached_property
    def key(self) -> str:
        """As `ModelSpec.key`, and the same with or without retrieval."""
        # One loaded model serves both ways of asking, and judges too if it is the judge.
        return self.model_dump_json(exclude={"sampling", "extra_body", "size", "retrieval"})


def _parse_candidate(data: Any, info: ValidationInfo) -> Any:
    # The class is chosen here so that a mistake gets one message, not one for each in the union.
    if isinstance(data, CandidateModel | AnswerFile):
        return data
    if isinstance(data, ModelSpec):
        data = data.model_dump(exclude_unset=True)
    if isinstance(data, dict) and "answers" in data:
        return AnswerFile.model_validate(data, context=info.context)
    return CandidateModel.model_validate(data, context=info.context)


CandidateSpec = Annotated[CandidateModel | AnswerFile, BeforeValidator(_parse_candidate)]


class Rouge(Section):
    """How ROUGE-L is computed.

    On Latin script the scores equal those of `rouge-score` without stemming. Chinese (in either
    script) and Japanese are scored by character, so figures made with a word segmenter are not
    comparable. Other scripts are scored by word, and punctuation is ignored.
    """

    measure: Literal["f1", "recall"] = "f1"
    """Whether the score is ROUGE-L's F1 or its recall. Recall rewards longer replies."""
    reference: Literal["best", "first", "mean"] = "best"
    """How several references make one score: the best of their scores, the first reference's, or
    their mean.
    """


class JudgeSpec(Section):
    """Which candidates are judged, and how.

    Small samples widen an interval's percentiles, as Student's t does. For wins and ranks, an
    imagined group at each end of the scale joins the bootstrap's draws, so twenty wins of twenty is
    not certainty.

    To pass its check, the rater of interviews must put a made-up character's good reply above a
    faulty one, in 15 pairs, and a dimension can fail alone. That of personality must put plain
    answers on the right side of a scale, in 12 pairs. That of motivation must answer the teacher's
    questions better with the scene than without it and the names.

    Every figure has its number of questions (`n`) and of `groups`. With fewer than 10 groups an
    interval would be unreliable, so `low` and `high` are null and the table says `few groups`.
    `avg` needs 10 groups for each of its scores.
    """

    model: ModelSpec | None = None
    """The LLM judge, whose temperature is 0 unless it is set here. The default is the teacher. A
    job with neither gets only the other measures. It never compares or rates its own model.
    """
    candidates: dict[CandidateName, CandidateSpec] = {}
    """Further models, adapters, endpoints and answer files, by name, to judge beside the students
    and their base models.
    """
    include_teacher: bool = True
    """Whether the teacher is a candidate too. It answers in a draw of its own, which is none of the
    references, and without the retrieved examples that it wrote them with. Of its own sampling it
    keeps only `max_tokens` and `extra_body`.
    """
    sampling: Sampling = Sampling()
    """How candidates answer, where their own `sampling` does not say. `chat` uses it too. The
    default is 256 tokens, at temperature 0 on a server. A local model has temperature 0.7 and
    `dry_multiplier` 0.8, and in judging its draws are seeded. An output keeps the default that it
    was first judged with.
    """
    questions: int | None = Field(default=None, gt=0)
    """The most held-out questions to answer, drawn in proportion from each split and recipe. The
    default is all of them.
    """
    paraphrases: bool = True
    """Whether to leave out the `test` questions that paraphrase one in `train`: any character's for
    a general instruction, and otherwise the same character's. Only a chat's first question counts,
    and no real line's cue or question of under three words. `all-MiniLM-L6-v2` compares English,
    and `paraphrase-multilingual-MiniLM-L12-v2` other languages. They come from Hugging Face, or
    from folders of those names in the folder that the variable `ROLECAST_ENCODERS` names. They take
    90 MB and 480 MB.
    """
    rouge: Rouge = Rouge()
    """How ROUGE-L is computed."""
    sample: int = Field(default=500, ge=0)
    """How many of the answered questions the LLM judge sees. 0 turns its comparisons off."""
    checks: int = Field(default=40, ge=0)
    """The pairs of source lines that test the LLM judge. Lines with the character's name or a
    catchphrase, or that both speakers say, are not used. In `list` mode, it is also the number of
    lists that are shown again in reverse. It is also the most checks of each evaluation's rater,
    which gets none if this is under 10.
    """
    criteria: Literal["rolellm", "prompt_framework"] = "rolellm"
    """What the LLM judge looks for, in one verdict. `rolellm` is voice and knowledge.
    `prompt_framework` is conversation, acting and task response.
    """
    mode: Literal["pairwise", "list"] = "pairwise"
    """`pairwise` sets each candidate against its opponent in both orders, and gives its `win_rate`;
    a verdict that flips with the order is half a win. `list` ranks all replies to a question at
    once, shuffled, and gives `win_rate` (ranked first) and `mean_rank`; it needs a reply from every
    candidate.
    """
    opponent: str | None = None
    """The candidate that all others are compared with. By default each student is compared with its
    base model, and the other candidates with the first base, or without students with the first
    candidate. The judge's own model is passed over if the judge has two others to compare.
    """
    likeness: LikenessOrSwitch = Likeness()
    """Measure how near each candidate comes to the real lines that `splits.canon` holds out. It
    runs wherever there are some, unless this is `false`.
    """
    interviews: Interviews | None = None
    """Rate the candidates in interviews. It runs if the key is present, even with no value."""
    personality: Personality | None = None
    """Measure personality fidelity and consistency. It runs if the key is present, even with no
    value.
    """
    motivation: Motivation | None = None
    """Ask multiple-choice questions on motives. It runs if the key is present, even with no
    value.
    """
    playtest: Playtest | None = None
    """Let players chat with the candidates, and count the faults. It runs if the key is present,
    even with no value.
    """

    def models(self) -> list[ModelSpec]:
        """Return the judge, the candidates, the interviewer and the player, where named."""
        interviewer = self.interviews.interviewer if self.interviews else None
        player = self.playtest.player_model if self.playtest else None
        named = [self.model, *self.candidates.values(), interviewer, player]
        return [model for model in named if isinstance(model, ModelSpec)]

    @field_validator(*_EVALUATIONS, mode="before")
    @classmethod
    def _null_means_defaults(cls, data: Any) -> Any:
        return {} if data is None else data

    @model_validator(mode="after")
    def _refuse_fallbacks(self) -> Self:
        for model in self.models():
            if model.fallback:
                raise ValueError(
                    f"take `fallback` off {model.model}: its scores would mix two models"
                )
        return self

    @model_serializer(mode="wrap")
    def _omit_evaluations_that_are_off(self, serialize: Any) -> Any:
        # Read back, a null would turn the evaluation on.
        return {
            key: value
            for key, value in serialize(self).items()
            if value is not None or key not in _EVALUATIONS
        }
