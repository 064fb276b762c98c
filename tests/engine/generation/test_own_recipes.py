"""What a user's recipe may do in its own body."""

from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob

HEADER = (
    "from rolecast.engine.recipes.interface import Candidate\n"
    "async def f(role, options, teacher):\n"
)
OWN = {"use": "mine.py:f", "samples": 1}


def test_sorting_the_script_changes_no_other_shard(tmp_path):
    (tmp_path / "mine.py").write_text(
        HEADER + "    first = role.script[0].position\n"
        "    role.script.sort(key=lambda line: -line.position)\n"
        "    yield Candidate('a', f'Is {first} first?', f'So says {role.character.name}.')\n"
    )
    scripted = ScriptedJob(tmp_path)
    assert scripted.generate(cast={"top": 2}, recipes={"own": OWN}).kept == 2
    assert len({turns[1]["content"] for turns in scripted.table("samples")["messages"]}) == 1


def test_a_truncated_reply_to_its_own_request_is_given_as_the_cause(tmp_path):
    (tmp_path / "mine.py").write_text(
        HEADER + "    question = await teacher.ask([{'role': 'user', 'content': 'Ask.'}])\n"
        "    yield Candidate('a', question, 'I could not say.')\n"
    )
    scripted = ScriptedJob(tmp_path, lambda r: None if r.schema else Reply("Who rang", "length"))
    [shortfall] = scripted.generate(cast={"top": 1}, recipes={"own": OWN}).shortfalls
    assert "an unusable reply to a request of its own (truncated 1)" in shortfall.cause
