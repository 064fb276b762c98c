"""Taking a listener's name out of a speech."""

import pytest

from rolecast.engine.text.address import clauses, name_words, without_addressees

NAMES = name_words(["Edda", "Lady Plume", "老葛", "林小满"])


@pytest.mark.parametrize(
    ("speech", "left"),
    [
        ("Sit down, Mr. Oakes.", "Sit down."),
        ("Dear me, Ned, you are late.", "Dear me, you are late."),
        ("Edda, the lamp is out. My dear Plume, sit.", "The lamp is out. Sit."),
        ("Edda! Come here!", "Come here!"),
        ("Yes, mamma, I will.", "Yes, I will."),
        ("老葛，灯灭了。", "灯灭了。"),
        ("小满，灯灭了。", "灯灭了。"),
        ("Sit down, Colonel.", "Sit down."),
        ("師父啊，我們走罷。", "我們走罷。"),
    ],
)
def test_a_name_or_relation_that_addresses_the_listener_goes(speech, left):
    assert without_addressees(speech, NAMES) == left


@pytest.mark.parametrize(
    "speech",
    [
        "Well, Edda keeps the lamp.",
        "Nonsense, my dear fellow, I paid 1,200.50 for it.",
        "Who? Not I, sir.",
        "He is my brother, the King.",
        "Edda!",
        "老葛看守灯塔，先生。",
    ],
)
def test_everything_else_stays(speech):
    assert without_addressees(speech, NAMES) == speech
    assert "".join(text + end for text, end in clauses(speech)) == speech
