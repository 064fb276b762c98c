import json
import re

import pytest

from rolecast.engine.cast.attribution import apply_attribution, attribution_shards
from rolecast.engine.sources.read import read_sources
from rolecast.engine.store.output import Output
from rolecast.engine.templates import Prompts
from rolecast.jobs import load_job
from rolecast.schemas.errors import OutOfBudget
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob, write_job

BOOK = """CHAPTER I.

“Somebody has moved the ladder,” said Odile.

“It was in my beans,” said Mr. Tarn.

CHAPTER II.

It rained all that week, and young Jory was left alone with the buckets.

“Is anyone,” a voice called, “at home {{ 7 * 7 }}?”

The door stuck, as it always did when the weather was wet.

“Only me.”

CHAPTER III.

Nothing had changed by the spring, except that the beans were up.

“Mind the step.”
"""
TRUTH = {"Is anyone": "mr tarn", "Only me": "Jory", "Mind the": "Odile", "誰在": "阿青"}


def knowing(truth):
    """A scripted teacher that names the speaker of any quotation holding a key of `truth`."""

    def respond(request):
        quotations = re.findall(r"(?m)^\[(\d+)\] (.*)", request.messages[-1]["content"])
        items = [
            {"number": int(number), "speaker": name}
            for number, line in quotations
            for words, name in truth.items()
            if words in line
        ]
        return json.dumps({"items": items})

    return respond


def attribute(scripted, book=BOOK, live=True, mode="teacher", **keys):
    """Return the sources before and after attribution, and the shards' results."""
    (scripted.folder / "book.txt").write_text(book, encoding="utf-8")
    job = load_job(write_job(scripted.folder, cast={"attribution": mode}, **keys))
    scripted.output, scripted.requests = Output.at(job.output), []
    sources = read_sources(job.sources, job.folder)
    shards = attribution_shards(job, sources, scripted.output, Prompts.load())
    with scripted.executor() as executor:
        results = executor.run_live(shards, "Speakers") if live else executor.replay(shards)
    return sources, apply_attribution(sources, results), results


def attributed(sources):
    """The speeches after the first two, whose speakers the rules find."""
    return [(line.speaker, line.text) for line in sources.lines if line.speaker][2:]


def test_the_teacher_is_asked_only_if_the_job_says_so(tmp_path):
    before, after, results = attribute(ScriptedJob(tmp_path), mode="rules")
    assert (after, results) == (before, [])


def test_a_quotation_gains_a_speaker_and_keeps_its_words_and_id(tmp_path):
    scripted = ScriptedJob(tmp_path, knowing(TRUTH))
    before, after, _ = attribute(scripted)
    assert attributed(after) == [
        ("Mr. Tarn", "Is anyone, at home {{ 7 * 7 }}?"),
        ("Jory", "Only me."),
        ("Odile", "Mind the step."),
    ]
    assert [line.line_id for line in after.lines] == [line.line_id for line in before.lines]
    assert len(scripted.requests) == 2
    assert scripted.asked("[1] “Is anyone,” a voice called, “at home {{ 7 * 7 }}?”")


@pytest.mark.parametrize("name", ["unknown", "Napoleon", "It", "The door", "Jor", "", "."])
def test_a_name_that_the_book_does_not_support_leaves_the_line_as_it_was(tmp_path, name):
    before, after, (result,) = attribute(ScriptedJob(tmp_path, knowing(dict.fromkeys(TRUTH, name))))
    assert after == before
    assert result.finished


def test_a_quotation_given_two_names_stays_unknown(tmp_path):
    _, after, _ = attribute(ScriptedJob(tmp_path, knowing(TRUTH | {"me.": "Odile"})))
    assert [speaker for speaker, _ in attributed(after)] == ["Mr. Tarn", "Odile"]


def test_nothing_is_bought_twice_and_an_edit_costs_only_its_chapter(tmp_path):
    scripted = ScriptedJob(tmp_path, knowing(TRUTH))
    _, _, (planned,) = attribute(scripted, live=False)
    assert (planned.finished, planned.stats.missing) == (False, 2)
    _, bought, _ = attribute(scripted)
    assert attribute(scripted, live=False)[1] == bought
    attribute(scripted, BOOK.replace("“Only me.”", "“Only me.”\n\nHe waited.\n\n“Well?”"))
    assert len(scripted.requests) == len(scripted.asked("Well?")) == 1


def test_replies_bought_before_the_budget_ran_out_are_kept(tmp_path):
    def respond(request):
        if "Mind the" in request.messages[-1]["content"]:
            raise OutOfBudget("spent")
        return knowing(TRUTH)(request)

    _, _, (stopped,) = attribute(ScriptedJob(tmp_path, respond))
    assert isinstance(stopped.stop, OutOfBudget)
    _, after, (result,) = attribute(ScriptedJob(tmp_path), live=False)
    assert (len(attributed(after)), result.stats.missing) == (2, 1)


@pytest.mark.parametrize(("kind", "max_quotations"), [("api", 10), ("local", 1)])
def test_a_long_dialogue_is_asked_about_once_and_in_small_excerpts(tmp_path, kind, max_quotations):
    dialogue = "".join(f"\n“Mind the step, number {n}.”\n" for n in range(60))
    scripted = ScriptedJob(tmp_path, knowing(TRUTH))
    _, after, _ = attribute(scripted, BOOK + dialogue, teacher={"model": "fake", "kind": kind})
    counts = [
        len(re.findall(r"(?m)^\[\d", request.messages[-1]["content"]))
        for request in scripted.requests
    ]
    assert sum(counts) == len(attributed(after)) == 63
    assert max(counts) <= max_quotations


def test_a_chinese_book_is_asked_about_in_chinese(tmp_path):
    scripted = ScriptedJob(tmp_path, knowing(TRUTH | {"是我": "船夫"}))
    book = "船夫道：「上船罷。」阿青笑道：「水太急了。」他問：「誰在那裡？」她答：「是我。」"
    _, after, _ = attribute(scripted, book)
    assert attributed(after) == [("阿青", "誰在那裡？"), ("船夫", "是我。")]
    assert scripted.asked(r"[1] 他問：「誰在那裡？」\n[2] 她答：「是我。」\n\n[1] 到 [2] 各是")


def test_a_teacher_that_reasons_names_the_same_speakers(tmp_path):
    guess = '<think>Perhaps {"items": [{"number": 1, "speaker": "Odile"}]}? No. '

    def reasoning_first(request):
        if not request.added_tokens:
            return Reply(guess * 9, "length")
        return f"{guess}</think>{knowing(TRUTH)(request)}"

    (tmp_path / "plain").mkdir()
    _, expected, _ = attribute(ScriptedJob(tmp_path / "plain", knowing(TRUTH)))
    _, after, _ = attribute(ScriptedJob(tmp_path, reasoning_first))
    assert attributed(after) == attributed(expected) != []
