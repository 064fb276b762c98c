"""Making decoding and training faster on a CPU, with the same arithmetic."""

import os
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

# OpenMP's threads spin while they wait. At its default of a hundred times this, a pass is many
# times slower whenever another process takes a core; far below it, waking them costs more.
_SPIN_COUNT = "3000"

DECODING_ENVIRONMENT = {
    "GOMP_SPINCOUNT": _SPIN_COUNT,
    # Every pass reads all the weights, and huge pages spare it most address translations.
    "THP_MEM_ALLOC_ENABLE": "1",
}
"""Environment variables for a process that decodes. They are read once, as torch is imported."""

_MAX_TOKENS_TO_SPLIT = 96


def cpu_environment() -> dict[str, str]:
    """Return the variables for a process that decodes or trains on a CPU.

    One that the user has set keeps its value.
    """
    defaults = DECODING_ENVIRONMENT | KEEP_FREED_MEMORY
    return {name: os.getenv(name, default) for name, default in defaults.items()}


def usable_cores() -> int:
    """Count the cores that this process may run on, which a scheduler or a container can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit_thread_spinning() -> None:
    """Make this process's threads give up a busy core soon. Call it before torch is imported."""
    os.environ.setdefault("GOMP_SPINCOUNT", _SPIN_COUNT)


def split_linear_layers(model: "torch.nn.Module") -> None:
    """Give each thread its own slice of a float32 layer's outputs when there are few tokens.

    Left to itself, the BLAS library divides such a product badly. No weight is copied.
    """
    import torch

    threads = torch.get_num_threads()
    if threads == 1:
        return
    for layer in model.modules():
        if type(layer) is not torch.nn.Linear or layer.out_features % threads:
            continue
        if layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            # (threads, in_features, out_features / threads)
            weight_slices = layer.weight.detach().unflatten(0, (threads, -1)).transpose(1, 2)
            layer.forward = partial(_split_forward, layer, weight_slices)


def _split_forward(
    layer: "torch.nn.Linear", weight_slices: "torch.Tensor", input: "torch.Tensor"
) -> "torch.Tensor":
    if input.numel() > _MAX_TOKENS_TO_SPLIT * layer.in_features:
        return type(layer).forward(layer, input)
    # (threads, tokens, in_features)
    repeated = input.reshape(1, -1, layer.in_features).expand(len(weight_slices), -1, -1)
    output_slices = repeated.bmm(weight_slices)
    output = output_slices.transpose(0, 1).reshape(*input.shape[:-1], layer.out_features)
    return output if layer.bias is None else output + layer.bias


KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
}
"""Environment variables that make glibc keep freed memory for reuse. Other C libraries ignore them.

By default it hands large tensors back to the kernel, which must then zero them again at every step.
"""
