"""Which samples go into which of RoleBench's files. The importer's tests make the round trip."""

import json

from rolecast.engine.recipes.catalog import traits_metadata
from rolecast.engine.recipes.interface import Traits
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import export
from tests.support.tables import publish_table
from tests.support.training import sample


def field_of_rows(path, field):
    return [json.loads(line)[field] for line in path.read_text().splitlines()]


def test_a_recipes_score_chooses_its_files(make_job, tmp_path):
    recipes = ["role_gpt", "context_instruct", "riddles", "recall", "script", "undeclared"]
    samples = [sample("Ada", number, recipe=recipe) for number, recipe in enumerate(recipes)]
    job = make_job(samples)
    metadata = traits_metadata({"riddles": Traits(score="cus"), "recall": Traits(score="spe")})
    publish_table(Output.at(job.output), "samples", [to_arrow("samples", samples)], metadata)

    exported = export(job, "rolebench", tmp_path / "x")
    benchmark = tmp_path / "x/rolebench-eng/instruction-generalization"
    instructions = tmp_path / "x/instructions-eng"
    general = ["0: well?", "2: well?"]
    assert field_of_rows(benchmark / "general/train.jsonl", "question") == general
    assert field_of_rows(instructions / "instructions-general.jsonl", "instruction") == general
    specific = ["1: well?", "3: well?"]
    assert field_of_rows(benchmark / "role_specific/train.jsonl", "question") == specific
    assert field_of_rows(instructions / "role-specific-Ada.jsonl", "instruction") == specific
    assert exported.left_out == {
        f"samples of `{recipe}`, which is neither of RoleBench's two recipes": 1
        for recipe in ("script", "undeclared")
    }
