"""Reading a source through for the facts of a profile."""

import json
import re
from dataclasses import replace

import pytest

from rolecast.engine.cast.facts import DraftedFact, supported_facts
from rolecast.engine.cast.script_index import ScriptIndex
from rolecast.engine.cast.source_parts import ShownLine, source_parts
from rolecast.engine.text.words import estimate_tokens
from rolecast.jobs import cast
from rolecast.schemas.records import Character, Line
from tests.support.recipes import ENGLISH, ScriptedRecipe, last_turn

EDDA = Character("edda", "Edda Roos", "Lamp", "en", speeches=1)
LONG = replace(
    ENGLISH,
    exchanges=tuple(
        (f"What did you see on night {n}?", f"On night {n} I rescued sailor {n} from the reef.")
        for n in range(200)
    ),
)
SMALL = {
    "teacher": {"model": "fake-3b"},
    "cast": {"names": ["Edda"], "profile_parts": 4},
    "splits": {"test": 0, "canon": 0},
}


def lines(*said):
    return [Line(f"id{n}", "Lamp", "1", n, *each, "lamp.txt", n) for n, each in enumerate(said)]


def noting(request):
    """Note the first rescue in a part."""
    number, sailor = re.findall(r"(\d+)\. Edda: .*(sailor \d+)", last_turn(request))[0]
    return {"items": [{"lines": [number], "fact": f"Edda rescued {sailor}.", "kind": "event"}]}


def facts_of(scripted):
    return scripted.table("characters")["facts"][0].to_list()


def test_a_source_that_fits_is_read_whole_with_the_lines_that_name_the_character():
    script = lines(
        ("Piet", "Roos is my aunt."),
        ("Ned", "It rains."),
        ("Ned", "Who keeps the lamp?"),
        ("Edda Roos", "I do."),
        (None, "Roosters crow."),
    )
    (part,) = source_parts(EDDA, ScriptIndex(script), 500, 8)
    assert [shown.line.line_id for shown in part] == ["id0", "id2", "id3"]


def test_a_longer_source_gives_bounded_parts_from_start_to_end_with_its_telling_lines():
    said = [("Edda Roos", f"The wind blows at {n} knots.") for n in range(1000)]
    said[987] = "Edda Roos", "My father was born on this rock."
    parts = source_parts(EDDA, ScriptIndex(lines(*said)), 200, 5)
    assert [part[0].line.position for part in parts] == [0, 200, 400, 600, 800]
    assert all(sum(estimate_tokens(shown.labelled) for shown in part) <= 200 for part in parts)
    assert said[987][1] in [shown.text for shown in parts[-1]]


@pytest.mark.parametrize(
    ("fact", "cited", "line_ids"),
    [
        ("Edda sold her bed to buy lamp oil.", [2], [("id1",)]),
        ("Edda sold her bed to buy lamp oil.", [1, 9], [("id1",)]),
        ("Edda sold her lamp to Mr. Oakes.", [2], []),
        ("Edda once swam to France.", [2], []),
        ("Edda hates Piet.", [1], []),
        ("Piet finds it cold.", [1], []),
        ("Edda sold her bed to Ned.", [2], []),
        ("老葛把床卖了。", [3], [("id2",)]),
        ("老葛游到了对岸。", [3], []),
    ],
)
def test_a_fact_is_kept_only_with_lines_that_bear_it_out(fact, cited, line_ids):
    script = lines(
        ("Piet", "It is cold, Edda."),
        ("Edda", "I sold my bed for the lamp."),
        ("老葛", "我把床卖了。"),
        ("Ned", "Good night."),
    )
    part = [ShownLine(line, line.text) for line in script]
    draft = DraftedFact(lines=cited, fact=fact, kind="event")
    kept = supported_facts([draft], part, replace(EDDA, aliases=("老葛",)), translated=False)
    assert [each.line_ids for each in kept] == line_ids


@pytest.mark.slow
def test_the_description_rests_on_facts_that_plan_priced_and_cast_shows(tmp_path):
    scripted = ScriptedRecipe(tmp_path, LONG, items=noting)
    scripted.load(sources=["story.jsonl"], recipes={"script": {"samples": 1}}, **SMALL)
    planned = scripted.plan().steps["profile"].requests
    assert scripted.run("script", SMALL, samples=1).requests == planned == 5
    facts = facts_of(scripted)
    assert len(facts) == 4
    texts = dict(scripted.table("lines").select("line_id", "text").rows())
    (described,) = scripted.calls("description")
    shown = str(cast(tmp_path / "job.yaml"))
    for fact in facts:
        (source,) = [texts[line_id] for line_id in fact["line_ids"]]
        assert fact["text"].removeprefix("Edda").rstrip(".") in source
        assert fact["text"] in last_turn(described)
        assert fact["text"] in shown and source in shown
    assert "sailor" not in scripted.samples()[0]["messages"][0]["content"]


@pytest.mark.slow
def test_a_fact_leaves_with_its_line_and_nothing_is_bought(tmp_path):
    scripted = ScriptedRecipe(tmp_path, LONG, items=noting)
    scripted.run("script", SMALL, samples=1)
    first, *others = facts_of(scripted)
    story = tmp_path / "story.jsonl"
    story.write_text(story.read_text().replace(first["text"][5:-1] + " ", "saw nobody "))
    assert scripted.run("script", SMALL, samples=1).requests == 0
    assert facts_of(scripted) == others


def test_parts_that_give_no_facts_still_leave_a_profile(tmp_path):
    scripted = ScriptedRecipe(tmp_path, LONG, items="I would rather not.")
    assert scripted.run("script", SMALL, samples=1).kept == 1
    assert facts_of(scripted) == []


def test_a_large_teacher_reads_a_short_source_and_describes_it_in_one_request(tmp_path):
    def drafting(request):
        (number,) = re.findall(r"(\d+)\. Edda: I have sold", last_turn(request))
        fact = {"lines": [number], "fact": "Edda has sold her bed.", "kind": "Sale"}
        profile = {"description": ENGLISH.description, "catchphrases": [], "machine": False}
        return json.dumps(profile | {"facts": [fact]})

    scripted = ScriptedRecipe(tmp_path, description=drafting)
    assert scripted.run("script", {"cast": {"names": ["Edda"]}}, samples=1).requests == 1
    assert [fact["text"] for fact in facts_of(scripted)] == ["Edda has sold her bed."]


def test_nothing_is_read_for_a_users_template_that_shows_no_facts(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/profile.en.jinja").write_text("{{ character.name }}: {{ speeches + life }}")
    scripted = ScriptedRecipe(tmp_path, LONG)
    assert scripted.run("script", SMALL | {"prompts": "own"}, samples=1).requests == 1
