"""The environment of a process that trains on CPUs."""

KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
}
"""glibc hands large tensors back to the kernel, which must then zero them again at every step.

These make it keep them for reuse. Other C libraries ignore them.
"""
