import pytest

from rolecast.jobs.demo import closing_words, set_up_demo
from tests.support.judging import RecordingProvider, for_training, make_job, student, train_here
from tests.support.likeness import publish_play
from tests.support.tiny_model import save_tiny_model


def test_the_demos_files_are_a_job_and_an_edit_of_them_is_kept(tmp_path):
    assert set(set_up_demo(tmp_path).cast.characters) == {"Brine", "Plume", "Tex"}
    (tmp_path / "play.txt").write_text("mine")
    set_up_demo(tmp_path)
    assert (tmp_path / "play.txt").read_text() == "mine"


@pytest.mark.slow
def test_the_demo_closes_with_the_verdict_and_one_chat_until_the_student_is_retrained(tmp_path):
    publish_play(tmp_path, for_training())
    save_tiny_model(tmp_path / "tiny")
    playtest = {"turns": 2, "players": ["curious"]}
    spec = {"sample": 0, "include_teacher": False, "likeness": False, "playtest": playtest}

    def job_with(**keys):
        students = {"small": student(tmp_path / "tiny", **keys)}
        return make_job(tmp_path, judge=spec, students=students)

    train_here(job_with())
    RecordingProvider().judge(job_with())
    verdict, title, *turns = closing_words(job_with()).split("\n\n")
    assert verdict.startswith("Verdict: Between small and its prompted base (small-base)")
    assert title.startswith("A curious player meets ")
    assert len(turns) == 2
    assert turns[0].endswith("\nsmall-base: the tide\n     small: the tide")

    train_here(job_with(epochs=1))
    assert closing_words(job_with(epochs=1)) == ""
