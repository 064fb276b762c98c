"""Recording which real lines were held out when a student was trained.

The split can change afterwards, and only these lines are a fair test of the weights.
"""

import orjson
import pyarrow.parquet as pq

from ..characters.canon_lines import scan_canon_lines
from ..store.storage.storage_path import StoragePath
from ..store.tables import scan_table
from .record import TRAINED_ON_FILE
from .run import TrainingRun

_KEY = "rolecast.held_out_lines"


def held_out_lines_metadata(run: TrainingRun) -> dict[str, str]:
    """Return the metadata of a run's `TRAINED_ON_FILE`: the ids of the held-out speeches."""
    speeches = scan_canon_lines(run.output).filter("held_out").drop_nulls("speaker")
    if run.character_id:
        samples = scan_table(run.output, "samples").filter(character_id=run.character_id)
        name = samples.select(speaker="character").head(1)
        speeches = speeches.join(name, on="speaker", how="semi")
    line_ids = speeches.select("line_id").collect()["line_id"].sort()
    return {_KEY: orjson.dumps(line_ids.to_list()).decode()}


def read_held_out_lines(folder: StoragePath) -> set[str]:
    """Return the ids of the speeches that were held out from the weights in this folder."""
    with (folder / TRAINED_ON_FILE).open("rb") as file:
        metadata = pq.read_metadata(file).metadata or {}
    return set(orjson.loads(metadata.get(_KEY.encode(), b"[]")))
