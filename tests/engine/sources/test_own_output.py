"""What rolecast wrote beside the sources is not read back."""

import json

import pytest

from rolecast.engine.sources.globbing import find_files
from rolecast.jobs import generate, load_job
from tests.support.command_line import rolecast
from tests.support.generation import ScriptedJob, write_job


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A job's folder, with exports, sheets, and the tables of `cast` and `filter`."""
    folder = tmp_path_factory.mktemp("job")
    ScriptedJob(folder).generate(recipes={"role_gpt": {"samples": 5}})
    job = folder / "job.yaml"
    commands = [
        *(
            ["export", job, "--format", format, "--output", folder / "exports" / format]
            for format in ("messages", "rolebench", "cards")
        ),
        ["sheets", job, "--output", folder / "sheets"],
        ["cast", job, "--output", folder / "checked"],
        ["filter", folder / "exports/messages/train.jsonl", "--output", folder / "filtered"],
    ]
    for command in commands:
        assert rolecast(*command).code == 0
    return folder


def files_shown(source):
    result = rolecast("cast", source)
    assert result.code == 0, result
    return [line for line in result.stdout.splitlines() if ".txt" in line or ".json" in line]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", [".", "**/*.[jpstx]*"])
def test_exports_sheets_and_tables_are_no_sources(folder, pattern):
    assert files_shown(folder / pattern) == files_shown(folder / "play.txt") != []


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["exports/cards", "exports/cards/*.json"])
def test_an_export_that_is_named_outright_is_read(folder, pattern):
    # Each card is there in several forms, and is still one character.
    assert "in the cast: 3 of 3 speakers" in rolecast("cast", folder / pattern).stdout


@pytest.mark.slow
def test_a_folder_of_data_sets_does_not_import_the_exports_in_it(folder, tmp_path):
    turns = [{"role": "user", "content": "Up?"}, {"role": "assistant", "content": "Aye."}]
    chats = folder / "chats.jsonl"
    chats.write_text(json.dumps({"character": "Ann", "messages": turns}))
    try:
        job = write_job(tmp_path, sources=[], datasets=[str(folder)], teacher=None)
        assert generate(load_job(job)).kept == 1
    finally:
        chats.unlink()


def test_a_users_folder_called_pins_hides_nothing(tmp_path):
    files = [tmp_path / "guild/general.txt", tmp_path / "guild/pins/best.txt"]
    for file in files:
        file.parent.mkdir()
        file.touch()
    assert find_files(str(tmp_path), None, []) == files
