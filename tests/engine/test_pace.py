"""The time left that the progress bar and `status` show."""

from collections import Counter

import pytest

from rolecast.engine.pace import PaceMeter
from rolecast.engine.shard_stats import ShardStats


def seconds_left(total, counts_at, now):
    meter = PaceMeter()
    paces = [meter.measure(counts_at(second), second) for second in range(1, now + 1)]
    return paces[-1] and paces[-1].seconds_for(total - counts_at(now).done)


def chats(second, count=50, turns=10, seconds_per_turn=4):
    """All but one of them go twice as fast."""
    slow = second // seconds_per_turn
    fast = min(2 * second // seconds_per_turn, turns)
    bought = slow + (count - 1) * fast
    still_open = Counter({turns - slow: 1}) + Counter({turns - fast: count - 1})
    return ShardStats(
        done=still_open.pop(0, 0),
        bought=bought,
        open_conversations=still_open,
        timed_turns=bought,
        turn_seconds=(slow + (count - 1) * fast / 2) * seconds_per_turn,
    )


def test_nothing_is_said_before_the_first_reply():
    assert seconds_left(10, lambda second: ShardStats(done=5, replayed=5), 3) is None


def test_a_slow_start_is_forgotten():
    def counts_at(second):
        done = 100 * max(second - 20, 0)
        return ShardStats(done=done, bought=2 * done)

    assert seconds_left(10_000, counts_at, 60) == pytest.approx(60)


def test_the_time_left_grows_while_no_reply_comes():
    def counts_at(second):
        return ShardStats(done=min(second, 10), bought=min(second, 10))

    assert seconds_left(20, counts_at, 10) == pytest.approx(10)
    assert 10 < seconds_left(20, counts_at, 30) < seconds_left(20, counts_at, 60)


@pytest.mark.parametrize("now", [4, 12, 20, 28, 36])
def test_conversations_get_an_estimate_from_their_first_turn_to_their_last(now):
    assert seconds_left(50, chats, now) == pytest.approx(40 - now, rel=0.55)


def test_conversations_that_have_not_begun_count_in_full():
    assert seconds_left(5000, lambda second: chats(second, count=1), 8) == pytest.approx(
        5000 * 40, rel=0.01
    )
