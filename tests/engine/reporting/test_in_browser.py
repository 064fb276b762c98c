"""The page as a reader meets it, in headless Chromium."""

import os
import re
import shutil
from dataclasses import replace

import orjson
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from rolecast.engine.judging.display.summary_text import render_summary
from rolecast.engine.judging.human.ratings import HumanWinRate, Ratings
from rolecast.engine.judging.intervals import MeanEstimate
from rolecast.engine.store.journal import Journal
from rolecast.engine.training.record import RECORD_FILE, TrainingRecord
from rolecast.jobs import report
from rolecast.schemas.records import Character, Line
from rolecast.schemas.requests import Reply
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, sample
from tests.support.reports import chat_messages, publish_rows
from tests.support.verdicts import judge_against_base

pytestmark = pytest.mark.browser

MARKUP = """</script><!--<script>document.title="ran"</script><img src=x><b>&amp; {{7*7}} ${1} "'"""
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


# Not module-scoped: while Playwright runs, it holds this thread's event loop.
@pytest.fixture
def visit():
    """Opens a job's report. No page may have an error, or ask for anything but itself."""
    chromium = shutil.which("chromium")
    if not chromium:
        if os.environ.get("CI") == "true":
            pytest.fail("needs chromium on PATH")
        pytest.skip("needs chromium on PATH")
    faults = []
    running = []

    def visit(job, view="", width=1200):
        address = report(job).as_uri()

        def check_request(request):
            if not request.url.startswith(address):
                faults.append(request)

        playwright = sync_playwright().start()
        running.append(playwright)
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", check_request)
        page.goto(f"{address}#{view}")
        return page

    yield visit
    for playwright in running:
        playwright.stop()
    assert faults == []


def test_text_stays_text_and_fits_a_phone(tmp_path, visit):
    character = Character("ada", MARKUP, MARKUP, "en", (MARKUP,), 3, MARKUP, (MARKUP,))
    messages = chat_messages(
        MARKUP, f"<thought>{MARKUP}</thought>{MARKUP}", "x" * 500, "<thought>Cut", system=MARKUP
    )
    row = sample("Ada", 0, MARKUP, id=MARKUP, character=MARKUP, messages=messages, evidence=["l"])
    reject = replace(row, reason=MARKUP[:20], detail=MARKUP)
    lines = [Line("l", MARKUP, "1", 0, "Bo", MARKUP, "play.txt", 7)]
    publish_rows(tmp_path, characters=[character], samples=[row], rejects=[reject], lines=lines)
    page = visit(make_job(tmp_path), width=360)

    page.click(".reason summary")
    expect(page.locator("mark")).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("tbody a")
    for selector in (".description", ".id", ".user .bubble", ".bubble > div:not(.thought)"):
        expect(page.locator(selector).first).to_have_text(MARKUP)
    expect(page.locator(".thought")).to_have_text([MARKUP, "Cut"])
    expect(page.locator(".line")).to_have_text(f"play.txt:7Bo {MARKUP}")
    assert page.locator("img, .bubble b, script").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_reader_finds_a_character_and_copies_the_yaml_that_excludes_samples(tmp_path, visit):
    rows = [sample("Ada", 0), sample("Bo", 0, id="123e45"), sample("Bo", 1, id="00ff")]
    output = publish(tmp_path, rows)
    for step, usd in [("role_gpt", 0.06), ("judge.verdicts", 1)]:
        journal = Journal(output.journal / "bo" / step)
        journal.put("key", Reply("Aye", usd=usd), model="m", source="s")
        journal.close()
    page = visit(make_job(tmp_path, exclude=["earlier"]), "cast")
    expect(page.locator(".tile").last).to_have_text("$1.06 spent$0.02 a kept sample")

    page.get_by_label("Search the cast").fill("bó")
    page.locator(".names a").click()
    expect(page.locator(".id")).to_have_text(["00ff", "123e45"])
    for checkbox in page.get_by_label("Exclude").all():
        checkbox.check()
    page.reload()
    assert yaml.safe_load(copied_by(page, "Copy YAML")) == {
        "exclude": ["earlier", "00ff", "123e45"]
    }
    assert copied_by(page, "Copy id") == "00ff"
    page.get_by_text("Clear").click()
    expect(page.locator(".exclusions")).to_be_hidden()


def copied_by(page, button):
    """Click a button, and return what is then on the clipboard."""
    page.get_by_text(button).first.click()
    expect(page.get_by_text("Copied").first).to_be_visible()
    page.context.grant_permissions(["clipboard-read"])
    return page.evaluate("navigator.clipboard.readText()")


def test_every_figure_and_warning_of_the_judges_is_shown(tmp_path, visit):
    def respond(model, text, request):
        if model == "judge":
            return {"reason": "First.", "winner": "A", "ranking": ["A", "B"]}
        if model == "good" and "role_gpt 3?" in text:
            return Reply("Too long.", "error", error="too_long")
        return f"{model} {MARKUP} the tide"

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
    counts = {"raters": {"pairs": 2}, "answered": 40, "blank": 0}
    rated = Ratings(**counts, wins=[win], audit=[], agreement=[], warnings=[])
    (output.root / "ratings.json").write_bytes(orjson.dumps(rated))
    printed += str(rated)
    page = visit(make_job(tmp_path, students={"small": {"model": "small"}}), "scores", 360)

    shown = page.inner_text("main")
    figures = re.findall(r"n=\d+|[+-]?\d+\.\d to [+-]?\d+\.\d|unclear|few groups", printed)
    assert len(figures) > 20
    assert all(shown.count(figure) >= figures.count(figure) for figure in figures)
    warnings = page.locator(".warning")
    expect(warnings).to_contain_text(["good gave no reply to 2 of 48", "the judge is too weak"])
    expect(page.locator(".sides .assistant .bubble").first).to_have_text(f"good {MARKUP} the tide")
    expect(page.locator(".legend.held-out")).to_have_text("held-out loss, 3.00 to 2.00 (n=5)")
    assert len(page.get_attribute("polyline.train", "points").split()) == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_verdict_comes_first_and_a_playtests_faults_are_marked_as_text(tmp_path, visit):
    def base(cue, rng):
        return f"{MARKUP} As an AI language model, I have no opinion."

    models = {"base": base, "parrot": lambda cue, rng: MARKUP}
    job, summary = judge_against_base(tmp_path, models, {"playtest": {"conversations": 1}})
    page = visit(job, "scores", width=360)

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
