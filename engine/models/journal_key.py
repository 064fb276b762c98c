"""The journal's key: what makes two requests the same, so that one reply serves both.

A key covers the model, messages, sampling, output schema, slot and attempt. It leaves out the URL,
limits, prices, worker counts, filter settings and the room for reasoning. Changing it orphans every
stored reply.
"""

from pathlib import Path

from ...schemas.errors import BadInput
from ...schemas.models import ModelSpec
from ...schemas.requests import Request
from ..hashing import digest
from ..store.locations import parse_location
from .weight_hashes import NO_WEIGHTS_HASH, hash_for_journal


def request_key(identity: str, request: Request) -> str:
    """Return the key under which the journal stores a reply. `identity` is a `model_identity`."""
    sampling = request.sampling
    if request.added_tokens:
        sampling = sampling | {"max_tokens": sampling["max_tokens"] - request.added_tokens}
    if request.wants_loss:
        sampling = {"loss": True}
    return digest(
        identity,
        request.messages,
        sampling,
        request.schema,
        request.slot,
        request.attempt,
        size=16,
    )


def model_identity(model: ModelSpec) -> str:
    """Return the model's part of a key: its `name_identity`, and any mark from `identities.py`."""
    identity = name_identity(model)
    if model.variant and model.variant.mark:
        return digest(identity, model.variant.mark)
    return identity


def spec_identity(model: ModelSpec) -> tuple[str | None, ...]:
    """Return what is equal for two specs of one model, however it is run. No weights are read."""
    mark = model.variant.mark if model.variant else ""
    return model.weights, model.revision, model.adapter, mark


def name_identity(model: ModelSpec) -> str:
    """Return a hash of the model's name or weights, revision and adapter.

    A folder counts by its weights, so moving it buys nothing and retraining it is noticed.
    """
    weights = hash_for_journal(parse_location(model.weights)) if has_path(model) else model.model
    adapter = hash_for_journal(parse_location(model.adapter)) if model.adapter else None
    # A server may load any format. A local model without weights gets its message as it loads.
    if model.kind == "served" and not model.revision and NO_WEIGHTS_HASH in (weights, adapter):
        folder = model.weights if weights == NO_WEIGHTS_HASH else model.adapter
        raise BadInput(
            f"{folder} holds no .safetensors or .bin weights, by which its replies would be told "
            "from another model's. Name a .gguf file itself, or set `revision` to a label of your "
            "own."
        )
    return digest(weights, model.revision, adapter)


def has_path(model: ModelSpec) -> bool:
    """Whether the model is a folder or file, and not a name at an API or on the Hub."""
    if model.kind == "api":
        return False
    return Path(model.weights).is_absolute() or model.weights.startswith("s3://")
