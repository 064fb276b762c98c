"""Mistakes in the evaluations' questions and labels."""

import re

import pytest

from rolecast.schemas.errors import BadInput
from tests.support.judging import (
    held_out,
    publish,
)


def choosing(model, text, request):
    if "<scene>" in text:
        wrong = ["fear", "greed", "fear" if "Bo," in text[:90] or "的Bo" in text else "spite"]
        return {"scenario": "A gale.", "question": "Why?", "motive": "love", "wrong_motives": wrong}
    if not request.schema:
        return "the tide"
    if model == "good":
        return {"answer": re.search(r"(\w)\. love", text)[1]}
    return "A man may wonder." if "Why 0?" in text else "A."


CHOICE = {"character": "Ada", "question": "Why?", "options": ["love", "fear"], "answer": "B"}


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        ("motivation", CHOICE | {"answer": "C"}, r"own.jsonl:1: `answer` must"),
        ("motivation", CHOICE | {"options": ["love", "love"]}, "different texts"),
        ("motivation", CHOICE | {"character": "Adah"}, "did you mean 'Ada'"),
        ("interviews", {"prompt": "Why?"}, "no text under 'question'"),
        ("personality", {}, "add `labels`"),
        ("personality", {"labels": {"Ada": {"bfi": {"openess": "low"}}}}, "'bfi.openness'"),
    ],
)
def test_mistakes_are_found_before_anything_is_bought(judging, key, given, message):
    publish(judging.folder, held_out(1))
    with pytest.raises(BadInput, match=message):
        judging.judge(
            choosing, **{key: given if key == "personality" else {"file": judging.write(given)}}
        )
    assert not judging.asked
