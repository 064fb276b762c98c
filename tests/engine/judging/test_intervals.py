import numpy as np
import polars as pl
import pytest

from rolecast.engine.judging.intervals import estimate


def rows(values, groups=None, part="cus"):
    ids = [f"{part}{number}" for number in range(len(values))]
    groups = ids if groups is None else [str(group) for group in groups]
    return pl.DataFrame({"sample_id": ids, "group": groups, "part": part, "value": values})


def test_intervals_cover_the_truth_when_questions_of_a_group_move_together():
    random, groups = np.random.default_rng(1), np.repeat(np.arange(12), 8)
    covered = 0
    for _ in range(300):
        found = estimate(rows(random.normal(size=12)[groups] + random.normal(0, 0.3, 96), groups))
        covered += found.low <= 0 <= found.high
    assert 0.92 <= covered / 300 <= 0.98


@pytest.mark.parametrize("rate", [0.5, 0.9])
def test_intervals_cover_a_win_rate_even_near_its_end(rate):
    found = [estimate(rows([1.0] * wins + [0.0] * (15 - wins)), (0, 1)) for wins in range(16)]
    draws = np.random.default_rng(1).binomial(15, rate, 2000)
    assert np.mean([found[wins].low <= rate <= found[wins].high for wins in draws]) >= 0.94


def test_winning_every_time_is_not_certainty():
    found = estimate(rows([1.0] * 20), (0, 1))
    assert (found.mean, found.high) == (1, 1)
    assert 0.75 < found.low < 0.9


def test_many_questions_from_few_groups_get_no_interval():
    found = estimate(rows(np.linspace(0, 1, 300), np.arange(300) % 3))
    assert (found.low, found.high, found.n, found.groups) == (None, None, 300, 3)
    assert found.mean == pytest.approx(0.5)


def test_parts_weigh_equally_and_the_thinnest_decides_on_an_interval():
    found = estimate(pl.concat([rows([0.2] * 90), rows([0.6] * 4, part="spe")]))
    assert (found.mean, found.low) == (pytest.approx(0.4), None)
