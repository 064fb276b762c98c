import pyarrow.parquet as pq
import pytest

from rolecast.engine.store import parquet_files
from rolecast.engine.store.output import Output
from rolecast.engine.store.table_files import published_rows, table_files
from rolecast.engine.store.tables import scan_table, to_arrow
from rolecast.schemas import BadInput
from tests.support.tables import publish_table
from tests.support.training import cast_samples


@pytest.mark.parametrize("read", [scan_table, published_rows])
def test_a_table_that_was_cut_short_gets_one_message(tmp_path, read):
    output = Output.at(tmp_path)
    publish_table(output, "samples", [])
    (part,) = output.table("samples").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(BadInput, match=f"{part.name}: this file is damaged"):
        read(output, "samples")


def test_a_large_table_is_split_into_files_and_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_files, "ROWS_PER_GROUP", 2)
    monkeypatch.setattr(parquet_files, "GROUPS_PER_FILE", 2)
    output = Output.at(tmp_path)
    samples = cast_samples(9, names=["Ada"])
    parts = [to_arrow("samples", [sample]) for sample in samples]
    assert publish_table(output, "samples", parts) == 9
    assert [pq.read_metadata(file).num_rows for file in table_files(output, "samples")] == [4, 4, 1]
    ids = scan_table(output, "samples").collect()["id"].to_list()
    assert ids == [sample.id for sample in samples]
