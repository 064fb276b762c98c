import pytest

from tests.support.likeness import ScoredPlay
from tests.support.reports import report_data
from tests.support.verdicts import judge_against_base

PLAY = ScoredPlay()
PLAYTEST = {"playtest": {"turns": 2, "conversations": 2}}


def base(cue, rng):
    return PLAY.assistant(cue, rng) if cue else "As an AI language model, I have no opinion."


def parrot(cue, rng):
    return "Pieces of eight, I say!"


@pytest.mark.slow
def test_the_page_has_the_verdict_the_real_lines_and_the_playtests(tmp_path):
    job, summary = judge_against_base(tmp_path, {"base": base, "parrot": parrot}, PLAYTEST)
    scores = report_data(job)["scores"]

    [verdict] = scores["verdicts"]
    assert "\n".join(verdict["sentences"]) == summary.verdict["parrot"]
    real_lines = {cue.question: cue.real_line for cue in PLAY.cues}
    assert len(scores["cues"]) == len(real_lines)
    for cue in scores["cues"]:
        real, _, reply = cue["replies"]
        assert real == {"candidate": "canon", "text": real_lines[cue["cue"]]}
        assert reply == {"candidate": "parrot", "text": "Pieces of eight, I say!"}
    assert scores["playtests"]["total"] == 2
    chats = dict(scores["playtests"]["playtests"][0]["chats"])
    assert [fault["metric"] for fault in chats["base"][0]["faults"]] == ["breaks"]
    assert [len(turn["faults"]) for turn in chats["parrot"]] == [0, 1]


@pytest.mark.slow
def test_a_reply_with_a_blocklisted_phrase_is_nowhere_on_the_page(tmp_path):
    models = {"base": base, "parrot": parrot}
    filters = {"blocklist": ["pieces of eight"]}
    job, _ = judge_against_base(tmp_path, models, PLAYTEST, filters=filters)
    data = report_data(job)
    assert data["scores"]["verdicts"] and "Pieces of eight" not in str(data)
