"""Sentence embeddings from a MiniLM model, computed with NumPy so that they need no torch."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

Vectors = NDArray[np.float32]

FOLDER_VARIABLE = "ROLECAST_ENCODERS"
"""Names a folder of models, each under its name without the publisher, to use without the Hub."""
MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")

_MAX_TOKENS = 128
_BATCH_SIZE = 32


class EncoderUnavailable(Exception):
    """A model's files are neither on this machine nor can be downloaded."""


class SentenceEncoder:
    """A BERT encoder with mean pooling, as sentence-transformers runs it."""

    def __init__(self, name: str) -> None:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        try:
            config, tokenizer, weights = (_find_file(name, file) for file in MODEL_FILES)
            self._config = orjson.loads(config.read_bytes())
            self._weights = load_file(weights)
        except (OSError, ValueError, SafetensorError) as error:
            raise EncoderUnavailable(str(error).partition("\n")[0]) from None
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.enable_padding()

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text, so that a dot product is the cosine similarity."""
        vectors = np.zeros((len(texts), self._config["hidden_size"]), dtype=np.float32)
        # Texts of like length need little padding.
        by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for start in range(0, len(texts), _BATCH_SIZE):
            indices = by_length[start : start + _BATCH_SIZE]
            vectors[indices] = self._sum_of_states([texts[index] for index in indices])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.divide(vectors, lengths, out=vectors, where=lengths > 0)

    def _sum_of_states(self, texts: list[str]) -> Vectors:
        encodings = self._tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings])
        is_token = np.array([encoding.attention_mask for encoding in encodings], dtype=bool)
        states = (
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normalise(states, "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(states, is_token, f"encoder.layer.{number}")
        return states.sum(axis=1, where=is_token[..., None])

    def _layer(self, states: Vectors, is_token: NDArray[np.bool], name: str) -> Vectors:
        attended = self._attend(states, is_token, f"{name}.attention.self")
        states = states + self._linear(attended, f"{name}.attention.output.dense")
        states = self._normalise(states, f"{name}.attention.output")
        wide = self._linear(states, f"{name}.intermediate.dense")
        gelu = wide * ndtr(wide)
        states = states + self._linear(gelu, f"{name}.output.dense")
        return self._normalise(states, f"{name}.output")

    def _attend(self, states: Vectors, is_token: NDArray[np.bool], name: str) -> Vectors:
        by_head = (*is_token.shape, self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(states, f"{name}.{part}").reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        attention = softmax(np.where(is_token[:, None, None], scores, -np.inf), axis=-1)
        return (attention @ value).swapaxes(1, 2).reshape(states.shape)

    def _linear(self, states: Vectors, name: str) -> Vectors:
        # One large product is several times as fast as one for each text.
        rows = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        return (rows + self._weights[f"{name}.bias"]).reshape(*states.shape[:-1], -1)

    def _normalise(self, states: Vectors, name: str) -> Vectors:
        centred = states - states.mean(axis=-1, keepdims=True)
        deviation = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        weight = self._weights[f"{name}.LayerNorm.weight"]
        return centred / deviation * weight + self._weights[f"{name}.LayerNorm.bias"]


def _find_file(model: str, file: str) -> Path:
    """Return a model's file from the user's folder, or else the Hub's cache, or else the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder) / model.rpartition("/")[2] / file
    cached = try_to_load_from_cache(model, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, file))
