"""What makes two requests the same purchase.

A key covers the model, messages, sampling, output schema, slot and attempt. It leaves out the URL,
limits, prices, worker counts and filter settings. Changing it orphans every stored reply.
"""

from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from ...schemas.models import ModelSpec
from ...schemas.requests import Request
from ..hashing import digest

_BLOCK = 1 << 20
_BLOCKS_READ = 256


def request_key(identity: str, request: Request) -> str:
    parts = request.messages, request.sampling, request.schema, request.slot, request.attempt
    return digest(identity, *parts, size=16)


def model_identity(model: ModelSpec) -> str:
    """A folder counts by its weights, so moving it buys nothing and retraining it is noticed."""
    in_folder = model.kind == "local" and Path(model.weights).is_absolute()
    return digest(
        _weights_hash(Path(model.weights)) if in_folder else model.model,
        model.revision,
        _weights_hash(Path(model.adapter)) if model.adapter else None,
    )


def _weights_hash(folder: Path) -> str:
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")])
    return digest(
        [_file_hash(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    )


@lru_cache(maxsize=4096)
def _file_hash(path: Path, size: int, _changed: int) -> str:
    """All of a file of up to 256 MiB, and evenly spaced blocks of a larger one."""
    hashed = blake2b(str(size).encode(), digest_size=16)
    with path.open("rb") as file:
        for offset in range(0, size, max(_BLOCK, size // _BLOCKS_READ)):
            file.seek(offset)
            hashed.update(file.read(_BLOCK))
    return hashed.hexdigest()
