"""Replies and sources of awkward shapes, from the teacher to the tables."""

import pyarrow.parquet as pq

from rolecast.schemas import TABLES
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob


def test_half_an_object_is_reported_as_truncated_and_never_kept(tmp_path):
    def respond(request):
        if request.schema and "items" in request.schema["properties"] and not request.attempt:
            return Reply('{"items": [{"question": "Who rang the cracked bell', "length")

    scripted = ScriptedJob(tmp_path, respond)
    made = scripted.generate(recipes={"context_instruct": {"samples": 3}}, cast={"top": 1})
    assert (made.kept, made.rejects.keys()) == (3, {"truncated"})
    assert "cracked bell" not in str(scripted.table("samples").rows())


def test_backslashes_quotes_braces_and_macros_reach_the_teacher_intact(tmp_path):
    odd = r'Put "{{user}}" and {% x %} in C:\new\u12, and mind the {brace} as you go.'
    speeches = "".join(f"ADA: Where does box {n} go?\n\nBO: {odd}\n\n" for n in range(30))
    (tmp_path / "odd.txt").write_text(speeches)
    scripted = ScriptedJob(tmp_path)
    recipes = {"role_gpt": {"samples": 1}, "context_instruct": {"samples": 1}}
    assert scripted.generate(recipes=recipes, cast={"names": ["Bo"]}).kept == 2
    assert all(any(odd in turn["content"] for turn in each.messages) for each in scripted.requests)


def test_shards_with_only_nulls_or_no_rows_leave_one_schema(tmp_path):
    characters = {"Aa": {"description": "You are a quiet clerk who has no lines at all."}}
    recipes = {"role_gpt": {"samples": 20}, "context_instruct": {"samples": 2}}
    ScriptedJob(tmp_path).generate(recipes=recipes, cast={"top": 1, "characters": characters})
    for name in ("samples", "rejects", "characters"):
        assert pq.read_table(tmp_path / "out" / name).schema.equals(TABLES[name])
