"""What `status` and the report say of a student whose files are damaged."""

import json
import shutil
from pathlib import Path

import pytest

from rolecast.engine.reporting.loss_curves import loss_curves
from rolecast.engine.store.output import Output
from rolecast.jobs import load_job, report, status

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
@pytest.mark.parametrize(
    "name", ["adapter_model.safetensors", "trained_on.parquet", "training.json"]
)
@pytest.mark.slow
def test_a_damaged_student_is_not_called_trained(tmp_path, fixture, name):
    job = shutil.copytree(FIXTURES / fixture, tmp_path / "job") / "job.yaml"
    folder = job.parent / "out/students/small"
    record = (folder / "training.json").read_bytes()
    assert status(job).students == {"small": True}
    assert (folder / "training.json").read_bytes() == record

    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    found = status(job)
    assert found.students == {"small": False}
    assert f"small, unusable: its {name} is damaged" in str(found)
    assert report(job).exists()


def test_a_record_without_steps_gets_no_loss_chart(tmp_path):
    job = load_job(shutil.copytree(FIXTURES / "format-2", tmp_path / "job") / "job.yaml")
    output = Output.at(job.output)
    assert len(list(loss_curves(job, output))) == 1
    record = output.student("small") / "training.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"steps": []}))
    assert list(loss_curves(job, output)) == []
