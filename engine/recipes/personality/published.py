"""Reading back which scale items the published personality samples were made from."""

import orjson
import polars as pl


def trained_item_groups(trained: pl.LazyFrame) -> set[str]:
    """Return the group of every scale item that these rows of `samples` ask.

    The `group` column is not enough: a conversation has one group, but asks several items.
    """
    samples = trained.filter(recipe="personality")
    groups: set[str] = set()
    for meta in samples.select("meta").collect()["meta"]:
        groups.update(orjson.loads(meta).get("items", ()))
    return groups
