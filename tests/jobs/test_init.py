import pytest

from rolecast.engine.cast.roster import build_roster
from rolecast.engine.sources.read import read_sources
from rolecast.jobs import init, load_job
from tests.support.generation import ScriptedJob


def samples_of(recipes):
    return {name: options.samples for name, options in recipes.chosen().items()}


def test_a_large_source_gets_a_small_cast_and_the_way_to_widen_it(tmp_path):
    rows = [f"Sailor {name},Heave away {n}." for n in range(40) for name in "ABCDEFGHIJKL"]
    rows.insert(0, "Sailor L,All hands on deck.")
    (tmp_path / "crew.csv").write_text("\n".join(["speaker,text", *rows]))
    path = init([tmp_path / "crew.csv"], tmp_path / "job.yaml")
    job = load_job(path)
    chosen = build_roster(read_sources(job.sources, job.folder), job.cast).chosen
    assert [character.name[-1] for character in chosen] == list("LABCD")
    assert '# 5 characters: "Sailor L", "Sailor A"' in path.read_text()
    assert "delete it to cast all 12" in path.read_text()


@pytest.mark.parametrize(("speeches", "chats"), [(30, 5), (120, 10), (600, 20)])
def test_a_script_gets_its_scenes_and_chats_in_proportion_to_them(tmp_path, speeches, chats):
    rows = [f"{name},Heave away {n}." for n in range(speeches) for name in ("Edda", "Piet")]
    (tmp_path / "crew.csv").write_text("\n".join(["speaker,text", *rows]))
    recipes = load_job(init([tmp_path / "crew.csv"], tmp_path / "job.yaml")).recipes
    assert samples_of(recipes) == {"scenes": 300, "chats": chats}


@pytest.mark.parametrize(("model", "chats"), [("org/teller-3B", 5), ("org/teller-32B", 20)])
def test_a_small_teacher_writes_few_chats(tmp_path, model, chats):
    rows = [f"{name},Heave away {n}." for n in range(600) for name in ("Edda", "Piet")]
    (tmp_path / "crew.csv").write_text("\n".join(["speaker,text", *rows]))
    job = load_job(init([tmp_path / "crew.csv"], tmp_path / "job.yaml", local_teacher=model))
    assert (job.teacher.kind, job.teacher.model) == ("local", model)
    assert job.recipes.chats.samples == chats


@pytest.mark.parametrize(
    ("keys", "added"),
    [
        ({}, {}),
        ({"students": {"small": {"model": "any", "recipes": ["role_gpt"]}}}, {"role_gpt": 40}),
        (
            {"cast": {"characters": {"Ada": {"description": "You keep the gate."}}}},
            {"role_gpt": 40, "context_instruct": 20},
        ),
        (
            {"cast": {"characters": {"Tex": {"language": "zh"}}}},
            {"role_gpt": 40, "context_instruct": 20},
        ),
    ],
)
def test_a_script_without_recipes_gets_scenes_and_chats(tmp_path, keys, added):
    job = ScriptedJob(tmp_path)
    job.load(recipes=None, **keys)
    assert samples_of(job.replay().inputs.job.recipes) == {"scenes": 300, "chats": 5} | added


@pytest.mark.parametrize(
    ("opening", "work"),
    [
        ("# The Last Ferry -- chapter 1", "The Last Ferry"),
        ("# The script of the game goes in this file.", "Ferry"),
        ('define config.name = "Low Water"', "Low Water"),
    ],
)
def test_a_game_is_not_named_after_its_game_folder(tmp_path, opening, work):
    folder = tmp_path / "Ferry" / "game"
    folder.mkdir(parents=True)
    script = 'define e = Character("Edda")\nlabel start:\n    e "Heave away."\n'
    (folder / "script.rpy").write_text(f"{opening}\n{script}")
    job = load_job(init([folder], tmp_path / "job.yaml"))
    assert {line.work for line in read_sources(job.sources, job.folder).lines} == {work}
