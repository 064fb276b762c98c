from collections import Counter

import polars as pl
import pytest

from rolecast.engine.training.batches import epoch_batches, passes_of


def index(families, languages=None):
    return pl.DataFrame(
        {
            "family": families,
            "language": languages or ["en"] * len(families),
            "held_out": [row == 0 for row in range(len(families))],
            "shared": [100] * len(families),
            "lengths": [[120 + row * 7 % 60] for row in range(len(families))],
        }
    )


def test_an_epoch_holds_each_train_sample_once_in_batches_that_mix_few_characters():
    rows = index([0] + [0, 1, 2] * 80)
    batches = epoch_batches(rows, 16, False, seed=0, epoch=1)
    assert sorted(sample for batch in batches for sample in batch) == list(range(1, 241))
    assert all(sorted(Counter(rows["family"][batch]).values()) == [8, 8] for batch in batches)
    assert batches == epoch_batches(rows, 16, False, seed=0, epoch=1)
    assert batches != epoch_batches(rows, 16, False, seed=0, epoch=2)


def test_balancing_repeats_the_rarer_language_evenly():
    rows = index([0] * 31 + [1] * 10, ["en"] * 31 + ["zh"] * 10)
    drawn = Counter(sample for batch in epoch_batches(rows, 8, True, 0, 1) for sample in batch)
    assert drawn == dict.fromkeys(range(1, 31), 1) | dict.fromkeys(range(31, 41), 3)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("workers", [1, 2, 3, 20])
def test_workers_and_passes_divide_a_batch_without_loss_or_overlap(workers, packed):
    rows, batch = index([0, 1] * 10), list(range(2, 18))
    passes = [
        one for rank in range(workers) for one in passes_of(rows, batch, rank, workers, 400, packed)
    ]
    assert sorted(slot.sample for one in passes for slot in one) == batch
    for one in passes:
        tokens = len(one) * max(slot.length for slot in one)
        if packed:
            tokens = sum(slot.length - 100 for slot in one) + 100 * len({s.family for s in one})
        assert tokens <= 400


def test_a_family_that_fits_in_one_pass_is_not_split():
    passes = passes_of(index([0, 1] * 8), list(range(16)), 0, 1, 800, packed=True)
    assert [[slot.family for slot in one] for one in passes] == [[0] * 8, [1] * 8]
