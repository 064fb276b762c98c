"""The arguments and help of `rolecast plan`."""

from ..job_file import load_job
from ..plan import plan
from .options import AsJson, JobFile, Only, Overrides, Redo, SameModel


def plan_command(
    job: JobFile,
    only: Only = None,
    redo: Redo = None,
    as_json: AsJson = False,
    same_model: SameModel = False,
    overrides: Overrides = [],
) -> None:
    """Estimate the remaining cost of generating and judging, without spending anything.

    It counts four bytes of a prompt as a token. Until a recipe has 30 stored replies, it assumes no
    rejects and replies of 35% of the output cap, plus any reasoning that the model has shown. It
    uses stand-ins for undrafted profiles, and the rules' cast for a novel that is not yet
    attributed. The `judge` row assumes typical lengths, and omits students' answers.

    The time is what `rpm`, `tpm` and `concurrency` allow at three seconds a request, and a day for
    each step in batch mode. For a local model it is a rough guess, which on CPUs goes by the
    model's size and this machine's cores.
    """
    result = plan(load_job(job, overrides), only=only, redo=redo, same_model=same_model)
    print(result.json() if as_json else result)
