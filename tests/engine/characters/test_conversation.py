from rolecast.engine.characters.conversation import conversation_of
from rolecast.schemas.records import Line


def test_a_scene_becomes_alternating_turns_without_its_narration():
    speeches = [
        ("Tex", "Morning."),
        ("Plume", "Is it?"),
        ("Brine", "It is."),
        (None, "He spits."),
        ("Brine", "And a foul one."),
        ("Tex", "Pancakes?"),
    ]
    lines = [
        Line(str(position), "Lamp", "1", position, speaker, text, "lamp.txt", position)
        for position, (speaker, text) in enumerate(speeches)
    ]

    turns = conversation_of("Brine", lines)

    assert [turn.message for turn in turns] == [
        {"role": "user", "content": "Tex: Morning.\nPlume: Is it?"},
        {"role": "assistant", "content": "It is.\nAnd a foul one."},
        {"role": "user", "content": "Pancakes?"},
    ]
    assert [line.line_id for line in turns[1].lines] == ["2", "4"]
