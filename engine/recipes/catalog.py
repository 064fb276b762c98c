"""Finding a recipe and its traits by its name in the job file or in the `samples` table."""

import inspect
from collections.abc import Mapping
from pathlib import Path

import orjson

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.recipe_options import (
    CustomRecipeOptions,
    LoreOptions,
    RecipeOptions,
    SecretsOptions,
)
from ...schemas.section import function_name
from ..plugins import check_parameters, load_function
from ..store.output import Output
from ..store.table_files import table_metadata
from .chats.recipe import chats
from .context_instruct import context_instruct
from .experiences import experiences
from .interface import Recipe, Traits
from .lore import lore
from .personality.recipe import personality
from .plot_questions import plot_questions
from .protective import protective
from .raw_dialogue import raw_dialogue
from .role_gpt import role_gpt
from .scenes.recipe import scenes
from .secrets import secrets

BUILT_IN: dict[str, Recipe] = {
    "scenes": scenes,
    "chats": chats,
    "role_gpt": role_gpt,
    "context_instruct": context_instruct,
    "plot_questions": plot_questions,
    "experiences": experiences,
    "protective": protective,
    "personality": personality,
    "lore": lore,
    "secrets": secrets,
    "script": raw_dialogue,
}

_METADATA_KEY = b"rolecast.recipes"
_DEFAULT_TRAITS = Traits()


def find_recipe(name: str, options: RecipeOptions, folder: Path) -> Recipe:
    """Return a built-in recipe, or load the user's own. `options.use` wins over the name."""
    if not isinstance(options, CustomRecipeOptions):
        return BUILT_IN[options.use or name]
    recipe = load_function(options.use, folder)
    use = function_name(options.use)
    _check_recipe(recipe, f"'{use}'", f"recipes.{name}.use")
    pool = traits_of(recipe).pool
    if pool:
        _check_recipe(pool.write, f"the pool of '{use}'", f"the pool of {use}")
    return recipe


def with_lore_recipes(job: Job, *, wants_lore: bool) -> Job:
    """Return the job with the recipes that its facts and lore call for, unless it lists them.

    A student that is taught only to deflect stops telling, so `lore` comes with `secrets`.
    """
    has_secret = any(fact.is_secret and fact.known_by for fact in job.facts)
    added: dict[str, RecipeOptions] = {}
    if has_secret:
        added["secrets"] = SecretsOptions()
    if has_secret or wants_lore:
        added["lore"] = LoreOptions()
    listed = {options.use or name for name, options in job.recipes if options}
    listed |= {name for name, options in job.recipes if options}
    added = {name: options for name, options in added.items() if name not in listed}
    if not added or job.teacher is None:
        return job
    return job.model_copy(update={"recipes": job.recipes.model_copy(update=added)})


def traits_of(recipe: Recipe | None) -> Traits:
    """Return the traits that a recipe was decorated with, or the defaults."""
    traits = getattr(recipe, "traits", None)
    return traits if isinstance(traits, Traits) else _DEFAULT_TRAITS


def traits_metadata(traits: Mapping[str, Traits]) -> dict[bytes, bytes]:
    """Return the Parquet metadata that records the traits which a recipe's name does not give.

    Training and judging read them from the `samples` table, and so never load the user's code.
    """
    declared = {
        name: {"evidence": of_recipe.evidence, "score": of_recipe.score}
        for name, of_recipe in traits.items()
        if of_recipe != traits_of(BUILT_IN.get(name))
    }
    return {_METADATA_KEY: orjson.dumps(declared)} if declared else {}


class PublishedTraits:
    """The `evidence` and `score` traits of the recipes in an output's `samples` table."""

    def __init__(self, output: Output) -> None:
        self._traits = {name: traits_of(recipe) for name, recipe in BUILT_IN.items()}
        declared = orjson.loads(table_metadata(output, "samples").get(_METADATA_KEY, b"{}"))
        for name, fields in declared.items():
            self._traits[name] = Traits(evidence=fields["evidence"], score=fields["score"])

    def of(self, recipe: str) -> Traits:
        """Return a recipe's traits. An imported data set's own name for one has the defaults."""
        return self._traits.get(recipe, _DEFAULT_TRAITS)

    def with_evidence(self, kind: str) -> list[str]:
        """Return the names of the recipes whose `evidence` trait is this."""
        return [name for name, traits in self._traits.items() if traits.evidence == kind]


def _check_recipe(function: Recipe, description: str, reference: str) -> None:
    if not inspect.isasyncgenfunction(function):
        raise BadInput(f"{description} must be an `async def` that yields candidates")
    check_parameters(function, reference, "role", "options", "teacher")
