"""The model families that can be written as GGUF, with their settings and tensors in its terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gguf
import torch

from ....schemas.errors import BadInput


@dataclass(frozen=True)
class Architecture:
    """How llama.cpp names a family, and where its weights differ from transformers'."""

    arch: gguf.MODEL_ARCH
    interleaves_rope: bool = False
    """Whether it rotates neighbouring dimensions of a head. transformers pairs the two halves."""
    norm_offset: float = 0.0
    """What transformers adds to a norm's weights at each use, and llama.cpp expects in the file."""


_LLAMA = Architecture(gguf.MODEL_ARCH.LLAMA, interleaves_rope=True)
_BY_MODEL_TYPE = {
    "llama": _LLAMA,
    "smollm3": Architecture(gguf.MODEL_ARCH.SMOLLM3, interleaves_rope=True),
    "qwen2": Architecture(gguf.MODEL_ARCH.QWEN2),
    "qwen3": Architecture(gguf.MODEL_ARCH.QWEN3),
    "gemma": Architecture(gguf.MODEL_ARCH.GEMMA, norm_offset=1.0),
    "gemma2": Architecture(gguf.MODEL_ARCH.GEMMA2, norm_offset=1.0),
    "gemma3_text": Architecture(gguf.MODEL_ARCH.GEMMA3, norm_offset=1.0),
    "mistral": _LLAMA,
    "ministral3": Architecture(gguf.MODEL_ARCH.MISTRAL3, interleaves_rope=True),
}
_FAMILIES = "Llama 1 to 3, SmolLM, Qwen 2 to 3, Gemma 1 to 3 and Mistral, without experts"
_ROPE_TYPES = ("default", "linear", "yarn", "llama3")
OTHER_WAY = (
    "Export it with --format merged, and convert that with llama.cpp's convert_hf_to_gguf.py."
)


def find_architecture(config: Any) -> Architecture:
    """Return the architecture of a text model's configuration, or raise `BadInput`."""
    if config.model_type not in _BY_MODEL_TYPE:
        raise BadInput(
            f"--format gguf covers {_FAMILIES}, but not {config.model_type}. " + OTHER_WAY
        )
    rope_type = _rope(config)["rope_type"]
    if rope_type not in _ROPE_TYPES:
        raise BadInput(f"--format gguf cannot write {rope_type} RoPE scaling. {OTHER_WAY}")
    return _BY_MODEL_TYPE[config.model_type]


def add_hyperparameters(writer: gguf.GGUFWriter, model: Any) -> None:
    """Write the sizes and constants from which llama.cpp builds the model."""
    config = model.config.get_text_config()
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        writer.add_sliding_window(config.sliding_window)
    if cap := getattr(config, "attn_logit_softcapping", None):
        writer.add_attn_logit_softcapping(cap)
    if cap := getattr(config, "final_logit_softcapping", None):
        writer.add_final_logit_softcapping(cap)
    _add_rope(writer, config)
    _add_ollama_rope_keys(writer, config)


def named_tensors(architecture: Architecture, model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the text model's tensors, named and arranged as llama.cpp reads them."""
    config = model.config.get_text_config()
    decoder = model.get_decoder()
    names = gguf.get_tensor_name_map(architecture.arch, config.num_hidden_layers)
    for name, tensor in decoder.named_parameters(prefix="model"):
        gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if gguf_name is None:
            raise BadInput(f"--format gguf has no place for the weights {name}. {OTHER_WAY}")
        if architecture.interleaves_rope and (".q_proj." in name or ".k_proj." in name):
            by_half = tensor.unflatten(0, (-1, 2, _head_size(config) // 2))
            tensor = by_half.transpose(1, 2).flatten(0, 2)
        if name.endswith("norm.weight"):
            tensor = tensor + architecture.norm_offset
        yield gguf_name, tensor

    output_weights = model.get_output_embeddings().weight
    if not torch.equal(output_weights, model.get_input_embeddings().weight):
        yield "output.weight", output_weights
    rope = _rope(config)
    if rope["rope_type"] == "llama3":
        exponents = torch.arange(0, _head_size(config), 2) / _head_size(config)
        unscaled_frequencies = rope["rope_theta"] ** -exponents
        yield "rope_freqs.weight", unscaled_frequencies / decoder.rotary_emb.inv_freq


def _add_rope(writer: gguf.GGUFWriter, config: Any) -> None:
    rope = _rope(config)
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(float(rope["rope_theta"]))
    if sliding_rope := config.rope_parameters.get("sliding_attention"):
        writer.add_rope_freq_base_swa(float(sliding_rope["rope_theta"]))
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(float(rope["factor"]))
    if rope["rope_type"] != "yarn":
        return
    writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    writer.add_rope_scaling_yarn_beta_fast(float(rope.get("beta_fast") or 32))
    writer.add_rope_scaling_yarn_beta_slow(float(rope.get("beta_slow") or 1))
    if attention_factor := rope.get("attention_factor"):
        # llama.cpp multiplies this by YaRN's usual factor.
        usual_factor = 1 + 0.1 * math.log(rope["factor"])
        writer.add_rope_scaling_attn_factors(attention_factor / usual_factor)
    if log_multiplier := rope.get("mscale_all_dim"):
        writer.add_rope_scaling_yarn_log_mul(float(log_multiplier))
    if temperature_scale := rope.get("llama_4_scaling_beta"):
        writer.add_attn_temperature_scale(temperature_scale)


def _add_ollama_rope_keys(writer: gguf.GGUFWriter, config: Any) -> None:
    """Ollama runs Gemma 3 and Ministral 3 with its own code, which has other names for these."""
    rope = _rope(config)
    values = {
        "local.freq_base": config.rope_parameters.get("sliding_attention", {}).get("rope_theta"),
        "scaling.beta_fast": rope.get("beta_fast"),
        "scaling.beta_slow": rope.get("beta_slow"),
        "scaling.mscale": rope.get("mscale"),
        "scaling.mscale_all_dim": rope.get("mscale_all_dim"),
        "scaling_beta": rope.get("llama_4_scaling_beta"),
    }
    for key, value in values.items():
        if value:
            writer.add_float32(f"{writer.arch}.rope.{key}", value)


def _rope(config: Any) -> dict[str, Any]:
    """Return the RoPE settings of the layers that see the whole context."""
    return config.rope_parameters.get("full_attention") or config.rope_parameters


def _head_size(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
