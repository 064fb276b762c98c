"""Starting Ray, where that fails. tests/jobs/test_stopping.py starts it for real."""

import sys

import pytest

from rolecast.cluster.connect import ray_connection
from rolecast.schemas.errors import BadInput


@pytest.mark.slow
def test_a_ray_that_cannot_start_is_one_message_and_leaves_no_process(monkeypatch):
    from ray._private import services

    started = []

    def fail_halfway(**_):
        started.append(services.ConsolePopen([sys.executable, "-c", "import time; time.sleep(60)"]))
        raise Exception("The node timed out.\nA long log.")

    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.setattr("ray.init", fail_halfway)
    message = r"^Ray could not start \(The node timed out\.\).*ulimit"
    with pytest.raises(BadInput, match=message), ray_connection():
        pass
    assert started[0].poll() is not None
