"""A tiny random model of each family that GGUF covers, with that family's kind of tokenizer."""

import json
from functools import cache
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters

from tests.support.tiny_model import CHATML, tiny_model

_TEXT = Path(__file__).with_name("play.txt").read_text() + " 1234.50 CamelCase\n\n7 pay  12" * 99
_LLAMA_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_TEKKEN_SPLIT = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<turn>", "<over>"]

# Its turns end in a token that is not the tokenizer's EOS, and that llama.cpp has no name for.
_HEADERS = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n\n{{ m.content | trim }}<over>"
    "{% endfor %}{% if add_generation_prompt %}{{ '<turn>assistant\n\n' }}{% endif %}"
)
_THINKING = CHATML + (
    "{% if add_generation_prompt and enable_thinking is defined and not enable_thinking %}"
    "{{ '<think>\n\n</think>\n\n' }}{% endif %}"
)
_ALTERNATING = (
    "{% for m in turns %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('Take turns.') }}{% endif %}{% endfor %}"
)
_NO_SYSTEM_ROLE = "{% set turns = messages %}" + _ALTERNATING + _HEADERS
_INSTRUCTIONS = (
    "{% set turns = messages[1:] if messages[0].role == 'system' else messages %}"
    + _ALTERNATING
    + "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}"
    "{{ ' ' + m.content + eos_token }}{% else %}{{ '<turn> ' + m.content + '<over>' }}{% endif %}"
    "{% endfor %}"
)
_PLAIN_HEADERS = (
    "{% for m in messages %}{{ '[' + m.role + ']\n' + m.content + eos_token + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '[assistant]\n' }}{% endif %}"
)


def _byte_level(pattern=None, splits_digits=False):
    backend = Tokenizer(models.BPE())
    to_bytes = splitters.ByteLevel(add_prefix_space=False, use_regex=not pattern)
    steps = [splitters.Split(Regex(pattern), "isolated")] if pattern else []
    if splits_digits:
        steps.append(splitters.Digits(individual_digits=True))
    backend.pre_tokenizer = splitters.Sequence([*steps, to_bytes])
    backend.decoder = decoders.ByteLevel()
    return _trained(backend, [], splitters.ByteLevel.alphabet())


def _sentence_piece(prepend):
    backend = Tokenizer(models.BPE(byte_fallback=True))
    backend.pre_tokenizer = splitters.Metaspace()
    backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    backend = _trained(backend, [f"<0x{byte:02X}>" for byte in range(256)], [])
    backend.pre_tokenizer = splitters.Metaspace(prepend_scheme=prepend, split=False)
    if prepend == "always":
        backend.pre_tokenizer = None
        backend.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
    return backend


def _trained(backend, byte_tokens, alphabet):
    trainer = trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=_SPECIAL + byte_tokens,
        initial_alphabet=alphabet,
        show_progress=False,
    )
    backend.train_from_iterator([_TEXT], trainer)
    definition = json.loads(backend.to_str())
    del definition["added_tokens"][len(_SPECIAL) :]
    return Tokenizer.from_str(json.dumps(definition))


_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_YARN = {
    "rope_type": "yarn",
    "rope_theta": 500.0,
    "factor": 4.0,
    "original_max_position_embeddings": 16,
}
_MINISTRAL_ROPE = _YARN | {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.3}
_GEMMA = {"query_pre_attn_scalar": 32, "sliding_window": 8}
_GEMMA3_ROPE = {
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 900.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
}
_GEMMA3 = _GEMMA | {"num_hidden_layers": 6, "rope_parameters": _GEMMA3_ROPE}
_QWEN_SPLIT = _LLAMA_SPLIT.replace("{1,3}", "")

# The model type, the tokenizer's maker and its arguments, the chat template, and the settings.
FAMILIES = {
    "TinyLlama": ("llama", (_sentence_piece, "first"), _PLAIN_HEADERS, {}),
    "Llama 2": ("llama", (_sentence_piece, "always"), _INSTRUCTIONS, {}),
    "Llama 3": ("llama", (_byte_level, _LLAMA_SPLIT), _HEADERS, {"rope_parameters": _LLAMA3_ROPE}),
    "SmolLM2": ("llama", (_byte_level,), CHATML, {"tie_word_embeddings": True}),
    "SmolLM3": ("smollm3", (_byte_level, None, True), _THINKING, {"num_hidden_layers": 4}),
    "Qwen2": ("qwen2", (_byte_level, _QWEN_SPLIT), CHATML, {"rope_parameters": _YARN}),
    "Qwen3": ("qwen3", (_byte_level, _QWEN_SPLIT), _THINKING, {}),
    "Gemma": ("gemma", (_sentence_piece, "never"), _NO_SYSTEM_ROLE, {}),
    "Gemma 2": ("gemma2", (_sentence_piece, "never"), _NO_SYSTEM_ROLE, _GEMMA),
    "Gemma 3": ("gemma3_text", (_sentence_piece, "never"), _NO_SYSTEM_ROLE, _GEMMA3),
    "Mistral": ("mistral", (_sentence_piece, "first"), _INSTRUCTIONS, {}),
    "Ministral 3": (
        "ministral3",
        (_byte_level, _TEKKEN_SPLIT),
        _INSTRUCTIONS,
        {"rope_parameters": _MINISTRAL_ROPE, "max_position_embeddings": 64},
    ),
}


@cache
def _backend_json(make, *arguments):
    return make(*arguments).to_str()


def tiny_family(name, **settings):
    """Return a model and its tokenizer. No weight keeps a value at which it would not matter."""
    import torch
    from transformers import PreTrainedTokenizerFast

    model_type, maker, template, config = FAMILIES[name]
    backend = Tokenizer.from_str(_backend_json(*maker))
    if "bos_token" in template:
        backend.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )
    tokenizer.add_tokens(["<think>", "</think>"])
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32}
    model = tiny_model(model_type, vocab_size=640, hidden_size=64, **heads | config | settings)
    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for vector in (weights for weights in model.parameters() if weights.ndim == 1):
        vector += 0.2 * torch.randn(vector.shape, generator=generator)
    return model, tokenizer
