import numpy as np
import pytest
import torch

from rolecast.engine.training import packing
from rolecast.engine.training.loss_mask import TokenSequence
from rolecast.engine.training.packing import PrefixGroup, enable_packing, packed_loss, padded_loss
from rolecast.engine.training.stop_token import StopToken
from tests.support.tiny_model import tiny_model

STOP = StopToken(2, 2, is_learnt=True)


def prefix_groups():
    rng = np.random.default_rng(1)

    def group(prefix_length, suffix_lengths):
        prefix = rng.integers(3, 259, prefix_length)
        sequences = []
        for suffix_length in suffix_lengths:
            length = prefix_length + suffix_length
            mask = (rng.random(length) < 0.6) & (np.arange(length) > prefix_length)
            mask[-1] = True
            tokens = np.concatenate([prefix, rng.integers(3, 259, suffix_length)])
            sequences.append(TokenSequence(tokens, mask))
        return PrefixGroup(prefix_length, sequences)

    return [group(20, [9, 2, 15]), group(7, [5]), group(0, [6, 8]), group(11, [4, 12])]


def loss_and_gradient(model, loss):
    model.zero_grad()
    loss.backward()
    gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
    return loss.item(), torch.cat(gradients)


def unbatched_loss_and_gradient(model):
    """transformers' own loss, on each sequence alone."""
    total = 0
    for sequence in (sequence for group in prefix_groups() for sequence in group.sequences):
        tokens = torch.tensor(sequence.tokens)[None]
        labels = tokens.where(torch.tensor(sequence.loss_mask), -100)
        total += model(input_ids=tokens, labels=labels).loss * int(sequence.loss_mask.sum())
    return loss_and_gradient(model, total)


def assert_same(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    assert (actual[1] - expected[1]).norm() < 1e-4 * expected[1].norm()


@pytest.mark.parametrize(
    "model_type", ["llama", "qwen2", "qwen3", "mistral", "gemma3_text", "gpt2"]
)
def test_packed_loss_and_gradients_equal_a_padded_batchs(model_type):
    model = tiny_model(model_type)
    expected = unbatched_loss_and_gradient(model)
    assert enable_packing(model, longest_sequence=35)
    assert_same(loss_and_gradient(model, packed_loss(model, prefix_groups(), STOP)), expected)


def test_the_single_mask_used_on_gpus_gives_the_same(monkeypatch):
    monkeypatch.setattr(packing, "_attend_by_segment", packing._attend_whole_row)
    model = tiny_model()
    expected = unbatched_loss_and_gradient(model)
    assert enable_packing(model, longest_sequence=35)
    assert_same(loss_and_gradient(model, packed_loss(model, prefix_groups(), STOP)), expected)


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("mistral", {"sliding_window": 16}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        ("bloom", {}),
        ("mamba", {}),
    ],
)
def test_other_architectures_fall_back_to_padded_batches(model_type, config):
    model = tiny_model(model_type, **config)
    expected = unbatched_loss_and_gradient(model)
    assert not enable_packing(model, longest_sequence=35)
    sequences = [sequence for group in prefix_groups() for sequence in group.sequences]
    assert_same(loss_and_gradient(model, padded_loss(model, sequences, STOP)), expected)
    assert not enable_packing(model.bfloat16(), longest_sequence=35)


def test_attention_sinks_fall_back_though_bfloat16_hides_them():
    model = tiny_model("gpt_oss", num_local_experts=2, num_experts_per_tok=1).bfloat16()
    assert not enable_packing(model, longest_sequence=35)
