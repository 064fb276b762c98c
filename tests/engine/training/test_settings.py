"""Only the user's own change of a setting makes a student stale."""

import json
from contextlib import contextmanager

import pytest

from rolecast.engine.migration.students import migrate_students
from rolecast.engine.store.output import Output
from rolecast.engine.training.record import TrainingRecord
from rolecast.engine.training.settings import changed_settings, setting_defaults
from rolecast.engine.training.students import stale_reason
from rolecast.schemas.students import Student
from tests.support.training import cast_samples, publish


@contextmanager
def changed_default(key, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Student.model_fields[key], "default", value)
        Student.model_rebuild(force=True)
        try:
            assert getattr(Student(model="any"), key) == value
            yield
        finally:
            patch.undo()
            Student.model_rebuild(force=True)


@pytest.mark.parametrize("format_1", [False, True])
def test_a_changed_default_makes_nothing_stale_and_a_removed_key_does(
    fit, output, student, format_1
):
    def reason(**keys):
        return stale_reason(output, "small", student(**keys), 0)

    fit(student(epochs=1, max_length=2048))
    if format_1:
        path = output.student("small") / "training.json"
        record = json.loads(path.read_text())
        del record["files"], record["defaults"], record["settings"]["warmup"]
        path.write_text(json.dumps(record | {"format": 1}))
        migrate_students(output)
    with changed_default("warmup", 0.2), changed_default("max_length", 512):
        assert reason(epochs=1) is None
        assert reason(epochs=1, warmup=0.05) is None
        assert reason(epochs=1, warmup=0.2) == "warmup changed"
        assert reason(epochs=1, preset="character_llm", per_character=False).count("warmup")
        assert reason() == "epochs changed"
    with changed_default("epochs", 1):
        assert reason() is None


@pytest.mark.parametrize(
    ("then", "written", "changed"),
    [
        ({"examples": 3}, True, []),
        ({"examples": 3}, {"examples": 5}, ["retrieval"]),
        ({"examples": 4}, True, ["retrieval"]),
        ({"examples": 3}, False, ["retrieval"]),
        (None, True, ["retrieval"]),
        ({}, True, []),
    ],
)
def test_the_same_holds_inside_retrieval(then, written, changed):
    student = Student(model="any", retrieval=written)
    defaults = setting_defaults() | {"retrieval.examples": 3}
    record = TrainingRecord.model_construct(settings={"retrieval": then}, defaults=defaults)
    assert changed_settings(student, student.model_dump(include={"retrieval"}), record) == changed


def test_the_defaults_that_choose_samples_folders_and_prompts_stay():
    """Moving one of these would retrain students, unless a migration keeps them as they are."""
    fixed = {
        "recipes": None,
        "characters": None,
        "per_character": False,
        "thoughts": True,
        "retrieval": None,
    }
    assert Student(model="any").model_dump(include=set(fixed)) == fixed


def test_a_student_names_its_samples_run_and_a_later_run_makes_nothing_stale(fit, output, student):
    first_run = publish(Output.for_new_run(output.root), cast_samples())
    [record] = fit(student(epochs=1))
    assert record.samples_run == first_run.run_id
    publish(Output.for_new_run(output.root), cast_samples())
    assert stale_reason(output, "small", student(epochs=1), 0) is None
