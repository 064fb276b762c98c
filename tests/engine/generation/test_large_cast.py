"""What each of a large cast's shards carries, and the rows of many files that are read at once."""

import pickle

import pytest

from rolecast.engine.generation import parts
from rolecast.engine.templates import Prompts
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob

FEW = {"role_gpt": {"samples": 4, "references": 1}, "context_instruct": {"samples": 2}}
SHARED_REPLY = "Every one of us would answer that in the very same words."


def test_the_tables_do_not_depend_on_how_many_files_are_read_at_once(tmp_path, monkeypatch):
    def respond(request):
        return (
            SHARED_REPLY
            if request.schema is None and len(request.messages[-1]["content"]) % 2
            else None
        )

    together = ScriptedJob(tmp_path / "together", respond)
    assert together.generate(recipes=FEW).rejects["shared_reply"]
    monkeypatch.setattr(parts, "_BYTES_PER_READ", 1)
    apart = ScriptedJob(tmp_path / "apart", respond)
    apart.generate(recipes=FEW)
    for table in ("samples", "rejects"):
        assert apart.table(table).equals(together.table(table))


def test_the_templates_do_not_travel_with_each_shard(tmp_path):
    job = ScriptedJob(tmp_path)
    job.load()
    sent = pickle.dumps(Prompts.load(job.output, for_samples=True))
    assert len(sent) < 2000
    assert pickle.loads(sent).text("players", "en") == Prompts.load().text("players", "en")


def test_a_mistake_in_an_edited_pin_is_named_when_the_templates_are_loaded(tmp_path):
    job = ScriptedJob(tmp_path)
    job.load()
    Prompts.load(job.output)
    (job.output.pins / "prompts" / "profile.en.jinja").write_text("\n{% if %}")
    with pytest.raises(BadInput, match=r"profile\.en\.jinja:2"):
        Prompts.load(job.output)
