"""The checks of an endpoint that cost nothing, made before a run starts."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from ....schemas.errors import BadInput
from ....schemas.models import Description, ModelSpec
from ...progress import log
from ..descriptions import describe, recognise_program
from .connection import Connection, Response
from .endpoint import OPENAI_URL, Endpoint
from .errors import Failure, FailureCause, classify_error

_MAX_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 0.5
_UNAVAILABLE_STATUSES = (502, 503, 504)


def check_endpoint(spec: ModelSpec) -> Endpoint:
    """Return a model's endpoint, after checking its key and server by listing the models.

    Raises `BadInput` if the key is not set, or the server cannot be reached or refuses the key,
    or its model may not be the one whose replies are stored.
    """
    endpoint = Endpoint.from_spec(spec)
    response = _list_models(endpoint)
    if isinstance(response, Failure):
        time.sleep(_RETRY_SECONDS)
        response = _list_models(endpoint)
    if isinstance(response, Failure):
        raise BadInput(
            f"cannot reach {spec.base_url} ({response.message}). "
            "Start the server, or correct `base_url`."
        )
    if _key_refusal(response):
        # A key may chat without being allowed to list models, so the chat route decides. It
        # cannot generate from a request with no messages, and so bills nothing.
        empty_chat = {"model": spec.model, "messages": [], "max_tokens": 1}
        refusal = _key_refusal(_send(endpoint, "/chat/completions", empty_chat))
        if refusal:
            raise endpoint.setup_error(refusal)

    listing = _listed_models(response)
    check_variant(spec, _describe(endpoint, listing))
    names = tuple(str(entry["id"]) for entry in listing)
    endpoint = replace(endpoint, listed_models=names, program=recognise_program(listing))
    # Only a warning: aliases and deployments go unlisted, and some servers take any name. One
    # that does not will refuse the first request, which costs nothing either.
    if names and not any(spec.model.lower() in name.lower() for name in names):
        log(f"{spec.base_url} does not list '{spec.model}'. {endpoint.suggest_models()}")
    return endpoint


def check_variant(spec: ModelSpec, description: Description | None = None) -> None:
    """Raise `BadInput` if new replies could be mixed with those of another model of this name."""
    variant = spec.variant
    if variant is None:
        return
    if variant.doubt:
        raise BadInput(variant.doubt)
    if description and description not in variant.descriptions:
        raise BadInput(
            f"what {spec.base_url} says of '{spec.model}' has changed since this run began. "
            "Run again, to compare it with the model whose replies are stored."
        )


def fetch_description(spec: ModelSpec) -> Description | None:
    """Return what an API says of its model, or None if it cannot be asked, as without its key."""
    if spec.base_url.startswith(OPENAI_URL):
        return {}  # It says nothing that tells, so the request is saved.
    try:
        endpoint = Endpoint.from_spec(spec)
    except BadInput:
        return None
    response = _list_models(endpoint)
    if isinstance(response, Failure):
        return None
    return _describe(endpoint, _listed_models(response))


def _describe(endpoint: Endpoint, listing: list[dict[str, Any]]) -> Description:
    """Describe the model from the list. llama.cpp is also asked which file it has loaded."""
    description = describe(endpoint.spec.model, listing)
    if len(listing) == 1 and recognise_program(listing) == "llama.cpp":
        match _send(endpoint.at_root(), "/props"):
            case Response(status=200, body={"model_path": str(path)}):
                # This class splits at both kinds of slash.
                description["file"] = PureWindowsPath(path).name
    return description


def _list_models(endpoint: Endpoint) -> Response | Failure:
    """Request the list of models. A `Failure` is a server that is unreachable or unavailable."""
    response = _send(endpoint, "/models")
    if isinstance(response, Response) and response.status in _UNAVAILABLE_STATUSES:
        return classify_error(response.status, response.headers, response.body)
    return response


def _key_refusal(response: Response | Failure) -> Failure | None:
    if isinstance(response, Failure) or response.status == 200:
        return None
    failure = classify_error(response.status, response.headers, response.body)
    return failure if failure.cause is FailureCause.KEY else None


def _send(endpoint: Endpoint, path: str, body: dict[str, Any] | None = None) -> Response | Failure:
    async def send() -> Response | Failure:
        connection = Connection(endpoint, timeout=min(endpoint.spec.timeout, _MAX_TIMEOUT_SECONDS))
        try:
            return await connection.send(path, body)
        finally:
            await connection.close()

    # A thread of its own, because the caller may be inside an event loop, as in a notebook.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, send()).result()


def _listed_models(response: Response) -> list[dict[str, Any]]:
    match response.body:
        case {"data": list(models)} | list(models) if response.status == 200:
            return [model for model in models if isinstance(model, dict) and "id" in model]
    return []
