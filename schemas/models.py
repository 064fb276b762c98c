"""The job file's description of a model: a teacher, a judge or a candidate."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .section import JobPath, Section, job_folder
from .server import Preset, Server

BATCH_DISCOUNT = 0.5
"""What a reply costs in a batch, as a share of `price`."""
OWN_SAMPLING = {"temperature": 0.7, "top_p": 0.95}
"""The defaults of local and served models. They are the same, since the two share replies."""


def find_weights(model: str, info: ValidationInfo, *, gguf: bool = False) -> Path | None:
    """The folder, or with `gguf` also the file, that a job's `model` names. None for a hub name."""
    path = (job_folder(info) / Path(model).expanduser()).absolute()
    return path if path.is_dir() or (gguf and path.suffix == ".gguf" and path.is_file()) else None


class Sampling(Section):
    """How replies are drawn. An API is sent only the keys that are set."""

    max_tokens: int | None = Field(default=None, gt=0)
    """The output cap, reasoning included. Left out, each step has its own."""
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, gt=0)
    repetition_penalty: float | None = Field(default=None, gt=0)
    extra_body: dict[str, Any] | None = None
    """Further fields of an API request's body, sent as they are."""

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Price(Section):
    """USD a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class BatchMode(Section):
    """Buying through the OpenAI Batch API: half the price, and up to a day for each round."""

    rounds: int = Field(default=8, gt=0)
    """The most that one run waits for. Profiles take one, and so does each retry or later turn."""
    then: Literal["live", "stop"] = "stop"
    """After the last round: buy the rest live at the full price, or exit with code 3."""


class ModelSpec(Section):
    """A model, and how to reach it."""

    kind: Literal["api", "local", "served"] = "api"
    """`api`: an OpenAI-compatible endpoint. On the cluster, `local`: a transformers model, and
    `served`: a server, such as vLLM, that the run starts."""
    model: str = Field(min_length=1)
    """The endpoint's name for it, a Hugging Face name, a folder, or a served GGUF file."""
    revision: str | None = None
    """The model's branch or commit. For an API, any label: a new one buys replies anew."""
    context: int = Field(default=8192, ge=512)
    """Tokens that a prompt and its reply may take. Segments and examples are sized to fit."""
    sampling: Sampling = Sampling()
    extra_body: dict[str, Any] | None = None
    """Short for `sampling.extra_body`."""
    concurrency: int | None = Field(default=None, gt=0)
    """Most requests in flight, over the cluster. Left out, it starts low and follows latency."""

    base_url: str = "https://api.openai.com/v1"
    api_key_env: str | None = None
    """The name of the environment variable that holds the key, never the key itself."""
    timeout: float = Field(default=120, gt=0)
    """Seconds, by the wall clock, for one attempt at an API. For a served model, 600."""
    rpm: float | None = Field(default=None, gt=0)
    """Requests a minute, over the cluster. Left out, it is learnt from the provider."""
    tpm: float | None = Field(default=None, gt=0)
    """Tokens a minute, over the cluster. Left out, it is learnt from the provider."""
    price: Price | None = None
    batch: BatchMode | None = None
    """Generate in batches; `true` takes the defaults. Previews and judging are always live."""

    server: Annotated[
        Server | None,
        BeforeValidator(
            lambda given: {"preset": given} if isinstance(given, str) else given,
            json_schema_input_type=Preset | Server | None,
        ),
    ] = None
    """What runs a served model. A preset's name is short for `{preset: NAME}`."""
    adapter: JobPath | None = None
    """A PEFT folder to load over a local or served model. For llama.cpp, a GGUF file."""
    gpus: float | None = Field(default=None, ge=0)
    """GPUs for each replica of a local or served model. Left out: one if the cluster has any."""
    replicas: int | None = Field(default=None, gt=0)
    """Copies of the model. Left out: as many as the GPUs hold, or one on CPUs."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    trust_remote_code: bool = False

    _folder: Path | None = PrivateAttr(default=None)

    @property
    def weights(self) -> str:
        """What to load: the absolute path of a folder or GGUF file, or else the name."""
        return str(self._folder or self.model)

    @cached_property
    def key(self) -> str:
        """Equal for two specs that one running backend can serve."""
        return self.model_dump_json(exclude={"sampling", "extra_body"})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        # With the cached key, the original's backend would answer for the copy.
        vars(copy).pop("key", None)
        return copy

    def sampling_with(self, override: Sampling | None = None) -> dict[str, Any]:
        body = {"extra_body": self.extra_body} if self.extra_body else {}
        return body | self.sampling.given() | (override.given() if override else {})

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write a URL such as http://localhost:11434/v1")
        if parts.username or parts.password:
            raise ValueError("keep credentials out of the URL; name a variable in api_key_env")
        if parts.query or parts.fragment:
            raise ValueError(
                "the URL takes no `?` or `#`; for a key, name a variable in api_key_env"
            )
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("batch", mode="before")
    @classmethod
    def _on_or_off(cls, batch: Any) -> Any:
        return ({} if batch else None) if isinstance(batch, bool) else batch

    @field_validator("api_key_env")
    @classmethod
    def _a_name_not_a_key(cls, name: str | None) -> str | None:
        # Keys are long and mix cases with digits; refusing them keeps one out of later messages.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}", name):
            raise ValueError("give the name of an environment variable, such as MY_KEY, not a key")
        return name

    @model_validator(mode="after")
    def _find_folder(self, info: ValidationInfo) -> Self:
        if self.kind == "api" and self.adapter:
            raise ValueError(
                "an adapter needs kind: local or served; an endpoint has a name for it"
            )
        if self.kind != "api" and self.batch:
            raise ValueError("batch needs kind: api; a local model costs nothing to begin with")
        if self.kind != "api" and self._folder is None:
            self._folder = find_weights(self.model, info, gguf=self.kind == "served")
        return self

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        server = self.server
        if server is None:
            if self.kind == "served":
                raise ValueError(
                    "kind: served needs a `server`: vllm, sglang, llama.cpp, transformers, "
                    "or {command: [...]}"
                )
            return self
        if self.kind != "served":
            raise ValueError("`server` needs kind: served")
        if self.model.startswith("-"):
            raise ValueError("the server would read this model as an option; put ./ before it")
        if self.adapter and server.preset == "transformers":
            raise ValueError("transformers serve takes no adapter; use kind: local, or vllm")
        if self.adapter and server.preset == "llama.cpp" and not self.adapter.endswith(".gguf"):
            raise ValueError(
                "llama.cpp takes an adapter as a .gguf file; convert it with llama.cpp's "
                "convert_lora_to_gguf.py, or use kind: local"
            )
        if self.adapter and server.command and "adapter" not in server.placeholders:
            raise ValueError("the command would not load the adapter; put {adapter} in it")
        if self.revision and server.preset == "llama.cpp" and self._folder is None:
            raise ValueError("llama.cpp cannot fetch a revision; download the file, and name it")
        for key in ("adapter", "revision"):
            if key in server.placeholders and not getattr(self, key):
                raise ValueError(f"`server` has {{{key}}}, but the model has no `{key}`")
        return self
