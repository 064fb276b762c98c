"""The replies of an imported sample that are only context, and must not be learnt."""

import orjson

MASKED_TURNS = "masked_turns"
"""The key in a sample's `meta` that lists their indexes in `messages`. The last is never one."""


def masked_turns(meta: str | None) -> frozenset[int]:
    """Return the indexes of a sample's masked replies, given its `meta`."""
    if not meta or MASKED_TURNS not in meta:
        return frozenset()
    return frozenset(orjson.loads(meta).get(MASKED_TURNS, ()))
