import numpy as np
import pytest
import torch

from rolecast.engine.training import packing
from rolecast.engine.training.loss_mask import TokenSequence, tokenize_with_loss_mask
from rolecast.engine.training.packing import enable_packing, token_losses
from rolecast.engine.training.stop_token import StopToken
from tests.engine.training.test_loss_mask import TEMPLATES
from tests.support.tiny_model import tiny_model, tiny_tokenizer
from tests.support.training import turns

STOP = StopToken(2, 2, is_learnt=True)


def random_sequences():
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
        return sequences

    sequences = [*group(20, [9, 2, 15]), *group(7, [5]), *group(0, [6, 8]), *group(11, [4, 12])]
    last = sequences[-1]
    # One that comes twice, and one that ends inside the one before it.
    return [*sequences, last, last.truncate(len(last.tokens) - 3)]


def summed_loss(model, sequences, packed):
    return loss_and_gradient(model, token_losses(model, sequences, STOP, packed=packed).sum())


def loss_and_gradient(model, loss):
    model.zero_grad()
    loss.backward()
    gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
    return loss.item(), torch.cat(gradients)


def unbatched_loss_and_gradient(model, sequences):
    """transformers' own loss, on each sequence alone."""
    total = 0
    for sequence in sequences:
        tokens = torch.tensor(sequence.tokens).long()[None]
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
    expected = unbatched_loss_and_gradient(model, random_sequences())
    assert enable_packing(model, longest_sequence=35)
    assert_same(summed_loss(model, random_sequences(), packed=True), expected)


def test_the_single_mask_used_on_gpus_gives_the_same(monkeypatch):
    monkeypatch.setattr(packing, "_attend_by_segment", packing._attend_whole_row)
    model = tiny_model()
    expected = unbatched_loss_and_gradient(model, random_sequences())
    assert enable_packing(model, longest_sequence=35)
    assert_same(summed_loss(model, random_sequences(), packed=True), expected)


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
    expected = unbatched_loss_and_gradient(model, random_sequences())
    assert not enable_packing(model, longest_sequence=35)
    assert_same(summed_loss(model, random_sequences(), packed=False), expected)
    assert not enable_packing(model.bfloat16(), longest_sequence=35)


def test_attention_sinks_fall_back_though_bfloat16_hides_them():
    model = tiny_model("gpt_oss", num_local_experts=2, num_experts_per_tok=1).bfloat16()
    assert not enable_packing(model, longest_sequence=35)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("template", ["chatml", "thinking only in the last turn"])
def test_chats_share_their_profile_and_turns_and_get_logits_only_where_there_is_loss(
    template, packed
):
    profile = "You are Ada, who keeps the harbour's books and trusts nobody. "
    greeting = {"role": "assistant", "content": "State your business."}
    chats = [turns(profile + "At sea.", "Tea?", "No.", "Why?", "Waves.", "Cake?", "Never.")]
    for question in ("Hello.", "Help!"):
        system, *rest = turns(profile + "At home.", question, "Hm.", "Well?", "Go.")
        chats.append([system, greeting, *rest])
    tokenizer = tiny_tokenizer(TEMPLATES[template])
    stop_ids = frozenset([2])
    sequences = [
        each for chat in chats for each in tokenize_with_loss_mask(tokenizer, chat, stop_ids)
    ]
    sequences.sort(key=lambda sequence: sequence.tokens.tobytes())
    model = tiny_model()
    expected = unbatched_loss_and_gradient(model, sequences)
    assert not packed or enable_packing(model, longest_sequence=300)

    rows = []
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.register_forward_hook(lambda _, __, output: rows.append(output.shape[:2].numel()))
    assert_same(summed_loss(model, sequences, packed), expected)
    computed_tokens, logit_rows = rows
    replies = [turn["content"] for chat in chats for turn in chat if turn["role"] == "assistant"]
    assert logit_rows == sum(len(reply) + 1 for reply in replies)
    prefixes = {
        each.tokens[:end].tobytes() for each in sequences for end in range(1, len(each.tokens))
    }
    assert not packed or computed_tokens == len(prefixes)
