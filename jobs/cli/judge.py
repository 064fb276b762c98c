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
    """
    print(judge(load_job(job, overrides), same_model=same_model))
