import pytest

from rolecast.engine.text.reasoning import strip_reasoning

FORMS = [
    ("<think>", "</think>\n\n"),
    ("<Thoughts>", "</Thoughts>"),
    ("<thought>", "</thought>"),
    ("<|channel>thought\n", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]


@pytest.mark.parametrize(("opening", "closing"), FORMS)
def test_reasoning_goes_with_both_its_marks_or_either(opening, closing):
    assert strip_reasoning(f"{opening}We need a greeting.{closing}Hello.", keep=()) == "Hello."
    assert strip_reasoning(f"We need a greeting.{closing}Hello.", keep=()) == "Hello."
    assert strip_reasoning(f"{opening}We need a", keep=()) == ""


def test_the_tags_around_the_answer_go_with_the_reasoning():
    assert strip_reasoning("<Thoughts>Hm.</Thoughts>\n<Output>Hello.</Output>") == "Hello."


@pytest.mark.parametrize(
    "text",
    ["analysis is dull, Watson.", "I <3 you [laughs]", "<thought>Liar.</thought>\nHow kind."],
)
def test_speech_and_a_characters_thought_stay(text):
    assert strip_reasoning(text) == text


def test_json_may_quote_a_tag():
    answer = '{"thought": "<thought>Liar.</thought>", "reply": "My <analysis> stands."}'
    text = f'<thought>Perhaps {{"reply": "No."}}</thought>{answer}'
    assert strip_reasoning(text, keep=(), leading_only=True) == answer
