"""What tells apart the models of an output that have one name."""

from dataclasses import dataclass

Description = dict[str, str]
"""Facts that tell a model from others of its name, such as the size of its weights."""


@dataclass(frozen=True)
class Variant:
    """Which of an output's models of one name a spec stands for. It is no key of the job file."""

    mark: str
    """What its journal keys have beyond the name. It is empty for the first model of the name."""
    descriptions: tuple[Description, ...]
    """What servers have said of it."""
    doubt: str | None
    """Why no reply may be bought, if this may be another model than the stored replies'."""
