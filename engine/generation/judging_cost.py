"""What judging will cost, estimated before there are samples to judge."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from ...schemas.job import Job
from ...schemas.judge import CandidateModel
from ...schemas.models import ModelSpec
from ...schemas.records import Character
from ..characters.choose_cues import choose_cues
from ..characters.player_pairs import pair_players, read_players
from ..models.cost import TYPICAL_SHARE_OF_CAP, Cost
from ..models.expected_reasoning import ExpectedReasoning
from ..models.journal_key import spec_identity
from ..store.tables import read_part
from ..text.words import estimate_tokens
from .pipeline import GenerationPipeline


class _Tokens(NamedTuple):
    """The typical size of one kind of request, without reasoning."""

    input: int
    output: int


class JudgingRequests(NamedTuple):
    """A number of requests of one kind, to one model."""

    model: ModelSpec
    number: float
    tokens: _Tokens


_ANSWER = _Tokens(250, 90)
_VERDICT = _Tokens(600, 150)
_INTERVIEW_TURN = _Tokens(500, 90)
_MOTIVATION_SCENE = _Tokens(1400, 200)
_MOTIVATION_WITH_SCENE = _Tokens(1400, 10)
_TOKENS_PER_EXAMPLE = 100
_PLAYER_LINE_TOKENS = 20
_PLAYER_PROMPT_TOKENS = 250
_TURNS_PER_SECRET = 12
_TURNS_PER_FACT = 5
# Each pair of replies is judged in both orders.
_VERDICTS_PER_COMPARISON = 2
_RATINGS_PER_QUESTION = 4
_RATINGS_PER_CONVERSATION = 5
# A rater is checked on pairs of known answers, unless too few are allowed to show anything.
_RATINGS_PER_CHECK = 2
_INTERVIEW_CHECKS = 15
_TRAIT_CHECKS = 12
_MIN_CHECKS = 10


def judging_cost(pipeline: GenerationPipeline, share: float = 1.0) -> Cost:
    """Estimate the cost of `judge`, or of a share of it. Students' own answers are left out.

    It is nothing for a job that `run` would not judge.
    """
    return Cost.sum(_costs(pipeline, share))


def judging_usd(pipeline: GenerationPipeline) -> float:
    """Return the money to set aside for judging: the cost of the models that have a price."""
    return sum(cost.usd or 0 for cost in _costs(pipeline, 1.0))


def _costs(pipeline: GenerationPipeline, share: float) -> list[Cost]:
    job = pipeline.inputs.job
    if not job.has_judging:
        return []
    answering: list[ModelSpec] = [
        model for model in job.judge.candidates.values() if isinstance(model, ModelSpec)
    ]
    if job.teacher and job.judge.include_teacher:
        answering.append(job.teacher)
    cast = [*pipeline.characters, *pipeline.inputs.imported.characters]
    all_requests = [
        *_comparison_requests(job, _held_out_samples(pipeline), answering),
        *_likeness_requests(pipeline, answering),
        *evaluation_requests(job, len(cast), answering),
        *_playtest_requests(job, cast, answering),
        *_fact_playtest_requests(pipeline, answering),
    ]
    reasoning = ExpectedReasoning(pipeline.inputs.output)
    return [_cost(requests, share, reasoning) for requests in all_requests]


def evaluation_requests(
    job: Job, characters: int, answering: list[ModelSpec]
) -> Iterator[JudgingRequests]:
    """Yield the evaluations' requests, as if every limit were reached.

    Students and their bases answer for nothing, but their answers are rated.
    """
    spec = job.judge
    judge = job.judge_model
    rated = _other_models(answering, judge)
    candidates = len(rated) + _students_and_bases(job)
    replies = 0
    ratings = 0
    checks = spec.checks if spec.checks >= _MIN_CHECKS else 0
    pairs = 0
    if spec.interviews and judge:
        interviews = spec.interviews
        turns = characters * interviews.conversations * interviews.rounds
        replies += characters * interviews.questions + turns
        ratings += characters * interviews.questions * _RATINGS_PER_QUESTION
        ratings += characters * interviews.conversations * _RATINGS_PER_CONVERSATION
        yield JudgingRequests(interviews.interviewer or judge, candidates * turns, _INTERVIEW_TURN)
        pairs += min(checks, _INTERVIEW_CHECKS)
    if spec.personality:
        pairs += min(checks, _TRAIT_CHECKS)
        labels = job.personality_labels.values()
        dimensions = sum(len(scale) for by_scale in labels for scale in by_scale.values())
        items = dimensions * (spec.personality.questions + spec.personality.turns)
        replies += items
        ratings += items
    if spec.motivation:
        questions = characters * spec.motivation.questions
        for model in answering:
            yield JudgingRequests(model, questions, _INTERVIEW_TURN)
        if job.teacher and not spec.motivation.file:
            yield JudgingRequests(job.teacher, questions, _MOTIVATION_SCENE)
        if judge and not spec.motivation.file:
            yield JudgingRequests(judge, min(checks, questions), _MOTIVATION_WITH_SCENE)
            yield JudgingRequests(judge, min(checks, questions), _ANSWER)
    for model in rated:
        yield JudgingRequests(model, replies, _INTERVIEW_TURN)
    if judge:
        yield JudgingRequests(judge, candidates * ratings, _VERDICT)
        yield JudgingRequests(judge, _RATINGS_PER_CHECK * pairs if candidates else 0, _ANSWER)


def _likeness_requests(
    pipeline: GenerationPipeline, answering: list[ModelSpec]
) -> Iterator[JudgingRequests]:
    """Yield the replies to the cues, each of which sends its stretch so far."""
    inputs = pipeline.inputs
    canon = [read_part(part).filter(split="canon") for part in inputs.cast.line_parts]
    if not canon:
        return
    works = {character: inputs.roster.works(character) for character in inputs.roster.chosen}
    cues = choose_cues(inputs.job, pl.concat(canon).lazy(), works, {}, inputs.lore)
    turn_tokens = sum(estimate_tokens(turn["content"]) for cue in cues for turn in cue.turns)
    tokens = _Tokens(_ANSWER.input + turn_tokens // max(len(cues), 1), _ANSWER.output)
    for model in answering:
        yield JudgingRequests(model, len(cues), tokens)


def _playtest_requests(
    job: Job, cast: Sequence[Character], answering: list[ModelSpec]
) -> Iterator[JudgingRequests]:
    """Yield the turns of the playtests, each of which sends the whole chat so far."""
    spec = job.judge.playtest
    if not spec:
        return
    candidates = len(answering) + _students_and_bases(job)
    for pair in pair_players(spec, read_players(spec), cast):
        mean_history = (pair.turns - 1) * (_PLAYER_LINE_TOKENS + _ANSWER.output) // 2
        for model in answering:
            tokens = _Tokens(_ANSWER.input + mean_history, _ANSWER.output)
            yield JudgingRequests(model, pair.turns, tokens)
        if spec.player_model and not pair.own:
            tokens = _Tokens(_PLAYER_PROMPT_TOKENS + mean_history, _PLAYER_LINE_TOKENS)
            yield JudgingRequests(spec.player_model, candidates * (pair.turns - 1), tokens)


def _fact_playtest_requests(
    pipeline: GenerationPipeline, answering: list[ModelSpec]
) -> Iterator[JudgingRequests]:
    """Yield the turns in which players fish for each secret, and ask for each other fact."""
    if not pipeline.inputs.job.judge.playtest:
        return
    turns = 0
    for knowledge in map(pipeline.inputs.knowledge, pipeline.characters):
        secrets = len(knowledge.secrets)
        turns += (
            secrets * _TURNS_PER_SECRET + (len(knowledge.own_facts) - secrets) * _TURNS_PER_FACT
        )
    for model in answering:
        yield JudgingRequests(model, turns, _INTERVIEW_TURN)


def _comparison_requests(
    job: Job, held_out: float, answering: list[ModelSpec]
) -> Iterator[JudgingRequests]:
    """Yield the answers to the held-out questions, and the verdicts on them."""
    spec = job.judge
    questions = min(held_out, spec.questions or held_out)
    for model in answering:
        yield JudgingRequests(model, questions, _ANSWER)

    judge = job.judge_model
    answer_files = sum(not isinstance(model, ModelSpec) for model in spec.candidates.values())
    candidates = len(_other_models(answering, judge)) + answer_files + _students_and_bases(job)
    judged = min(questions, spec.sample)
    if not judge or not judged or candidates < 2:
        return
    if spec.mode == "list":
        verdicts = judged + min(judged, spec.checks)
    else:
        # All but one candidate have an opponent.
        verdicts = _VERDICTS_PER_COMPARISON * judged * (candidates - 1)
    yield JudgingRequests(judge, verdicts + _VERDICTS_PER_COMPARISON * spec.checks, _VERDICT)


def _other_models(answering: list[ModelSpec], judge: ModelSpec | None) -> list[ModelSpec]:
    """Return the models that are not the judge's own, which it neither compares nor rates."""
    own = spec_identity(judge) if judge else None
    return [model for model in answering if spec_identity(model) != own]


def _students_and_bases(job: Job) -> int:
    return len(job.students) + len({student.model for student in job.students.values()})


def _held_out_samples(pipeline: GenerationPipeline) -> float:
    """Return the expected number of generated ones, plus the imported ones."""
    inputs = pipeline.inputs
    held_out = sum(
        pipeline.expected_samples(key)
        * (1 if key.character.character_id in inputs.unseen else inputs.job.splits.test)
        for key in pipeline.targets
    )
    for parts in inputs.imported.parts.values():
        for part in parts:
            rows = read_part(part, ["split", "reason"])
            held_out += len(rows.filter(pl.col("reason").is_null(), pl.col("split") != "train"))
    return held_out


def _cost(requests: JudgingRequests, share: float, reasoning: ExpectedReasoning) -> Cost:
    model, number, tokens = requests
    count = round(number * share)
    if not count:
        return Cost()
    input_tokens = tokens.input
    if isinstance(model, CandidateModel) and model.retrieval:
        input_tokens += model.retrieval.examples * _TOKENS_PER_EXAMPLE
    thinking = reasoning.of(model)
    output_cap = tokens.output / TYPICAL_SHARE_OF_CAP + thinking.room
    return Cost.of_tokens(
        model,
        requests=count,
        input_tokens=count * input_tokens,
        output_tokens=round(count * (tokens.output + thinking.tokens)),
        output_cap=round(count * output_cap),
        live=True,
    )
