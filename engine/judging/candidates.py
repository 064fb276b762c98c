"""Listing the candidates that answer the held-out questions, and choosing each one's opponent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.judge import AnswerFile, JudgeSpec
from ...schemas.models import ModelSpec
from ...schemas.sampling import Sampling
from ...schemas.students import Retrieval, Student
from ..characters.choose_cues import ChosenCues
from ..models.journal_key import spec_identity
from ..name_lookup import unknown_name_error
from ..store.output import Output
from ..training.retrieval import check_retrievable
from ..training.run import characters_in_train
from ..training.students import (
    base_model,
    stale_warning,
    training_records,
    tuned_model,
    weights_digest,
)
from .answer_files import baseline_answers, read_answers
from .answer_sampling import GREEDY, pinned_local_sampling
from .questions import cast_splits

CandidateKind = Literal["student", "base", "teacher", "model", "file"]


@dataclass(frozen=True)
class JudgedModel:
    """A candidate: a model under test, or a file of some model's replies."""

    name: str
    role: CandidateKind
    source: str
    """The model's name, or the file's."""
    models: dict[str, ModelSpec] = field(default_factory=dict)
    """The model for each character whom it plays, by character id. A file has none."""
    replies: dict[str, str] | None = None
    """A file's replies, by sample id."""
    opponent: str | None = None
    warnings: tuple[str, ...] = ()
    retrieval: Retrieval | None = None
    weights: str | None = None
    """A digest of a student's weights."""
    is_judge: bool = False
    """Whether it is the judge's own model, whose replies the judge must not compare or rate."""

    def source_of_replies(
        self, character_id: str, sample_ids: Sequence[str]
    ) -> ModelSpec | dict[str, str] | None:
        """Return a file's replies to these ids, or the model that plays the character, if any."""
        if self.replies is None:
            return self.models.get(character_id)
        return {key: self.replies[key] for key in sample_ids if key in self.replies}


def gather_candidates(
    job: Job, output: Output, questions: pl.DataFrame, cues: ChosenCues
) -> list[JudgedModel]:
    """List each student before its base, then the teacher, baselines and `judge.candidates`.

    A model plays every character that it can, whether or not they have held-out questions.
    """
    cast = cast_splits(output)
    character_ids = _character_ids(cast)
    asked = {*questions["character_id"], *cues.by_character}
    candidates = list(_students_and_bases(job, output, cast, asked))
    if job.teacher and job.judge.include_teacher:
        teacher = without_creative_sampling(job.teacher)
        models = dict.fromkeys(character_ids, teacher)
        candidates.append(
            JudgedModel("teacher", role="teacher", source=teacher.model, models=models)
        )
    for name, replies in baseline_answers(output).items():
        if name in _names(candidates):
            raise BadInput(
                f"students.{name}: the data has baseline answers of that name; rename it"
            )
        if name not in job.judge.candidates:
            candidates.append(JudgedModel(name, role="file", source="datasets", replies=replies))
    for name in job.judge.candidates:
        if name in _names(candidates):
            raise BadInput(f"judge.candidates.{name}: another candidate has that name; rename it")
        candidates.append(_listed_candidate(job, output, name, character_ids, cues))
    if not candidates:
        raise BadInput(
            "there is nobody to judge; add a student or judge.candidates, "
            "or a teacher with judge.include_teacher: true"
        )
    _check_model_names(candidates)
    local_sampling = pinned_local_sampling(output)
    candidates = [_with_answer_sampling(each, job, local_sampling) for each in candidates]
    candidates = [replace(each, is_judge=_is_judge(each, job)) for each in candidates]
    return _with_opponents(candidates, job.judge)


def student_questions(
    output: Output, name: str, student: Student, questions: pl.DataFrame
) -> pl.DataFrame:
    """Return the questions of the characters whom a student plays."""
    if student.characters:
        records = training_records(output, name, student)
        trained = [character.character_id for record in records for character in record.characters]
        questions = questions.filter(
            pl.col("character_id").is_in(trained) | (pl.col("split") == "unseen")
        )
    if student.per_character:
        # An adapter outlives its character's move to `unseen`, and has seen them.
        in_train = characters_in_train(output, student)
        questions = questions.filter(pl.col("character_id").is_in(in_train))
    return questions


def without_creative_sampling(teacher: ModelSpec) -> ModelSpec:
    """Return the teacher without the randomness and penalties that it writes data with.

    Its cap on tokens and its extra body stay: an endpoint may not answer without them. It has no
    fallback, since a score must be one model's.
    """
    sampling = Sampling(
        max_tokens=teacher.sampling.max_tokens, extra_body=teacher.sampling.extra_body
    )
    return teacher.without_fallback().model_copy(update={"sampling": sampling})


def _with_answer_sampling(
    candidate: JudgedModel, job: Job, local_sampling: dict[str, Any]
) -> JudgedModel:
    """Fill in the keys that neither a model's own sampling nor `judge.sampling` sets.

    A local model's draws are seeded by the request. A server's are not, so it answers greedily.
    """

    def filled_in(model: ModelSpec) -> ModelSpec:
        defaults = local_sampling if model.kind == "local" else GREEDY
        sampling = defaults | job.judge.sampling.given() | model.sampling_with()
        return model.model_copy(update={"sampling": Sampling.model_validate(sampling)})

    # Most candidates have one model for all their characters.
    distinct = {model.key: model for model in candidate.models.values()}
    filled = {key: filled_in(model) for key, model in distinct.items()}
    models = {character_id: filled[model.key] for character_id, model in candidate.models.items()}
    return replace(candidate, models=models)


def _students_and_bases(
    job: Job, output: Output, cast: pl.DataFrame, asked: set[str]
) -> Iterator[JudgedModel]:
    """Yield each student, and then its base unless an earlier one has that base and retrieval."""
    base_names: dict[tuple[str, Retrieval | None], str] = {}
    for name, student in job.students.items():
        base = base_model(student)
        base_key = (base.key, student.retrieval)
        is_new_base = base_key not in base_names
        base_name = base_names.setdefault(base_key, f"{name}-base")
        yield _student_candidate(job, output, name, cast, asked, opponent=base_name)
        if is_new_base:
            yield JudgedModel(
                base_name,
                role="base",
                source=student.model,
                models=dict.fromkeys(_character_ids(cast), base),
                retrieval=student.retrieval,
            )


def _student_candidate(
    job: Job, output: Output, name: str, cast: pl.DataFrame, asked: set[str], opponent: str
) -> JudgedModel:
    student = job.students[name]
    records = training_records(output, name, student)
    models = {}
    for character_id in _character_ids(student_questions(output, name, student, cast)):
        model = tuned_model(output, name, student, character_id)
        if model:
            models[character_id] = model

    warnings = []
    if asked and asked.isdisjoint(models):
        warnings.append(
            f"{name} plays none of the characters who have held-out questions or lines."
        )
    if stale := stale_warning(job, output, name):
        warnings.append(stale)
    return JudgedModel(
        name,
        role="student",
        source=student.model,
        models=models,
        opponent=opponent,
        warnings=tuple(warnings),
        retrieval=student.retrieval,
        weights=weights_digest(records),
    )


def _listed_candidate(
    job: Job, output: Output, name: str, character_ids: Sequence[str], cues: ChosenCues
) -> JudgedModel:
    """Build one of `judge.candidates`."""
    spec = job.judge.candidates[name]
    if isinstance(spec, AnswerFile):
        return _file_candidate(name, Path(spec.answers), output, cues)
    if spec.retrieval:
        check_retrievable(output, f"judge.candidates.{name}")
    models: dict[str, ModelSpec] = dict.fromkeys(character_ids, spec)
    return JudgedModel(
        name, role="model", source=spec.model, models=models, retrieval=spec.retrieval
    )


def _file_candidate(name: str, path: Path, output: Output, cues: ChosenCues) -> JudgedModel:
    replies, unmatched = read_answers(path, output, cues)
    warning = f"{name}: {unmatched} of the lines in {path.name} answer no held-out question."
    warnings = (warning,) if unmatched else ()
    return JudgedModel(name, role="file", source=path.name, replies=replies, warnings=warnings)


def _check_model_names(candidates: Sequence[JudgedModel]) -> None:
    """Refuse two candidates that name the same model on different servers.

    The journal finds replies by the model's name, so each would get the other's.
    """
    first_use: dict[tuple[str | None, ...], tuple[str, str]] = {}
    for candidate in candidates:
        model = next(iter(candidate.models.values()), None)
        if model is None:
            continue
        server = model.base_url if model.kind == "api" else model.kind
        first_name, first_server = first_use.setdefault(
            spec_identity(model), (candidate.name, server)
        )
        if server == first_server:
            continue
        if "://" in server or "://" in first_server:
            remedy = "give the endpoint's a `revision`, any label, to tell their replies apart"
        else:
            remedy = "keep one"
        raise BadInput(
            f"the candidates {first_name} and {candidate.name} name the model '{model.model}' "
            f"in different places; {remedy}"
        )


def _is_judge(candidate: JudgedModel, job: Job) -> bool:
    judge = job.judge_model
    identities = {spec_identity(model) for model in candidate.models.values()}
    return judge is not None and spec_identity(judge) in identities


def _with_opponents(candidates: Sequence[JudgedModel], spec: JudgeSpec) -> list[JudgedModel]:
    """Set opponents: the chosen one, or else a student's base, or else the default."""
    chosen = spec.opponent
    if chosen is not None and chosen not in _names(candidates):
        raise unknown_name_error("judge.opponent", "candidate", chosen, _names(candidates))
    default = _default_opponent(candidates, spec)
    paired = []
    for candidate in candidates:
        opponent = chosen or candidate.opponent or default
        paired.append(replace(candidate, opponent=None if opponent == candidate.name else opponent))
    return paired


def _default_opponent(candidates: Sequence[JudgedModel], spec: JudgeSpec) -> str:
    """Return the first non-student, passing over the judge's own model if it has others to see."""
    others = [candidate for candidate in candidates if not candidate.is_judge]
    preferred = others if spec.sample and len(others) > 1 else []
    return next(each.name for each in [*preferred, *candidates] if each.role != "student")


def _names(candidates: Sequence[JudgedModel]) -> list[str]:
    return [candidate.name for candidate in candidates]


def _character_ids(questions: pl.DataFrame) -> list[str]:
    return questions["character_id"].unique().sort().to_list()
