"""What the command line itself answers for: its version, and errors of the operating system."""

import errno
import os
import sys
from importlib.metadata import version

import pytest

from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.jobs import cli
from rolecast.jobs.cli import init as cli_init


def exit_code(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["rolecast", *map(str, arguments)])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    return ended.value.code


def test_the_help_lists_every_command_and_imports_none(monkeypatch, capsys):
    monkeypatch.delattr(cli, "import_module")
    assert exit_code(monkeypatch, "--help") == 0
    listed = capsys.readouterr().out.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == list(cli._MODULES)
    assert "  train     Train the students on the samples." in listed


def test_the_version_is_the_installed_one(monkeypatch, capsys):
    assert exit_code(monkeypatch, "--version") == 0
    assert capsys.readouterr().out == f"rolecast {version('rolecast')}\n"


@pytest.mark.parametrize(("number", "code"), [(errno.EIO, 2), (errno.EROFS, 2), (errno.ENOSPC, 3)])
def test_a_failed_write_is_one_message_that_names_the_file(
    tmp_path, monkeypatch, capsys, number, code
):
    def write(*_):
        with LocalPath(tmp_path / "job.yaml").atomic_file():
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(cli_init, "init", write)
    assert exit_code(monkeypatch, "init", "play.txt") == code
    [message] = capsys.readouterr().err.splitlines()
    assert f"{tmp_path / 'job.yaml'}: {os.strerror(number)}." in message
