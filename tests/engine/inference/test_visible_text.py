import pytest

from rolecast.engine.inference.visible_text import VisibleText

CHANNELS = (
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Aye."
)


@pytest.mark.parametrize(
    ("reply", "finish", "expected"),
    [
        ("<think>\n\n</think>\n\nAye.", "stop", "Aye."),
        ("[THINK]Hm.[/THINK]Aye.", "stop", "Aye."),
        ("<|channel>thought\nHm.<channel|>Aye.", "stop", "Aye."),
        (CHANNELS, "stop", "Aye."),
        ("<think>Hm.</think><answer>Aye.</answer>", "stop", "Aye."),
        ("<thought>A lie.</thought>\nAye.<thought>Two.</thought> Go.", "stop", "Aye. Go."),
        ("Aye. <thought>A l", "length", "Aye."),
        ("Aye. <thou", "length", "Aye."),
        ("I <3 [the] sea, as 1 < 2 <", "stop", "I <3 [the] sea, as 1 < 2 <"),
        ("Aye.\nSam: No.", "stop", "Aye."),
        ("<thought>\nSam: hm</thought>Aye.\nSa", "length", "Aye.\nSa"),
    ],
)
@pytest.mark.parametrize("step", [1, 3, 100])
def test_however_a_reply_arrives_only_its_speech_is_shown(reply, finish, expected, step):
    visible = VisibleText(stop=["\nSam:"])
    chunks = [visible.update(reply[:end]) for end in range(0, len(reply), step)]
    chunks.append(visible.update(reply, finish))
    assert "".join(chunks) == visible.text == expected


def test_text_is_shown_as_soon_as_it_comes():
    visible = VisibleText(stop=["\nSam:"])
    assert [visible.update(text) for text in ("Aye", "Aye, ", "Aye, Sam")] == ["Aye", ",", " Sam"]
