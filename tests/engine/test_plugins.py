"""The user's own code is run as it is now, also in a process that has run it before."""

import sys

import pytest

from tests.support.generation import ScriptedJob

FILTER = """from rolecast.schemas.records import Rejection
def check(draft):
    return Rejection("edited") if {} and draft.reply == {!r} else None
"""


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["own_filter.py:check", "own_filter:check"])
def test_an_edited_filter_takes_effect(tmp_path, monkeypatch, request, reference):
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("own_filter", None))
    keys = {"recipes": {"role_gpt": {"samples": 2}}, "cast": {"top": 1}}
    job = ScriptedJob(tmp_path)
    job.generate(**keys)
    reply = job.table("samples")["messages"][0][-1]["content"]
    rejects = []
    for is_on in (0, 1, 0):
        (tmp_path / "own_filter.py").write_text(FILTER.format(is_on, reply))
        rejects.append(job.generate(filters={"custom": [reference]}, **keys).rejects)
    assert rejects == [{}, {"edited": 1}, {}]
