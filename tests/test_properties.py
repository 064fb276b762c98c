"""What must never break, over random orders of replies, faults, kills, edits and workers.

A seed fixes the job, its edits, and each run's workers, cap and kill. Timing decides the rest, so a
failing seed may need a few tries to fail again. `ROLECAST_SLOW=1` plays many more seeds.
"""

import os
import random
from types import SimpleNamespace

import pytest
from polars.testing import assert_frame_equal

from tests.support.histories import KillSwitch, Player, random_versions

pytestmark = pytest.mark.slow

SEEDS = range(60 if os.environ.get("ROLECAST_SLOW") else 2)
SHORT_WAITS = {
    "rolecast.engine.models.api.backend._BASE_BACKOFF_SECONDS": 0.002,
    "rolecast.engine.models.api.quota._REPORT_INTERVAL_SECONDS": 0.02,
    "rolecast.engine.models.api.quota._FAST_REPORT_INTERVAL_SECONDS": 0.01,
    "rolecast.engine.models.api.budget._SCARCE_SECONDS": 0.07,
    "rolecast.engine.models.batch.runner._FIRST_POLL_SECONDS": 0.01,
}


@pytest.fixture(scope="module", params=SEEDS)
def history(request, tmp_path_factory):
    """The calm and the troubled snapshot of each version, and the books after each troubled run."""
    seed = request.param
    folder = tmp_path_factory.mktemp(f"history-{seed}")
    snapshots = []
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, seconds in SHORT_WAITS.items():
            monkeypatch.setattr(name, seconds)
        kill_switch = KillSwitch(monkeypatch)
        with (
            Player(folder / "calm", kill_switch, seed) as calm,
            Player(folder / "troubled", kill_switch, seed) as troubled,
        ):
            for version in random_versions(random.Random(seed)):
                billed_before = calm.billed
                expected = calm.play_calmly(version)
                events = kill_switch.events.copy()
                got = troubled.play_with_troubles(version, events, calm.billed - billed_before)
                snapshots.append((expected, got))
    return SimpleNamespace(snapshots=snapshots, books=troubled.books)


def test_no_stored_reply_is_bought_again(history):
    for calm, troubled in history.snapshots:
        for snapshot in (calm, troubled):
            assert max(snapshot.records.values()) == 1
            assert snapshot.paid_requests <= snapshot.records.total() + snapshot.may_be_lost
        assert {record[:3] for record in troubled.records} == {
            record[:3] for record in calm.records
        }


def test_the_providers_bill_never_passes_the_cap(history):
    for books in history.books:
        assert books.billed <= books.cap + 1e-9
        # Or else a later run could pass it.
        assert books.billed <= books.counted + 1e-9


def test_the_tables_equal_those_of_the_same_edits_with_no_fault_or_kill(history):
    for calm, troubled in history.snapshots:
        assert troubled.tables.keys() == calm.tables.keys()
        assert len(calm.tables["samples"])
        for name, table in calm.tables.items():
            assert_frame_equal(troubled.tables[name], table)
