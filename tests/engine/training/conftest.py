import pytest
import torch

from rolecast.engine.store.output import Output
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.loop import train_adapter
from rolecast.engine.training.record import read_record
from rolecast.engine.training.run import plan_training_runs
from rolecast.schemas.students import Student
from tests.support.tiny_model import save_tiny_model, single_threaded
from tests.support.training import cast_samples, publish


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with single_threaded():
        yield


@pytest.fixture(scope="session")
def student_model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("student"))


@pytest.fixture
def output(tmp_path):
    return publish(Output.at(tmp_path / "out"), cast_samples())


@pytest.fixture
def student(student_model):
    defaults = {"model": str(student_model), "batch_size": 6, "rank": 4, "dtype": "float32"}
    return lambda **keys: Student(**defaults | {"learning_rate": 0.01} | keys)


@pytest.fixture
def fit(output, tmp_path):
    """Trains in this process, and returns the records."""

    def train(student, name="small", report=lambda progress: False):
        runs = plan_training_runs(output, name, student, seed=0)
        for run in runs:
            dataset = tokenize_dataset(run, tmp_path / "dataset")
            train_adapter(run, dataset, torch.device("cpu"), report)
        return [read_record(run.folder) for run in runs]

    return train
