"""Hashes of content, which give stable ids and repeatable random choices.

Journal keys, ids and splits are made here, so a change to these functions orphans stored replies.
"""

from hashlib import blake2b

import orjson


def digest(*parts: object, size: int = 8) -> str:
    """Return a hash of JSON-like values, as `size` bytes in hex."""
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=size).hexdigest()


def uniform_hash(*parts: object) -> float:
    """Return a number in [0, 1) that is uniform over different values, and fixed for the same."""
    return int(digest(*parts, size=6), 16) / 2**48


def group_draw(seed: int, group: str) -> float:
    """Return the number that puts a group of samples in `test` if it is under `splits.test`."""
    return uniform_hash(seed, "split", group)
