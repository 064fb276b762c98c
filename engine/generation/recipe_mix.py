"""Pinning the default recipes and targets that an output was first made with."""

from dataclasses import asdict, dataclass

import orjson

from ...schemas.job import Job
from ...schemas.recipes import Recipes
from ..cast.roster import Roster
from ..recipes.format_1_defaults import FORMAT_1_DEFAULT_RECIPES, FORMAT_1_SAMPLES
from ..recipes.suggested_mix import suggested_mix
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.versioned import read_versioned

_VERSION = 1


@dataclass(frozen=True)
class RecipeMix:
    """`pins/recipes.json`: what stands in for the keys that a job file leaves out."""

    default_recipes: list[str]
    samples: dict[str, int]
    """By recipe."""
    format: int = _VERSION


FORMAT_1_MIX = RecipeMix(FORMAT_1_DEFAULT_RECIPES, FORMAT_1_SAMPLES)
"""Format 1 pinned no mix."""


def with_pinned_mix(job: Job, output: Output, roster: Roster | None = None) -> Job:
    """Return the job with the output's own defaults for `recipes` and their `samples`.

    So new defaults of ours buy nothing for an output that exists. A new output's suit the `roster`.
    """
    if job.generates and not mix_path(output).exists():
        write_mix(output, _new_mix(job, roster))
    return with_stored_mix(job, output)


def with_stored_mix(job: Job, output: Output) -> Job:
    """Return the job with the defaults that the output's samples were made with."""
    if not job.generates:
        return job
    mix = _read_mix(output)
    recipes = job.recipes
    if not job.lists_recipes:
        defaults = Recipes.model_validate({name: {} for name in mix.default_recipes})
        overridden = {name: options for name, options in recipes if name in job.overridden_recipes}
        recipes = defaults.model_copy(update=overridden)
    pinned = {
        name: options.model_copy(update={"samples": mix.samples[options.use or name]})
        for name, options in recipes.chosen().items()
        if "samples" not in options.model_fields_set and (options.use or name) in mix.samples
    }
    return job.model_copy(update={"recipes": recipes.model_copy(update=pinned)})


def mix_path(output: Output) -> StoragePath:
    """Return the file that holds an output's `RecipeMix`."""
    return output.pins / "recipes.json"


def write_mix(output: Output, mix: RecipeMix) -> None:
    """Pin a mix."""
    mix_path(output).write_atomic(orjson.dumps(asdict(mix), option=orjson.OPT_INDENT_2))


def _read_mix(output: Output) -> RecipeMix:
    path = mix_path(output)
    if not path.exists():
        return FORMAT_1_MIX
    return read_versioned(
        path,
        RecipeMix,
        _VERSION,
        if_damaged="the file is damaged. Delete it to take today's defaults.",
    )


def _new_mix(job: Job, roster: Roster | None) -> RecipeMix:
    """Return today's defaults, with any other built-in recipe that a student learns from."""
    built_in = Recipes.model_validate({name: {} for name in Recipes.model_fields})
    samples = {name: options.samples for name, options in built_in.chosen().items()}
    if roster is None:
        defaults: Recipes = type(job).model_fields["recipes"].default
        return RecipeMix(list(defaults.chosen()), samples)
    suggested = suggested_mix(roster, roster.chosen, job.teacher)
    learnt = {name for student in job.students.values() for name in student.recipes or ()}
    names = [name for name in samples if name in suggested or name in learnt]
    return RecipeMix(names, samples | suggested)
