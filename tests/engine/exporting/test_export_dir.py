"""What an export may replace, and what its command loads."""

import subprocess
import sys

import pytest

from rolecast.jobs import export
from rolecast.schemas import BadInput
from tests.support.training import sample


def visible_files(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_an_earlier_export_is_replaced_whole_and_survives_a_failure(make_job, tmp_path):
    export(make_job(), "hf", tmp_path / "x")
    export(make_job([sample("Bo", 0)]), "messages", tmp_path / "x")
    with pytest.raises(BadInput):
        export(make_job(), "preference", tmp_path / "x")
    assert visible_files(tmp_path / "x") == ["README.md", "train.jsonl"]


@pytest.mark.parametrize("file", ["README.md", "notes.txt", ".git/HEAD"])
def test_a_file_that_the_user_added_or_edited_is_never_lost(make_job, tmp_path, file):
    export(make_job(), "messages", tmp_path / "x")
    path = tmp_path / "x" / file
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(BadInput, match=f"{file}: .* would delete it"):
        export(make_job(), "messages", tmp_path / "x")
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    "target",
    [
        ".",
        "out",
        "out/samples/x",
        "out/journal",
        "out/kept/x",
        "out/calls/x",
        "out/samples/part-00000.parquet",
    ],
)
def test_the_jobs_own_files_are_no_place_for_an_export(make_job, tmp_path, target):
    with pytest.raises(BadInput, match="another --output"):
        export(make_job(), "messages", tmp_path / target)
    assert visible_files(tmp_path / "out/samples") == ["part-00000.parquet"]


def test_a_link_to_itself_is_an_os_error(make_job, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="loop"):
        export(make_job(), "messages", tmp_path / "loop")


def test_a_sample_that_is_excluded_but_still_published_is_not_exported(make_job, tmp_path):
    rows = [sample("Ada", 0), sample("Ada", 1)]
    with pytest.raises(BadInput, match="run `rolecast generate`"):
        export(make_job(rows, exclude=[rows[1].id]), "messages", tmp_path / "x")
    assert not (tmp_path / "x").exists()
    exported = export(make_job(rows[:1], exclude=[rows[1].id]), "messages", tmp_path / "x")
    assert exported.written == {"train": 1}


@pytest.mark.slow
def test_the_command_imports_neither_ray_nor_torch(make_job, tmp_path):
    make_job()
    (tmp_path / "job.yaml").write_text("output: out\ndatasets: [chats.jsonl]\n")
    script = (
        "import sys; from rolecast.jobs.cli import app;"
        "app('export job.yaml --format hf --output x'.split(), standalone_mode=False);"
        "print({'ray', 'torch', 'transformers'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert process.stdout.endswith("train 13, test 1, unseen 1\nset()\n"), process.stderr
