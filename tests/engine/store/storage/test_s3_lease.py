import time

import pytest

from rolecast.engine.store.lock import is_locked, lock_output
from rolecast.engine.store.storage import s3_lease
from rolecast.engine.store.storage.s3_lease import Lease
from rolecast.schemas import BadInput
from tests.support.tables import publish_table


def test_a_live_runs_lease_refuses_a_second_and_a_dead_runs_expires(output, monkeypatch, capsys):
    monkeypatch.setattr(s3_lease, "HEARTBEAT_SECONDS", 0.1)
    lease_file = output.root / ".hold"
    with lock_output(output):
        (output.scratch / "part").write_atomic(b"")
        with pytest.raises(BadInput, match="another run is using"), lock_output(output):
            pass
        assert is_locked(output)
        assert output.scratch.exists()
        dead_runs_lease = lease_file.read_bytes()
    assert not is_locked(output)
    assert not output.root.exists()

    lease_file.write_atomic(dead_runs_lease)
    assert is_locked(output)
    monkeypatch.setattr(s3_lease, "EXPIRY_SECONDS", 2)
    with lock_output(output):
        assert lease_file.read_bytes() != dead_runs_lease
    assert "its hold lapses in" in capsys.readouterr().err


def test_of_two_runs_that_find_no_lease_one_gets_it(output, monkeypatch):
    real_read = Lease._read
    stale_reads = [None]

    def read(lease):
        return stale_reads.pop() if stale_reads else real_read(lease)

    with lock_output(output), monkeypatch.context() as patch:
        patch.setattr(Lease, "_read", read)
        with pytest.raises(BadInput, match="another run is using"), lock_output(output):
            pass


def test_a_run_whose_lease_was_taken_stops_and_leaves_the_others_files(output, monkeypatch):
    monkeypatch.setattr(s3_lease, "HEARTBEAT_SECONDS", 0.1)
    lease_file = output.root / ".hold"
    other_runs_lease = b'{"rolecast_hold": 1, "holder": "another"}'
    with pytest.raises(BadInput, match="another took the output over"), lock_output(output):
        (output.scratch / "theirs").write_atomic(b"")
        try:
            lease_file.write_atomic(other_runs_lease)
            for _ in range(600):
                time.sleep(0.05)
        except KeyboardInterrupt:
            publish_table(output, "lines", [])
    assert list(output.root.list_files()) == [lease_file, output.scratch / "theirs"]
    assert lease_file.read_bytes() == other_runs_lease
