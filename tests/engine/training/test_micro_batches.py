import numpy as np
import pytest

from rolecast.engine.training.loss_mask import TokenSequence
from rolecast.engine.training.micro_batches import micro_batches


def make_examples(count, sequences=1):
    """Two characters in turn, each with a prefix of 100 tokens."""

    def sequence(number, variant):
        tokens = np.array([number % 2] * 100 + [10 * number + variant + 2] * (20 + number * 7 % 60))
        return TokenSequence(tokens, np.arange(len(tokens)) > 100)

    return [[sequence(number, variant) for variant in range(sequences)] for number in range(count)]


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("sequences", [1, 2])
@pytest.mark.parametrize("workers", [1, 2, 3, 20])
def test_workers_and_passes_divide_a_batch_without_loss_or_overlap(workers, sequences, packed):
    examples = make_examples(16, sequences)
    shares = [
        micro_batches(examples, rank=rank, workers=workers, max_tokens=400, packed=packed)
        for rank in range(workers)
    ]
    assert sum(map(bool, shares)) == min(workers, 16)
    passes = [indices for share in shares for indices in share]
    assert sorted(index for indices in passes for index in indices) == list(range(16))
    for indices in passes:
        lengths = [len(sequence.tokens) for index in indices for sequence in examples[index]]
        tokens = len(lengths) * max(lengths)
        if packed:
            characters = {index % 2 for index in indices}
            tokens = sum(length - 100 for length in lengths) + 100 * len(characters)
        assert tokens <= 400


def test_sequences_of_one_prefix_that_fit_in_a_pass_are_not_split():
    passes = micro_batches(make_examples(16), rank=0, workers=1, max_tokens=800, packed=True)
    assert [[index % 2 for index in indices] for indices in passes] == [[0] * 8, [1] * 8]


def test_an_example_over_the_limit_runs_alone():
    passes = micro_batches(make_examples(3), rank=0, workers=1, max_tokens=50, packed=True)
    assert sorted(passes) == [[0], [1], [2]]
