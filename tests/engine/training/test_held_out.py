"""The step with the lowest held-out loss is the one that is kept."""

from types import SimpleNamespace

import polars as pl
import pytest

from rolecast.engine.reporting.loss_curves import loss_curves
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.held_out import steps_to_check
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.students import tuned_model
from rolecast.jobs.train import TrainedAdapter
from tests.engine.training.test_loop import Killed, kill_at, loss_when_served
from tests.support.training import OVERFITTING, noise_samples, publish


@pytest.mark.slow
def test_an_overfitted_student_has_its_best_steps_weights_even_after_a_kill(fit, output, student):
    publish(output, noise_samples())
    small = student(**OVERFITTING, checkpoint_seconds=0)
    [record] = fit(small)
    kept = record.kept
    assert kept == min(record.held_out_losses, key=lambda measured: measured.loss)
    assert kept.loss < record.epochs[-1].held_out_loss - 0.05

    folder = output.student("small")
    trained = set(pl.read_parquet(folder / "trained_on.parquet")["id"])
    held_out = [row for row in noise_samples() if row.id not in trained]
    served = loss_when_served(tuned_model(output, "small", small, "ada"), held_out)
    assert served == pytest.approx(kept.loss, rel=1e-4)

    assert f"weights of step {kept.step} were kept" in (folder / "README.md").read_text()
    assert f"lowest at step {kept.step}," in str(TrainedAdapter("small", folder, record, False))
    [curve] = loss_curves(SimpleNamespace(students={"small": small}), output)
    assert dict(curve.held_out)[curve.kept_step] == round(kept.loss, 4)

    with pytest.raises(Killed):
        fit(small, "resumed", report=kill_at(kept.step + 2))
    [resumed] = fit(small, "resumed")
    assert (resumed.kept, resumed.weights_digest) == (kept, record.weights_digest)


@pytest.mark.slow
def test_with_too_little_held_out_the_last_step_is_kept(fit, output, student):
    publish(output, noise_samples())
    [record] = fit(student(**OVERFITTING | {"held_out": 0.2}))
    assert (record.counts.held_out, record.kept) == (3, None)
    assert len(record.held_out_losses) == OVERFITTING["epochs"]
    assert "last step's weights were kept" in (output.student("small") / "README.md").read_text()


@pytest.mark.parametrize(
    ("share", "steps"), [(0, set()), (0.05, {2, 5, 7, 10}), (0.1, {5, 10}), (0.5, {10})]
)
def test_the_more_is_held_out_the_less_often_it_is_measured(output, student, share, steps):
    publish(output, noise_samples(100))
    [run] = plan_training_runs(output, "small", student(held_out=share), seed=0)
    assert steps_to_check(tokenize_dataset(run, output.scratch / "dataset"), 10) == steps
