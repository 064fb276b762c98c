"""Linear layers at 8 bits on a CPU, through the oneDNN kernel that comes with torch.

Weights have a scale for each output, and inputs one for each token. A few input channels of a
language model are hundreds of times the rest, and would take all of a token's range. So both
sides are first rotated by a Hadamard matrix (as in QuaRot), which spreads them over their
neighbours and leaves the product as it was.
"""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import torch

QUANTIZING_ERRORS = (ValueError, AttributeError, TypeError, RuntimeError)

_MAX_ROTATION = 64
_MAX_INPUT = 127
_INPUT_OFFSET = 128
"""The kernel takes unsigned inputs."""
# Without VNNI, a processor adds two products in 16 bits, which larger weights would overflow.
_MAX_WEIGHT = 63
_ROWS_AT_A_TIME = 4096
_TINY = 1e-20


def quantize_model(model: Any) -> None:
    """Replace a model's linear layers one by one, and put all its other weights in float32.

    Raises one of `QUANTIZING_ERRORS` if that gains little, or the model or the processor cannot.
    """
    paths = [path for path, layer in model.named_modules() if type(layer) is torch.nn.Linear]
    _check_mostly_linear(model, paths)
    quantizer = InputQuantizer()
    for path in paths:
        parent, _, _ = path.rpartition(".")
        model.set_submodule(path, Int8Linear(model.get_submodule(path), quantizer, parent))
    model.float()
    # Some architectures read a layer's weights instead of calling it.
    with torch.no_grad():
        model(torch.tensor([[0, 1]]), use_cache=False)


def is_quantized(model: torch.nn.Module) -> bool:
    """Return whether the model has been through `quantize_model`."""
    return any(isinstance(layer, Int8Linear) for layer in model.modules())


class QuantizedRows(NamedTuple):
    """A matrix as integers, and the scale of each row."""

    integers: torch.Tensor
    scales: torch.Tensor


class InputQuantizer:
    """Quantizes the inputs of a model's layers, once for sibling layers that read the same one."""

    def __init__(self) -> None:
        self._last: tuple[torch.Tensor, str, QuantizedRows] | None = None

    def __call__(self, input: torch.Tensor, parent: str) -> QuantizedRows:
        """`parent` is the path of the module that holds the layer."""
        last = self._last
        if last and last[0] is input and last[1] == parent:
            return last[2]
        rows = _rotate(input)
        scales = _row_scales(rows, _MAX_INPUT)
        # The cast rounds down, and the half makes that rounding to the nearest.
        integers = rows.div_(scales).add_(_INPUT_OFFSET + 0.5).to(torch.uint8)
        quantized = QuantizedRows(integers, scales)
        self._last = input, parent, quantized
        return quantized


class Int8Linear(torch.nn.Module):
    """Stands in for a `torch.nn.Linear`, for float32 inputs and without gradients."""

    def __init__(self, layer: torch.nn.Linear, quantizer: InputQuantizer, parent: str) -> None:
        super().__init__()
        self._quantize_input = partial(quantizer, parent=parent)
        parts = map(_quantize_weight, layer.weight.detach().split(_ROWS_AT_A_TIME))
        weight, self._weight_scales, weight_sums = map(torch.cat, zip(*parts, strict=True))
        self._weight = torch.ops.onednn.qlinear_prepack(weight, None)
        self._weight_zero_points = torch.zeros(layer.out_features, dtype=torch.long)
        # The kernel adds a bias faster than it allows for an offset of its inputs.
        self._offset_correction = -_INPUT_OFFSET * weight_sums * self._weight_scales
        self._bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """Multiply (..., in_features) by the weights."""
        integers, scales = self._quantize_input(input)
        output = torch.ops.onednn.qlinear_pointwise(
            qx=integers,
            x_scale=1.0,
            x_zero_point=0,
            qw=self._weight,
            w_scale=self._weight_scales,
            w_zero_point=self._weight_zero_points,
            bias=self._offset_correction,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        output *= scales
        if self._bias is not None:
            output += self._bias
        return output.view(*input.shape[:-1], -1)


def _rotate(rows: torch.Tensor) -> torch.Tensor:
    """Return (..., features) as a matrix, with each block of its columns rotated."""
    size = math.gcd(rows.shape[-1], _MAX_ROTATION)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(-1, rows.shape[-1])


def _quantize_weight(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return some outputs' weights as integers, with each output's scale and sum."""
    rows = _rotate(weight.float())
    scales = _row_scales(rows, _MAX_WEIGHT)
    rounded = rows.div_(scales).round_()
    return rounded.to(torch.int8), scales[:, 0], rounded.sum(dim=1)


def _check_mostly_linear(model: Any, paths: list[str]) -> None:
    """Experts, for one, are no linear layers, and would be held in float32."""
    linear = {model.get_submodule(path).weight for path in paths}
    counted = set(model.parameters()) - {model.get_input_embeddings().weight}
    linear_size = sum(weight.numel() for weight in counted & linear)
    if 2 * linear_size < sum(weight.numel() for weight in counted):
        raise ValueError("most of its weights are not in linear layers")


def _row_scales(rows: torch.Tensor, largest_integer: int) -> torch.Tensor:
    return rows.abs().amax(dim=1, keepdim=True).clamp_(min=_TINY).div_(largest_integer)


@cache
def _hadamard(size: int) -> torch.Tensor:
    """Return the orthonormal Hadamard matrix whose size is this power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(size)
