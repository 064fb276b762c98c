"""A work's characters share one index of its lines, and get from it what a scan would give."""

from dataclasses import replace

from rolecast.engine.cast.script_index import script_index
from rolecast.schemas.records import Line

SCRIPT = [
    Line(f"id{number}", "Lamp", "Rock", number, speaker, text, "", 0, stretch, split)
    for number, (speaker, text, stretch, split) in enumerate(
        [
            ("Ned", "Edda! Edda!", "a", "train"),
            (None, "", "a", "train"),
            ("Edda", "Here.", "a", "train"),
            ("Ned", "It rains.", "b", "train"),
            ("Edda", "I am Edda", "c", "test"),
        ]
    )
]


def test_equal_scripts_share_an_index_and_an_edited_one_has_its_own():
    script = list(SCRIPT)
    index = script_index(script)
    assert script_index(tuple(SCRIPT)) is index
    script[3] = replace(script[3], speaker="Edda")
    assert script_index(script).numbers_of("Edda") == [2, 3, 4]
    assert index.numbers_of("Edda") == [2, 4]


def test_it_finds_a_speakers_stretches_and_each_line_that_names_them_once():
    index = script_index(SCRIPT)
    assert index.stretches_with("Edda") == [*SCRIPT[:3], SCRIPT[4]]
    assert index.train.speeches_of("Edda") == [SCRIPT[2]]
    assert list(index.numbers_holding("Edda")) == [0, 4]
