"""The job file's description of a model: a teacher, a judge or a candidate."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .api import BaseUrl, BatchMode, KeyVariables, Price
from .sampling import Sampling
from .section import JobPath, Section, true_means_defaults
from .server import ServerOrPreset
from .variant import Variant
from .weights import find_weights, parameters_in_name, parameters_in_weights, parse_size

_SMALL_BELOW_PARAMETERS = 7e9


class ModelSpec(Section):
    """A model and how to reach it, whether it is a teacher, a judge, a reviewer or a candidate.

    Two models of one name count as different if they differ in `dtype`, in a served model's
    `--quantization`, `--revision` or `--lora`, in the sizes that llama.cpp reports, or in vLLM's
    `root` (another name in its folder or on Hugging Face). A new address with the same description
    is the same model. A new address with none is unknown, as is an unclear change, such as Ollama's
    date or llama.cpp's file name.

    If an API refuses `max_tokens`, it becomes `max_completion_tokens`, and another refused sampling
    key is dropped with a notice. A `json_schema` that is refused, or mostly ignored, is described
    in the prompt. Where an API or a chat template has no system role, the system text opens the
    first user turn.

    A local model's chat template is used with thinking off, or a plain one if it has none. Control
    tokens inside a message stay plain text, and llguidance holds structured replies to their
    schema. Its cache takes up to a quarter of a CPU's free memory, or 60% of a GPU's. If memory
    runs out, the cache and the batch are halved, and a request that still does not fit is rejected
    as `out_of_memory`, until the next run. Shared openings are computed once only if a trial at
    start-up reproduces the model's own logits. Others, such as Gemma 2, gpt-oss, BLOOM and
    recurrent or convolutional models, run in padded batches, and say why.

    A worker's requests to an API use at most half of `ulimit -n`.
    """

    kind: Literal["api", "local", "served"] = "api"
    """`api` is an OpenAI-compatible endpoint. `local` is a transformers model in rolecast's own
    processes. `served` is a server, such as vLLM, that the run starts.
    """
    model: str = Field(min_length=1)
    """The endpoint's name for the model, a Hugging Face name, or a folder that every node can read.
    A gated model needs `HF_TOKEN` on the nodes. For llama.cpp it is a `.gguf` file, or a Hugging
    Face repository of them as `NAME` or `NAME:QUANT`.
    """
    revision: str | None = None
    """The model's branch or commit. For an API it is any label, and a new label buys the replies
    anew. A served folder whose weights are not `.safetensors` or `.bin` files needs one, since only
    those files identify it in the journal.
    """
    size: str | None = None
    """The model's parameters, such as `360M` or `32B`. A model under 7B is small: it gets short
    passages and reminders, and is asked for one item at a time. By default the size is the one in
    the model's name, or else is estimated from the bytes of its folder or file. Failing both, only
    a local model counts as small. Changing it replaces no finished sample.
    """
    context: int = Field(default=8192, ge=512)
    """The tokens that a prompt and its reply may take together. Passages and examples are sized to
    fit. For an API, set it to what the server has. A local model's own limit or a small memory
    lowers it. For a served model it becomes the server's limit: vLLM and SGLang refuse one above
    the model's own, and llama.cpp reserves it for each concurrent request.
    """
    sampling: Sampling = Sampling()
    """How this model's replies are drawn."""
    reasoning_tokens: int | None = Field(default=None, ge=0)
    """The room for reasoning, on top of the output cap. By default a model gets none until its
    reasoning cuts a reply off, then 4,096 tokens, and 16,384 where those run out. Changing it
    replaces no finished sample.
    """
    extra_body: dict[str, Any] | None = None
    """Short for `sampling.extra_body`."""
    concurrency: int | None = Field(default=None, gt=0)
    """The most requests in flight over the whole cluster. For an API, the number rises from 16 to
    this ceiling, fourfold a second. Without the key it starts at 2 (8 over HTTPS) and multiplies,
    up to 2,048, for as long as that does not just lengthen the server's queue, and it halves when a
    quarter of the requests time out. A local replica takes 48 on CPUs and 256 on a GPU, which the
    key can only lower. A served model's default is its preset's, which the key can also raise.
    """

    base_url: BaseUrl = "https://api.openai.com/v1"
    """The address of an API, which usually ends in `/v1`. The variables `HTTPS_PROXY`, `HTTP_PROXY`
    and `NO_PROXY` apply. Only the job's teacher defaults to OpenAI. Any other model is where that
    teacher is, or its namesake under `fallback`, with the same keys; in a job with no teacher,
    where the LLM judge is. One that may as well be elsewhere, as its name or its own `api_key_env`
    suggests, must be given this key, unless it is plainly OpenAI's: it names `OPENAI_API_KEY`,
    which the teacher does not use, or has a name such as `gpt-4o` beside a local teacher.
    """
    api_key_env: KeyVariables | None = None
    """The name of the environment variable that holds an API's key, never the key itself, or a list
    of such names. Each key has its own `rpm`, `tpm` and `concurrency`, and one that is refused or
    out of credit drops out. The default is `OPENAI_API_KEY` at OpenAI, and no key elsewhere.
    """
    timeout: float = Field(default=120, gt=0)
    """The seconds that one attempt may take, by the wall clock. An API's default grows by a second
    for each 20 tokens of room for reasoning. For a served model the default is 600.
    """
    rpm: float | None = Field(default=None, gt=0)
    """An API's limit of requests a minute, over the whole cluster. By default it is learnt from the
    provider.
    """
    tpm: float | None = Field(default=None, gt=0)
    """An API's limit of tokens a minute, over the whole cluster. By default it is learnt from the
    provider. A request counts as a quarter of its prompt's bytes plus its output cap, so a lower
    `sampling.max_tokens` fits more requests.
    """
    price: Price | None = None
    """What an API charges. `budget_usd` needs it, and a model without it counts as free."""
    batch: Annotated[BatchMode | None, true_means_defaults(BatchMode)] = None
    """Generate through the Batch API, where `true` takes the defaults. Previews and judging are
    always bought live.
    """
    fallback: list["ModelSpec"] = []
    """API models that answer, in this order, while this one is down or out of credit. One without a
    `base_url` is at this model's, with its keys. Each has its own limits and `price`. It gets this
    model's prompts, and its `sampling` where it sets none, but never its `extra_body`. Adding or
    removing one replaces no sample. Nothing is scored with a fallback.
    """

    server: ServerOrPreset = None
    """What runs a served model. A preset's name is short for `{preset: NAME}`. Such a model does
    not use `base_url`, `api_key_env`, `rpm`, `tpm` or `price`. Thinking is off, draws are not
    seeded, and vLLM's and Hugging Face's usage reporting is off.
    """
    adapter: JobPath | None = None
    """A PEFT folder to load over a local or served model. A local model merges it as it loads.
    llama.cpp takes a `.gguf` file instead, and the `transformers` preset takes none.
    """
    gpus: float | None = Field(default=None, ge=0)
    """GPUs for each replica of a local or served model: 0.5 puts two replicas on a card, and 0 uses
    CPUs. Above 1, vLLM and SGLang use tensor parallelism, and the others spread the layers over the
    cards. Among the servers, only vLLM and SGLang limit their memory to a share of a card. The
    default is 1 if the cluster has any. Models that are needed together divide the GPUs. If there
    are too few, those without this key share a card, or else a local one runs on CPUs. The log says
    what each got.
    """
    replicas: int | None = Field(default=None, gt=0)
    """Copies of a local or served model. The default is as many as the GPUs hold, or one on CPUs.
    On CPUs they spread over the nodes, and those on one node divide its cores. A local replica
    reserves only 0.01 of a core, so that shard workers still fit. A run waits two minutes for busy
    GPUs, and 20 minutes for an autoscaler to fit the replicas (one, if unset). A replica that dies
    passes its requests to the others, and restarts up to three times. The run stops early once the
    last has used its restarts, or has found no room for two minutes.
    """
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    """The precision of a local or served model. `auto` is `bfloat16` where the processor has
    instructions for it, and otherwise `float32` on CPUs and `float16` on GPUs (`float32` for a
    local model that overflows it, such as Gemma). `int8` runs a local model on CPUs, faster than
    `float32` and in less memory. llama.cpp ignores it. Each value, `auto` included,
    counts as another model, with replies of its own.
    """
    trust_remote_code: bool = False
    """Run the Python code that comes with a local or served model."""

    _folder: Path | None = PrivateAttr(default=None)
    _parameters_in_weights: float | None = PrivateAttr(default=None)
    _variant: Variant | None = PrivateAttr(default=None)

    @property
    def variant(self) -> Variant | None:
        """Which model of its name this is, once a command has compared it with the output's."""
        return self._variant

    @property
    def weights(self) -> str:
        """What to load: the absolute path of a folder or GGUF file, or else the model's name."""
        return str(self._folder or self.model)

    @property
    def parameters(self) -> float | None:
        """Its number of parameters, by `size`, its name or its weights, if any of them tells."""
        if self.size:
            return parse_size(self.size)
        return parameters_in_name(self.model) or self._parameters_in_weights

    @property
    def is_small(self) -> bool:
        """Whether it gets small requests: short passages, reminders, and one item at a time."""
        parameters = self.parameters
        if parameters is None:
            return self.kind == "local"
        return parameters < _SMALL_BELOW_PARAMETERS

    @cached_property
    def key(self) -> str:
        """A text that is equal for two specs which one running backend can serve."""
        return self.model_dump_json(exclude={"sampling", "extra_body", "size"})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Copy the spec as pydantic does, but without its cached `key`."""
        copy = super().model_copy(update=update, deep=deep)
        # With the cached key, the original's backend would answer for the copy.
        vars(copy).pop("key", None)
        return copy

    def with_fallbacks(self) -> list["ModelSpec"]:
        """Return this model, then its fallbacks with their addresses and keys filled in."""
        return [self, *(model.beside(self) for model in self.fallback)]

    def without_fallback(self) -> Self:
        """Return a copy for which no other model may answer."""
        return self.model_copy(update={"fallback": []})

    def beside(self, teacher: "ModelSpec") -> Self:
        """Return a copy of a fallback or helper, with the address and keys that it leaves out.

        They are the teacher's, so that no default sends a prompt or a key to another address.
        """
        given = self.model_fields_set
        if self.kind != "api":
            return self
        if "base_url" not in given and (self.api_key_env or teacher.kind != "api"):
            raise ValueError(f"give {self.model} a `base_url`, the address that it is reached at")
        if teacher.kind != "api" or ("base_url" in given and self.base_url != teacher.base_url):
            return self
        keys = self.api_key_env if "api_key_env" in given else teacher.api_key_env
        return self.model_copy(update={"base_url": teacher.base_url, "api_key_env": keys})

    def set_variant(self, variant: Variant | None) -> None:
        """Set `variant`, which copies of the spec then carry, also to workers."""
        self._variant = variant

    def sampling_with(self, override: Sampling | None = None) -> dict[str, Any]:
        """Return the sampling keys that are set, with those of `override` taking precedence."""
        sampling = {"extra_body": self.extra_body} if self.extra_body else {}
        sampling |= self.sampling.given()
        if override:
            sampling |= override.given()
        return sampling

    @field_validator("size", mode="before")
    @classmethod
    def _check_size(cls, size: Any) -> Any:
        if size is not None and not parse_size(str(size)):
            raise ValueError("write the number of parameters with its unit, such as 360M or 8B")
        return size

    @field_validator("fallback", mode="before")
    @classmethod
    def _one_means_list(cls, fallback: Any) -> Any:
        return [fallback] if isinstance(fallback, dict) else fallback

    @model_validator(mode="before")
    @classmethod
    def _keep_int8_on_cpus(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("dtype") != "int8":
            return data
        if data.get("kind") != "local" or data.get("gpus"):
            raise ValueError("dtype: int8 needs kind: local, and runs on CPUs; leave out `gpus`")
        return data | {"gpus": 0}

    @model_validator(mode="after")
    def _check_keys_fit_kind(self) -> Self:
        if self.kind == "api" and self.adapter:
            raise ValueError(
                "an adapter needs kind: local or served; an endpoint has a name for it"
            )
        if self.kind != "api" and self.batch:
            raise ValueError("batch needs kind: api; a local model costs nothing to begin with")
        return self

    @model_validator(mode="after")
    def _check_fallbacks(self) -> Self:
        if self.fallback and any(model.kind != "api" for model in [self, *self.fallback]):
            raise ValueError("a model with a `fallback`, and the fallback, need kind: api")
        if any(model.fallback or model.batch for model in self.fallback):
            raise ValueError("a fallback takes no `batch`, and no `fallback` of its own")
        self.with_fallbacks()  # It raises for one whose address is not clear.
        return self

    @model_validator(mode="after")
    def _find_weights_folder(self, info: ValidationInfo) -> Self:
        if self.kind != "api" and self._folder is None:
            self._folder = find_weights(self.model, info, gguf=self.kind == "served")
            if self._folder:
                self._parameters_in_weights = parameters_in_weights(self._folder)
        return self

    @model_validator(mode="after")
    def _check_server(self) -> Self:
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
        server.check_can_load(
            self.model,
            adapter=self.adapter,
            revision=self.revision,
            is_on_disk=self._folder is not None,
        )
        return self
