"""The job file's description of the server behind a `kind: served` model."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .section import Section, nearest_name, string_means_key

Preset = Literal["vllm", "sglang", "llama.cpp", "transformers"]

PLACEHOLDER = re.compile(r"(?<![${])\{([a-z_]+)\}")
"""Matches `{port}` and the like. Other braces, as in JSON, Jinja or `${name}`, are plain text."""
_PLACEHOLDER_NAMES = [
    "model", "revision", "adapter", "dtype", "host", "port", "gpus", "threads", "context",
    "concurrency",
]  # fmt: skip
_ADDRESS_FLAG = re.compile(r"--(host|port)(=|$)")


class Server(Section):
    """An OpenAI-compatible server that each replica of a served model starts.

    Give either `preset` or `command`. `command`, `args` and `env` may hold the placeholders
    `{model}`, `{revision}`, `{adapter}`, `{dtype}`, `{context}`, `{host}` and `{port}`, and one
    replica's `{gpus}`, `{threads}` and `{concurrency}`.

    A server that cannot start ends the run with exit code 2 and its last 25 log lines, and one that
    exited leaves its whole log in the node's temporary folder. One that dies or hangs is restarted,
    up to three times, and its requests are sent again rather than stored as failed.

    When it is no longer needed, or rolecast is killed (even with `kill -9`), it and its descendants
    get SIGTERM, and SIGKILL three seconds later. Only then are its GPUs used again. A container
    from `docker run` is no descendant, and gets only the SIGTERM that the client passes on.
    """

    preset: Preset | None = None
    """A server that rolecast knows how to start. `vllm` runs `vllm`, and `sglang` runs
    `python3 -m sglang.launch_server`; a replica of either takes 16 requests at once on CPUs and 256
    on GPUs. `llama.cpp` runs `llama-server`, with 4 and 8. `transformers` runs
    `transformers serve`, from `transformers[serving]`, with 2. That one answers one request at a
    time and is not held to a schema, so prefer `kind: local`. Its `--continuous-batching` stays off
    because it can ignore a request's sampling.
    """
    executable: str | None = Field(default=None, min_length=1)
    """The full path of the preset's program, for a server in an environment of its own, whose
    folder then leads `PATH`. `sglang` needs one, and names its Python. By default the program is
    sought beside rolecast's Python and then on `PATH`.
    """
    command: list[str] | None = Field(default=None, min_length=1)
    """Your own program and its arguments. No shell reads them, so each item stays one argument. The
    program must stay in the foreground and serve `/v1/chat/completions` on `{port}`.
    `CUDA_VISIBLE_DEVICES` names its cards. Requests name the model as `{model}` does, or as
    `adapter` if it has one.
    """
    args: list[str] = []
    """Further arguments, which are put last, such as `[--quantization, fp8]`."""
    env: dict[str, str] = {}
    """Further environment variables for the server. Set secrets on the nodes instead."""
    health: str | None = Field(default=None, pattern=r"^/\S*$")
    """The path that answers 200 once the server is ready. The default is `/health` for a preset,
    and `/v1/models` for a command.
    """
    start_timeout: float = Field(default=1800, gt=0)
    """The seconds that the server may take to become ready, downloading included."""

    @property
    def placeholders(self) -> set[str]:
        """The names of the placeholders that `command`, `args` and `env` use."""
        texts = [*(self.command or ()), *self.args, *self.env.values()]
        return {name for text in texts for name in PLACEHOLDER.findall(text)}

    def check_can_load(
        self, model: str, *, adapter: str | None, revision: str | None, is_on_disk: bool
    ) -> None:
        """Raise `ValueError` if this server would not load the model as the job describes it."""
        if model.startswith("-"):
            raise ValueError("the server would read this model as an option; put ./ before it")
        if adapter and self.preset == "transformers":
            raise ValueError("transformers serve takes no adapter; use kind: local, or vllm")
        if adapter and self.preset == "llama.cpp" and not adapter.endswith(".gguf"):
            raise ValueError(
                "llama.cpp takes an adapter as a .gguf file; convert it with llama.cpp's "
                "convert_lora_to_gguf.py, or use kind: local"
            )
        if adapter and self.command and "adapter" not in self.placeholders:
            raise ValueError("the command would not load the adapter; put {adapter} in it")
        if revision and self.preset == "llama.cpp" and not is_on_disk:
            raise ValueError("llama.cpp cannot fetch a revision; download the file, and name it")
        for key, value in (("adapter", adapter), ("revision", revision)):
            if key in self.placeholders and not value:
                raise ValueError(f"`server` has {{{key}}}, but the model has no `{key}`")

    @model_validator(mode="before")
    @classmethod
    def _check_argument_lists(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in ("command", "args"):
            items = data.get(key)
            if isinstance(items, str):
                raise ValueError(f"write {key} as a list, one argument an item; no shell reads it")
            # Unquoted, YAML reads {port} as a mapping.
            if isinstance(items, list) and any(isinstance(item, dict) for item in items):
                raise ValueError(f'quote the items of {key} that have braces, as in "{{port}}"')
        return data

    @model_validator(mode="after")
    def _check_can_start(self) -> Self:
        if (self.preset is None) == (self.command is None):
            raise ValueError("give either a preset or a command")
        if self.command and self.executable:
            raise ValueError("executable goes with a preset; a command begins with its program")
        if unknown := self.placeholders.difference(_PLACEHOLDER_NAMES):
            name = min(unknown)
            nearest = nearest_name(name, _PLACEHOLDER_NAMES)
            raise ValueError(f"unknown placeholder {{{name}}}; did you mean {{{nearest}}}?")
        if self.command and "port" not in self.placeholders:
            raise ValueError("the command must listen on {port}; put that in it, or in env")
        if self.preset and any(_ADDRESS_FLAG.match(argument) for argument in self.args):
            raise ValueError("take --host and --port out of args: each replica has a loopback port")
        return self


ServerOrPreset = Annotated[
    Server | None, string_means_key("preset", accepts=Preset | Server | None)
]
