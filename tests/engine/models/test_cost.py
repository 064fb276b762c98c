"""The time that a model's missing replies are estimated to take."""

import pytest

from rolecast.engine.models import cost
from rolecast.schemas.models import ModelSpec


def minutes(name, **keys):
    model = ModelSpec(kind="local", model=name, **keys)
    tokens = {"input_tokens": 46_890, "output_tokens": 6541, "output_cap": 0}
    return cost.Cost.of_tokens(model, requests=88, live=True, **tokens).seconds / 60


def test_a_local_models_time_on_cpus_goes_by_its_size_and_the_cores(monkeypatch):
    monkeypatch.setattr(cost, "usable_cores", lambda: 1)
    # SmolLM3-3B took 20 minutes over a job with this plan.
    assert minutes("org/teller-3B", dtype="int8") == pytest.approx(20, rel=0.1)
    assert minutes("org/teller-6B", gpus=0) == pytest.approx(80, rel=0.1)
    assert minutes("org/teller-6B", gpus=1) < 10
    monkeypatch.setattr(cost, "usable_cores", lambda: 4)
    assert minutes("org/teller-3B", dtype="int8") == pytest.approx(5, rel=0.1)
