"""Dividing the answering and the comparing into shards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ...schemas.records import Character
from ...schemas.sampling import Sampling
from ..characters.published import read_characters
from ..hashing import digest, uniform_hash
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..templates import Prompts
from .answering import AnswerShard
from .candidates import JudgedModel, without_creative_sampling
from .llm_judge import MAX_REPLIES
from .pairwise import ComparisonShard, JudgeConfig
from .questions import ids_by_character


def answer_shards(
    job: Job, candidates: Sequence[JudgedModel], questions: pl.DataFrame, folder: StoragePath
) -> Iterator[AnswerShard]:
    """Yield a shard for each candidate and each of its characters who has held-out questions."""
    sample_ids_by_character = ids_by_character(questions)
    for candidate in candidates:
        for character_id, sample_ids in sample_ids_by_character.items():
            source = candidate.source_of_replies(character_id, sample_ids)
            if source is None:
                continue
            yield AnswerShard(
                candidate=candidate.name,
                character_id=character_id,
                sample_ids=sample_ids,
                source=source,
                retrieval=candidate.retrieval,
                rouge=job.judge.rouge,
                part=folder / f"answers-{digest(candidate.name, character_id)}.parquet",
            )


def comparison_shards(
    job: Job,
    output: Output,
    answers: Sequence[AnswerShard],
    candidates: Sequence[JudgedModel],
    questions: pl.DataFrame,
    folder: StoragePath,
) -> list[ComparisonShard]:
    """Return a shard for each character, or none if the judge is off or has nothing to compare."""
    spec = job.judge
    model = judge_model(job)
    if not model and spec.sample and "sample" in spec.model_fields_set:
        raise BadInput("judge.sample: the job has no teacher to be the judge; name judge.model")
    opponents = _judged_opponents(candidates)
    has_contest = len(opponents) > 1 if spec.mode == "list" else any(opponents.values())
    if not model or not spec.sample or not has_contest:
        return []
    if spec.mode == "list" and len(opponents) > MAX_REPLIES:
        raise BadInput(f"judge.mode: a list holds {MAX_REPLIES} candidates at most; use pairwise")
    prompts = Prompts.load(output, job.prompts)
    config = JudgeConfig(
        model=model, spec=spec, prompts=prompts, seed=job.seed, opponents=opponents
    )
    judged_questions = questions.filter(pl.col("place") < spec.sample)
    sample_ids = ids_by_character(judged_questions)
    reversed_lists = Counter(judged_questions.filter(pl.col("place") < spec.checks)["character_id"])
    characters = [
        character for character in read_characters(output) if character.character_id in sample_ids
    ]
    line_checks = _distribute_checks(characters, spec.checks, job.seed)
    answers = [answer for answer in answers if answer.candidate in opponents]
    shards = []
    for character in characters:
        character_id = character.character_id
        shard = ComparisonShard(
            config=config,
            character=character,
            sample_ids=sample_ids[character_id],
            reversed_lists=reversed_lists[character_id],
            line_checks=line_checks[character_id],
            answer_parts=[answer.part for answer in answers if answer.character_id == character_id],
            part=folder / f"verdicts-{digest(character_id)}.parquet",
        )
        shards.append(shard)
    return shards


def judge_model(job: Job) -> ModelSpec | None:
    """Return `judge.model` or else the teacher, greedy by default.

    A job on ready-made data may name neither, and then has no judge.
    """
    if job.judge.model:
        model = job.judge.model
    elif job.teacher:
        model = without_creative_sampling(job.teacher)
    else:
        return None
    sampling = Sampling.model_validate({"temperature": 0} | model.sampling_with())
    return model.model_copy(update={"sampling": sampling})


def _judged_opponents(candidates: Sequence[JudgedModel]) -> dict[str, str | None]:
    """Return each candidate's opponent, with the judge's own model on neither side."""
    judged = {each.name: each.opponent for each in candidates if not each.is_judge}
    return {name: opponent if opponent in judged else None for name, opponent in judged.items()}


def _distribute_checks(characters: Sequence[Character], checks: int, seed: int) -> Counter[str]:
    """Spread the own-line checks evenly over the characters who have lines in a source."""
    with_lines = [character.character_id for character in characters if character.speeches]
    with_lines.sort(key=lambda character_id: uniform_hash(seed, "checks", character_id))
    return Counter(islice(cycle(with_lines), checks))
