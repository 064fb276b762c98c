"""A table is read up to the stated limits, and refused quickly past them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.command_line import refusal, rolecast


def repeated(text, count):
    return pa.DictionaryArray.from_arrays([0] * count, [text])


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_that_holds_800_megabytes_is_refused(tmp_path, nested):
    texts = repeated("a" * 2**20, 800)
    if nested:
        texts = pa.ListArray.from_arrays([0, 800], pa.StructArray.from_arrays([texts], ["part"]))
    table = pa.table({"speaker": ["Ann"] * len(texts), "text": texts})
    path = tmp_path / "lines.parquet"
    pq.write_table(table, path, store_schema=False, dictionary_pagesize_limit=2**21)
    assert path.stat().st_size < 2**17
    assert "expands to 800 MB or more, where the limit is 512 MB" in refusal("cast", path)
    message = refusal("filter", path, "--output", tmp_path / "filtered")
    assert "expands to 800 MB or more, where the limit is 512 MB" in message


@pytest.mark.parametrize(
    "options",
    [
        {"row_group_size": 1},
        {"use_dictionary": False, "column_encoding": {"speaker": "DELTA_BYTE_ARRAY"}},
    ],
    ids=["dictionaries", "prefixes"],
)
def test_parquet_within_the_limit_is_read_however_it_is_encoded(read, tmp_path, options):
    rows = [{"speaker": name, "text": "Up.", "tags": [name], "n": 1} for name in ("Ann", "Ben")]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "written", **options)
    result = read((tmp_path / "written").read_bytes(), "lines.parquet")
    assert result.speeches == [("Ann", "Up."), ("Ben", "Up.")]


def test_parquet_whose_footer_misnames_a_column_is_refused(tmp_path):
    path = tmp_path / "lines.parquet"
    pq.write_table(pa.table({"speaker": ["Ann"], "text": ["Up."]}), path, store_schema=False)
    before, _, after = path.read_bytes().rpartition(b"speaker")
    path.write_bytes(before + b"speak\0r" + after)
    assert "not a whole Parquet file" in refusal("cast", path)


def test_parquet_whose_statistics_are_damaged_is_refused(tmp_path):
    path = tmp_path / "lines.parquet"
    table = pa.table({"speaker": ["Ann"], "text": ["Up."]})
    pq.write_table(table, path, store_schema=False)
    # In the footer's schema, an optional text column becomes a required one.
    optional_text = b"\x25\x02\x18\x04text"
    assert optional_text in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(optional_text, b"\x25\x00\x18\x04text"))
    assert "not a whole Parquet file" in refusal("cast", path)


@pytest.mark.parametrize(("levels", "code"), [(34, 0), (64, 0), (65, 2)])
def test_json_is_read_to_64_levels(tmp_path, levels, code):
    value = [{"speaker": "Ann", "text": "Up."}, {"speaker": "Ben", "text": "No."}]
    for _ in range(levels - 2):
        value = {"inner": value}
    (tmp_path / "deep.json").write_text(json.dumps(value))
    result = rolecast("cast", tmp_path / "deep.json")
    assert result.code == code
    assert ("the limit is 64 levels" in result.stderr) if code else ("Ben" in result.stdout)
