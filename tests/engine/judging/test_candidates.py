import pytest

from rolecast.engine.inference.chat import CHAT_SAMPLING
from rolecast.engine.judging.candidates import gather_candidates
from rolecast.engine.judging.leakage import choose_fair_questions
from rolecast.engine.judging.questions import choose_questions, published_cues
from rolecast.schemas.errors import BadInput
from tests.support.fake_provider import unused_url
from tests.support.judging import (
    RecordingProvider,
    for_training,
    held_out,
    make_job,
    publish,
    sample,
    student,
    train_here,
)
from tests.support.tiny_model import save_tiny_model


def gather(job, output):
    candidates = gather_candidates(
        job, output, choose_questions(output, 0), published_cues(job, output)
    )
    return {candidate.name: candidate for candidate in candidates}


def test_students_are_compared_with_their_base_and_are_flagged_when_stale(tmp_path):
    model = save_tiny_model(tmp_path / "tiny")
    output = publish(tmp_path, for_training() + held_out(1))
    students = {"all": student(model), "solo": student(model, characters=["Bo"])}
    job = make_job(tmp_path, students=students)
    with pytest.raises(BadInput, match="not trained yet"):
        gather(job, output)

    train_here(job)
    candidates = gather(job, output)
    opponents = {name: candidate.opponent for name, candidate in candidates.items()}
    assert opponents == {"all-base": None} | dict.fromkeys(["all", "solo", "teacher"], "all-base")
    assert list(candidates["solo"].models) == ["bo"]
    assert not any(candidate.warnings for candidate in candidates.values())
    against = gather(make_job(tmp_path, students=students, judge={"opponent": "teacher"}), output)
    assert {candidate.opponent for candidate in against.values()} == {"teacher", None}

    publish(tmp_path, [*for_training()[1:], sample("Ada", 100), *held_out(1)])
    [stale] = gather(job, output)["all"].warnings
    assert "all is stale: the samples changed" in stale
    assert (
        candidates["all"].weights
        == gather(job, output)["all"].weights
        != candidates["solo"].weights
    )


def test_an_output_with_nothing_held_out_is_refused(tmp_path):
    output = publish(tmp_path, for_training())
    with pytest.raises(BadInput, match=r"raise splits\.test"):
        choose_fair_questions(make_job(tmp_path), output, has_cues=False)


def test_an_adapter_is_never_put_over_another_base_than_its_own(tmp_path):
    model = save_tiny_model(tmp_path / "tiny")
    output = publish(tmp_path, for_training() + held_out(1))
    job = make_job(tmp_path, students={"small": student(model, epochs=1)})
    train_here(job)
    save_tiny_model(model, seed=1)
    with pytest.raises(BadInput, match="trained from another model"):
        gather(job, output)


def test_a_character_who_became_unseen_is_not_played_by_their_old_adapter(tmp_path):
    model = save_tiny_model(tmp_path / "tiny")
    output = publish(tmp_path, for_training())
    job = make_job(tmp_path, students={"each": student(model, epochs=1, per_character=True)})
    train_here(job)
    publish(tmp_path, [*for_training()[:4], sample("Ada", 0), sample("Bo", 100, split="unseen")])
    candidate = gather(job, output)["each"]
    assert (list(candidate.models), candidate.warnings) == (["ada"], ())


def test_candidates_share_one_sampling_unless_they_have_their_own(tmp_path, output):
    provider = RecordingProvider()
    style = {"temperature": 1.2, "repetition_penalty": 1.1, "max_tokens": 900}
    hot = {"kind": "local", "model": "hot", "sampling": {"temperature": 0.9}}
    spec = {"candidates": {"hot": hot}, "sampling": {"max_tokens": 50}, "sample": 0, "questions": 1}
    teacher = {"kind": "local", "model": "teacher", "sampling": style}
    provider.judge(make_job(tmp_path, judge=spec, teacher=teacher))
    assert provider.of("hot")[0].sampling == CHAT_SAMPLING | {"temperature": 0.9, "max_tokens": 50}
    assert provider.of("teacher")[0].sampling == CHAT_SAMPLING | {"max_tokens": 900}


@pytest.mark.parametrize("was_judged", [False, True])
def test_local_candidates_answer_as_in_a_chat_unless_the_output_was_judged_greedily(
    tmp_path, output, was_judged
):
    def samplings():
        candidates = gather(job, output).values()
        return {each.name: each.models["ada"].sampling.given() for each in candidates}

    job = make_job(tmp_path, judge={"candidates": {"own": {"kind": "local", "model": "own"}}})
    earlier_answers = output.journal / "ada" / "judge.answers" / "1.jsonl"
    if was_judged:
        earlier_answers.write_atomic(b"")
    greedy = {"temperature": 0}
    expected = {"teacher": greedy, "own": greedy if was_judged else CHAT_SAMPLING}
    assert samplings() == expected
    earlier_answers.write_atomic(b"")
    assert samplings() == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"opponent": "nobody"}, "choose among teacher"),
        ({"include_teacher": False}, "nobody to judge"),
        ({"candidates": {"teacher": {"kind": "local", "model": "x"}}}, "has that name"),
        ({"candidates": {"x": {"model": "teacher", "base_url": unused_url("other")}}}, "revision"),
    ],
)
def test_candidates_that_cannot_be_told_apart_or_found_are_refused(tmp_path, output, spec, message):
    with pytest.raises(BadInput, match=message):
        RecordingProvider().judge(make_job(tmp_path, judge=spec))
