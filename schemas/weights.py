"""Where a model's weights are, and how many, as far as that shows without loading them."""

import os
import re
from functools import cache
from pathlib import Path

from pydantic import ValidationInfo

from .section import job_folder

_UNITS = {"m": 1e6, "b": 1e9, "t": 1e12}
# As in 360M, 1.7B, 1_6b, 8x7B and E4B. The A3B of a mixture of experts is not its whole size.
_SIZE = re.compile(
    r"(?<![a-z\d])(?<!\d\.)(?:(?P<experts>\d+)x|e)?"
    r"(?P<number>[01]_\d|\d+(?:\.\d+)?)(?P<unit>[mbt])(?![a-z]|\d\d)",
    re.IGNORECASE,
)
# A smaller number in a name, such as 1M, is the length of the context.
_FEWEST_PARAMETERS = 11e6
_BYTES_PER_PARAMETER = 2
# The usual quantisations have a little under 5 bits.
_GGUF_BYTES_PER_PARAMETER = 0.6


def find_weights(model: str, info: ValidationInfo, *, gguf: bool = False) -> Path | None:
    """Return the folder that a job's `model` names, or None for a Hugging Face name.

    With `gguf`, the name may also be that of a GGUF file.
    """
    path = (job_folder(info) / os.path.expanduser(model)).absolute()
    if path.is_dir():
        return path
    if gguf and path.suffix == ".gguf" and path.is_file():
        return path
    return None


def parse_size(size: str) -> float | None:
    """Return the parameters that a size such as 360M or 3B stands for, or None if it is no size."""
    match = _SIZE.fullmatch(size.strip())
    return _parameters(match) if match else None


@cache
def parameters_in_name(name: str) -> float | None:
    """Return the first size in the last part of a model's name or path, if it has one."""
    for match in _SIZE.finditer(name.rstrip("/").rpartition("/")[2]):
        parameters = _parameters(match)
        # Trillions in a name are the tokens that it was trained on.
        if _FEWEST_PARAMETERS <= parameters < _UNITS["t"]:
            return parameters
    return None


def parameters_in_weights(weights: Path) -> float | None:
    """Estimate the parameters of a model's folder or GGUF file from its bytes."""
    if weights.is_file():
        return weights.stat().st_size / _GGUF_BYTES_PER_PARAMETER
    # A folder may hold the same weights in several formats.
    for pattern in ("model*.safetensors", "*.safetensors", "*model*.bin"):
        size = sum(file.stat().st_size for file in weights.glob(pattern) if file.is_file())
        if size:
            return size / _BYTES_PER_PARAMETER
    return None


def _parameters(match: re.Match[str]) -> float:
    number = float(match["number"].replace("_", "."))
    return int(match["experts"] or 1) * number * _UNITS[match["unit"].lower()]
