"""The page as a reader meets it, in headless Chromium."""

import re
from dataclasses import replace

import orjson
import pytest
from playwright.sync_api import expect

from rolecast.engine.judging.display.summary_text import render_summary
from rolecast.engine.judging.human.ratings import HumanWinRate, Ratings
from rolecast.engine.judging.intervals import MeanEstimate
from rolecast.engine.training.record import RECORD_FILE, TrainingRecord
from rolecast.jobs import report
from rolecast.schemas.records import Character, Line
from rolecast.schemas.requests import Reply
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, sample
from tests.support.reports import chat_messages, publish_rows
from tests.support.verdicts import judge_against_base

pytestmark = pytest.mark.browser

MARKUP = """</script><!--<script>document.title="ran"</script><img src=x><b>&amp; {{7*7}} ${1} "'"""


def test_text_stays_text_and_fits_a_phone(tmp_path, visit):
    character = Character("ada", MARKUP, MARKUP, "en", (MARKUP,), 3, MARKUP, (MARKUP,))
    messages = chat_messages(
        MARKUP, f"<thought>{MARKUP}</thought>{MARKUP}", "x" * 500, "<thought>Cut", system=MARKUP
    )
    row = sample("Ada", 0, MARKUP, id=MARKUP, character=MARKUP, messages=messages, evidence=["l"])
    reject = replace(row, reason=MARKUP[:20], detail=MARKUP)
    lines = [Line("l", MARKUP, "1", 0, "Bo", MARKUP, "play.txt", 7)]
    publish_rows(tmp_path, characters=[character], samples=[row], rejects=[reject], lines=lines)
    page = visit(report(make_job(tmp_path)).as_uri(), width=360)

    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click(".reason summary a")
    expect(page.locator(".detail")).to_have_text(MARKUP)
    page.go_back()
    page.click("tbody a")
    expect(page.locator(".detail")).to_have_count(0)
    for selector in (".description", ".id", ".user .bubble", ".bubble > div:not(.thought)"):
        expect(page.locator(selector).first).to_have_text(MARKUP)
    expect(page.locator(".thought")).to_have_text([MARKUP, "Cut"])
    expect(page.locator(".line")).to_have_text(f"play.txt:7Bo {MARKUP}")
    assert page.locator("img, .bubble b, script").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_every_figure_and_warning_of_the_judges_is_shown(tmp_path, visit):
    def respond(model, text, request):
        if model == "judge":
            return {"reason": "First.", "winner": "A", "ranking": ["A", "B"]}
        if model == "good" and "role_gpt 3?" in text:
            return Reply("Too long.", "error", error="too_long")
        return Reply(f"{model} {MARKUP} the tide", "length" if model == "good" else "stop")

    output = publish(tmp_path, held_out())
    printed = render_summary(ScriptedJudging(tmp_path).judge(respond, sample=40))
    losses = [{"step": n + 1, "loss": 3 - n, "learning_rate": 1, "tokens": 1} for n in range(3)]
    record = TrainingRecord.model_validate(
        dict.fromkeys(["student", "model", "samples_digest", "weights_digest"], "small")
        | {"character_id": None, "settings": {}, "characters": [], "recipes": {}, "languages": {}}
        | {"counts": dict.fromkeys(["trained", "held_out", "too_long", "no_reply", "cut"], 5)}
        | {"workers": 1, "packed": True, "seconds": 1, "steps": losses}
        | {"epochs": [{"epoch": n, "train_loss": 1, "held_out_loss": 3 - n} for n in (0, 1)]}
    )
    output.student("small").mkdir(parents=True)
    (output.student("small") / RECORD_FILE).write_text(record.model_dump_json())
    win = HumanWinRate("test", "good", "teacher", MeanEstimate(0.8, 0.6, 0.9, 20, 20))
    thin = HumanWinRate("unseen", "good", "teacher", MeanEstimate(0.5, None, None, 4, 2))
    counts = {"raters": {"pairs": 2}, "answered": 40, "blank": 0}
    rated = Ratings(**counts, wins=[win, thin], audit=[], agreement=[], warnings=[])
    (output.root / "ratings.json").write_bytes(orjson.dumps(rated))
    printed += str(rated)
    job = make_job(tmp_path, students={"small": {"model": "small"}})
    page = visit(report(job).as_uri(), "scores", 360)

    shown = page.inner_text("main")
    figures = re.findall(r"n=\d+|[+-]?\d+\.\d to [+-]?\d+\.\d|unclear|few groups", printed)
    assert len(figures) > 20
    assert all(shown.count(figure) >= figures.count(figure) for figure in figures)
    warnings = page.locator(".warning")
    expect(warnings).to_contain_text(["good gave no reply to 2 of 48", "the judge is too weak"])
    expect(warnings.filter(has_text="good on test ran on until they were cut off")).to_be_visible()
    terms = page.locator(".terms b").all_text_contents()
    assert {"CUS", "RAW", "SPE", "cut", "few groups"} <= set(terms)
    assert page.locator(".figure:has-text('few groups') b").count() == 0
    right_edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator(".figure").evaluate_all(right_edges)) <= 360
    expect(page.locator(".sides .assistant .bubble").first).to_have_text(f"good {MARKUP} the tide")
    expect(page.locator(".legend.held-out")).to_have_text("held-out loss, 3.00 to 2.00 (n=5)")
    assert len(page.get_attribute("polyline.train", "points").split()) == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_verdict_comes_first_and_a_playtests_faults_are_marked_as_text(tmp_path, visit):
    def base(cue, rng):
        return f"{MARKUP} As an AI language model, I have no opinion."

    models = {"base": base, "parrot": lambda cue, rng: MARKUP}
    job, summary = judge_against_base(tmp_path, models, {"playtest": {"conversations": 1}})
    page = visit(report(job).as_uri(), "scores", width=360)

    expect(page.locator("header .outcome h2")).to_have_text(
        summary.verdict["parrot"].split("\n")[0]
    )
    expect(page.locator(".cue").first.locator("h4")).to_have_text(
        ["The real line", "base", "parrot"]
    )
    page.click(".playtest summary")
    expect(page.locator(".playtest mark").first).to_contain_text("AI language model")
    expect(page.locator(".playtest .fault").first).to_contain_text("drops the character")
    assert page.locator("img").count() == 0 and page.title() != "ran"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
