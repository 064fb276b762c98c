"""A damaged file, or one that cannot be written, gets one message that names it."""

import errno
import os
import shutil
from pathlib import Path

import openpyxl
import pytest

from tests.support.command_line import refusal, rolecast
from tests.support.failing_writes import writes_fail
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob, write_job

KEYS = {"recipes": {"role_gpt": {"samples": 4}}, "cast": {"top": 1}}
EXPORT = ["export", "job.yaml", "--output", "exported", "--format"]
SHEETS = ["sheets", "job.yaml", "--output", "sheets"]
LONG_NAME = "a" * 300


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    ScriptedJob(folder).generate(**KEYS)
    return folder


@pytest.fixture
def folder(generated, tmp_path, monkeypatch):
    """A copy of a finished job, as the working folder."""
    shutil.copytree(generated, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def damage_middle(file):
    """Overwrite a Parquet file's data, and leave its footer whole."""
    content = bytearray(file.read_bytes())
    footer_start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    content[20:footer_start] = b"\xff" * (footer_start - 20)
    file.write_bytes(content)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize("command", [[*EXPORT, "messages"], SHEETS, ["report", "job.yaml"]])
def test_a_table_that_is_damaged_in_the_middle_is_named(folder, command, has_checksum):
    damage_middle(folder / "out/samples/part-00000.parquet")
    if not has_checksum:
        (folder / "out/.rolecast/manifest.json").unlink()
    message = refusal(*command)
    assert "samples/part-00000.parquet: this file is damaged" in message
    assert "rolecast generate" in message


@pytest.mark.parametrize("command", ["plan", "generate"])
def test_a_file_of_kept_samples_that_is_damaged_in_the_middle_is_named(folder, command):
    (file,) = folder.glob("out/kept/*/role_gpt.*.parquet")
    damage_middle(file)
    if command == "generate":
        shutil.rmtree(folder / "out/samples")
    assert f"{file}: this file of kept samples is damaged" in refusal(command, "job.yaml")


@pytest.mark.parametrize("format", ["messages", "hf"])
def test_an_export_that_fails_is_named_and_leaves_the_earlier_one(folder, format):
    assert rolecast(*EXPORT, format).code == 0
    before = contents(folder)
    with writes_fail():
        message = refusal(*EXPORT, format)
    assert message.startswith(f"Error: {folder / 'exported'}: ")
    assert contents(folder) == before


def test_sheets_and_ratings_name_the_file_that_cannot_be_written(folder):
    with writes_fail():
        assert "out/sheet-keys/" in refusal(*SHEETS)
    assert rolecast(*SHEETS).code == 0
    workbook = openpyxl.load_workbook("sheets/audit-1.xlsx")
    workbook.worksheets[0]["E2"] = "yes"
    workbook.save("sheets/audit-1.xlsx")
    before = contents(folder)
    with writes_fail():
        assert "out/ratings.json: " in refusal("ratings", "job.yaml", "sheets")
    assert contents(folder) == before


def test_no_half_written_sheet_is_left(folder, monkeypatch):
    write_bytes = Path.write_bytes

    def fail_for_sheets(path, content):
        if path.suffix == ".xlsx":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_for_sheets)
    assert "audit-1.xlsx: cannot write it" in refusal(*SHEETS)
    assert not contents(folder / "sheets")


@pytest.mark.parametrize(
    "command",
    [
        ["cast", LONG_NAME],
        ["init", LONG_NAME, "--job", "new.yaml"],
        ["plan", LONG_NAME],
        ["plan", "job.yaml", "--set", f"sources=[{LONG_NAME}]"],
        ["export", "job.yaml", "--format", "messages", "--output", LONG_NAME],
    ],
    ids=["cast", "init", "job", "source", "export"],
)
def test_a_name_that_is_too_long_gets_one_message(folder, command):
    assert LONG_NAME in refusal(*command)


@pytest.mark.slow
@pytest.mark.parametrize("at_request", [1, 6])
def test_renaming_the_output_stops_the_run_and_the_remedy_loses_no_reply(tmp_path, at_request):
    output, moved = tmp_path / "out", tmp_path / "moved"

    def rename_output(_):
        if provider.received == at_request:
            output.rename(moved)

    with FakeProvider(respond=rename_output, latency=0.05) as provider:
        teacher = {"model": "fake", "base_url": provider.url, "concurrency": 1}
        keys = {
            "teacher": teacher,
            "cast": {"top": 1},
            "recipes": {"role_gpt": {"samples": 60, "references": 1}},
        }
        job = write_job(tmp_path, **keys)
        assert f"{output}: this output was moved or deleted" in refusal("generate", job)
        assert len(provider.requests) < 60
        if (output / "journal").exists():
            shutil.copytree(output / "journal", moved / "journal", dirs_exist_ok=True)
        shutil.rmtree(output, ignore_errors=True)
        moved.rename(output)
        provider.latency = 0
        assert rolecast("generate", job).code == 0
    assert len({str(body) for body in provider.requests}) == len(provider.requests)


def test_init_leaves_no_part_of_a_job_file_to_stand_in_its_next_attempts_way(folder):
    with writes_fail():
        assert "new.yaml" in refusal("init", "play.txt", "--job", "new.yaml")
    assert rolecast("init", "play.txt", "--job", "new.yaml").code == 0
