"""Format 1's scratch files and table manifests go, and a table that was cut off is never read."""

import json
import shutil
from pathlib import Path

import pytest

from rolecast.engine.migration.leftovers import check_uploads_ended, remove_leftovers
from rolecast.engine.store.output import Output
from rolecast.engine.store.table_files import published_rows
from rolecast.jobs import chat, export, report, sheets, status
from rolecast.schemas import BadInput
from tests.support.training import cast_samples, publish

FIXTURES = Path(__file__).parents[2] / "fixtures"


def write_table_manifest(output, complete):
    path = output.root / "manifests" / "samples.json"
    path.write_atomic(json.dumps({"rolecast_manifest": 1, "complete": complete}).encode())
    return path


def test_only_the_releases_files_go_from_its_scratch_folder(tmp_path):
    killed = FIXTURES / "format-1-unfinished" / "killed" / "out"
    output = Output.at(shutil.copytree(killed, tmp_path / "out"))
    scratch = output.root / ".scratch"
    (scratch / "lines" / "mine.txt").write_text("mine")
    remove_leftovers(output)
    assert list(scratch.tree_sizes()) == ["lines/mine.txt"]
    assert not (scratch / "handouts").exists()


@pytest.mark.parametrize("complete", [True, False])
def test_a_table_on_s3_stays_if_its_upload_ended_and_is_set_aside_if_not(s3, complete):
    output = publish(Output.at(s3.url()), cast_samples())
    output.manifest.unlink()
    manifest = write_table_manifest(output, complete)
    remove_leftovers(output)
    check_uploads_ended(output)
    assert not manifest.exists()
    assert published_rows(output, "samples") == (20 if complete else 0)
    assert bool((output.root / "set-aside").tree_sizes()) != complete


def test_a_table_that_was_published_since_is_not_set_aside(tmp_path):
    output = publish(Output.at(tmp_path), cast_samples())
    write_table_manifest(output, complete=False)
    remove_leftovers(output)
    assert published_rows(output, "samples") == 20


def test_no_command_reads_a_table_that_was_cut_off(tmp_path):
    job = shutil.copytree(FIXTURES / "format-1", tmp_path / "job") / "job.yaml"
    write_table_manifest(Output.at(job.parent / "out"), complete=False)
    folder = tmp_path / "new"
    commands = {status: [], report: [], chat: [], sheets: [folder], export: ["messages", folder]}
    for command, arguments in commands.items():
        with pytest.raises(BadInput, match=r"killed while it published.*rolecast generate"):
            command(job, *arguments)
