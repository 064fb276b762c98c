"""The arguments and help of `rolecast judge`."""

from ..job_file import load_job
from ..judge import judge
from .options import JobFile, Overrides, SameModel


def judge_command(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Score students and other candidates, and give a verdict on each.

    A second run loads no model, and local models are loaded one after another. Students with the
    same base and `retrieval` share the first one's base. A student that is out of date gets a
    warning, and one whose `model` or `revision` has changed is refused.

    Before anything is bought, it checks your files and labels. In playtests and further
    evaluations, a character who is kept out of training is reported under `unseen`, and the rest
    under `test`.

    In `OUT/summary.json`, `verdict` has each candidate's sentences, one a line, and `outcomes` its
    outcome. `partial`, `questions`, `rouge`, `warnings` and `notes` say how far the run came, how
    it scored, and what it left out. `run` is the `judge` run that last changed the results, and
    `samples_run` the `generate` run whose tables it judged. `characters` has names by id, and
    `candidates` each one's role, source, opponent, sampling, retrieval and digest of `weights`.

    Each of `figures` and `differences` has `candidate`, `opponent`, `split`, `recipe` and
    `character_id` (null means all), `metric`, `mean`, `low`, `high`, `n`, `groups`, `of` (the
    scores in `avg`) and `set_aside` (its judge or rater is too weak). `unmeasured` says which
    figures of likeness are missing, and why.

    `answers` has, by candidate and split, `answered`, `truncated`, `empty`, `failed` by reason,
    `mean_words` and `mean_prompt_tokens`. `judge` has its verdicts, failures, checks and
    `standing`, or is null. `playtests` has `replies`, fault `counts` and `failed` requests, by
    candidate, split and `turn`. `evaluations` has the rows `scored` and `failed`, by candidate,
    split and metric. By evaluation, `raters` has the rater's `check`, `standing` and
    `weak_dimensions`, and `not_evaluated` who has no score, and why.
    """
    print(judge(load_job(job, overrides), same_model=same_model))
