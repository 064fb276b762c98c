"""When training measures its held-out loss, and whether that loss may choose the weights to keep.

The held-out samples are a share of `train`. `test` and `unseen` samples and held-out real lines
report the gain, so they choose nothing.
"""

from .dataset import TokenizedDataset

_MAX_CHECKS_PER_EPOCH = 4
# A sample costs about half as much to measure as to train on, so checks take about a tenth.
_TRAINED_PER_MEASURED = 4
# With less, the step with the lowest loss would be the one that suits a few replies by chance.
_MIN_SAMPLES = 5
_MIN_LOSS_TOKENS = 200


def can_choose_step(dataset: TokenizedDataset) -> bool:
    """Return whether enough is held out to tell a better step from a worse one."""
    samples = dataset.held_out_samples()
    return len(samples) >= _MIN_SAMPLES and dataset.count_loss_tokens(samples) >= _MIN_LOSS_TOKENS


def steps_to_check(dataset: TokenizedDataset, steps_per_epoch: int) -> set[int]:
    """Return the steps of an epoch, counted from 1, after which held-out loss is measured."""
    counts = dataset.counts
    if not counts.held_out:
        return set()
    affordable = counts.trained // (_TRAINED_PER_MEASURED * counts.held_out)
    checks = min(affordable, _MAX_CHECKS_PER_EPOCH, steps_per_epoch)
    if not checks or not can_choose_step(dataset):
        checks = 1
    return {steps_per_epoch * number // checks for number in range(1, checks + 1)}
