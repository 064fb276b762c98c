"""Finding and deciding on samples in headless Chromium, offline and under `rolecast review`."""

import pytest
from playwright.sync_api import expect

from rolecast.engine.review.decisions import read_decisions
from rolecast.engine.store.output import Output
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs import report
from rolecast.schemas.records import Character, Fact, Line
from rolecast.schemas.students import Student
from tests.support.generation import ScriptedJob
from tests.support.judging import make_job, sample
from tests.support.reports import chat_messages, publish_rows, review_server

pytestmark = pytest.mark.browser

REPLIES = {
    "timbers": "Shiver, me timbers! I don’t know.",
    "vow": "“Shiver me timbers,” I said, and I DO mean it.",
    "cafe": "I think I would do for a café, shiver me—timbers.",
    "chinese": "他用Python写：你好，世界。",
    "helpful": "Here are some tips for the tide",
}
LONG_CHAT = chat_messages(*(f"Turn {number}." for number in range(24)))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    def row(name, id, reply, **fields):
        return sample(name, 0, id=id, messages=chat_messages("Well?", reply), **fields)

    folder = tmp_path_factory.mktemp("review")
    fact = Fact("event", "She sank the ferry.", ("l0",))
    cast = [
        Character("ada", "Ada", "midsummer_nights_dream", "en", (), 9, "A sailor.", facts=(fact,)),
        Character("bo", "Bo", "earnest", "en", (), 8),
        *(Character(f"c{n}", f"Extra {n}", "Harbour", "en") for n in range(60)),
    ]
    samples = [
        *(row("Ada", id, reply, evidence=["l0"]) for id, reply in REPLIES.items()),
        *(row("Ada", f"n{n:02}", f"Knot {n} holds the sail well.") for n in range(40)),
        row("Bo", "asked", "I do, matey.", recipe="context_instruct", evidence=["l0"]),
        row("Bo", "topic", "Never.", recipe="protective", meta='{"topic": "phones"}'),
        sample("Ada", 0, id="long", character_id="c0", messages=LONG_CHAT),
    ]
    rejects = [
        *(row("Ada", f"r{n}", f"Well {n}?", reason="echo") for n in range(7)),
        row("Bo", "r7", "Well?", reason="echo"),
        row("Bo", "r8", "Kraken!", reason="blocklist"),
    ]
    lines = [Line("l0", "earnest", "1", 0, "Bo", "The ferry is gone; I do regret it.", "a.txt", 7)]
    publish_rows(folder, characters=cast, samples=samples, rejects=rejects, lines=lines)
    return make_job(folder)


@pytest.fixture(scope="module")
def addresses(job):
    with review_server(job) as url:
        yield {"offline": report(job).as_uri(), "live": f"{url}/"}


@pytest.fixture(params=["offline", "live"])
def address(request, job, addresses):
    (job.folder / "review.jsonl").unlink(missing_ok=True)
    return addresses[request.param]


def expect_ids(page, *ids):
    expect(page.locator(".sample .id")).to_have_text(list(ids))


def test_a_phrase_is_found_whatever_its_punctuation_and_stays_in_the_address(visit, address):
    page = visit(address, "cast")
    search = page.get_by_label("Find a phrase")
    for phrase, ids, marked in [
        ('"Shiver me timbers"', ["cafe", "timbers", "vow"], "shiver me—timbers"),
        ("don't", ["timbers"], "don’t"),
        ("a CAFE", ["cafe"], "a café"),
        ("你好世界", ["chinese"], "你好，世界"),
        ("python", ["chinese"], "Python"),
        ("—", ["cafe"], "—"),
        ("I do", ["asked", "vow"], "I do"),
    ]:
        search.fill(phrase)
        search.press("Enter")
        expect(page.locator(".bubble mark").first).to_have_text(marked)
        expect_ids(page, *ids)
    page.locator(".names a", has_text="Ada").click()
    expect_ids(page, "vow")
    page.go_back()
    expect_ids(page, "asked", "vow")
    page.reload()
    expect(search).to_have_value("I do")
    page.get_by_role("link", name="1 source line").click()
    expect(page.locator(".found-line mark")).to_have_text("I do")


def test_counts_lead_to_their_rows_and_each_row_says_where_it_is_from(visit, address):
    page = visit(address, "data")
    expect(page.locator(".reason").first).to_contain_text("only repeats the question")
    page.locator(".reason code").first.click()
    page.get_by_role("link", name="Ada 7").click()
    expect_ids(page, *(f"r{n}" for n in range(7)))
    expect(page.locator(".sample .warning").first).to_contain_text("only repeats the question")
    page.goto(f"{address}#cast?show=rejects&reason=blocklist")
    if address.startswith("file"):
        expect(page.locator(".found .warning")).to_contain_text("holds 8 of 9 rejects")
    else:
        expect_ids(page, "r8")

    page.goto(f"{address}#cast/bo")
    expect(page.locator(".source").first).to_contain_text("The passage that it was written from")
    expect(page.locator(".source").last).to_contain_text("topic phones")
    page.goto(f"{address}#cast/ada")
    expect(page.locator(".sample").first).to_contain_text("Sounds like an assistant")
    expect(page.locator(".source").first).to_contain_text("Voice examples")
    expect(page.locator(".fact")).to_contain_text("She sank the ferry.a.txt:7Bo The ferry is gone")

    for title, name in [
        ("A Midsummer Night’s Dream", "Ada"),
        ("The Importance of Being Earnest", "Bo"),
    ]:
        page.get_by_label("Search the cast").fill(title)
        expect(page.locator(".names a")).to_contain_text([name])
    for missing in ("nobody", "100%"):
        page.goto(f"{address}#cast/{missing}")
        expect(page.locator(".character .card").first).to_contain_text(f"has no {missing}.")


def test_the_keyboard_alone_decides_and_a_second_tab_has_it_all(visit, address):
    page = visit(address, "cast/ada", width=390)
    expect(page.locator(".count")).to_have_text("45 samples")
    ids = page.locator(".sample .id").all_text_contents()
    for _ in range(5):
        page.keyboard.press("Tab")
    expect(page.get_by_label("Find a phrase")).to_be_focused()
    page.keyboard.press("Enter")
    focused = page.locator(".sample:focus")
    expect(focused).to_be_in_viewport()
    page.keyboard.type("are")
    page.keyboard.type(" Aye, jar.")
    page.keyboard.press("Control+Enter")
    expect(focused.locator(".id")).to_have_text(ids[3])
    page.keyboard.type("ru")
    expect(page.locator(".status")).to_contain_text("Undone")
    page.keyboard.type("j" * 27)
    expect(page.locator(".sample").nth(30)).to_be_focused()
    expect(focused).to_be_in_viewport(ratio=1)
    assert page.locator(".status").bounding_box()["height"] < 50
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    other = visit(address, "cast?q=timbers")
    other.get_by_text("Reject all undecided").click()
    expect(page.locator(".decided")).to_contain_text("3 rejected")
    page.close()
    other.get_by_role("link", name="3 rejected").click()
    other.get_by_text("Clear all").click()
    expect(other.locator(".decided")).not_to_contain_text("rejected")
    other.keyboard.press("u")
    expect(other.locator(".decided")).to_contain_text("1 approved1 edited3 rejected")
    other.get_by_role("link", name="1 edited").click()
    other.reload()
    expect(other.locator(".assistant .bubble").first).to_contain_text("Aye, jar.")


def test_a_long_chat_keeps_its_buttons_in_view_and_loses_an_emptied_exchange(visit, job, addresses):
    (job.folder / "review.jsonl").unlink(missing_ok=True)
    page = visit(addresses["live"], "cast/c0")
    expect(page.locator(".place")).to_have_text("1 of 1")
    page.keyboard.press("j")
    expect(page.get_by_role("button", name="Edit e")).to_be_in_viewport()
    page.keyboard.press("p")
    expect(page.get_by_text("You are Ada.")).to_be_in_viewport()
    page.keyboard.press("e")
    page.locator(".reply textarea").first.fill("")
    page.locator(".reply textarea").last.fill(" ")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".status")).to_contain_text("Edited. Saved.")
    assert read_decisions(job).edits["long"] == LONG_CHAT[3:-2]


def test_an_undo_leaves_what_another_tab_has_decided_since(visit, address):
    page = visit(address, "cast?q=Never")
    page.get_by_role("button", name="Approve a", exact=True).click()
    other = visit(address, "cast?q=Never")
    other.get_by_role("button", name="Reject r").click()
    expect(page.locator(".chip.decision")).to_have_text("Rejected")
    page.keyboard.press("u")
    expect(page.locator(".status")).to_contain_text("Not undone")
    other.reload()
    expect(other.locator(".chip.decision")).to_have_text("Rejected")


def test_the_offline_page_offers_lines_that_the_file_takes(visit, job, addresses):
    page = visit(addresses["offline"], "cast?q=Never")
    page.get_by_role("button", name="Reject r").click()
    (job.folder / "review.jsonl").write_text(page.get_by_label("Decisions").input_value())
    assert [(each.id, each.action) for each in read_decisions(job).by_id.values()] == [
        ("topic", "reject")
    ]


def test_a_decision_reaches_generate_and_train_and_a_failed_one_says_so(visit, tmp_path):
    keys = {"recipes": {"role_gpt": {"samples": 3}}, "cast": {"top": 1}, "splits": {"test": 0}}
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**keys)
    with review_server(tmp_path / "job.yaml") as url:
        page = visit(f"{url}/")
        expect(page.locator(".sample")).to_have_count(3)
        rejected, edited, _ = page.locator(".id").all_text_contents()
        page.keyboard.type("jre")
        page.locator(".reply textarea").fill("My own words.")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".status")).to_contain_text("Edited. Saved.")
        scripted.generate(**keys, teacher={"model": "other"})
        page.goto(f"{url}/#cast?show=rejects&decision=reject")
        page.reload()
        expect_ids(page, rejected)
    page.keyboard.type("ja")
    expect(page.locator(".status")).to_contain_text("Not saved")
    expect(page.locator(".chip.decision")).to_have_text("Rejected")
    [run] = plan_training_runs(Output.at(tmp_path / "out"), "small", Student(model="none"), 0)
    replies = {row["id"]: row["messages"][-1]["content"] for row in run.samples()}
    assert replies[edited] == "My own words." and rejected not in replies
