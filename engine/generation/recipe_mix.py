"""Pinning the default recipes and targets that an output was first made with."""

from dataclasses import asdict, dataclass

import orjson

from ...schemas.job import Job
from ...schemas.recipes import Recipes
from ..cast.roster import Roster
from ..recipes.suggested_mix import samples_for_cards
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


def with_pinned_mix(job: Job, output: Output, roster: Roster | None = None) -> Job:
    """Return the job with the output's own defaults for `recipes` and their `samples`.

    So new defaults of ours buy nothing for an output that exists. A new output's suit the `roster`.
    """
    if not job.generates:
        return job
    mix = _pinned_mix(job, output, roster)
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


def _pinned_mix(job: Job, output: Output, roster: Roster | None) -> RecipeMix:
    path = mix_path(output)
    if not path.exists():
        built_in = Recipes.model_validate({name: {} for name in Recipes.model_fields})
        samples = {name: options.samples for name, options in built_in.chosen().items()}
        defaults: Recipes = type(job).model_fields["recipes"].default
        mix = RecipeMix(list(defaults.chosen()), samples)
        if roster and roster.has_only_cards:
            of_cards = samples_for_cards(len(roster.chosen))
            mix = RecipeMix(list(of_cards), samples | of_cards)
        write_mix(output, mix)
    return read_versioned(
        path,
        RecipeMix,
        _VERSION,
        if_damaged="the file is damaged. Delete it to take today's defaults.",
    )
