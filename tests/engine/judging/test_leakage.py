"""What was trained on is never scored."""

from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.text.words import question_group
from rolecast.schemas.errors import BadInput
from tests.support.judging import (
    RecordingProvider,
    for_training,
    held_out,
    make_job,
    printed,
    publish,
    rating,
    sample,
    student,
    train_here,
)
from tests.support.tiny_model import save_tiny_model


@pytest.mark.slow
def test_what_left_train_after_training_is_put_to_no_candidate(tmp_path, judging):
    moved = [sample("Ada", 7, split="train", group=question_group("Who are you?"))]
    moved += [sample("Bo", 8, "context_instruct", "train", evidence=[f"l{n}" for n in range(42)])]
    publish(tmp_path, for_training() + moved + held_out(1))
    judging.keys = {"students": {"small": student(save_tiny_model(tmp_path / "tiny"), epochs=1)}}
    train_here(make_job(tmp_path, **judging.keys))
    moved = [replace(row, split="test") for row in moved]
    publish(tmp_path, for_training() + moved + held_out(1))

    def respond(model, text, request):
        return rating(4) if request.schema else "the tide"

    file = judging.write({"question": "Who are you?"}, {"question": "Where to?"})
    summary = judging.judge(respond, checks=0, interviews={"file": file}, motivation=None)
    asked = str(judging.asked)
    assert "Where to?" in asked
    for trained_on in ("role_gpt 7?", "context_instruct 8?", "Who are you?", "<scene>"):
        assert trained_on not in asked
    assert [stats.answered for stats in summary.answers] == [4] * 4
    assert "2 of the 6 held-out questions are left out for every candidate" in printed(summary)
    assert "too high" not in printed(summary)

    publish(tmp_path, for_training() + moved)
    with pytest.raises(BadInput, match=r"no fair question.*run `rolecast train`"):
        judging.judge(respond)


def test_a_group_in_both_splits_is_not_scored_and_takes_no_place_in_the_limit(tmp_path):
    divided = [sample("Ada", n, group="role_gpt100") for n in range(20, 40)]
    fair = [sample("Ada", 0), sample("Bo", 50, split="unseen", group="role_gpt100")]
    output = publish(tmp_path, for_training()[:4] + divided + fair)
    summary = RecordingProvider().judge(make_job(tmp_path, judge={"questions": 2}))
    assert set(pl.read_parquet(output.table("scores"))["sample_id"]) == {row.id for row in fair}
    assert summary.warnings == []
    assert summary.notes[0].startswith("20 of the 22 held-out questions are left out")
