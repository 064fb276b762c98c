"""An API endpoint with its key, and the messages for a wrong key, model or URL."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlsplit

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ...name_lookup import closest_names
from ..backend import ModelStopped
from ..descriptions import ServerProgram
from .errors import Failure, FailureCause

OPENAI_URL = "https://api.openai.com/"

_PLACEHOLDER_KEY = re.compile(r".{0,7}|[A-Za-z]{0,15}|[0-9]{0,15}")
"""A key such as "ollama" is no secret, and a reply may well hold it as a word."""
_MIN_REDACTED_KEY_BYTES = 6
_MAX_SUGGESTED_MODELS = 5
_AZURE_PATH = "/openai/deployments/"
"""It marks Azure's older routes, which need a version in the query."""


class Refused(BadInput):
    """An endpoint that has never answered refuses its key, its model or every request."""


@dataclass(frozen=True)
class Endpoint:
    """One model at one URL, and the key for it. Its `repr` leaves the key out."""

    spec: ModelSpec
    key: str | None = field(default=None, repr=False)
    listed_models: tuple[str, ...] = ()
    """The model names that the server offers, if it lists any."""
    program: ServerProgram | None = None
    """What the server runs, if its list of models tells."""
    key_variable: str | None = None
    """The environment variable that the key came from."""
    rank: int = 0
    """0 for a job's model, 1 for its first fallback, and so on."""

    @classmethod
    def for_each_key(cls, spec: ModelSpec) -> list[Self]:
        """Build an endpoint for each of a model's keys, from this process's environment."""
        # Two variables that hold one key have only one key's limits between them.
        variables: dict[str, str] = {}
        for variable in _key_variables(spec):
            variables.setdefault(_read_key(spec, variable), variable)
        endpoints = [cls(spec, key, key_variable=variable) for key, variable in variables.items()]
        return endpoints or [cls(spec)]

    @classmethod
    def from_spec(cls, spec: ModelSpec) -> "Endpoint":
        """Build the endpoint of a model's first key."""
        return cls.for_each_key(spec)[0]

    @property
    def name(self) -> str:
        """The model and URL. Models with the same name and key share a quota."""
        return f"{self.spec.model} at {self.spec.base_url}"

    @property
    def label(self) -> str:
        """The name, with the key's variable if the model has several."""
        if len(_key_variables(self.spec)) > 1:
            return f"{self.name} with the key in {self.key_variable}"
        return self.name

    @property
    def has_secret(self) -> bool:
        """Whether the key is a real one, and not a placeholder."""
        return not _PLACEHOLDER_KEY.fullmatch(self.key or "")

    @property
    def on_loopback(self) -> bool:
        """Whether the server is on this machine, so that no proxy may be used."""
        return urlsplit(self.spec.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    def at_root(self) -> "Endpoint":
        """Return the same server without `/v1`, where its own routes are."""
        root_url = self.spec.base_url.removesuffix("/v1")
        return replace(self, spec=self.spec.model_copy(update={"base_url": root_url}))

    def redact(self, content: bytes) -> bytes:
        """Return the content with the key redacted, also where JSON has escaped its slashes."""
        key = (self.key or "").encode()
        if len(key) < _MIN_REDACTED_KEY_BYTES:
            return content
        escaped_key = key.replace(b"/", b"\\/")
        return content.replace(key, b"[key]").replace(escaped_key, b"[key]")

    def setup_error(self, failure: Failure) -> Refused:
        """Build the error for a wrong key, model or URL."""
        url = self.spec.base_url
        if failure.cause is FailureCause.KEY:
            if variable := self.key_variable:
                return Refused(f"{url} refuses the API key in {variable}. Put a valid key there.")
            return Refused(
                f"{url} needs an API key. Put it in an environment variable, and give that "
                "variable's name as api_key_env."
            )
        if failure.cause is FailureCause.MODEL:
            remedy = self.suggest_models() or "Correct `model` in the job file."
            return Refused(f"{url} has no model '{self.spec.model}' ({failure.message}). {remedy}")
        remedy = "Check `model` and `base_url`, which usually ends in /v1."
        if _AZURE_PATH in url:
            resource_url = url.partition(_AZURE_PATH)[0]
            remedy = f"For Azure, use {resource_url}/openai/v1, with the deployment as `model`."
        return Refused(
            f"{url} does not serve chat completions for {self.spec.model} ({failure.message}). "
            f"{remedy}"
        )

    def no_credit_error(self, failure: Failure) -> ModelStopped:
        """Build the error for an account whose credit or daily allowance is spent."""
        return ModelStopped(
            f"the account for {self.label} has no credit or allowance left ({failure.message}). "
            "Add credit or wait for the reset, then run again."
        )

    def suggest_models(self) -> str:
        """Return a sentence with the listed models nearest to this one, or "" if none is listed."""
        nearest = closest_names(
            self.spec.model, self.listed_models, limit=_MAX_SUGGESTED_MODELS, cutoff=0
        )
        return f"Its nearest names for `model`: {', '.join(nearest)}." if nearest else ""


def _key_variables(spec: ModelSpec) -> list[str]:
    """The names of the environment variables that hold the keys, if any is needed."""
    if isinstance(spec.api_key_env, str):
        return [spec.api_key_env]
    if spec.api_key_env:
        return spec.api_key_env
    # OpenAI's usual variable is never sent to another host unasked.
    return ["OPENAI_API_KEY"] if spec.base_url.startswith(OPENAI_URL) else []


def _read_key(spec: ModelSpec, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise BadInput(
            f"{spec.model}: the environment variable {variable} is not set. Put the key for "
            f"{spec.base_url} in it, or name another variable in api_key_env."
        )
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no API key has. Copy the key again.")
    return key
