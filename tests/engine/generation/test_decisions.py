"""The way from `review.jsonl` into the tables, training and a submitted job."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import yaml

from rolecast.engine.datasets.masked_turns import masked_turns
from rolecast.jobs import export, generate, train
from rolecast.jobs.job_bundle import JobBundle
from rolecast.schemas import BadInput
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import default_reply
from tests.support.generation import PLAY, ScriptedJob

KEYS = {
    "recipes": {"role_gpt": {"samples": 4}, "context_instruct": {"samples": 3}},
    "cast": {"top": 1},
    "splits": {"test": 0.3},
}
ONE_RECIPE = KEYS | {"recipes": {"role_gpt": {"samples": 4}}}
MINE = "  Arr, the  kraken owes me “two” shillings."


def decide(job, *decisions):
    with (job.folder / "review.jsonl").open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(decision) + "\n" for decision in decisions)


def approve(row):
    return {"id": row["id"], "action": "approve"}


def edit(row, reply=MINE):
    messages = [*row["messages"][:-1], {"role": "assistant", "content": reply}]
    return {"id": row["id"], "action": "edit", "messages": messages}


def turns_by_id(job):
    rows = job.table("samples").select("id", "split", pl.col("messages").list.slice(1))
    return {sample_id: (split, turns) for sample_id, split, turns in rows.iter_rows()}


def reasons(job):
    return dict(job.table("rejects").select("id", "reason").iter_rows())


def started(tmp_path, keys=ONE_RECIPE, respond=None):
    job = ScriptedJob(tmp_path, respond)
    job.generate(**keys)
    return job, job.table("samples").to_dicts()


def test_reviewed_samples_outlive_a_new_profile_teacher_and_redraft(tmp_path):
    job, rows = started(tmp_path, KEYS)
    decided = [rows[0], rows[1], rows[-1], rows[-2]]
    decide(job, *map(approve, decided[::2]), *map(edit, decided[1::2]))
    decide(job, {"id": rows[-3]["id"], "action": "reject"})
    job.generate(**KEYS)
    reviewed = {row["id"]: turns_by_id(job)[row["id"]] for row in decided}
    assert [reviewed[row["id"]][1][-1]["content"] for row in decided[1::2]] == [MINE, MINE]
    assert [split for split, _ in reviewed.values()] == [row["split"] for row in decided]
    assert len(job.requests) <= 2, "only the rejected one is replaced"

    profile = {"characters": {rows[0]["character"]: {"description": "You are a gloomy cook."}}}
    new_profile = KEYS | {"cast": KEYS["cast"] | profile}
    new_teacher = new_profile | {"teacher": {"model": "other"}}
    for number, keys in enumerate([new_profile, new_teacher, new_teacher | {"redraft": True}]):
        job.respond = lambda request, n=number: (
            None if request.schema else default_reply({"messages": request.messages, "n": f"{n}!"})
        )
        summary = job.generate(**keys)
        assert reviewed.items() <= turns_by_id(job).items()
        assert (summary.kept, summary.warnings) == (7, [])
        samples = job.table("samples")
        assert all("gloomy cook" in turns[0]["content"] for turns in samples["messages"])
        questions = [turns[1]["content"] for turns in samples["messages"]]
        assert len(set(questions)) == 7 and rows[-3]["messages"][1]["content"] not in questions


def test_reviewed_samples_of_the_first_format_stay_or_are_withheld_after_a_redraft(tmp_path):
    stored = Path(__file__).parents[2] / "fixtures" / "format-1"
    job = ScriptedJob(shutil.copytree(stored, tmp_path / "job"))
    keys = yaml.safe_load((stored / "job.yaml").read_text(encoding="utf-8"))
    before = turns_by_id(job)
    decide(job, *(approve({"id": sample_id}) for sample_id in before))
    keys |= {"teacher": {"model": "other"}, "budget_usd": None, "filters": {}, "judge": {}}
    job.generate(redraft=True, **keys | {"cast": {"names": keys["cast"]["names"]}})
    after = turns_by_id(job)
    assert all(after[key] == before[key] for key in before.keys() & after.keys())
    assert {reasons(job)[key] for key in before.keys() - after.keys()} <= {"test_leak"}
    assert len(before.keys() - after.keys()) <= 1, "the new split has a script's lines in test"


def test_approving_costs_nothing_and_a_decision_taken_back_leaves_no_trace(tmp_path):
    job, rows = started(tmp_path)
    decide(job, approve(rows[3]), edit(rows[2]))
    job.generate(**ONE_RECIPE)
    assert not job.requests
    assert job.table("samples")["id"].to_list() == [row["id"] for row in rows]
    assert job.generate(**KEYS | {"recipes": {"role_gpt": {"samples": 1}}}).kept == 2
    decide(job, *({"id": row["id"], "action": "clear"} for row in rows))
    job.generate(**ONE_RECIPE)
    assert job.table("samples").to_dicts() == rows and not job.requests


def test_a_restored_reject_takes_the_place_of_its_retry(tmp_path):
    def cut_at_first(request):
        return None if request.schema or request.attempt else Reply("Aye, and then", "length")

    job, _ = started(tmp_path, respond=cut_at_first)
    restored, other = job.table("rejects").filter(reason="truncated").to_dicts()[:2]
    decide(job, approve(restored), {"id": other["id"], "action": "reject"})
    assert job.generate(**ONE_RECIPE).kept == 4 and not job.requests
    assert turns_by_id(job)[restored["id"]] == (restored["split"], restored["messages"][1:])
    assert restored["id"] not in reasons(job)
    loaded = job.load(**ONE_RECIPE)
    export(loaded, "messages", tmp_path / "export")
    decide(job, {"id": restored["id"], "action": "clear"})
    with pytest.raises(BadInput, match="lacks 1 of the decisions"):
        export(loaded, "messages", tmp_path / "export")


def test_an_edit_of_the_reply_alone_is_withheld_and_export_waits_for_its_mending(tmp_path):
    job, [row, *_] = started(tmp_path)
    decide(job, edit(row) | {"messages": [{"role": "assistant", "content": MINE}]})
    job.generate(**ONE_RECIPE)
    assert reasons(job)[row["id"]] == "empty"
    loaded = job.load(**ONE_RECIPE)
    export(loaded, "messages", tmp_path / "export")
    decide(job, edit(row))
    with pytest.raises(BadInput, match="lacks 1 of the decisions"):
        export(loaded, "messages", tmp_path / "export")


def test_a_new_question_keeps_no_reference_that_answered_the_old_one(tmp_path):
    keys = KEYS | {"recipes": {"role_gpt": {"samples": 2}}, "splits": {"test": 1}}
    job, [first, second] = started(tmp_path, keys)
    assert len(first["references"]) > 1
    turns = [{"role": "user", "content": "Who owes you?"}, {"role": "assistant", "content": MINE}]
    decide(job, edit(first), edit(second) | {"messages": turns})
    job.generate(**keys)
    references = job.table("samples")["references"].to_list()
    assert references == [[MINE, *first["references"][1:]], [MINE]]


def test_a_run_on_other_characters_leaves_a_reviewed_reply_that_two_of_them_share(tmp_path):
    keys = ONE_RECIPE | {"cast": {"top": 3}, "recipes": {"role_gpt": {"samples": 1}}}
    job, rows = started(tmp_path, keys)
    reply = "I will not speak of that until the tide has turned and the ship is safe at sea."
    decide(job, *(edit(row, reply) for row in rows[1:]))
    job.generate(**keys)
    before = turns_by_id(job)
    only = f"character_id = '{rows[0]['character_id']}'"
    generate(job.load(**keys), only=only, executor_factory=job.executor)
    assert len(before) == 3 and turns_by_id(job) == before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"filters": {"blocklist": ["kraken"]}}, "blocklist"),
        ({"splits": {"test": 1}}, "test_leak"),
        (
            {"facts": [{"text": "The kraken owes two shillings.", "secret": True, "known_by": []}]},
            "unknown_fact",
        ),
    ],
)
def test_a_reviewed_sample_that_breaks_a_rule_is_withheld_until_the_rule_goes(
    tmp_path, change, reason
):
    job, rows = started(tmp_path)
    row = next(row for row in rows if row["split"] == "train")
    decide(job, edit(row))
    summary = job.generate(**ONE_RECIPE | change)
    assert row["id"] not in turns_by_id(job) and reasons(job)[row["id"]] == reason
    assert f"1 approved or edited samples are withheld ({reason} 1)" in str(summary)
    job.generate(**ONE_RECIPE)
    assert turns_by_id(job)[row["id"]] == ("train", edit(row)["messages"][1:])


def test_a_sample_whose_lines_have_gone_stays_and_is_flagged(tmp_path):
    keys = KEYS | {"recipes": {"context_instruct": {"samples": 2}}}
    job, [row, _] = started(tmp_path, keys)
    decide(job, approve(row))
    cited = job.table("lines").filter(pl.col("line_id").is_in(row["evidence"]))
    word = max(" ".join(cited["text"]).split(), key=len)
    (tmp_path / "play.txt").write_text(PLAY.replace(word, "barnacle"))
    assert "1 approved or edited samples rest on lines that have left" in str(job.generate(**keys))
    assert turns_by_id(job)[row["id"]] == (row["split"], row["messages"][1:])


def test_damaged_lines_are_named_and_the_rest_count(tmp_path):
    job, rows = started(tmp_path)
    path = tmp_path / "review.jsonl"
    path.write_bytes(b'\xef\xbb\xbf{"id": "x", "action": "burn"}\r\n{"id": "\xff\n\n')
    decide(job, {"id": rows[0]["id"], "action": "reject"}, edit(rows[0]), approve({"id": "typo"}))
    decide(job, {"id": "slip", "action": "reject"})
    warnings = job.generate(**ONE_RECIPE).warnings
    assert [warning.split(": ")[0] for warning in warnings[:2]] == [f"{path}:1", f"{path}:2"]
    assert "not UTF-8" in warnings[1]
    assert "such as slip" in warnings[2] and "such as typo" in warnings[3]
    assert turns_by_id(job)[rows[0]["id"]][1][-1]["content"] == MINE


def test_a_file_in_utf_16_is_refused(tmp_path):
    (tmp_path / "review.jsonl").write_text('{"id": "a", "action": "reject"}\n', encoding="utf-16")
    with pytest.raises(BadInput, match="save it as UTF-8"):
        ScriptedJob(tmp_path).generate(**ONE_RECIPE)


def test_a_redo_leaves_reviewed_samples_and_training_waits_for_a_decision(tmp_path):
    keys = ONE_RECIPE | {"students": {"small": {"model": "none"}}}
    job, rows = started(tmp_path, keys)
    decide(job, approve(rows[0]), edit(rows[1]))
    loaded = job.load(**keys)
    with pytest.raises(BadInput, match="lacks 1 of the decisions"):
        train(loaded)
    generate(loaded, redo="recipe = 'role_gpt'", executor_factory=job.executor)
    assert turns_by_id(job).keys() & {row["id"] for row in rows} == {rows[0]["id"], rows[1]["id"]}
    export(loaded, "hf", tmp_path / "hf")
    exported = str(pl.read_parquet(tmp_path / "hf/data").to_dicts())
    assert "kraken" in exported and rows[1]["messages"][-1]["content"] not in exported

    keys = {"sources": [], "datasets": ["../hf/data"]}
    importing, imported = started(tmp_path / "importing", keys)
    result = export(importing.load(**keys), "messages", tmp_path / "again")
    assert sum(result.written.values()) == len(imported) == 4, "the first job's marks are gone"


def test_imported_samples_take_decisions_and_the_file_is_no_data_set(tmp_path):
    def chat(reply):
        turns = [{"role": "user", "content": reply}, {"role": "assistant", "content": reply}]
        return json.dumps({"character": "Sal", "messages": turns, "split": "test"})

    (tmp_path / "old.jsonl").write_text("\n".join(map(chat, ["Gin.", "Rum.", "Ale."])))
    keys = {"sources": [], "datasets": ["*.jsonl"]}
    job, rows = started(tmp_path, keys)
    decide(job, edit(rows[0]), {"id": rows[1]["id"], "action": "reject"})
    job.generate(**keys)
    assert job.table("samples")["references"].to_list() == [[MINE], ["Ale."]]
    assert reasons(job) == {rows[1]["id"]: "excluded"}


def test_an_edit_of_an_imported_sample_tells_no_secret_and_keeps_its_masks_in_place(tmp_path):
    def chat(word):
        turns = [
            {"role": "user", "content": "Hello."},
            {"role": "assistant", "content": "Hm.", "weight": 0},
            {"role": "user", "content": f"{word}?"},
            {"role": "assistant", "content": f"{word}."},
        ]
        return json.dumps({"character": "Sal", "messages": turns, "split": "train"})

    (tmp_path / "old.jsonl").write_text("\n".join(map(chat, ["Gin", "Rum", "Ale"])))
    secret = {"text": "The kraken owes two shillings.", "secret": True, "known_by": []}
    keys = ONE_RECIPE | {"datasets": ["old.jsonl"], "facts": [secret]}
    job, rows = started(tmp_path, keys)
    told, cut, kept = [row for row in rows if row["character"] == "Sal"]
    decide(job, edit(told), edit(cut) | {"messages": cut["messages"][3:]}, edit(kept, "Stout."))
    job.generate(**keys)
    assert reasons(job)[told["id"]] == "unknown_fact"
    metas = job.table("samples").filter(character="Sal")["meta"]
    assert list(map(masked_turns, metas)) == [set(), {2}]


def test_an_edit_of_an_imported_sample_is_withheld_for_the_blocklist_or_a_blank(tmp_path):
    def chat(word):
        turns = [{"role": "user", "content": f"{word}?"}, {"role": "assistant", "content": word}]
        references = [word, "Kraken.", "Tea."]
        row = {"character": "Sal", "messages": turns, "split": "test", "references": references}
        return json.dumps(row)

    (tmp_path / "old.jsonl").write_text("\n".join(map(chat, ["Gin", "Rum", "Ale", "Kraken"])))
    keys = {"sources": [], "datasets": ["old.jsonl"]}
    blocking = keys | {"filters": {"blocklist": ["kraken"]}}
    job, [blocked, blank, kept, unedited] = started(tmp_path, keys)
    reply_alone = {"messages": blank["messages"][-1:]}
    decide(job, edit(blocked), edit(blank) | reply_alone, edit(kept, "Stout."))
    job.generate(**keys)
    with pytest.raises(BadInput, match="still holds 2 samples with a phrase"):
        export(job.load(**blocking), "messages", tmp_path / "export")
    assert "2 approved or edited samples are withheld" in str(job.generate(**blocking))
    assert reasons(job) == {blocked["id"]: "blocklist", blank["id"]: "empty"}
    references = job.table("samples")["references"].to_list()
    assert references == [["Stout.", "Tea."], unedited["references"]]
    export(job.load(**blocking), "messages", tmp_path / "export")
    job.generate(**keys)
    assert turns_by_id(job)[blocked["id"]][1][-1]["content"] == MINE


def test_submit_carries_the_file(tmp_path):
    job = ScriptedJob(tmp_path)
    decide(job, approve({"id": "a"}))
    bundle = JobBundle(job.load(**KEYS))
    assert yaml.safe_load(bundle.contents[bundle.job_file])["review"] == "review.jsonl"
    assert tmp_path / "review.jsonl" in bundle.contents.values()
