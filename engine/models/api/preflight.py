"""The checks of an endpoint that cost nothing, made before a run starts."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ....schemas.variant import Description
from ...progress import log
from ..descriptions import describe, recognise_program
from .connection import Connection, Response
from .endpoint import OPENAI_URL, Endpoint, Refused
from .errors import Failure, FailureCause, classify_error

_MAX_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 0.5
_UNAVAILABLE_STATUSES = (502, 503, 504)


class Unreachable(BadInput):
    """No server answers at a model's address."""


def check_endpoints(spec: ModelSpec) -> list[Endpoint]:
    """Return the endpoints of a model's keys and then its fallbacks', after listing their models.

    Raises `BadInput` if a key is not set, a server refuses all of its keys, no server can be
    reached, or the model may not be the one whose replies are stored.
    """
    pools = [Endpoint.for_each_key(model) for model in spec.with_fallbacks()]
    endpoints = []
    unreachable = []
    for rank, pool in enumerate(pools):
        try:
            pool = _check_pool(pool)
        except Unreachable as error:
            unreachable.append(str(error))
        endpoints += [replace(endpoint, rank=rank) for endpoint in pool]
    if len(unreachable) == len(pools):
        raise Unreachable("\n".join(unreachable))
    for message in unreachable:
        log(f"Warning: {message} Until then, the teacher's other addresses are used.")
    return endpoints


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
        endpoint, *others = Endpoint.for_each_key(spec)
    except BadInput:
        return None
    response = _list_models(endpoint)
    while others and _key_refusal(response):
        endpoint = others.pop(0)
        response = _list_models(endpoint)
    if isinstance(response, Failure):
        return None
    return _describe(endpoint, _listed_models(response))


def _check_pool(pool: list[Endpoint]) -> list[Endpoint]:
    """Return those of one model's endpoints whose keys are not refused."""
    accepted = []
    refusals = []
    for endpoint in pool:
        try:
            accepted.append(_check_endpoint(endpoint))
        except Refused as error:
            refusals.append(str(error))
    if not accepted:
        raise BadInput("\n".join(refusals))
    for message in refusals:
        log(f"Warning: {message} Until then, the other keys are used.")
    # Only a warning: aliases and deployments go unlisted, and some servers take any name. One
    # that does not will refuse the first request, which costs nothing either.
    first = accepted[0]
    model = first.spec.model
    names = first.listed_models
    if names and not any(model.lower() in name.lower() for name in names):
        log(f"{first.spec.base_url} does not list '{model}'. {first.suggest_models()}")
    return accepted


def _check_endpoint(endpoint: Endpoint) -> Endpoint:
    """Return the endpoint with what its server lists. Raises `Unreachable` or `Refused`."""
    spec = endpoint.spec
    response = _list_models(endpoint)
    if isinstance(response, Failure):
        time.sleep(_RETRY_SECONDS)
        response = _list_models(endpoint)
    if isinstance(response, Failure):
        raise Unreachable(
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
    return replace(endpoint, listed_models=names, program=recognise_program(listing))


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
