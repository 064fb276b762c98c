import json

import polars as pl
import pytest

from rolecast.engine.datasets import chat_files
from rolecast.jobs.filter import filter_file
from rolecast.schemas.errors import BadInput
from rolecast.schemas.filters import Filters

REFUSAL = "I'm sorry, but I can't help with that request."


def openai(question, reply, **fields):
    turns = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    return {"messages": turns, **fields}


def sharegpt(question, reply, **fields):
    turns = [{"from": "human", "value": question}, {"from": "gpt", "value": reply}]
    return {"conversations": turns, **fields}


def alpaca(question, reply, **fields):
    return {"instruction": question, "input": "", "output": reply, **fields}


def write(path, rows):
    if path.suffix == ".parquet":
        pl.DataFrame(rows).write_parquet(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_table(output, name):
    return pl.scan_parquet(output / name).collect().to_dicts()


@pytest.fixture
def run(tmp_path):
    def run(rows, name="in.jsonl", **options):
        output = tmp_path / "out"
        result = filter_file(write(tmp_path / name, rows), output, **options)
        return result, read_table(output, "samples"), read_table(output, "rejects")

    return run


@pytest.mark.parametrize("name", ["in.jsonl", "in.json", "in.parquet"])
@pytest.mark.parametrize("row", [openai, sharegpt, alpaca])
def test_rows_are_sorted_and_cleaned_with_their_other_fields_kept(run, row, name):
    rows = [
        row("Where is the ferry?", "<think>Hm.</think>At the far bank.", id=1, tags=["a"]),
        row("How deep is it?", REFUSAL, id=2, tags=[]),
        row("Where's the ferry, please?", "Sunk.", id=3, tags=["b"]),
        row("How deep is it?", "Ten feet.", id=4, tags=["c"]),
    ]
    result, kept, rejected = run(rows, name)
    assert kept == [row("Where is the ferry?", "At the far bank.", id=1, tags=["a"]), rows[3]]
    assert [(reject["id"], reject["reason"]) for reject in rejected] == [
        (2, "refusal"),
        (3, "duplicate"),
    ]
    assert rejected[1] == rows[2] | {"reason": "duplicate", "detail": "Where is the ferry?"}
    assert "Kept 2 of 4 rows (1 cleaned)" in str(result)


def test_what_a_row_says_of_its_speaker_is_used(run):
    speech = "The tide waits for nobody, so get in the boat."
    _, kept, rejected = run(
        [
            openai("Well?", f"Mabel: {speech}", character="Mabel"),
            openai("Well?", speech, character="Otto"),
            openai("Well?", "I am an AI.", character="Unit 9", machine=True),
            openai("Well?", "今天河上的雾太大了。", character="Ida", language="en"),
            openai("今天开船吗？", "The ferry is late, and that is not my fault."),
        ]
    )
    assert [row["messages"][1]["content"] for row in kept] == [speech, "I am an AI."]
    assert [row["reason"] for row in rejected] == ["shared_reply", *["wrong_language"] * 2]


def test_every_turn_is_filtered_and_a_shared_greeting_is_no_duplicate(run):
    hello = openai("Hello", "Morning.")["messages"]
    endings = [("Fare?", "Two pence."), ("Time?", "Noon."), ("Age?", "I am an AI.")]
    result, _, _ = run([{"messages": hello + openai(*ending)["messages"]} for ending in endings])
    assert (result.kept, result.rejected) == (2, {"ai_identity": 1})


def test_tool_calls_and_content_parts_are_understood(run):
    row = openai([{"type": "text", "text": "Tide?"}], [{"type": "text", "text": '"High."'}])
    row["messages"].insert(1, {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]})
    _, kept, _ = run([row])
    assert kept[0]["messages"][2]["content"] == [{"type": "text", "text": "High."}]


@pytest.mark.parametrize("batch", [1, 10])
def test_fields_that_appear_late_or_change_type_are_kept(run, monkeypatch, batch):
    monkeypatch.setattr(chat_files, "ROWS_PER_BATCH", batch)
    result, kept, rejected = run(
        [
            openai("Fare?", "Two pence.", id=1, big=2**60 + 1, meta={"a": 1}, none={}),
            openai("Time?", "Noon.", id="b", big=0.5, meta={"b": "x"}, late=True),
            {"text": "no chat", "reason": "mine"},
        ]
    )
    assert result.as_json == ("id", "big", "none")
    assert [(row["id"], row["big"]) for row in kept] == [("1", str(2**60 + 1)), ("b", "0.5")]
    assert (kept[1]["meta"], kept[1]["late"]) == ({"a": None, "b": "x"}, True)
    assert (rejected[0]["reason"], rejected[0]["filter_reason"]) == ("mine", "unreadable")


def test_a_second_run_replaces_the_first(run):
    rows = [openai("Fare?", "Two pence.")]
    assert run(rows)[1:] == (rows, [])
    _, kept, rejected = run(rows, filters=Filters(blocklist=["pence"]))
    assert (kept, rejected[0]["detail"]) == ([], "pence")


def test_tables_that_it_did_not_write_are_never_replaced(tmp_path, run):
    (tmp_path / "out/samples").mkdir(parents=True)
    users_file = write(tmp_path / "out/samples/part-00000.parquet", [openai("Fare?", "Free.")])
    with pytest.raises(BadInput, match="will not replace"):
        run([openai("Time?", "Noon.")])
    with pytest.raises(BadInput, match="would replace this file"):
        filter_file(users_file, tmp_path / "out")
    assert read_table(tmp_path / "out", "samples") == [openai("Fare?", "Free.")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read it"),
        (b"", "no conversation found"),
        (b'{"text": "hello"}\n', "no conversation found"),
        (b'{"messages": []}\n\n{"messages": \n', "in.jsonl:3: not valid JSON"),
        (b"\xff\xfe\x00\x01", "in.jsonl:1: not valid JSON"),
        (b'\n[\n{"messages": []},\n{"messages": }]', "in.jsonl:4: not valid JSON"),
        (b"\n[\n7]", "in.jsonl:2: a row is not a JSON object"),
        (b"7\n", "in.jsonl:1: a row is not a JSON object"),
        (b"PAR1 cut short", "not a whole Parquet file"),
    ],
)
def test_a_bad_file_gets_one_message_and_no_tables(tmp_path, content, message):
    if content is not None:
        (tmp_path / "in.jsonl").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        filter_file(tmp_path / "in.jsonl", tmp_path / "out")
    assert not (tmp_path / "out/samples").exists()


@pytest.mark.parametrize(
    ("code", "message"),
    [("def mine(draft):\n    1 / 0", r"mine\.py:2: .*Zero"), ("def mine(): ...", "must take")],
)
def test_a_mistake_in_the_users_filter_is_one_message(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "chats.jsonl").write_text('{"instruction": "Who?", "output": "The cook."}')
    filters = Filters(custom=[f"{tmp_path / 'mine.py'}:mine"])
    with pytest.raises(BadInput, match=message):
        filter_file(tmp_path / "chats.jsonl", tmp_path / "out", filters=filters)
