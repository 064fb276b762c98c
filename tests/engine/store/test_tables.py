import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import publish_table, published_rows, scan_table
from rolecast.schemas import BadInput


@pytest.mark.parametrize("read", [scan_table, published_rows])
def test_a_table_that_was_cut_short_gets_one_message(tmp_path, read):
    publish_table(output := Output.at(tmp_path), "samples", [])
    (part,) = output.table("samples").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(BadInput, match=f"{part.name}: this file is damaged"):
        read(output, "samples")
