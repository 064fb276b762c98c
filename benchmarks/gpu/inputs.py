"""The models and requests of the checks, all made without a network."""

from argparse import Namespace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from rolecast.schemas.requests import Request
from tests.support.tiny_model import CHATML, tiny_model

from ..decoding import workloads

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
PLAY = str(files("rolecast.jobs") / "demo_files" / "play.txt")
_QUESTIONS = str(files("rolecast.engine.recipes") / "starter.en.jsonl")

TINY: dict[str, Any] = {"vocab_size": 2048}
SMALL = TINY
LARGE = TINY
if HAS_GPU:
    SMALL = {
        "vocab_size": 2048,
        "hidden_size": 512,
        "intermediate_size": 1024,
        "num_hidden_layers": 4,
        "num_attention_heads": 8,
        "head_dim": 64,
        "initializer_range": 0.05,
    }
    # The shape of Qwen2.5-1.5B.
    LARGE = {
        "vocab_size": 151_936,
        "hidden_size": 1536,
        "intermediate_size": 8960,
        "num_hidden_layers": 28,
        "num_attention_heads": 12,
        "head_dim": 128,
        "initializer_range": 0.02,
        "tie_word_embeddings": True,
    }


@cache
def tokenizer() -> Any:
    """Train a tokenizer on the prompts' text, so that they have as many tokens as real ones."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=TINY["vocab_size"],
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train([PLAY, _QUESTIONS], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=CHATML,
    )


def build_model(shape: dict[str, Any], model_type: str = "llama", **config: Any) -> Any:
    """Build a float32 model on the device. The same arguments give the same weights."""
    with torch.device(DEVICE):
        return tiny_model(model_type, **shape | config).requires_grad_(False)


def save_model(model: Any, folder: Path) -> str:
    """Write a folder that rolecast can load, and return its path."""
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def greedy_requests(count: int, new_tokens: int, workload: str = "role_gpt") -> list[Request]:
    """Make up to 150 different requests, from one of `benchmarks/decoding.py`'s sets."""
    options = Namespace(play=PLAY, requests=count, examples=5, new_tokens=new_tokens)
    return workloads(options, tokenizer())[workload]


def require_equal(what: str, texts: list[str], expected: list[str]) -> None:
    """Print how many greedy float32 replies are the expected ones, and fail unless all are."""
    equal = sum(text == other for text, other in zip(texts, expected, strict=True))
    print(f"  {what}: {equal} of {len(texts)} replies equal")
    assert any(expected), "the expected replies are empty"
    assert equal == len(texts)
