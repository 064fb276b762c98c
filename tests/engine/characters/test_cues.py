from dataclasses import replace

from rolecast.engine.characters.cues import cues_in
from rolecast.engine.characters.stretches import stretches_of
from rolecast.engine.text.words import estimate_tokens
from rolecast.schemas.records import Character, Line

ADA = Character("ada", "Ada", "Harbour", "en")


def lines_of(*speeches):
    return [
        Line(f"l{n}", "Harbour", "1", n, speaker, text, "play.txt", n, stretch="s")
        for n, (speaker, text) in enumerate(speeches)
    ]


def test_a_cue_needs_another_speakers_turn_in_its_own_stretch_and_a_real_answer():
    lines = lines_of(
        ("Ada", "Is the lamp lit?"),
        ("Bo", "It is."),
        (None, "She looks up."),
        ("Ada", "Then trim the wick."),
        ("Bo", "Now?"),
        ("Ada", "Yes, now."),
        ("Bo", "As you say."),
        ("Ada", "The boat is late."),
    )
    lines[-1] = replace(lines[-1], stretch="next")
    [cue] = cues_in(stretches_of(lines), ADA)
    assert (cue.question, cue.real_line) == ("It is.", "Then trim the wick.")
    assert [turn["content"] for turn in cue.turns] == ["Is the lamp lit?", "It is."]


def test_long_speeches_are_cut_to_fit_a_small_context():
    speech = "The tide is out. " * 400
    lines = lines_of(*[("Bo", f"{speech}Well?"), ("Ada", f"Listen. {speech}")] * 4)
    cue = list(cues_in(stretches_of(lines), ADA))[-1]
    assert cue.question.endswith("Well?") and cue.real_line.startswith("Listen.")
    texts = [cue.real_line, *(turn["content"] for turn in cue.turns)]
    assert sum(map(estimate_tokens, texts)) <= 1000
