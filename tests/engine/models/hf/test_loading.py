import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForImageTextToText

from rolecast.engine.models.hf import loading
from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.engine.models.hf.loading import decoding_dtype, load_model, load_tokenizer, pick_dtype
from rolecast.engine.models.local.engine import Engine
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.tiny_model import save_tiny_model, tiny_model, tiny_tokenizer

CHAT = [{"role": "system", "content": "Be Ada."}, {"role": "user", "content": "Hello."}]


def local_spec(model, **keys):
    return ModelSpec(kind="local", model=str(model), dtype="float32", **keys)


def save_adapter(folder, **config):
    lora = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    peft_model = get_peft_model(tiny_model(**config), lora)
    peft_model.save_pretrained(folder, save_embedding_layers=False)
    return peft_model


def test_an_adapter_is_merged_into_the_model(tmp_path):
    base = save_tiny_model(tmp_path / "base")
    ids = torch.tensor([[5, 6, 7]])
    expected = save_adapter(tmp_path / "adapter")(ids).logits
    model = load_model(local_spec(base, adapter=str(tmp_path / "adapter")))
    torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=0)
    assert not torch.allclose(load_model(local_spec(base))(ids).logits, expected, atol=0.01)
    assert not any("lora" in name for name, _ in model.named_parameters())


@pytest.mark.parametrize("config", [{"hidden_size": 64}, {"num_hidden_layers": 3}])
def test_another_models_adapter_is_refused(tmp_path, config):
    save_adapter(tmp_path / "adapter", **config)
    with pytest.raises(BadInput, match="trained on this model"):
        load_model(
            local_spec(save_tiny_model(tmp_path / "base"), adapter=str(tmp_path / "adapter"))
        )


def test_a_folder_that_is_no_model_gets_one_message(tmp_path):
    base = save_tiny_model(tmp_path / "base")
    save_adapter(tmp_path / "adapter")
    (base / "model.safetensors").write_bytes(b"half a download")
    for spec, message in [
        (local_spec(tmp_path / "absent"), "no model folder"),
        (local_spec(tmp_path), "no config.json"),
        (local_spec(tmp_path / "adapter"), "name it under `adapter`"),
        (local_spec(base, adapter=str(base)), "not a PEFT adapter"),
        (local_spec(base), "cannot load the model"),
    ]:
        with pytest.raises(BadInput, match=message):
            load_model(spec)


def test_a_checkpoint_that_lacks_weights_is_refused(tmp_path):
    save_tiny_model(tmp_path)
    tiny_model(num_hidden_layers=3).config.save_pretrained(tmp_path)
    with pytest.raises(BadInput, match="lacks 9 weights"):
        load_model(local_spec(tmp_path))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r"rolecast\[local\]"):
        load_tokenizer("any/model")


@pytest.mark.parametrize(
    ("has_bfloat16", "dtype"), [(True, torch.bfloat16), (False, torch.float32)]
)
def test_the_dtype_follows_the_processor(monkeypatch, has_bfloat16, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    assert pick_dtype("auto", "cpu") == dtype
    assert pick_dtype("float16", "cpu") == torch.float16


@pytest.mark.parametrize(
    ("model_type", "dtype"), [("llama", torch.float16), ("gemma3_text", torch.float32)]
)
def test_a_gpu_without_bfloat16_gets_a_dtype_that_the_model_bears(
    tmp_path, monkeypatch, model_type, dtype
):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    assert decoding_dtype(ModelSpec(kind="local", model=str(tmp_path)), "cuda") == dtype


def test_cudnn_attention_is_not_used(tmp_path):
    torch.backends.cuda.enable_cudnn_sdp(True)
    load_model(local_spec(save_tiny_model(tmp_path)))
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_a_chat_model_that_also_reads_images_loads_and_is_packed(tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = AutoConfig.for_model(
        "mistral3",
        text_config=tiny_model("mistral").config.to_dict(),
        vision_config={"model_type": "pixtral", "num_hidden_layers": 1, **vision},
    )
    AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    engine = Engine(load_model(local_spec(tmp_path)), tiny_tokenizer())
    [reply] = engine.complete([Request(CHAT, {"max_tokens": 1})])
    assert reply.output_tokens == 1
    assert not engine.notices


def test_a_model_without_a_template_gets_a_plain_one(tmp_path):
    tokenizer = load_tokenizer(str(save_tiny_model(tmp_path, chat_template=None)))
    text = tokenizer.decode(prompt_ids(tokenizer, CHAT))
    assert text == "### System\nBe Ada.\n\n### User\nHello.\n\n### Assistant\n"
