from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from rolecast.engine.models.local.decode_state import DEFAULT_SAMPLING
from rolecast.engine.models.local.sampling import sample_tokens

LOGITS = torch.tensor([[0.5, 2.0, -torch.inf, 1.0, -1.0, 1.8, 0.0, -0.4]])


def sequences(count, **sampling):
    return [
        SimpleNamespace(
            sampling=DEFAULT_SAMPLING | sampling,
            rng=Random(seed),
            grammar=None,
            target=None,
            repeats=None,
        )
        for seed in range(count)
    ]


def test_min_p_keeps_the_tokens_that_are_nearly_as_likely_as_the_best():
    drawn = sample_tokens(LOGITS.repeat(200, 1), sequences(200, min_p=0.3, temperature=5, top_p=1))
    assert set(drawn) == {1, 3, 5}


@pytest.mark.parametrize(
    ("penalty", "expected"), [({"presence_penalty": 0.15}, 1), ({"frequency_penalty": 0.15}, 5)]
)
def test_presence_counts_a_replys_token_once_and_frequency_each_time(penalty, expected):
    [sequence] = sequences(1, temperature=0, **penalty)
    sequence.tokens, sequence.prompt_length = [5, 5, 5, 1, 1], 3
    assert sample_tokens(LOGITS.clone(), [sequence]) == [expected]


@pytest.mark.parametrize(
    "sampling",
    [{}, {"top_p": 1.0}, {"top_p": 0.01}, {"temperature": 2, "top_p": 0.7, "top_k": 5}],
)
def test_tokens_are_sampled_as_transformers_samples_them(sampling):
    settings = DEFAULT_SAMPLING | sampling
    scores = TemperatureLogitsWarper(float(settings["temperature"]))(None, LOGITS)
    scores = TopKLogitsWarper(settings["top_k"] or 8)(None, scores)
    expected = TopPLogitsWarper(settings["top_p"])(None, scores).softmax(dim=1)[0]
    counts = Counter(sample_tokens(LOGITS.repeat(10_000, 1), sequences(10_000, **sampling)))
    assert set(counts) == set(expected.nonzero()[:, 0].tolist())
    assert [counts[token] / 10_000 for token in range(8)] == pytest.approx(expected, abs=0.015)


def test_greedy_and_sampled_rows_share_a_batch():
    alone = sample_tokens(LOGITS.repeat(20, 1), sequences(20))
    batch = sequences(1, temperature=0) + sequences(20)
    assert sample_tokens(LOGITS.repeat(21, 1), batch) == [1, *alone]
