"""The short forms and hints that the job file's sections share."""

import pytest
from pydantic import ValidationError

from rolecast.schemas import Job
from rolecast.schemas.api import BatchMode
from rolecast.schemas.filters import Filters, Review
from rolecast.schemas.judge import CandidateModel
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.server import Server
from rolecast.schemas.students import Retrieval, Student


@pytest.mark.parametrize(
    ("section", "required", "key", "defaults"),
    [
        (ModelSpec, {"model": "m"}, "batch", BatchMode()),
        (Filters, {}, "review", Review()),
        (Student, {"model": "m"}, "retrieval", Retrieval()),
        (CandidateModel, {"model": "m"}, "retrieval", Retrieval()),
    ],
)
def test_true_takes_the_defaults_and_false_turns_a_section_off(section, required, key, defaults):
    assert getattr(section(**required, **{key: True}), key) == defaults
    assert not getattr(section(**required, **{key: False}), key)
    schema = section.model_json_schema()
    # A section that holds others of its kind, as a model does its fallbacks, is a definition.
    own = schema.get("$defs", {}).get(section.__name__, schema)
    assert {"type": "boolean"} in own["properties"][key]["anyOf"]


def test_a_bare_string_stands_for_a_path_or_a_preset():
    teacher = {"kind": "served", "model": "m"}
    short = Job(output="out", sources=["a"], datasets=["b"], teacher=teacher | {"server": "vllm"})
    long = Job(
        output="out",
        sources=[{"path": "a"}],
        datasets=[{"path": "b"}],
        teacher=teacher | {"server": {"preset": "vllm"}},
    )
    assert short == long


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"Presets": "vllm"}, "did you mean 'preset'"),
        ({"zzz": 1}, "known keys: preset, executable"),
        ({"command": ["serve", "{prot}"]}, "did you mean {port}"),
    ],
)
def test_an_unknown_name_gets_a_hint(keys, hint):
    with pytest.raises(ValidationError, match=hint):
        Server(**keys)
