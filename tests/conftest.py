import os
import signal

import pytest

from tests.support.s3_server import s3, s3_server  # noqa: F401
from tests.support.tiny_encoder import save_tiny_encoders

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# A shell starts a background command with SIGINT ignored, and the Ctrl-C tests would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Likewise SIGHUP under `nohup`. A handler keeps pytest alive too, and no subprocess inherits it.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

_MARKERS_BY_FIXTURE = {"ray_cluster": "ray", "s3_server": "s3"}


@pytest.fixture(scope="session")
def ray_cluster():
    """One real local cluster for all tests; yields its address."""
    import ray

    from rolecast.cluster.connect import init_ray

    context = init_ray(address="local", num_cpus=2)
    yield context.address_info["gcs_address"]
    ray.shutdown()


@pytest.fixture(scope="session", autouse=True)
def tiny_encoders(tmp_path_factory):
    """Put stand-ins in place of the embedding models, for subprocesses too."""
    folder = save_tiny_encoders(tmp_path_factory.mktemp("encoders"))
    os.environ["ROLECAST_ENCODERS"] = str(folder)
    return folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a slow fixture, so that `make quick` leaves them out."""
    for item in items:
        for fixture, marker in _MARKERS_BY_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)


@pytest.fixture(autouse=True)
def executor_choice(request, monkeypatch):
    """Commands run on the inline executor, except in the tests that are marked `ray`."""
    on_ray = request.node.get_closest_marker("ray")
    monkeypatch.setenv("ROLECAST_EXECUTOR", "ray" if on_ray else "inline")
