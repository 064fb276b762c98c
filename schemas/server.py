"""The job file's description of the server behind a `kind: served` model."""

import re
from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from .section import Section

Preset = Literal["vllm", "sglang", "llama.cpp", "transformers"]

PLACEHOLDER = re.compile(r"(?<![${])\{([a-z_]+)\}")
"""Other braces, as in JSON, Jinja or `${name}`, are plain text."""
_PLACEHOLDERS = [
    "model", "revision", "adapter", "dtype", "host", "port", "gpus", "threads", "context",
    "concurrency",
]  # fmt: skip


class Server(Section):
    """An OpenAI-compatible server that each replica starts: a preset, or your own command."""

    preset: Preset | None = None
    executable: str | None = Field(default=None, min_length=1)
    """The preset's program, if it is not on the nodes' PATH. For `sglang`, a Python that has it."""
    command: list[str] | None = Field(default=None, min_length=1)
    """In place of a preset: the program and its arguments, with {model}, {host}, {port}..."""
    args: list[str] = []
    """Further arguments, put last."""
    env: dict[str, str] = {}
    """Further environment variables. The job file is no place for a secret."""
    health: str | None = Field(default=None, pattern=r"^/\S*$")
    """The path that gives 200 once it is ready. Left out: /health, or for a command /v1/models."""
    start_timeout: float = Field(default=1800, gt=0)
    """Seconds that it may take to become ready, downloading included."""

    @property
    def placeholders(self) -> set[str]:
        texts = [*(self.command or ()), *self.args, *self.env.values()]
        return {name for text in texts for name in PLACEHOLDER.findall(text)}

    @model_validator(mode="before")
    @classmethod
    def _not_a_shell_line(cls, data: Any) -> Any:
        for key in ("command", "args"):
            if isinstance(data, dict) and isinstance(data.get(key), str):
                raise ValueError(f"write {key} as a list, one argument an item; no shell reads it")
            # Unquoted, YAML reads {port} as a mapping.
            items = data.get(key) if isinstance(data, dict) else None
            if isinstance(items, list) and any(isinstance(item, dict) for item in items):
                raise ValueError(f'quote the items of {key} that have braces, as in "{{port}}"')
        return data

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        if (self.preset is None) == (self.command is None):
            raise ValueError("give either a preset or a command")
        if self.command and self.executable:
            raise ValueError("executable goes with a preset; a command begins with its program")
        for name in sorted(self.placeholders.difference(_PLACEHOLDERS)):
            (nearest,) = get_close_matches(name, _PLACEHOLDERS, n=1, cutoff=0)
            raise ValueError(f"unknown placeholder {{{name}}}; did you mean {{{nearest}}}?")
        if self.command and "port" not in self.placeholders:
            raise ValueError("the command must listen on {port}; put that in it, or in env")
        if self.preset and any(re.match(r"--(host|port)(=|$)", each) for each in self.args):
            raise ValueError("take --host and --port out of args: each replica has a loopback port")
        return self
