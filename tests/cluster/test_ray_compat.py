"""That the installed Ray still has the private names which cluster/ray_compat.py relies on.

No test here lets Ray's API server start, since it would ask the cloud metadata addresses.
"""

import inspect
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest

from rolecast.cluster import ray_compat
from rolecast.cluster.connect import init_ray

ROOT = Path(__file__).parents[2]
PRIVATE_USE = re.compile(r"\bray(\.\w+)*\._[a-z]|from ray\S* import _|unittest")


def find_in_ray(name):
    try:
        return resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"this Ray has no {name}; update cluster/ray_compat.py", pytrace=False)


@pytest.mark.parametrize(
    "name",
    [
        "ray._private.node:Node.start_api_server",
        "ray._private.node:Node.start_log_monitor",
        "ray._private.node:Node.start_monitor",
        "ray._private.runtime_env.constants:RAY_JOB_CONFIG_JSON_ENV_VAR",
        "ray._private.state:state.get_max_resources_from_cluster_config",
        "ray._private.worker:print_to_stdstream",
        "ray.dashboard.modules.dashboard_sdk:logger",
        pytest.param(
            "ray.train.v2._internal.exceptions:WorkerHealthCheckFailedError", marks=pytest.mark.slow
        ),
    ],
)
def test_ray_still_has_the_private_name(name):
    assert find_in_ray(name)


@pytest.mark.parametrize(
    ("user", "name"),
    [
        ("ray._private.node:Node.start_head_processes", "self.start_api_server("),
        ("ray._private.services:start_ray_process", "ConsolePopen("),
        ("ray._private.worker:init", "utils.set_sigterm_handler("),
        ("ray._private.worker:listen_error_messages", "print_to_stdstream("),
        ("ray._private.ray_constants", '"RAY_ENABLE_UV_RUN_RUNTIME_ENV"'),
        *(
            ("ray.dashboard.modules.job.job_supervisor", f'"{variable}"')
            for variable in ray_compat.GRACEFUL_STOP_ENV
        ),
    ],
)
def test_ray_still_uses_what_we_replace_or_set(user, name):
    is_used = name in inspect.getsource(find_in_ray(user))
    assert is_used, f"{user} no longer uses {name}; update cluster/ray_compat.py"


def test_the_api_server_is_replaced_while_ray_starts_and_only_then(monkeypatch):
    node_class = find_in_ray("ray._private.node:Node")
    original = node_class.start_api_server
    monkeypatch.setattr("ray.init", lambda **_: node_class.start_api_server)
    during_init = init_ray()
    assert during_init.__module__ == ray_compat.__name__
    assert node_class.start_api_server is original


def test_ray_is_not_started_if_the_api_server_cannot_be_replaced(monkeypatch):
    monkeypatch.setattr("ray.init", lambda **_: pytest.fail("Ray was started"))
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(AttributeError, match="start_api_server"):
        init_ray()


def test_a_local_cluster_has_no_unused_process_and_no_autoscaler_limit(ray_cluster):
    programs = set()
    for process in psutil.Process().children():
        programs.update(Path(word).name for word in process.as_dict(["cmdline"])["cmdline"] or ())
    assert "gcs_server" in programs
    assert programs.isdisjoint({"dashboard.py", "monitor.py", "log_monitor.py"})
    assert ray_compat.autoscaler_max_resources() == {}


def test_a_notice_from_ray_goes_to_stderr(capsys):
    worker = find_in_ray("ray._private.worker")
    notice = {"lines": ["A node died."], "pid": "raylet", "is_err": False}
    with ray_compat.notices_on_stderr():
        worker.print_to_stdstream(notice, ignore_prefix=False)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "A node died." in printed.err


@pytest.mark.slow
def test_a_dead_training_worker_is_told_from_one_that_raised():
    from ray.exceptions import RayActorError
    from ray.train import WorkerGroupError

    assert ray_compat.train_worker_died(WorkerGroupError("", {0: RayActorError()}))
    assert not ray_compat.train_worker_died(WorkerGroupError("", {0: ValueError()}))


def test_no_other_module_uses_a_private_name_of_ray_or_a_mock():
    users = {
        path.relative_to(ROOT).as_posix()
        for folder in ("actors", "cluster", "engine", "jobs", "schemas")
        for path in (ROOT / folder).rglob("*.py")
        if PRIVATE_USE.search(path.read_text(encoding="utf-8"))
    }
    assert users == {"cluster/ray_compat.py"}


def test_importing_the_module_does_not_import_ray():
    script = "import sys, rolecast.cluster.ray_compat; assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_both_requirements_on_ray_have_the_same_ceiling():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["local"]]
    default, train = [line.partition("]")[2] for line in requirements if line.startswith("ray[")]
    assert default == train
    assert "<" in default
