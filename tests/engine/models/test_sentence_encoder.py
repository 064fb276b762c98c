"""The NumPy encoder gives what transformers gives."""

import numpy as np
import pytest
from tokenizers import Tokenizer

from rolecast.engine.models.sentence_encoder import FOLDER_VARIABLE, SentenceEncoder


@pytest.mark.slow
def test_vectors_are_the_mean_of_a_bert_models_states_whatever_the_padding(
    tmp_path, monkeypatch, tiny_encoders
):
    import torch
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 4}
    model = BertModel(BertConfig(vocab_size=8, num_hidden_layers=2, **sizes)).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    model.save_pretrained(tmp_path / "bert")
    tokenizer = Tokenizer.from_file(str(tiny_encoders / "all-MiniLM-L6-v2/tokenizer.json"))
    tokenizer.save(str(tmp_path / "bert/tokenizer.json"))
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))

    texts = ["buy it or mend it, aye", "repair", "yea buy " * 100]
    for text, vector in zip(texts, SentenceEncoder("bert").encode(texts), strict=True):
        ids = torch.tensor([tokenizer.encode(text).ids[:128]])
        mean = model(ids).last_hidden_state[0].mean(0).detach().numpy()
        assert vector == pytest.approx(mean / np.linalg.norm(mean), abs=1e-5)
