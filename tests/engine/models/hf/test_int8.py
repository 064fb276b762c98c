import pytest
import torch
from peft import LoraConfig, get_peft_model
from pydantic import ValidationError

from rolecast.engine.models.hf.int8 import InputQuantizer, Int8Linear
from rolecast.engine.models.hf.loading import load_model
from rolecast.engine.models.local.engine import Engine
from rolecast.engine.models.local.packed import PackedDecoder
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.tiny_model import save_tiny_model, tiny_model, tiny_tokenizer


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def load(folder, dtype="int8", **keys):
    return load_model(ModelSpec(kind="local", model=str(folder), dtype=dtype, **keys))


@torch.no_grad()
def test_a_layer_bears_outliers_and_no_token_depends_on_another():
    torch.manual_seed(0)
    layer = torch.nn.Linear(192, 50)
    layer.weight[:, 7] = 0
    tokens = torch.randn(2, 3, 192)
    tokens[..., 7] = 100
    tokens[0, 0] *= 1000
    tokens[1, 2] = 0
    quantized = Int8Linear(layer, InputQuantizer(), "mlp")
    actual = quantized(tokens)
    for row, expected in zip(actual.flatten(0, 1), layer(tokens).flatten(0, 1), strict=True):
        assert relative_error(row, expected) < 0.15
    assert relative_error(quantized(tokens[1, :1]), actual[1, :1]) < 1e-4


@torch.no_grad()
def test_the_largest_products_do_not_overflow():
    layer = torch.nn.Linear(63, 4, bias=False)
    layer.weight.fill_(1)
    quantized = Int8Linear(layer, InputQuantizer(), "mlp")
    assert quantized(torch.ones(1, 63)).tolist() == [pytest.approx([63] * 4, rel=1e-4)]


def test_only_sibling_layers_share_a_quantized_input():
    quantize = InputQuantizer()
    tokens = torch.ones(2, 64)
    first = quantize(tokens, "attention")
    assert quantize(tokens, "attention") is first
    tokens *= 2
    assert quantize(tokens, "mlp").scales.equal(2 * first.scales)
    assert quantize(2 * tokens, "mlp").scales.equal(4 * first.scales)


def test_a_model_follows_float32_with_its_adapter_and_keeps_the_shared_prefix(tmp_path):
    config = {"initializer_range": 0.05, "tie_word_embeddings": True}
    folder = save_tiny_model(tmp_path / "base", model_type="qwen2", **config)
    lora = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    get_peft_model(tiny_model("qwen2", **config), lora).save_pretrained(tmp_path / "adapter")
    adapter = str(tmp_path / "adapter")
    tokens = torch.arange(3, 60)[None]
    model = load(folder, adapter=adapter)
    expected = load(folder, "float32", adapter=adapter)(tokens).logits
    assert relative_error(model(tokens).logits, expected) < 0.05
    assert relative_error(load(folder)(tokens).logits, expected) > 0.2

    engine = Engine(model, tiny_tokenizer())
    chats = [[{"role": "user", "content": "Well? " * 30 + end}] for end in "abc"]
    replies = engine.complete([Request(chat, {"max_tokens": 2}) for chat in chats])
    assert isinstance(engine.decoder, PackedDecoder)
    assert engine.decoder.computed_tokens < sum(reply.input_tokens for reply in replies) / 2


@pytest.mark.parametrize("model_type", ["gpt2", "mamba"])
def test_a_model_that_cannot_gain_from_it_is_refused(tmp_path, model_type):
    with pytest.raises(BadInput, match=r"cannot run in int8 here: .* Choose another dtype"):
        load(save_tiny_model(tmp_path, model_type=model_type))


def test_it_takes_no_gpu_and_no_server():
    assert ModelSpec(kind="local", model="any", dtype="int8").gpus == 0
    for keys in ({"kind": "local", "gpus": 1}, {"kind": "served", "server": "vllm"}):
        with pytest.raises(ValidationError, match="needs kind: local, and runs on CPUs"):
            ModelSpec(model="any", dtype="int8", **keys)
