from collections import Counter

import polars as pl

from rolecast.engine.training.batches import epoch_batches


def make_index(prefix_ids, languages=None):
    return pl.DataFrame(
        {
            "prefix_id": prefix_ids,
            "language": languages or ["en"] * len(prefix_ids),
            "held_out": [row == 0 for row in range(len(prefix_ids))],
        }
    )


def test_an_epoch_holds_each_train_sample_once_in_batches_that_mix_few_characters():
    index = make_index([0] + [0, 1, 2] * 80)
    batches = epoch_batches(index, 16, False, seed=0, epoch=1)
    assert sorted(sample for batch in batches for sample in batch) == list(range(1, 241))
    assert all(sorted(Counter(index["prefix_id"][batch]).values()) == [8, 8] for batch in batches)
    assert batches == epoch_batches(index, 16, False, seed=0, epoch=1)
    assert batches != epoch_batches(index, 16, False, seed=0, epoch=2)


def test_balancing_repeats_the_rarer_language_evenly():
    index = make_index([0] * 31 + [1] * 10, ["en"] * 31 + ["zh"] * 10)
    drawn = Counter(sample for batch in epoch_batches(index, 8, True, 0, 1) for sample in batch)
    assert drawn == dict.fromkeys(range(1, 31), 1) | dict.fromkeys(range(31, 41), 3)
