"""What counting finds in a character's lines."""

from dataclasses import replace

from rolecast.engine.cast.habits import count_speech, describe_habits
from rolecast.engine.templates import Prompts
from rolecast.schemas.records import Line


def script(own, other, rounds=40):
    """Edda's and Piet's speeches in turn, each made from the number of the round."""
    said = [each for n in range(rounds) for each in (("Piet", other(n)), ("Edda", own(n)))]
    return [
        Line(str(n), "Lamp", "1", n, speaker, text, "lamp.txt", n)
        for n, (speaker, text) in enumerate(said)
    ]


def plain(n):
    return f"Ship {n} has passed the reef."


def every(nth, text):
    return lambda n: f"{text} {plain(n)}" if n % nth == 0 else plain(n)


def edda(lines):
    return count_speech(lines, ["Edda"])["Edda"]


def test_a_catchphrase_is_said_again_and_again_and_not_by_others():
    phrase = every(8, "Blow me down!")
    assert edda(script(phrase, plain)).catchphrases == ["Blow me down"]
    assert edda(script(phrase, phrase)).catchphrases == []
    assert edda(script(every(20, "Blow me down!"), plain)).catchphrases == []


def test_an_opening_counts_whatever_follows_it():
    lines = script(lambda n: f"I reckon {n} ships passed." if n % 5 else plain(n), plain)
    assert edda(lines).catchphrases == ["I reckon"]
    lines = script(lambda n: f"I never {n} times saw it." if n % 5 else plain(n), plain)
    assert edda(lines).catchphrases == []


def test_the_subject_of_one_scene_is_no_catchphrase():
    lines = script(lambda n: "The cellar key!" if n < 4 else plain(n), plain, rounds=400)
    assert edda(lines).catchphrases == []


def test_no_name_is_a_catchphrase_or_reaches_the_habits():
    counts = edda(script(every(3, "Piet! My own Ned. Sit, Mr. Oakes."), plain))
    assert counts.catchphrases == ["Sit"]
    assert counts.addresses == []


def test_only_train_lines_are_counted():
    lines = script(every(8, "Blow me down!"), plain)
    for split in ("test", "canon"):
        hidden = [replace(line, split=split) if "Blow" in line.text else line for line in lines]
        assert edda(hidden).catchphrases == []


def test_english_habits_are_those_in_which_they_differ():
    def own(n):
        return f"Is ship {n} late, sir?" if n % 2 else f"Ship {n} isn't late, uncle."

    text = describe_habits(edda(script(own, lambda n: f"Isn't {n} due?")), "en", Prompts.load())
    assert text == (
        'You usually say about 5 words at a time. You sometimes call people "sir". '
        'You call Piet "uncle".'
    )
    assert edda(script(own, plain)).habits == ["questions", "contractions"]


def test_chinese_has_its_own_habits_in_either_script():
    def own(n):
        return f"師父，我老葛守了{n}夜哩。" if n % 2 else f"阿彌陀佛！第{n}條船過去了。"

    counts = edda(script(own, lambda n: f"第{n}條船來了。"))
    assert counts.catchphrases == ["阿彌陀佛"]
    text = describe_habits(counts, "zh", Prompts.load())
    assert all(part in text for part in ("自称“老葛”", "爱带“哩”", "称Piet为“師父”"))


def test_a_few_speeches_show_no_habits():
    counts = edda(script(plain, plain, rounds=5))
    assert describe_habits(counts, "en", Prompts.load()) == ""
