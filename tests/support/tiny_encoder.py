"""Stand-ins for the embedding models, which know a few synonyms and take all else for nothing."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from rolecast.engine.judging.paraphrases import ENGLISH_MODEL, MULTILINGUAL_MODEL

_WIDTH = 16
_SYNONYMS = {
    ENGLISH_MODEL: [("mend", "repair"), ("purchase", "buy"), ("aye", "yea")],
    MULTILINGUAL_MODEL: [("缝", "补"), ("购", "买")],
}


def save_tiny_encoders(folder):
    """Save a model of no layers under each real model's name, and return the folder."""
    for model, synonyms in _SYNONYMS.items():
        path = folder / model.name.rpartition("/")[2]
        path.mkdir()
        meanings = {word: number for number, same in enumerate(synonyms) for word in same}
        vocabulary = {word: number for number, word in enumerate(["[UNK]", *meanings])}
        vectors = np.vstack([np.zeros(_WIDTH), np.eye(_WIDTH)[list(meanings.values())]])
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.save(str(path / "tokenizer.json"))
        weights = {
            "word_embeddings.weight": vectors,
            "position_embeddings.weight": np.zeros((128, _WIDTH)),
            "token_type_embeddings.weight": np.zeros((1, _WIDTH)),
            "LayerNorm.weight": np.ones(_WIDTH),
            "LayerNorm.bias": np.zeros(_WIDTH),
        }
        save_file(
            {f"embeddings.{name}": values.astype(np.float32) for name, values in weights.items()},
            path / "model.safetensors",
        )
        config = {"hidden_size": _WIDTH, "num_hidden_layers": 0, "layer_norm_eps": 1e-12}
        (path / "config.json").write_text(json.dumps(config))
    return folder
