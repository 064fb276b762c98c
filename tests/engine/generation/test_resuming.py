"""What a change to the job buys, and what it leaves alone."""

import shutil

import pytest

from rolecast.engine.hashing import uniform_hash
from tests.support.fake_provider import unused_url
from tests.support.generation import PLAY, ScriptedJob

SKETCH = "Low Tide\n\n" + "".join(
    f"WREN. The tide has left {n} crabs on the sand again this morning.\n\n"
    f"MOSS. Then put {n} pots on the fire, and do not count them twice.\n\n"
    for n in range(30)
)


def recipes(samples, **role_gpt):
    return {
        "role_gpt": {"samples": samples, **role_gpt},
        "context_instruct": {"samples": samples, "segment_words": 100},
    }


def sometimes_bad(request):
    if uniform_hash(request.messages, request.attempt) < 0.35:
        return "I'm sorry, but I can't help with that request."


def test_a_second_run_buys_nothing_and_gives_the_same_tables(tmp_path):
    scripted = ScriptedJob(tmp_path, sometimes_bad)
    scripted.generate(recipes=recipes(30))
    before = scripted.table("samples"), scripted.table("rejects")
    assert scripted.generate(recipes=recipes(30)).requests == 0
    assert len(before[0]) == 180
    assert before[0].equals(scripted.table("samples"))
    assert before[1].equals(scripted.table("rejects"))


@pytest.mark.parametrize(("first", "then", "top"), [(15, 30, 3), (140, 170, 1)])
@pytest.mark.slow
def test_raising_the_target_equals_asking_for_it_outright(tmp_path, first, then, top):
    def job(samples):
        return {"recipes": recipes(samples), "cast": {"top": top}}

    stepwise = ScriptedJob(tmp_path / "a", sometimes_bad, arrival=1)
    outright = ScriptedJob(tmp_path / "b", sometimes_bad, arrival=2)
    bought = sum(stepwise.generate(**job(n)).requests for n in (first, then))
    assert bought == outright.generate(**job(then)).requests
    assert len(outright.table("samples")) == 2 * top * then
    for table in ("samples", "rejects", "characters", "lines"):
        assert stepwise.table(table).equals(outright.table(table))


def test_no_more_answers_are_bought_than_the_target_needs(tmp_path):
    scripted = ScriptedJob(tmp_path)
    summary = scripted.generate(recipes={"role_gpt": {"samples": 7, "references": 1}})
    assert (summary.kept, summary.requests) == (21, 21 + 3)


def test_a_new_script_buys_only_for_its_own_characters(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(recipes=recipes(10))
    before = set(scripted.table("samples")["id"])
    (tmp_path / "sketch.txt").write_text(SKETCH)
    assert scripted.generate(recipes=recipes(10)).characters == 5
    assert scripted.asked("Low Tide") == scripted.requests
    assert before < set(scripted.table("samples")["id"])


def test_an_edited_speech_buys_only_the_prompts_that_show_it(tmp_path):
    scripted = ScriptedJob(tmp_path)
    whole = scripted.generate(recipes=recipes(30, examples=2)).requests
    (tmp_path / "play.txt").write_text(PLAY.replace("twelve-pound cheddar", "twenty-pound cheddar"))
    assert 0 < scripted.generate(recipes=recipes(30, examples=2)).requests < whole / 5
    for request in scripted.requests:
        shown = "".join(turn["content"] for turn in request.messages)
        # A passage that is cut anew may leave the first thirty, and bring the next one in.
        assert "twenty-pound" in shown or "Passage:" in shown


def test_moving_the_whole_folder_buys_nothing(tmp_path):
    ScriptedJob(tmp_path / "a").generate()
    shutil.move(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/play.txt").rename(tmp_path / "b/renamed.txt")
    assert ScriptedJob(tmp_path / "b").generate().requests == 0


def test_a_stricter_filter_buys_only_the_gap(tmp_path):
    scripted, job = (
        ScriptedJob(tmp_path),
        {"recipes": {"role_gpt": {"samples": 10, "references": 1}}},
    )
    scripted.generate(**job)
    word = scripted.table("samples")["messages"][0][2]["content"].split()[1]
    summary = scripted.generate(**job, filters={"blocklist": [word]})
    assert summary.kept == 30
    assert summary.requests == summary.rejects["blocklist"] >= 1


@pytest.mark.parametrize(
    ("teacher", "buys"),
    [
        ({"sampling": {"temperature": 0.1}}, True),
        ({"model": "another"}, True),
        ({"revision": "2"}, True),
        ({"concurrency": 3, "rpm": 5, "base_url": unused_url()}, False),
        ({"price": {"input": 1, "output": 2}}, False),
    ],
)
@pytest.mark.slow
def test_only_what_changes_a_reply_buys_it_anew(tmp_path, teacher, buys):
    scripted, job = (
        ScriptedJob(tmp_path),
        {"recipes": {"role_gpt": {"samples": 2, "references": 1}}},
    )
    scripted.generate(**job)
    scripted.generate(**job, teacher={"model": "fake"} | teacher)
    assert len([request for request in scripted.requests if not request.schema]) == 6 * buys
