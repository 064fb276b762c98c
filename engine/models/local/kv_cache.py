"""The KV cache that all sequences share, and how large it may be."""

from collections import Counter

import psutil
import torch

from ..hf.loading import is_out_of_memory

# About a hundred prompts. A CPU works through its queue too slowly to gain from keeping more.
_MAX_CPU_SLOTS = 2**16
_MAX_GPU_SLOTS = 2**20
_SHARE_OF_FREE_GPU_MEMORY = 0.6


class CacheTooLarge(MemoryError):
    """The cache itself could not be allocated, so a smaller batch would not help."""


class KVCache:
    """Every layer's keys and values, in `capacity` slots of one token each.

    `PrefixCache` decides which token gets which slot. The system hands out memory as slots are
    first used, unless `reserve` takes it all at once.
    """

    def __init__(self, capacity: int, *, reserve: bool = False) -> None:
        self.capacity = capacity
        self._reserve = reserve
        self.layers: list[torch.Tensor] = []
        """For each layer, (capacity, kv_heads, key_dim + value_dim)."""

    def write(
        self, layer: int, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        """Store keys and values of shape (1, kv_heads, tokens, dim), and return the whole layer.

        A layer is allocated at its first write, which shows its shape, dtype and device.
        """
        entries = torch.cat((key[0].transpose(0, 1), value[0].transpose(0, 1)), dim=2)
        if layer == len(self.layers):
            allocate = entries.new_zeros if self._reserve else entries.new_empty
            try:
                self.layers.append(allocate(self.capacity, *entries.shape[1:]))
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise CacheTooLarge from None
                raise
        stored = self.layers[layer]
        return stored.index_copy_(0, slots.to(stored.device), entries)


def cache_capacity(sample: KVCache, context_length: int) -> int:
    """Count the slots like `sample`'s that fit, leaving room for activations and other work."""
    bytes_per_slot: Counter[torch.device] = Counter()
    for layer in sample.layers:
        bytes_per_slot[layer.device] += layer[0].nbytes
    return min(
        _gpu_capacity(device, size)
        if device.type == "cuda"
        else _cpu_capacity(size, context_length)
        for device, size in bytes_per_slot.items()
    )


def _gpu_capacity(device: torch.device, bytes_per_slot: int) -> int:
    # What torch holds from loading, or from an earlier model, would not count as free.
    torch.cuda.empty_cache()
    free_bytes, total_bytes = torch.cuda.mem_get_info(device)
    # Replicas that share a GPU are each held to a fraction of it.
    allowed_bytes = total_bytes * torch.cuda.get_per_process_memory_fraction(device)
    free_bytes = min(free_bytes, allowed_bytes - torch.cuda.memory_reserved(device))
    slots = int(_SHARE_OF_FREE_GPU_MEMORY * free_bytes / bytes_per_slot)
    return max(1, min(slots, _MAX_GPU_SLOTS))


def _cpu_capacity(bytes_per_slot: int, context_length: int) -> int:
    """Take a quarter of the free memory, or up to three quarters if one request may need it."""
    free_slots = psutil.virtual_memory().available // bytes_per_slot
    usual = min(free_slots // 4, _MAX_CPU_SLOTS)
    for_longest_request = min(context_length, free_slots * 3 // 4)
    return max(usual, for_longest_request)
