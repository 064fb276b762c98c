"""The job file's `datasets`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from .records import Split
from .section import JobPath, Section


class Dataset(Section):
    """Ready-made samples. A bare string stands for its `path`."""

    path: JobPath
    """A RoleBench folder; or chat files in JSON Lines, JSON or Parquet: a file, folder or glob."""
    format: Literal["rolebench", "chat"] | None = None
    """Left out, it is told from the layout."""
    characters: list[str] | None = Field(default=None, min_length=1)
    """Take only these, each as Name or Work/Name."""
    split: Split | None = None
    """One split for all its rows. Left out: the row's, else the file name's, else `splits.test`."""
    character: str | None = Field(default=None, min_length=1)
    """Who replies, in rows that name nobody."""
    work: str | None = Field(default=None, min_length=1)
    """The work of characters for whom the files give none."""
    recipe: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """The `recipe` of all its rows, by which a student can choose them."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data
