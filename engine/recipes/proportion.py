"""Ordering a recipe's material so that its first samples, however many, hold the test share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from ..interleave import interleave
from .interface import Role

Item = TypeVar("Item")


def in_proportion(
    role: Role, salt: str, train: Iterable[Item], test: Iterable[Item], *, train_size: float = 1
) -> Iterator[Item]:
    """Merge train and test items so that `splits.test` of the samples so far are for testing.

    A train item brings `train_size` times the samples of a test item. Either sequence may be
    endless. When one ends, the rest of the other follows.
    """
    train = iter(train)
    test = iter(test)
    share = role.test_share
    # Characters round differently, so that a cast has the share even if each has few samples.
    owed = role.draw(salt, "test share")
    while True:
        is_test = owed + share >= 1
        try:
            yield next(test if is_test else train)
        except StopIteration:
            yield from chain(train, test)
            return
        owed += share - 1 if is_test else share * train_size


def by_split(
    role: Role, salt: str, items: Iterable[Item], group_of: Callable[[Item], str]
) -> Iterator[Item]:
    """Yield items in proportion, given the group of each. The train items keep their order.

    Intervals resample groups. So the test items take turns between their groups, in an order that
    differs by character, and a cast's test samples come from as many groups as they can.
    """
    train = []
    test_groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        group = group_of(item)
        if role.split(group) == "test":
            test_groups[group].append(item)
        else:
            train.append(item)
    groups = sorted(test_groups, key=lambda group: role.draw(salt, group))
    test = interleave(test_groups[group] for group in groups)
    return in_proportion(role, salt, train, test)
