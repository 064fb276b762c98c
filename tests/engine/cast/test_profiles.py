import json

import pytest

from rolecast.schemas import BadInput
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob, read_table

ONE = {"role_gpt": {"samples": 1, "references": 1, "tries": 1}}
DRAFT = {
    "description": "You are a cowboy who cooks for a lighthouse.",
    "catchphrases": ["howdy partner", "To infinity and beyond", "Arr, matey!", "owdy"],
    "machine": False,
}


def drafting(request):
    return json.dumps(DRAFT) if request.schema else "As an AI, I fry pancakes."


def test_catchphrases_and_habits_are_counted_whatever_the_teacher_says(tmp_path):
    scripted = ScriptedJob(tmp_path, drafting)
    summary = scripted.generate(cast={"names": ["Tex"]}, recipes=ONE)
    (tex,) = scripted.table("characters").iter_rows(named=True)
    assert (tex["description"], tex["catchphrases"][0]) == (DRAFT["description"], "I reckon")
    assert set(tex["catchphrases"]).isdisjoint(DRAFT["catchphrases"])
    assert '"partner"' in tex["habits"]
    assert tex["habits"] in scripted.requests[-1].messages[0]["content"]
    assert summary.kept == 0


def test_the_job_file_beats_the_draft_and_a_machine_may_say_so(tmp_path):
    scripted = ScriptedJob(tmp_path, drafting)
    own = {"machine": True, "catchphrases": []}
    summary = scripted.generate(cast={"names": ["Tex"], "characters": {"Tex": own}}, recipes=ONE)
    (tex,) = scripted.table("characters").iter_rows(named=True)
    assert (tex["machine"], tex["catchphrases"], summary.kept) == (True, [], 1)


def test_a_character_whom_the_job_file_describes_in_full_needs_no_draft(tmp_path):
    own = {"description": "You cook.", "machine": False, "catchphrases": ["Yum"], "weight": 2}
    cast = {"names": ["Tex"], "characters": {"Tex": own}}
    summary = ScriptedJob(tmp_path).generate(cast=cast, recipes=ONE)
    assert (summary.kept, summary.requests) == (2, 2)


def test_a_description_alone_needs_no_draft_and_the_rest_is_counted(tmp_path):
    scripted = ScriptedJob(tmp_path)
    cast = {"names": ["Tex"], "characters": {"Tex": {"description": "You cook."}}}
    assert scripted.generate(cast=cast, recipes=ONE).requests == 1
    (tex,) = scripted.table("characters").iter_rows(named=True)
    assert (tex["catchphrases"][0], tex["machine"]) == ("I reckon", False)
    assert tex["habits"] in scripted.table("samples")["messages"][0][0]["content"]


def test_the_teacher_is_asked_only_whether_a_described_machine_is_one(tmp_path):
    scripted = ScriptedJob(tmp_path, lambda request: json.dumps(DRAFT | {"machine": True}))
    cast = {"names": ["Tex"], "characters": {"Tex": {"description": "You are a robot."}}}
    assert scripted.generate(cast=cast, recipes={"script": {"samples": 1}}).requests == 1
    profile = scripted.table("characters").select("description", "machine")
    assert profile.rows() == [("You are a robot.", True)]


def test_one_failed_draft_leaves_the_other_characters_whole(tmp_path):
    scripted = ScriptedJob(tmp_path, lambda r: "No." if "Lines of Tex" in str(r.messages) else None)
    summary = scripted.generate(recipes=ONE)
    assert summary.kept == 2
    assert [(s.character, s.cause[:22]) for s in summary.shortfalls] == [
        ("Tex", "no profile (malformed)")
    ]


def test_a_character_needs_only_a_name_and_a_description(tmp_path):
    cast = {"characters": {"Ada": {"description": "You keep bees, and distrust wasps."}}}
    summary = ScriptedJob(tmp_path).generate(sources=[], cast=cast)
    assert summary.by_recipe == {"role_gpt": 40, "context_instruct": 20}
    system = read_table(tmp_path, "samples")["messages"][0][0]["content"]
    assert system.startswith("You are Ada. You keep bees")


@pytest.mark.parametrize("kind", ["api", "local"])
def test_a_teachers_word_on_machines_needs_its_description_behind_it(tmp_path, kind):
    def respond(request):
        what = "robot" if "Lines of Tex" in str(request.messages) else "person"
        draft = {"description": f"You are a {what} who lives in a lighthouse.", "machine": True}
        return json.dumps(DRAFT | draft) if request.schema else None

    scripted = ScriptedJob(tmp_path, respond)
    scripted.generate(teacher={"kind": kind, "model": "small"}, recipes=ONE)
    assert scripted.table("characters").filter("machine")["name"].to_list() == ["Tex"]


def test_a_profile_of_a_later_format_is_refused(tmp_path):
    scripted, job = ScriptedJob(tmp_path), {"recipes": {"role_gpt": {"samples": 1}}}
    scripted.generate(**job)
    pin = next(scripted.output.pins.glob("profiles/*/*"))
    pin.write_text(json.dumps(json.loads(pin.read_text()) | {"rolecast_profile": 2}))
    with pytest.raises(BadInput, match="by a newer rolecast; upgrade"):
        scripted.generate(**job)


def test_a_profile_whose_prompt_was_cut_is_asked_for_again(tmp_path):
    cut = Reply("cut to 2,048 tokens", "error", error="prompt_cut")
    scripted = ScriptedJob(tmp_path, lambda request: cut)
    assert scripted.generate(recipes=ONE).kept == 0
    assert {request.attempt for request in scripted.requests} == {0}
    scripted.respond = None
    assert scripted.generate(recipes=ONE).shortfalls == []
