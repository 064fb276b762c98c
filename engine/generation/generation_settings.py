"""The settings that a job's shards share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...schemas.filters import Filters
from ..filters.chain import FilterChain, custom_filters
from ..templates import Prompts


@dataclass(frozen=True)
class GenerationSettings:
    """The settings that all the recipe shards of a job have in common."""

    prompts: Prompts
    filters: Filters
    folder: Path
    """The job file's folder, from which the user's own code is loaded."""
    seed: int
    test_share: float
    exclude: frozenset[str]
    digest: str
    """Changes with all that is used to screen kept rows, apart from `exclude`: the filters, the
    splits and our own code."""

    def filter_chain(self, **context: Any) -> FilterChain:
        """Build the filters that are on, and load the user's own. `context` is the chain's."""
        return FilterChain(self.filters, custom_filters(self.filters, self.folder), **context)
