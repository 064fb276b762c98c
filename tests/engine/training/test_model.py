"""Training on bases that are unusual: unlearnt end tokens, vision towers, missing weights, S3."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText

from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.local.engine import Engine
from rolecast.engine.store.output import Output
from rolecast.engine.training.stop_token import StopToken, choose_stop_token
from rolecast.engine.training.students import tuned_model
from rolecast.schemas import BadInput
from rolecast.schemas.requests import Request
from tests.support.tiny_model import save_tiny_model, tiny_model, tiny_tokenizer
from tests.support.training import publish, sample, turns

pytestmark = pytest.mark.slow


def save_base_model(folder, own_end_token, tied=False):
    """Save a model whose <|im_start|> and <|im_end|> have one output row, as unused tokens do."""
    model = tiny_model(eos_token_id=own_end_token, tie_word_embeddings=tied)
    with torch.no_grad():
        model.lm_head.weight[2] = model.lm_head.weight[1]
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def test_a_chat_model_keeps_its_templates_end_token():
    assert choose_stop_token(tiny_model(eos_token_id=0), tiny_tokenizer()) == StopToken(2, 2, True)


@pytest.mark.parametrize(("own_end_token", "tied"), [(0, False), (2, False), (2, True)])
def test_a_base_that_never_learnt_its_templates_end_token_learns_to_stop(
    fit, output, student, tmp_path, own_end_token, tied
):
    chat = turns("Ada.", "Tea?", "No.")
    publish(output, [sample("Ada", 0, messages=chat)])
    base = save_base_model(tmp_path / "base", own_end_token, tied)
    small = student(model=base, epochs=30, held_out=0, learning_rate=0.02)
    fit(small)
    spec = tuned_model(output, "small", small, "ada")
    engine = Engine(load_model(spec), load_tokenizer(base))
    [reply] = engine.complete([Request(chat[:2], {"max_tokens": 8, "temperature": 0})])
    assert (reply.text, reply.finish) == ("No.", "stop")
    # Where it can end on its own token, the adapter is plain LoRA, which every server loads.
    names = load_file(f"{spec.adapter}/adapter_model.safetensors")
    assert all("lora_" in name for name in names) == (own_end_token == 0)


@pytest.mark.parametrize("keys", [{}, {"target_modules": ["q_proj"]}, {"method": "full"}])
def test_only_the_text_layers_of_a_vision_model_are_trained(fit, output, student, tmp_path, keys):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "head_dim": 8}
    config = AutoConfig.for_model(
        "mistral3",
        text_config=tiny_model("mistral").config.to_dict(),
        vision_config={"model_type": "pixtral", "num_hidden_layers": 1, **vision},
    )
    base = AutoModelForImageTextToText.from_config(config)
    base.save_pretrained(tmp_path / "base")
    tiny_tokenizer().save_pretrained(tmp_path / "base")
    small = student(model=str(tmp_path / "base"), epochs=1, weight_decay=0.1, **keys)
    fit(small)
    before = base.state_dict()
    tuned = tuned_model(output, "small", small, "ada")
    after = load_model(tuned.model_copy(update={"dtype": "float32"})).state_dict()
    changed = [name for name in before if not before[name].equal(after[name])]
    adapter = output.student("small") / "adapter_model.safetensors"
    names = [*changed, *(load_file(adapter) if adapter.exists() else ())]
    assert changed
    assert not [name for name in names if "vision" in name or "projector" in name]


def test_a_base_with_missing_weights_is_refused(fit, student, tmp_path):
    path = save_tiny_model(tmp_path / "part") / "model.safetensors"
    save_file({name: row for name, row in load_file(path).items() if ".1." not in name}, path)
    with pytest.raises(BadInput, match="lacks 9 weights"):
        fit(student(model=str(path.parent)))


def test_an_adapter_names_its_base_on_s3_and_no_cache(
    fit, output, student, student_model, s3, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "our-cache"))
    base = Output.at(s3.url()).root / "base"
    for file in student_model.iterdir():
        (base / file.name).write_atomic(file.read_bytes())
    fit(student(model=str(base), epochs=1))
    folder = output.student("small")
    config = json.loads((folder / "adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == str(base)
    assert not [file for file in folder.iterdir() if b"our-cache" in file.read_bytes()]
