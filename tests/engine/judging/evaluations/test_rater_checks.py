"""The checks of whether the rater of each evaluation beats chance."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from rolecast.engine.characters.published import read_script
from rolecast.engine.judging.evaluations import rater_checks
from rolecast.engine.judging.summarise import read_summary
from rolecast.engine.store.tables import to_arrow
from tests.support.judging import find, held_out, is_chinese, printed, publish, rating
from tests.support.tables import publish_table

KNOWN = yaml.safe_load(Path(rater_checks.__file__).with_name("known_answers.yaml").read_bytes())
RATED = {
    "interviews": {"questions": 10, "conversations": 0},
    "personality": {"labels": {"Ada": {"bfi": {"openness": "high"}}}, "questions": 1, "turns": 0},
}


def discerning(model, text, request):
    """Rate the known answers rightly, and `good` above the teacher."""
    if model != "judge":
        return f"said by {model}"
    asked = request.messages[-1]["content"]
    is_faulty = "said by teacher" in asked or any(
        answer in asked
        for known in KNOWN.values()
        for answer in [
            *(pair["bad"][-1] for pair in known["interviews"]),
            *(pair["low"] for pair in known["traits"]),
        ]
    )
    return rating(1 if is_faulty else 5)


def standings(summary):
    return {rater.evaluation: rater.standing for rater in summary.raters}


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_rater_that_knows_the_answers_passes_once_and_for_good(judging, language):
    publish(judging.folder, held_out(1), language)
    summary = judging.judge(discerning, **RATED)
    assert standings(summary) == {"interviews": "passed", "personality": "passed"}
    assert [(rater.check.mean, rater.check.n) for rater in summary.raters] == [(1, 15), (1, 12)]
    assert all(is_chinese(text) == (language == "zh") for text in judging.of("judge"))
    assert "better" in printed(summary).partition("single-turn interviews")[2]
    assert "too weak" not in printed(summary)
    assert judging.judge(discerning, **RATED) == read_summary(judging.output) == summary
    assert not judging.asked


@pytest.mark.slow
@pytest.mark.parametrize("reply", [rating(5), "A fine performance."])
def test_a_rater_that_tells_no_answers_apart_is_set_aside_in_that_evaluation_alone(judging, reply):
    def respond(model, text, request):
        is_check = "<interview>" in text and "said by" not in text
        return reply if is_check else discerning(model, text, request)

    publish(judging.folder, held_out(1))
    summary = judging.judge(respond, **RATED)
    assert standings(summary) == {"interviews": "chance", "personality": "passed"}
    assert "the rater is too weak for interviews" in printed(summary)
    assert "single-turn interviews" not in printed(summary)
    assert "personality against your labels" in printed(summary)
    assert find(summary.differences, "good", "interview.values").set_aside
    assert not find(summary.figures, "good", "fidelity").set_aside


@pytest.mark.slow
def test_passing_on_some_dimensions_does_not_vouch_for_another(judging):
    def respond(model, text, request):
        return rating(7) if "'s values" in text else discerning(model, text, request)

    publish(judging.folder, held_out(1))
    summary = judging.judge(respond, interviews=RATED["interviews"] | {"questions": 1})
    [rater] = summary.raters
    assert (rater.standing, rater.weak_dimensions) == ("passed", ["values"])
    assert {each.metric for each in summary.figures if each.set_aside} == {"interview.values"}
    table, _, reason = printed(summary).partition("Set aside: the rater is too weak for")
    assert "memorisation personality hallucination" in table
    assert reason.startswith(" values in interviews")


def test_too_few_checks_to_show_anything_are_not_bought(judging):
    publish(judging.folder, held_out(1))
    summary = judging.judge(discerning, checks=9, personality=RATED["personality"])
    assert standings(summary) == {"personality": "unchecked"}
    assert all("said by" in text for text in judging.of("judge"))
    assert "the rater is unchecked" in printed(summary)


@pytest.mark.parametrize("own_template", [False, True])
def test_a_small_rater_gives_a_bare_score_unless_its_template_asks_for_more(judging, own_template):
    publish(judging.folder, held_out(1))
    if own_template:
        (judging.folder / "prompts").mkdir()
        (judging.folder / "prompts/interview_rating.en.jinja").write_text("Analyse {{ exchanges }}")
        judging.keys = {"prompts": "prompts"}
    fields = set()

    def respond(model, text, request):
        if model != "small":
            return "the tide"
        fields.update(request.schema["properties"])
        return rating(4)

    small = {"kind": "local", "model": "small"}
    judging.judge(respond, model=small, checks=0, interviews={"questions": 1, "conversations": 0})
    assert fields == ({"analysis", "score"} if own_template else {"score"})
    assert "analysis" not in str(judging.of("small"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("with_scene", "without", "standing"),
    [("love", "fear", "passed"), ("love", "love", "chance"), ("fear", "fear", "chance")],
)
def test_questions_on_motives_must_need_the_scene(judging, with_scene, without, standing):
    output = publish(judging.folder, held_out(1))
    script = read_script(output, "Harbour")
    lines = [replace(line, split="test", stretch=line.line_id) for line in script]
    publish_table(output, "lines", [to_arrow("lines", lines)])

    def respond(model, text, request):
        if "<scene>" in text:
            name, start = re.search(r"<scene>\n(\w+): (.{9})", text).groups()
            motives = {"motive": "love", "wrong_motives": ["fear", "greed", "spite"]}
            return {"scenario": start, "question": f"Why did {name}?"} | motives
        if not request.schema:
            return "the tide"
        motive = with_scene if "and so" in text else without
        return {"answer": re.search(rf"(\w)\. {motive}", text)[1]}

    summary = judging.judge(respond, checks=12, motivation={"questions": 7})
    assert standings(summary) == {"motivation": standing}
    assert summary.raters[0].check.n == 12
    strangers = [text for text in judging.of("judge") if "and so" not in text]
    assert strangers and all("Why did X?" in text for text in strangers)
    is_weak = standing == "chance"
    assert ("the rater is too weak for motivation" in printed(summary)) == is_weak
    assert ("motivation recognition" in printed(summary)) != is_weak
