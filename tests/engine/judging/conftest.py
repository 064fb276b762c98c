import pytest

from tests.support.judging import ScriptedJudging, held_out, publish


@pytest.fixture
def output(tmp_path):
    """An output with 48 held-out questions."""
    return publish(tmp_path, held_out())


@pytest.fixture
def judging(tmp_path):
    return ScriptedJudging(tmp_path)
