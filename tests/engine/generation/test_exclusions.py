"""An id under `exclude` must be a stored sample's, and nothing struck out is passed on."""

import json

import pytest

from rolecast.jobs import export, train
from rolecast.schemas import BadInput
from tests.support.command_line import refusal
from tests.support.fake_provider import default_reply
from tests.support.generation import ScriptedJob, write_job

KEYS = {"recipes": {"role_gpt": {"samples": 3}}, "cast": {"top": 1}}


def other_reply(request):
    return default_reply({"messages": request.messages, "n": f"other {request.attempt}"})


def test_a_mistyped_id_is_refused_before_anything_is_bought(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(**KEYS)
    right, other = job.table("samples")["id"][:2]
    path = write_job(tmp_path, exclude=[right, other[:-1]], **KEYS)
    assert f"has the id {other[:-1]}. " in refusal("generate", path)


@pytest.mark.slow
def test_an_id_stays_valid_after_an_edit_or_a_redraft_has_replaced_its_sample(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(**KEYS)
    keys = KEYS | {"exclude": [job.table("samples")["id"][0]], "teacher": {"model": "other"}}
    job.respond = lambda request: None if request.schema else other_reply(request)
    for redraft in (False, False, True, False):
        assert job.generate(redraft=redraft, **keys).rejects == {}


@pytest.mark.slow
def test_a_new_output_accepts_only_the_ids_that_its_run_makes(tmp_path):
    first = ScriptedJob(tmp_path / "first")
    first.generate(**KEYS)
    made = first.table("samples")["id"][0]
    second = ScriptedJob(tmp_path / "second")
    with pytest.raises(BadInput, match="has the id 0badc0de"):
        second.generate(exclude=[made, "0badc0de"], **KEYS)
    assert second.generate(exclude=[made], **KEYS).rejects == {"excluded": 1}
    assert not second.requests


@pytest.mark.slow
def test_train_and_export_wait_until_generate_has_applied_a_new_blocklist_entry(tmp_path):
    imported = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": "Gin."}]
    (tmp_path / "old.jsonl").write_text(json.dumps({"character": "Sal", "messages": imported}))
    keys = KEYS | {"datasets": ["old.jsonl"], "students": {"small": {"model": "none"}}}
    job = ScriptedJob(
        tmp_path, lambda request: None if request.schema or request.attempt else "Gin."
    )
    job.generate(**keys)
    keys["filters"] = {"blocklist": ["gin"]}
    stricter = job.load(**keys)
    with pytest.raises(BadInput, match="still holds 3 samples with a phrase"):
        train(stricter)
    with pytest.raises(BadInput, match="still holds 3 samples with a phrase"):
        export(stricter, "messages", tmp_path / "chats")
    job.generate(**keys)
    assert sum(export(stricter, "messages", tmp_path / "chats").written.values()) == 4
