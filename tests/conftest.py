import gc
import os
import signal

import pytest

from rolecast.engine.models.local.cpu import limit_thread_spinning
from tests.support.s3_server import s3, s3_server  # noqa: F401
from tests.support.tiny_encoder import save_tiny_encoders

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# The tests run side by side, and one of torch's threads that waits for a core holds up the others.
os.environ["OMP_NUM_THREADS"] = "1"
limit_thread_spinning()
# A shell starts a background command with SIGINT ignored, and the Ctrl-C tests would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Likewise SIGHUP under `nohup`. A handler keeps pytest alive too, and no subprocess inherits it.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

_MARKERS_BY_FIXTURE = {"ray_cluster": "ray", "s3_server": "s3"}
_LONG_TEST_MARKERS = {"ray", "s3", "browser", "real_model", "slow"}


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


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking, again and again, the libraries that are imported."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a slow fixture, so that `make quick` leaves them out.

    Files with long tests then go first, so that no process is left to finish one alone.
    """
    for item in items:
        for fixture, marker in _MARKERS_BY_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)
    long_files = {
        item.path for item in items if any(map(item.get_closest_marker, _LONG_TEST_MARKERS))
    }
    items.sort(key=lambda item: item.path not in long_files)


@pytest.fixture(autouse=True)
def executor_choice(request, monkeypatch):
    """Commands run on the inline executor, except in the tests that are marked `ray`."""
    on_ray = request.node.get_closest_marker("ray")
    monkeypatch.setenv("ROLECAST_EXECUTOR", "ray" if on_ray else "inline")
