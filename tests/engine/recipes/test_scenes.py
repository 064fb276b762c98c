"""The source's own conversations, with a teacher and without one."""

import json
from collections import Counter

import pytest

from rolecast.engine.characters.stretches import stretches_of
from rolecast.engine.characters.system_prompt import published_system_prompts
from rolecast.engine.recipes.scenes.cutting import scenes_of
from rolecast.engine.text.words import estimate_tokens
from rolecast.jobs import plan, run, status
from rolecast.schemas import BadInput
from rolecast.schemas.records import Line
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob, write_job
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
    ("between", "cue"),
    [
        ('"Who rang the bell?"', "Who rang the bell?"),
        ("The winter went by " * 40 + "at last. The bell rang.", "*The bell rang.*"),
    ],
)
def test_an_unattributed_speech_or_a_long_narration_opens_a_scene_as_its_cue(between, cue):
    assert cut(("Piet", "Oil?"), (None, between), ("Edda", "That was me.")) == [
        [cue, "That was me."]
    ]


def test_a_novels_speech_ends_in_a_full_stop_and_a_speech_to_nobody_is_no_scene():
    assert cut(("Piet", "Oil?"), (None, "he asked."), ("Edda", "Not a drop,")) == [
        ["Oil?", "Not a drop."]
    ]
    assert cut(("Edda", "Alone at last.")) == []


@pytest.mark.slow
def test_a_job_with_no_teacher_keeps_each_real_line_once_and_in_its_own_split(tmp_path):
    scripted = ScriptedJob(tmp_path)
    result = scripted.generate(**NO_TEACHER, recipes={"scenes": {}}, splits={"test": 0.3})
    assert (result.requests, result.rejects, set(result.by_split)) == (0, {}, {"train", "test"})
    assert (result.shortfalls, scripted.plan().total.requests) == ([], 0)
    lines = {line["line_id"]: line for line in scripted.table("lines").to_dicts()}
    targets = Counter()
    for sample in scripted.table("samples").to_dicts():
        cited = [lines[line_id] for line_id in sample["evidence"]]
        assert {line["split"] for line in cited} == {sample["split"]}
        own = [line for line in cited if line["speaker"] == sample["character"]]
        replies = [turn["content"] for turn in sample["messages"] if turn["role"] == "assistant"]
        assert "\n".join(replies) == "\n".join(line["text"] for line in own)
        assert sample["teacher"] == "" and "None" not in contents(sample)[0]
        targets.update(line["line_id"] for line in own)
    assert set(targets.values()) == {1}


@pytest.mark.slow
def test_no_train_scene_shows_an_unseen_characters_lines(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**NO_TEACHER, recipes={"scenes": {}}, splits={"unseen": ["Brine"]})
    theirs = scripted.table("lines").filter(speaker="Brine")["line_id"]
    samples = scripted.table("samples")
    cited = set(samples.filter(split="train")["evidence"].explode())
    assert cited and cited.isdisjoint(theirs)
    assert set(samples.filter(character="Brine")["split"]) == {"unseen"}


@pytest.mark.slow
def test_a_job_with_no_teacher_is_planned_judged_and_reported(tmp_path):
    with FakeProvider() as provider:
        rival = {"model": "rival", "base_url": provider.url}
        judging = {"candidates": {"rival": rival}}
        keys = {"recipes": {"scenes": {}}, "cast": {"top": 1}, "splits": {"test": 0.3}}
        job = write_job(tmp_path, **NO_TEACHER, **keys, judge=judging)
        assert plan(job).total.requests
        result = run(job)
    assert "rival" in str(result.summary) and result.report.exists()


def test_progress_is_measured_against_the_scenes_there_are_and_not_the_limit(tmp_path, capsys):
    scripted = ScriptedJob(tmp_path)
    scripted.load(recipes={"scenes": {}}, cast={"top": 1})
    pipeline = scripted.replay()
    assert not pipeline.profiled
    expected = pipeline.counts.by_step()["scenes"].target
    assert pipeline.counts.to_make == expected

    result = scripted.generate(recipes={"scenes": {}}, cast={"top": 1})
    assert 0 < result.kept == expected < 300
    assert f"Samples: {expected}/{expected}" in capsys.readouterr().err
    progress = status(tmp_path / "job.yaml").run
    assert (progress.samples, progress.target) == (expected, expected)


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
    plan = scripted.plan("output=fresh")
    assert (plan.steps["scenes"].requests, plan.samples.add) == (bought, len(prompts))
    assert scripted.run("scenes", situation=False).requests == 0


def test_a_partner_who_is_called_by_name_is_in_the_scene_but_not_in_the_chat_prompt(tmp_path):
    scripted = with_exchanges(tmp_path, 8, reply="Count to {} again, Piet.")
    scripted.run("scenes", NO_TEACHER)
    prompts = [contents(sample)[0] for sample in scripted.samples()]
    assert sum("Piet" not in prompt for prompt in prompts) == 1
    assert "Piet" not in str(published_system_prompts(scripted.output))


@pytest.mark.parametrize("test_share", [0.1, 0.5, 0.9])
def test_the_scene_without_partners_is_one_that_names_nobody(tmp_path, test_share):
    scripted = with_exchanges(tmp_path, 12, reply="Count to {} again, Piet.")
    story = tmp_path / "story.jsonl"
    story.write_text(story.read_text().replace("to 5 again, Piet.", "to 5 again."))
    scripted.run("scenes", NO_TEACHER | {"splits": {"test": test_share, "canon": 0}})
    naming = [texts for texts in map(contents, scripted.samples()) if "Piet" in texts[-1]]
    assert len(naming) == 11
    assert all("Piet" in texts[0] for texts in naming)


def test_a_teacher_that_fails_at_a_setting_loses_no_scene(tmp_path):
    scripted = with_exchanges(tmp_path, 4, situation="I would rather not.")
    assert scripted.run("scenes", tries=2).kept == 4
    assert set(scripted.reasons()) == {"malformed"}


def test_a_real_line_passes_the_filters_for_a_models_faults_but_not_the_blocklist(tmp_path):
    reply = "As an AI, I cannot count to {}."
    scripted = with_exchanges(tmp_path, 3, reply=reply)
    assert scripted.run("scenes", NO_TEACHER | {"filters": {"blocklist": ["2"]}}).kept == 2
    assert scripted.reasons() == ["blocklist"]


def test_the_script_recipe_needs_no_teacher_either(tmp_path):
    assert ScriptedRecipe(tmp_path).run("script", NO_TEACHER).kept == 3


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
