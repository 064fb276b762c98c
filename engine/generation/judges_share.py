"""The money that judging will need, guessed before there are samples to judge."""

from ...schemas.models import ModelSpec
from .stages import Generation

_ANSWER_TOKENS = 250, 90
_VERDICT_TOKENS = 600, 150


def judging_usd(generation: Generation) -> float:
    """Nothing for a job that has no student or candidate, since `run` would not judge it."""
    job, unseen = generation.inputs.job, generation.inputs.unseen
    spec = job.judge
    if not job.students and not spec.candidates:
        return 0
    held_out = sum(
        target * (1 if character.character_id in unseen else job.splits.test)
        for (character, _), target in generation.targets.items()
    )
    questions = min(held_out, spec.questions or held_out)
    answering = [each for each in spec.candidates.values() if isinstance(each, ModelSpec)]
    answering += [job.teacher] * spec.include_teacher
    compared = len(job.students) + len(spec.candidates) + spec.include_teacher
    verdicts = 2 * (min(questions, spec.sample) * compared + spec.checks) if spec.sample else 0
    answers = sum(model.price.of(*_ANSWER_TOKENS) for model in answering if model.price)
    price = (spec.model or job.teacher).price
    return questions * answers + (verdicts * price.of(*_VERDICT_TOKENS) if price else 0)
