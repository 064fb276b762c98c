"""The source's own conversations, with a teacher and without one."""

import json

import pytest

from rolecast.engine.characters.stretches import stretches_of
from rolecast.engine.recipes.scenes.cutting import scenes_of
from rolecast.engine.text.words import estimate_tokens
from rolecast.schemas import BadInput
from rolecast.schemas.records import Line
from tests.support.generation import ScriptedJob
from tests.support.recipes import ScriptedRecipe, both_languages, contents

NO_TEACHER = {"teacher": None}
SETTING = {"situation": "The lamp is nearly dry.", "motive": "You want to be left alone."}


def cut(*said, max_replies=6):
    """Return Edda's scenes in a script of speakers and texts, each as the texts of its turns."""
    script = [
        Line(str(position), "Lamp", "one", position, speaker, text, "lamp.txt", position, "all")
        for position, (speaker, text) in enumerate(said)
    ]
    found = scenes_of("Edda", stretches_of(script), max_replies)
    return [[turn.message["content"] for turn in scene.turns] for scene in found]


def with_exchanges(folder, count, reply="Then count to {} again.", **replies):
    """A job on a story of `count` scenes, each one exchange long."""
    scripted = ScriptedRecipe(folder, **replies)
    rows = [
        {"work": "Lamp", "scene": f"s{number}", "speaker": speaker, "text": text.format(number)}
        for number in range(count)
        for speaker, text in (("Piet", "I counted {} gulls."), ("Edda", reply))
    ]
    (folder / "story.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return scripted


def test_a_long_talk_is_cut_between_exchanges_and_no_reply_comes_twice():
    said = [(speaker, f"{speaker} {n}.") for n in range(3) for speaker in ("Edda", "Piet")]
    assert cut(*said, ("Edda", "Enough."), ("Piet", "Bye."), max_replies=2) == [
        ["Edda 0.", "Piet 0.", "Edda 1.", "Piet 1.", "Edda 2."],
        ["Piet 2.", "Enough."],
    ]


def test_scenes_of_very_long_speeches_still_fit_a_small_student():
    speech = "The tide is on the turn, and the boats are late. " * 200
    scenes = cut(*[(speaker, speech) for _ in range(3) for speaker in ("Piet", "Edda")])
    assert [len(turns) for turns in scenes] == [2, 2, 2]
    assert max(estimate_tokens("".join(turns)) for turns in scenes) <= 700


@pytest.mark.parametrize(
    "between", ['"Who said that?"', "The winter went by, and then the spring. " * 20]
)
def test_no_reply_answers_a_cue_from_before_a_missing_speech_or_a_long_narration(between):
    said = [
        ("Piet", "Oil?"),
        (None, between),
        ("Edda", "I did."),
        ("Mies", "Why?"),
        ("Edda", "So."),
    ]
    assert cut(*said) == [["I did.", "Why?", "So."]]


def test_a_novels_speech_ends_in_a_full_stop_and_a_speech_to_nobody_is_no_scene():
    assert cut(("Piet", "Oil?"), (None, "he asked."), ("Edda", "Not a drop,")) == [
        ["Oil?", "Not a drop."]
    ]
    assert cut(("Edda", "Alone at last.")) == []


@both_languages
def test_the_replies_are_the_real_lines_whatever_the_teacher_writes(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("scenes")
    assert {tuple(contents(sample)[1:]) for sample in scripted.samples()} == set(story.exchanges)


@pytest.mark.slow
def test_each_part_is_shown_half_of_the_time_and_bought_only_then(tmp_path):
    scripted = with_exchanges(tmp_path, 100, situation=SETTING)
    bought = scripted.run("scenes").requests
    prompts = [contents(sample)[0] for sample in scripted.samples()]
    for part in [*SETTING.values(), "speaking with Piet"]:
        assert 0.35 < sum(part in prompt for prompt in prompts) / len(prompts) < 0.65
    assert bought == sum(any(map(prompt.count, SETTING.values())) for prompt in prompts)
    assert bought == sum(sample["teacher"] == "fake" for sample in scripted.samples())
    assert scripted.plan("output=fresh").steps["scenes"].requests == bought
    assert scripted.run("scenes", situation=False).requests == 0


def test_a_teacher_that_fails_at_a_setting_loses_no_scene(tmp_path):
    scripted = with_exchanges(tmp_path, 4, situation="I would rather not.")
    assert scripted.run("scenes", tries=2).kept == 4
    assert set(scripted.reasons()) == {"malformed"}


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"recipes": {"scenes": {}, "chats": {}}}, "list only `scenes`"),
        ({"recipes": {"scenes": {}}, "filters": {"review": True}}, "give filters.review a `model`"),
    ],
)
def test_a_job_that_does_need_a_teacher_says_so(tmp_path, keys, remedy):
    with pytest.raises(BadInput, match=remedy):
        ScriptedJob(tmp_path).load(**NO_TEACHER, **keys)
