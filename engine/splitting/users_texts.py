"""The user's own words that go into prompts and samples, and may quote the source."""

from collections.abc import Iterator
from pathlib import Path

from ...schemas.job import Job
from ...schemas.recipe_options import CustomRecipeOptions
from ..cast.roster import Roster
from ..plugins import read_source

# Judging may see held-out lines, so what the user wrote for it does not count.
_KEYS_OF_OTHER_STAGES = {"judge", "students"}


def users_texts(job: Job, roster: Roster) -> Iterator[str]:
    """Yield the texts of the job file, its templates and recipes, and the sources' descriptions."""
    yield from _texts_in(job.model_dump(mode="json", exclude=_KEYS_OF_OTHER_STAGES))
    if job.prompts:
        for path in Path(job.prompts).glob("*.jinja"):
            yield path.read_text(encoding="utf-8", errors="replace")
    for options in job.recipes.chosen().values():
        if isinstance(options, CustomRecipeOptions):
            yield read_source(options.use, job.folder).decode(errors="replace")
    yield from (character.description for character in roster.speakers if character.description)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
