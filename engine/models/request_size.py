"""The size of the requests of a step whose results are derived from the journal on every run."""

from ...schemas.models import ModelSpec
from ..store.journal import read_records
from ..store.storage.storage_path import StoragePath


def gets_small_requests(model: ModelSpec, partition: StoragePath) -> bool:
    """Return `model.is_small`, unless the journal's partition has its replies from format 1.

    Those were small for local models alone, and another size would buy them again.
    """
    is_local = model.kind == "local"
    if model.size or model.is_small == is_local:
        return model.is_small
    return is_local if has_format_1_replies(model, partition) else model.is_small


def has_format_1_replies(model: ModelSpec, partition: StoragePath) -> bool:
    """Return whether a partition of the journal has replies of this model from format 1."""
    records = read_records(partition)
    return any(not record["run"] and record["model"] == model.model for record in records)
