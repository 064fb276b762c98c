from dataclasses import replace

import pytest
from pydantic import TypeAdapter, ValidationError

from rolecast.engine.training.students import leaked_samples, stale_reason, tuned_model
from rolecast.jobs import train
from rolecast.schemas import BadInput, Job
from rolecast.schemas.students import Student, StudentName
from tests.support.training import cast_samples, publish, sample, turns


def test_an_untrained_student_is_refused(output, student):
    with pytest.raises(BadInput, match="not trained yet; run `rolecast train`"):
        tuned_model(output, "small", student(), "ada")


def test_a_student_is_stale_only_when_what_it_learns_changes(fit, output, student):
    def reason(seed=0, **keys):
        return stale_reason(output, "small", student(**{"epochs": 1} | keys), seed)

    fit(student(epochs=1))
    publish(output, [*reversed(cast_samples()), sample("Ada", 40, split="test")])
    assert reason(workers=2, gradient_checkpointing=True, characters=["Ada", "Bo"]) is None
    assert reason(epochs=2) == "epochs changed"
    assert reason(seed=1) == "seed changed"
    first, *rest = cast_samples()
    reworded = [{"role": "system", "content": "You are Ada, retired."}, *first.messages[1:]]
    publish(output, [replace(first, messages=reworded), *rest])
    assert reason() == "the samples changed"


def test_each_character_can_have_an_adapter_of_their_own(fit, output, student):
    fit(student(epochs=1))
    per_character = student(epochs=1, per_character=True)
    records = fit(per_character)
    names = [[character.name for character in record.characters] for record in records]
    assert names == [["Ada"], ["Bo"]]
    assert sorted(path.name for path in output.student("small").iterdir()) == ["ada", "bo"]
    model = tuned_model(output, "small", per_character, "bo")
    assert model.adapter == str(output.student("small") / "bo")
    assert tuned_model(output, "small", per_character, "cy") is None
    only_ada = student(per_character=True, characters=["Ada"])
    assert tuned_model(output, "small", only_ada, "bo") is None
    publish(output, cast_samples(names=("Ada", "Bo", "Cy")))
    assert stale_reason(output, "small", per_character, 0) == "it is not trained yet (cy)"


def test_a_retrained_full_model_is_not_answered_for_by_its_old_replies(fit, output, student):
    revisions = set()
    for rate in (0.01, 0.02):
        full = student(method="full", epochs=1, learning_rate=rate)
        fit(full)
        revisions.add(tuned_model(output, "small", full, "ada").revision)
    assert len(revisions) == 2


def test_what_moved_out_of_train_after_training_is_found(fit, output, student):
    small = student(epochs=1, held_out=0)
    fit(small)
    asked_again = turns("You are Ada.", "3: well?", "Another answer.")
    leaks = [
        sample("Ada", 2, split="test"),
        sample("Cy", 2, split="test"),
        sample("Ada", 60, split="test", messages=asked_again),
        sample("Bo", 70, split="unseen"),
    ]
    fair = [sample("Ada", 50, split="test"), sample("Cy", 1, split="unseen")]
    publish(output, leaks + fair)
    assert leaked_samples(output, "small", small) == {leak.id for leak in leaks}


def test_a_record_from_a_newer_version_is_refused(output, student):
    output.student("small").mkdir(parents=True)
    (output.student("small") / "training.json").write_text('{"format": 3}')
    with pytest.raises(BadInput, match="newer rolecast"):
        tuned_model(output, "small", student(), "ada")


def test_keys_beside_a_preset_win():
    student = Student(model="any", preset="character_llm", epochs=1)
    assert (student.method, student.per_character, student.batch_size) == ("full", True, 64)
    assert student.epochs == 1


@pytest.mark.parametrize("name", ["teacher", "base", "small-base"])
def test_a_student_cannot_take_a_name_that_the_judge_uses(name):
    with pytest.raises(ValidationError, match="rename the student"):
        TypeAdapter(StudentName).validate_python(name)


@pytest.mark.parametrize("lost", ["trained_on.parquet", "adapter_model.safetensors"])
def test_a_student_that_has_lost_a_file_is_trained_again(fit, output, student, lost):
    small = student(epochs=1)
    fit(small)
    (output.student("small") / lost).unlink()
    assert stale_reason(output, "small", small, 0) == "some of its files are missing"
    with pytest.raises(BadInput, match="files are missing; run `rolecast train`"):
        tuned_model(output, "small", small, "ada")


def test_a_folder_of_the_users_is_not_replaced_by_a_student(output, student, tmp_path):
    weights = output.student("small") / "adapter_model.safetensors"
    weights.parent.mkdir(parents=True)
    weights.write_text("mine")
    keys = {"output": str(output.root), "datasets": ["any"], "students": {"small": student()}}
    with pytest.raises(BadInput, match="rolecast did not train this, and would replace it"):
        train(Job.model_validate(keys, context={"folder": tmp_path}))
    assert weights.read_text() == "mine"
