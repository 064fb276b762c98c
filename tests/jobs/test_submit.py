"""`submit`, against a head and worker nodes that are separate Ray processes, with real S3."""

import json
import re
import subprocess
import sys

import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import scan_table
from rolecast.jobs import generate
from tests.support.fake_provider import FakeProvider
from tests.support.generation import PLAY, write_job
from tests.support.ray_nodes import ROLECAST, RayNodes, wait_until
from tests.support.slowest import only_if_slow

pytestmark = [
    pytest.mark.ray,
    pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters need Linux"),
]

KEY = "sk-only-the-head-has-this-0123"
RECIPES = {"role_gpt": {"samples": 40, "references": 1}, "context_instruct": {"samples": 10}}
# A filter that keeps every sample, and records which copy of the code each node ran.
RECORDING_FILTER = """
import os, pathlib, rolecast.engine

def record(draft):
    # Appending leaves the earlier lines whole when the node is killed.
    with pathlib.Path({folder!r}, os.environ.get("NODE", "local")).open("a") as file:
        print(rolecast.engine.__file__, __file__, file=file)
"""


@pytest.fixture(scope="module")
def cluster(s3_server):
    with RayNodes(**s3_server.env) as nodes:
        nodes.start("head", TEST_KEY=KEY)
        yield nodes


@pytest.fixture
def provider():
    with FakeProvider(key=KEY) as provider:
        yield provider


def teacher(provider, **keys):
    return {"model": "fake", "base_url": provider.url, "api_key_env": "TEST_KEY"} | keys


def read_table(output, name):
    return scan_table(Output.at(output), name).drop("run", strict=False).collect()


def test_a_node_joins_another_dies_and_the_tables_are_a_local_runs(
    cluster, provider, s3, ray_cluster, tmp_path, monkeypatch
):
    records = tmp_path / "records"
    folder = tmp_path / "my job"
    files = {
        records / ".keep": "",
        tmp_path / "elsewhere/untitled.txt": "ANN: Who is there?\nBEN: Only me.\n" * 6,
        folder / "plays/play.txt": PLAY,
        folder / ".gitignore": "*\n",
        folder / "recorder.py": RECORDING_FILTER.format(folder=str(records)),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    path = write_job(
        folder,
        sources=["plays/*.txt", "../elsewhere"],
        teacher=teacher(provider, concurrency=4),
        recipes=RECIPES,
        filters={"custom": ["recorder.py:record"]},
    )
    monkeypatch.setenv("TEST_KEY", KEY)
    request_count = generate(path).requests
    monkeypatch.delenv("TEST_KEY")
    provider.requests.clear()

    output = s3.url()
    stderr_path = tmp_path / "stderr.txt"
    cluster.start("first", "127.0.0.3")

    def add_and_kill_nodes(body):
        if len(provider.requests) == 1:
            cluster.start("second", "127.0.0.4")
            wait_until(lambda: "127.0.0.4" in stderr_path.read_text())
        if len(provider.requests) == request_count // 2:
            cluster.kill("first")

    provider.respond = add_and_kill_nodes
    # A node dies with the replies that S3 has yet to take, and instant ones would pile up there.
    provider.latency = 0.1
    with stderr_path.open("w") as stderr:
        command = [*ROLECAST, "submit", path, "generate", "--address", cluster.address]
        result = subprocess.run(
            [*command, "--set", f"output={output}"],
            env=cluster.client_env | {"TEST_KEY": "not-sent"},
            cwd=records,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            timeout=600,
        )
    assert result.returncode == 0, stderr_path.read_text()
    for name in ("characters", "lines", "samples", "rejects"):
        assert read_table(output, name).equals(read_table(folder / "out", name)), name
    assert len(set(read_table(output, "lines")["file"])) == 2
    assert result.stdout.startswith("150 samples")
    assert re.search(r"Lost a worker on node \S+ \(127.0.0.3", stderr_path.read_text())
    assert request_count <= len(provider.requests) < request_count * 1.25
    for node in ("first", "second"):
        # The package and the filter both come from the node's own copy of the upload.
        first_record = (records / node).read_text().splitlines()[0]
        assert first_record.count(f"{cluster.folder}/{node}/") == 2
    assert not (records / "head").exists()
    keys = re.compile(f"{KEY}|not-sent".encode())
    cluster_files = [file for file in cluster.folder.rglob("*") if file.is_file()]
    assert not [file for file in cluster_files if keys.search(file.read_bytes())]


@only_if_slow
def test_a_detached_job_is_stopped_without_losing_slow_replies(cluster, provider, tmp_path):
    provider.latency = 6
    write_job(tmp_path, teacher=teacher(provider), recipes=RECIPES)
    started = cluster.submit("job.yaml", "generate", "--detach", cwd=tmp_path)
    assert started.returncode == 0, started.stderr
    wait_until(lambda: provider.requests)
    stopped = cluster.submit("--stop", started.stdout.strip(), cwd=tmp_path)
    assert stopped.returncode == 3
    assert "Stopping once the replies in flight are stored" in stopped.stderr
    stored = json.loads(cluster.submit("job.yaml", "status", "--", "--json", cwd=tmp_path).stdout)
    assert sum(stored["replies"].values()) == len(provider.requests)

    attached = cluster.submit("--attach", started.stdout.strip(), cwd=tmp_path, RAY_ADDRESS="local")
    assert (attached.returncode, attached.stderr) == (3, stopped.stderr)


@only_if_slow
def test_each_node_says_what_it_lacks_before_anything_is_bought(cluster, provider, s3, tmp_path):
    cluster.start("misconfigured", "127.0.0.5", AWS_SECRET_ACCESS_KEY="another-secret")
    students = {"small": {"model": str(tmp_path / "absent")}}
    write_job(tmp_path, output=s3.url(), teacher=teacher(provider), students=students)
    result = cluster.submit("job.yaml", cwd=tmp_path)
    cluster.kill("misconfigured")
    assert result.returncode == 2
    assert re.findall(r"\(([\d.]+), \w+\): it does not share", result.stderr) == ["127.0.0.5"]
    assert re.search(rf"127.0.0.5, \w+\): it lacks {tmp_path}/absent", result.stderr)
    assert not provider.requests


def test_a_wrong_token_or_id_gets_one_message(cluster, tmp_path):
    for token, message in [({"RAY_AUTH_TOKEN": "wrong"}, "token"), ({}, "has no job nobody")]:
        result = cluster.submit("--attach", "nobody", cwd=tmp_path, **token)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
        assert message in result.stderr
