"""Reading lists of models, in the forms that llama.cpp and Ollama give."""

import pytest

from rolecast.engine.models.descriptions import describe, recognise_program


@pytest.mark.parametrize(
    ("name", "owner", "program"),
    [
        ("teacher", "llamacpp", "llama.cpp"),
        ("smol:latest", "library", "ollama"),
        ("me/smol:q8", "me", "ollama"),
        ("hf.co/me/smol:Q8_0", "me", "ollama"),
        ("me/smol", "me", None),
        ("ft:gpt:me", "me", None),
    ],
)
def test_a_program_is_recognised_by_its_list(name, owner, program):
    assert recognise_program([{"id": name, "owned_by": owner}]) == program


def test_ollama_describes_a_name_in_any_namespace_and_case_and_no_other():
    listing = [{"id": "me/Smol:latest", "owned_by": "me", "created": 7}]
    assert describe("me/smol", listing) == {"created": "7"}
    assert describe("other", listing) == {}
