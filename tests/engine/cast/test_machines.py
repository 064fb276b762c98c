import pytest

from rolecast.engine.cast.machines import describes_a_machine


@pytest.mark.parametrize(
    "description",
    [
        "You are a gloomy robot who hates doors.",
        "You are Unit 7, the calm, watchful computer of a grain ship.",
        "You're the station's AI.",
        "You are second officer of the Heron and an android.",
        "You keep the lamp. As an artificial intelligence, you never sleep.",
        "A rusty service droid.",
        "你是一个看守灯塔的機器人。",
        "Tu es l'ordinateur de bord du Héron.",
        "あなたは灯台を守るロボットです。",
    ],
)
def test_a_machine_is_recognised(description):
    assert describes_a_machine(description)


@pytest.mark.parametrize(
    "description",
    [
        "You are a cowboy who cooks for a lighthouse.",
        "You are a computer scientist, and an AI researcher.",
        "You are a machinist who builds a robot in the shed.",
        "You are a clerk with artificial manners, and you work like a machine.",
        "You are the abbot.",
        "You are an AI language model playing a cowboy.",
        "你是一位人工智能专家。",
        "Tu es une passeuse. « J'ai tout vu », dis-tu.",
    ],
)
def test_a_person_is_no_machine(description):
    assert not describes_a_machine(description)
