"""The job file's `datasets`."""

from typing import Literal

from pydantic import Field

from .records import Split
from .section import JobPath, Section


class Dataset(Section):
    """Ready-made samples to import. A bare string stands for its `path`.

    A row is rejected only as `empty`, `malformed` (a tool's turn, a broken character),
    `duplicate`, `test_leak` or `excluded`, and a file that cannot be read stops the run. A
    character with the name and work of one in the sources is that character. One who is `unseen` in
    only some rows is refused.

    A chat row may also have `character`, `work`, `split`, `recipe`, `plain_answer`, `teacher`,
    `meta`, `group` (by default its questions), `language` (detected from the character's first row)
    and `references` (its last reply). `baselines`, as in `{"name": "reply"}`, makes each name a
    candidate in judging.
    """

    path: JobPath
    """A RoleBench folder at any depth; or a file, folder or glob of chats in JSON Lines, JSON or
    Parquet. A CSV or Excel file must be named outright.
    """
    format: Literal["rolebench", "chat"] | None = None
    """The kind of data set. By default it is told from the layout."""
    characters: list[str] | None = Field(default=None, min_length=1)
    """Import only these characters, each written as Name or Work/Name."""
    split: Split | None = None
    """One split for all rows. By default it is the row's own `split`. Failing that, it is `train`,
    `test`, `validation`, `dev` or `unseen` as a word of the file's name, or as the name of its
    folder unless the job file lies in that too. Failing that, `splits.test` of the groups are held
    out.
    """
    character: str | None = Field(default=None, min_length=1)
    """Who replies in the rows that have no `character`. By default it is the name that the system
    message gives, as in "You are NAME" or "Play the role of NAME". Where several system messages
    give none, the run stops.
    """
    work: str | None = Field(default=None, min_length=1)
    """The work of the characters for whom the files give none."""
    recipe: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """The `recipe` of all rows, by which a student can choose them. By default it is the row's own,
    or else `imported`. `role_gpt` counts towards the scores CUS and RAW, and `context_instruct`
    towards SPE.
    """
