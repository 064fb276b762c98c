"""A student exported as one model, loaded again by transformers."""

import json

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from rolecast.jobs import export
from rolecast.schemas import BadInput
from tests.support.failing_writes import writes_fail
from tests.support.training import cast_samples, turns

ROPE = {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0}


def logits(model, folder):
    messages = turns("You are Ada of the harbour.", "Well?")
    ids = AutoTokenizer.from_pretrained(folder).apply_chat_template(messages, return_tensors="pt")
    with torch.no_grad():
        return model(**ids).logits


def test_the_merged_model_equals_its_base_with_the_adapter(train_student, tmp_path):
    folder = tmp_path / "x"
    exported = export(train_student({"rope_parameters": ROPE}), "merged", folder)
    base = AutoModelForCausalLM.from_pretrained(tmp_path / "tiny")
    plain = logits(base, folder)
    tuned = logits(PeftModel.from_pretrained(base, tmp_path / "out/students/small"), folder)
    merged = logits(AutoModelForCausalLM.from_pretrained(folder), folder)
    assert (merged - tuned).abs().max() < 1e-4 < 0.05 < (merged - plain).abs().max()

    assert not exported.remarks
    config = json.loads((folder / "config.json").read_text())
    assert (config["rope_theta"], config["rope_scaling"]) == (500, ROPE)
    prompts = json.loads((folder / "system_prompts.json").read_text())
    assert [prompt["system"] for prompt in prompts] == [
        "You are Ada of the harbour.",
        "You are Bo of the harbour.",
    ]
    modelfile = (folder / "Modelfile.bo").read_text()
    assert 'SYSTEM """You are Bo of the harbour."""' in modelfile
    assert 'PARAMETER stop "<|im_end|>"' in modelfile
    assert "merged into `tiny`" in (folder / "README.md").read_text()
    assert not [path for path in folder.iterdir() if bytes(tmp_path) in path.read_bytes()]


def test_a_failed_write_names_the_folder_and_leaves_nothing(train_student, tmp_path):
    job = train_student()
    with writes_fail(after_bytes=5000), pytest.raises(OSError, match="File too large") as failure:
        export(job, "merged", tmp_path / "exported")
    assert failure.value.filename == str(tmp_path / "exported")
    assert not list(tmp_path.glob("*exported*"))


def test_a_per_character_student_exports_the_adapter_that_is_named(train_student, tmp_path):
    job = train_student(per_character=True)
    with pytest.raises(BadInput, match="--character one of Harbour/Ada, Harbour/Bo"):
        export(job, "merged", tmp_path / "x")
    export(job, "merged", tmp_path / "x", character="bo", dtype="bfloat16")
    assert "You are Bo" in (tmp_path / "x/Modelfile").read_text()
    assert not (tmp_path / "x/Modelfile.ada").exists()
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "x").dtype == torch.bfloat16


def test_a_full_fine_tune_is_exported_as_it_is_and_a_stale_one_says_so(
    make_job, train_student, tmp_path
):
    student = train_student(method="full").students["small"]
    exported = export(
        make_job(cast_samples(5), students={"small": student}), "merged", tmp_path / "x"
    )
    assert "small is stale: the samples changed" in str(exported)
    exported_logits, trained_logits = (
        logits(AutoModelForCausalLM.from_pretrained(folder), folder)
        for folder in (tmp_path / "x", tmp_path / "out/students/small")
    )
    assert torch.equal(exported_logits, trained_logits)
