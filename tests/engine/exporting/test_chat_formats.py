"""The rows of the formats that trainers read."""

import json

import pytest

from rolecast.engine.review.decisions import Decision
from rolecast.engine.review.marks import with_decision
from rolecast.jobs import export
from rolecast.schemas import BadInput
from tests.support.training import sample, turns


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def reject(number, reply, reason, **fields):
    messages = turns("You are Ada of the harbour.", f"{number}: well?", reply)
    return sample("Ada", number, messages=messages, reason=reason, **fields)


def test_a_pair_is_a_kept_reply_and_an_out_of_character_one_to_the_same_prompt(make_job, tmp_path):
    rejects = [
        reject(0, "As an AI, I cannot.", "ai_identity"),
        reject(0, "As an AI, I cannot.", "ai_identity", attempt=1),
        reject(1, "Quite s", "truncated"),
        reject(2, "", "refusal"),
        reject(6, "Ada would agree.", "third_person", split="test"),
        reject(99, "I cannot help with that.", "refusal"),
    ]
    exported = export(make_job(rejects=rejects), "preference", tmp_path / "x")
    [pair] = read_jsonl(tmp_path / "x/train.jsonl")
    assert pair["prompt"] == turns("You are Ada of the harbour.", "0: well?")
    assert [pair[side][0]["content"] for side in ("chosen", "rejected")] == [
        "Quite so.",
        "As an AI, I cannot.",
    ]
    assert [row["reason"] for row in read_jsonl(tmp_path / "x/test.jsonl")] == ["third_person"]
    assert list(exported.left_out.values()) == [13, 1]


def test_each_edited_reply_is_chosen_over_the_one_that_it_replaced(make_job, tmp_path):
    before = turns("S", "A?", "B.", "C?", "D.", "E?", "F.", "G?", "Kraken!")
    after = turns("S", "A?", "Mine.", "C?", "D.", "New?", "Other.", "G?", "Whale!")
    made = sample("Ada", 0, messages=before)
    edit = {"id": made.id, "action": "edit", "messages": after}
    (tmp_path / "review.jsonl").write_text(json.dumps(edit))
    samples = [with_decision(made, Decision.parse(edit))]

    export(make_job(samples), "preference", tmp_path / "x")
    first, last = read_jsonl(tmp_path / "x/train.jsonl")
    for pair, index in ((first, 2), (last, 8)):
        assert (pair["prompt"], pair["reason"]) == (after[:index], "edited")
        assert (pair["chosen"], pair["rejected"]) == ([after[index]], [before[index]])

    job = make_job(samples, filters={"blocklist": ["kraken"]})
    assert "1 pairs whose rejected reply holds a" in str(export(job, "preference", tmp_path / "x"))
    assert read_jsonl(tmp_path / "x/train.jsonl") == [first]


def test_a_completion_is_one_reply_that_is_to_be_learnt(make_job, tmp_path):
    messages = turns("S", "A?", "B.", "C?", "D.", "E?", "F.")
    samples = [sample("Ada", 0, messages=messages, meta='{"masked_turns": [4]}')]
    export(make_job(samples), "prompt-completion", tmp_path / "x")
    rows = read_jsonl(tmp_path / "x/train.jsonl")
    assert [(row["prompt"], row["completion"]) for row in rows] == [
        (messages[:2], [messages[2]]),
        (messages[:6], [messages[6]]),
    ]


def test_no_pairs_is_an_error_and_not_an_empty_data_set(make_job, tmp_path):
    with pytest.raises(BadInput, match="no pair to export"):
        export(make_job(), "preference", tmp_path / "x")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_turns_alternate_for_llama_factory_and_lose_no_text(make_job, tmp_path):
    messages = [
        {"role": "system", "content": "S"},
        {"role": "assistant", "content": "Ahoy."},
        {"role": "user", "content": "Hi."},
        {"role": "user", "content": "Well?"},
        {"role": "assistant", "content": "Aye."},
    ]
    job = make_job([sample("Bo", 0, messages=messages)])
    exported = export(job, "sharegpt", tmp_path / "s")
    [row] = read_jsonl(tmp_path / "s/train.jsonl")
    assert [tuple(turn.values()) for turn in row["conversations"]] == [
        ("human", ""),
        ("gpt", "Ahoy."),
        ("human", "Hi.\n\nWell?"),
        ("gpt", "Aye."),
    ]
    assert len(exported.remarks) == 2
    assert json.loads((tmp_path / "s/dataset_info.json").read_text()) == {
        "rolecast_train": {
            "file_name": "train.jsonl",
            "formatting": "sharegpt",
            "columns": {"messages": "conversations", "system": "system"},
        }
    }
    export(job, "alpaca", tmp_path / "a")
    [row] = json.loads((tmp_path / "a/train.json").read_text())
    fields = [row[key] for key in ("system", "history", "instruction", "output")]
    assert fields == ["S", [["", "Ahoy."]], "Hi.\n\nWell?", "Aye."]


def test_rows_that_a_trainer_would_cut_are_counted(make_job, tmp_path):
    long_chat = turns("Salt. " * 900, "Well?", "Aye.")
    job = make_job([sample("Bo", 0, messages=long_chat), sample("Bo", 1)])
    assert "About 1 rows are longer" in str(export(job, "messages", tmp_path / "m"))
    assert not export(job, "sharegpt", tmp_path / "s").remarks


def test_the_order_of_the_remarks_does_not_depend_on_the_samples(make_job, tmp_path):
    repeated = turns("S", "Hi.", "Aye.") + turns("S", "", "Aye again.")[2:]
    greeting = [{"role": "assistant", "content": "Ahoy."}]
    job = make_job([sample("Bo", 0, messages=repeated), sample("Bo", 1, messages=greeting)])
    first, second = export(job, "sharegpt", tmp_path / "x").remarks
    assert "speaks first" in first
    assert "are joined" in second
