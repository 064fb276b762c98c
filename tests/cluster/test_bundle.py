"""The archive that `submit` uploads."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from rolecast.cluster import bundle
from rolecast.jobs import submit
from rolecast.schemas import BadInput
from tests.support.generation import write_job

ROOT = Path(__file__).parents[2]


def test_every_package_is_uploaded_and_the_engine_with_all_its_data_files():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    expected = {package.replace(".", "/") + "/__init__.py" for package in setuptools["packages"]}
    for pattern in ["**/*.py", *setuptools["package-data"]["*"]]:
        files = (ROOT / "engine").glob(pattern)
        expected.update(f"rolecast/{file.relative_to(ROOT).as_posix()}" for file in files)
    assert {".py", ".jinja", ".js"} <= {Path(name).suffix for name in expected}
    assert expected <= bundle.package_contents().keys()


@pytest.mark.slow
def test_the_uploaded_package_beats_an_installed_one_and_has_its_prompts(tmp_path):
    bundle.write_bundle(bundle.package_contents(), tmp_path / "job.zip")
    with zipfile.ZipFile(tmp_path / "job.zip") as archive:
        archive.extractall(tmp_path / "node")
    script = (
        "import rolecast.jobs.remote_entry; from rolecast.engine.templates import Prompts;"
        "print(Prompts.load()._templates['role_gpt.en'].path)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "node")
    assert printed.decode().startswith(f"{tmp_path}/node/rolecast/engine/")


def test_too_large_an_upload_names_the_file_and_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "MAX_UPLOAD_BYTES", 2 << 20)
    (tmp_path / "huge.jsonl").write_bytes(os.urandom(3 << 20))
    job = write_job(tmp_path, recipes={"role_gpt": {"instructions": "huge.jsonl"}})
    with pytest.raises(BadInput, match=r"huge.jsonl \(3.0 MiB\).*--shared"):
        submit(job, address="ray://never-asked")
