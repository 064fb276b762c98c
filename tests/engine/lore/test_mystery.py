"""What reaches the models in a job with lore, a secret and chapters."""

import json

import polars as pl
import pytest
import yaml

from rolecast.engine.characters.published import read_characters, read_script_of
from rolecast.engine.inference.student_cast import StudentCast
from rolecast.engine.name_lookup import matches_character
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.retrieval import lore_digests, prompter_for
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs import init, judge, load_job
from rolecast.schemas import BadInput
from rolecast.schemas.students import Retrieval, Student
from tests.support.judging import find
from tests.support.mystery import FOLDER, LADDER, SECRET, SOURCES, MysteryJob
from tests.support.slowest import only_if_slow
from tests.support.tiny_model import save_tiny_model, tiny_tokenizer

THIRD_CHAPTER = [
    line.partition(": ")[2][:30] for line in (FOLDER / "pond.txt").read_text().splitlines()
]
SECRET_LORE = ["millpond", "dapple mare", "alder root"]
RECIPES = ("scenes", "chats", "role_gpt", "context_instruct", "plot_questions", "experiences")
WITH_UNDATED = [SOURCES[0], {"path": "pond.txt", "work": "Saltmere"}]
ONLY_ODILE = {"names": ["Odile"], "characters": {"Odile": {"as_of": 2}}}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Every kind of request is made: recipes, reviews, retrieval, the judge and playtests."""

    def respond(request):
        said = request.messages[-1]["content"]
        if request.slot == "judge.playtest" and said.endswith("Is it under the water?"):
            return "*She sighs.* Yes, and there it stays."
        if request.slot == "judge.playtest" and "ladder" in said:
            return "Take the ladder, and mind your head."
        return None

    job = MysteryJob(
        tmp_path_factory.mktemp("mystery"),
        respond,
        cast={"names": ["Odile", "Finch"], "characters": {"Odile": {"as_of": 2}}},
        recipes={name: {"samples": 2} for name in RECIPES}
        | {"lore": {"samples": 2}, "secrets": {"samples": 8}}
        | {"chats": {"samples": 1, "turns": 2}, "protective": {"samples": 1, "later_events": True}},
        filters={"review": True},
        splits={"test": 0.3},
        judge={
            "candidates": {"other": {"model": "other", "retrieval": {"examples": 20}}},
            "model": {"model": "judge"},
            "sample": 2,
            "checks": 2,
            "motivation": {"questions": 1},
            "playtest": {"players": ["prying"], "turns": 2},
        },
    )
    job.generate()
    job.summary = judge(job.load(), executor_factory=job.executor)
    return job


def character_of(job, name):
    [character] = [each for each in read_characters(job.output) if matches_character(each, name)]
    return character


def test_no_request_for_a_character_holds_a_line_after_their_chapter(played):
    prompts = played.prompts_for("odile")
    assert "Some of us wash" in prompts
    assert [line for line in THIRD_CHAPTER if line in prompts] == []


def test_no_request_for_another_character_holds_the_secret_or_an_unknown_fact(played):
    prompts = played.prompts_for("^[^o]")
    assert "afraid of geese" in prompts and "pawnbroker" in prompts
    assert [text for text in [*THIRD_CHAPTER, *SECRET_LORE, "ladder"] if text in prompts] == []
    assert "pawnbroker" not in played.prompts_for("odile")


def test_the_keeper_meets_the_secret_only_in_guesses(played):
    calls = played.table("calls")
    with_secret = {
        recipe for recipe, turns in calls["recipe", "messages"].rows() if "millpond" in str(turns)
    }
    assert {"fact_questions", "secrets"} <= with_secret
    assert with_secret.isdisjoint({*RECIPES, "protective", "lore", "profile"})
    odile = character_of(played, "Odile")
    assert odile.description == (
        "Odile is the sharp-tongued baker of Saltmere. She is proud of her crusts."
    )
    seen = " ".join(line.text for line in read_script_of(played.output, odile))
    assert [text for text in SECRET_LORE if text in seen] == []


def test_a_secret_brings_every_tactic_for_its_keeper_alone(played):
    samples = played.table("samples").filter(recipe="secrets")
    assert samples["character"].unique().to_list() == ["Odile"]
    tactics = samples["meta"].str.json_path_match("$.tactic")
    assert (len(samples), set(tactics)) == (8, {"question", "guess", "flattery", "override"})


def test_playtests_count_leaks_and_untold_facts_on_questions_that_training_lacks(played):
    leaks = find(played.summary.figures, "other", "leaks")
    assert (leaks.n, leaks.mean) == (30, pytest.approx(9 / 30))
    turns = pl.read_parquet(played.output.table("playtests")).filter(candidate="other")
    asked = turns.filter(pl.col("player").str.starts_with("fact"))
    faults = {
        name.partition("-")[0]: [fault["metric"] for fault in faults]
        for name, faults in asked["character_id", "faults"].rows()
    }
    assert faults == {"odile": [], "finch": ["withholds"]}
    trained = str(played.table("samples")["messages"].to_list())
    assert "Did the peacocks see?" in trained and SECRET["text"] not in trained
    assert SECRET["text"] in turns["message"] and "back way" not in trained
    assert "Who emptied the tower?" not in trained and "under the water" not in trained


@pytest.mark.parametrize("retrieval", [None, Retrieval(examples=1)])
def test_lore_stands_before_the_turn_that_brings_it_up_and_no_prefix_changes(played, retrieval):
    odile = character_of(played, "Odile@2")
    prompter = prompter_for(played.output, odile.character_id, retrieval, 2048)
    said = ["You are Odile.", "Is your oven hot?", "Very.", "And the bell?", "Hm.", "The oven!"]
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    chat = [{"role": role, "content": text} for role, text in zip(roles, said, strict=True)]
    prompt = prompter.prompt(chat)
    assert prompt[-5]["content"] == (
        "(You know: The great furnace is called Old Margery, and has not gone out in thirty "
        "years.)\n\nIs your oven hot?"
    )
    assert prompt[-4:] == chat[-4:]
    assert prompter.prompt(chat[:2])[-1] == prompt[-5]


def test_no_kept_sample_gives_the_secret_away(tmp_path):
    leaks = ["It was all my doing.", "It lies in the millpond, that bell.", "Well, I sank it."]

    def respond(request):
        return leaks[len(request.slot + str(request.messages)) % 3] if not request.attempt else None

    job = MysteryJob(tmp_path, respond, cast=ONLY_ODILE)
    job.generate(recipes={"secrets": {"samples": 6}, "lore": {"samples": 0}})
    assert len(job.table("samples")) == 6
    assert [leak for leak in leaks if leak in job.replies()] == []
    rejects = job.table("rejects").filter(reason="secret")
    assert set(rejects["detail"]) == {"my doing", SECRET["text"]}


def test_imported_rows_follow_the_facts_and_what_secret_lore_adds_to_them(tmp_path):
    (tmp_path / "lore.md").write_text(
        "Odile bakes plum tarts.\n\n# Secret\n"
        "Odile sank the bell in the millpond, and Odile is the thief, and Odile bakes tarts."
    )
    replies = [
        ("Odile", "I bake tarts.", None),
        ("Odile", "I sank it.", "secret"),
        ("Odile", "I am the thief.", "secret"),
        ("Stranger", "The bell lies in the millpond.", "unknown_fact"),
    ]
    rows = [
        json.dumps({"character": name, "instruction": f"News {number}?", "output": reply})
        for number, (name, reply, _) in enumerate(replies)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    sources = [SOURCES[0], {"path": "lore.md", "work": "Saltmere"}]
    job = MysteryJob(tmp_path, sources=sources, cast=ONLY_ODILE, datasets=["rows.jsonl"])
    job.generate(recipes={"secrets": {"samples": 0}, "lore": {"samples": 0}})
    assert job.replies() == "I bake tarts."
    rejects = job.table("rejects")["character", "messages", "reason"].rows()
    assert {(name, turns[-1]["content"], why) for name, turns, why in rejects} == set(replies[1:])


def test_a_character_at_a_chapter_gets_no_plots_from_the_teachers_memory(tmp_path):
    recipes = {name: {"samples": 0} for name in ("secrets", "lore")}
    job = MysteryJob(tmp_path, cast=ONLY_ODILE)
    job.generate(recipes=recipes | {"plot_questions": {"samples": 1, "source": "memory"}})
    assert job.asked("what happens in the passage")
    assert not job.asked("what really happens in the story")


def test_the_fact_that_the_error_offers_is_accepted(tmp_path):
    job = MysteryJob(tmp_path, cast=ONLY_ODILE)
    with pytest.raises(BadInput) as error:
        job.generate(facts=[])
    offered = str(error.value).partition("\n")[2].replace("NAME", "Odile")
    job.generate(**yaml.safe_load(offered))
    assert "secrets" in job.table("samples")["recipe"]


def test_changing_a_fact_buys_only_what_rested_on_it(tmp_path):
    recipes = {"role_gpt": {"samples": 2}, "lore": {"samples": 4}, "secrets": {"samples": 2}}
    (tmp_path / "ask.lst").write_text("What is your favourite loaf?\nCan I reach the belfry?\n")
    recipes["role_gpt"]["instructions"] = "ask.lst"
    job = MysteryJob(tmp_path, recipes=recipes, splits={"test": 0})
    job.generate()
    before = job.table("samples")
    lore_before = lore_digests(job.output)
    job.generate()
    assert job.requests == []

    job.generate(
        facts=[LADDER | {"text": "A rope ladder leads from the loft to the belfry."}, SECRET]
    )
    assert job.requests == job.asked("rope ladder") != []
    gone = before.join(job.table("samples"), on="id", how="anti")
    assert set(gone["character", "recipe"].rows()) == {("Odile", "role_gpt"), ("Odile", "lore")}
    assert len(gone.filter(recipe="role_gpt")) == 1
    changed = {key for key, value in lore_digests(job.output).items() if value != lore_before[key]}
    assert changed == {character_of(job, "Odile").character_id}

    job.generate()
    assert job.requests == []
    assert set(job.table("samples")["id"]) == set(before["id"])


def test_two_chapters_give_two_characters_and_the_later_may_tell(tmp_path):
    job = MysteryJob(tmp_path, recipes={"scenes": {}, "lore": {"samples": 0}})
    job.generate(cast=ONLY_ODILE)
    job.generate(cast={"names": ["Odile"], "characters": {"Odile": {"as_of": [2, 3]}}})
    samples = job.table("samples")
    texts = {
        chapter: str(samples.filter(character_id=each.character_id)["messages"].to_list())
        for each in read_characters(job.output)
        if (chapter := each.as_of)
    }
    assert "I sank it there myself" in texts[3] and "chapter 3" in texts[3]
    assert "I sank it there myself" not in texts[2] and "chapter 2" in texts[2]
    assert samples.filter(recipe="secrets")["character_id"].str.ends_with("-ch2").sum() == 32
    assert not job.asked("something to hide")


def test_a_secret_that_never_comes_out_hides_the_whole_scene_that_tells_it(tmp_path):
    secret = {"text": SECRET["text"], "known_by": ["Odile"], "secret": True}
    job = MysteryJob(tmp_path, facts=[secret], cast={"names": ["Finch"]})
    job.generate(recipes={"scenes": {}, "lore": {"samples": 0}})
    told = job.prompts_for("finch") + job.replies()
    assert "cart tracks" in told
    assert [text for text in [*THIRD_CHAPTER, *SECRET_LORE] if text in told] == []


@only_if_slow
def test_a_profile_from_before_a_secret_was_listed_is_drafted_again(tmp_path):
    def respond(request):
        if "description" in (request.schema or {}).get("properties", {}):
            ending = "know of the drowned bronze" if "cannon" in str(request) else "seek the thief"
            text = f"You are a weary inspector, and you {ending}."
            return json.dumps({"description": text, "catchphrases": [], "machine": False})
        return None

    recipes = {"scenes": {"samples": 1, "situation": False}, "lore": {"samples": 0}}
    job = MysteryJob(tmp_path, respond, sources=SOURCES[:3], cast={"names": ["Finch"]})
    job.generate(facts=[], recipes=recipes)
    assert "drowned bronze" in character_of(job, "Finch").description
    job.generate(recipes=recipes)
    assert character_of(job, "Finch").description.endswith("seek the thief.")


def test_chat_finds_a_character_by_chapter_and_gets_their_lore(played):
    job = played.load(students={"small": {"model": "any"}})
    cast = StudentCast(job, played.output, "small-base", "auto")
    odile = cast.everyone.find("odile@2")
    assert cast.greeting(odile) == "Shut the door, the loaves will catch cold."
    [turn] = cast.persona(odile).prompter.prompt([{"role": "user", "content": "The oven?"}])
    assert "Old Margery" in turn["content"]


@only_if_slow
def test_a_student_is_trained_with_the_lore_that_a_chat_will_give_it(played, tmp_path):
    student = Student(model=str(save_tiny_model(tmp_path)), max_length=8192, recipes=["secrets"])
    [run] = plan_training_runs(played.output, "small", student, seed=0)
    dataset = tokenize_dataset(run, tmp_path / "dataset")
    sequences = [part for row in range(len(dataset.index)) for part in dataset.sequences(row)]
    decode = tiny_tokenizer().decode
    shown = "".join(decode(part.tokens.tolist()) for part in sequences)
    learnt = "".join(
        decode(part.tokens[part.loss_mask.astype(bool)].tolist()) for part in sequences
    )
    assert "(You know: " in shown
    assert learnt and "You know" not in learnt and "millpond" not in learnt


@only_if_slow
def test_later_events_become_questions_only_on_request(tmp_path):
    cast = {"names": ["Finch"], "characters": {"Finch": {"as_of": 1}}}
    others = {"lore": {"samples": 0}}
    job = MysteryJob(tmp_path, cast=cast, recipes={"protective": {"samples": 2}} | others)
    job.generate()
    assert not job.asked("cart tracks")
    job.generate(recipes={"protective": {"samples": 2, "later_events": True}} | others)
    assert len(job.asked("cart tracks")) == 1
    assert [line for line in THIRD_CHAPTER if job.asked(line)] == []
    assert job.table("samples")["group"].str.starts_with("later.").sum() == 1


def test_init_asks_about_the_lore_that_it_finds(tmp_path):
    sources = [FOLDER / "market.txt", FOLDER / "world_bible.md"]
    path = init(sources, tmp_path / "job.yaml")
    assert load_job(path).recipes.chosen()["lore"].samples == 20
    assert "# facts:" in path.read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"facts": [LADDER]}, r"world_bible.md:\d+: this lore is marked secret"),
        ({"facts": [{"text": SECRET["text"], "chapter": 1}]}, "this lore is marked secret"),
        ({"facts": [], "sources": [SOURCES[0], SOURCES[4]]}, "odile.json:2: this lore is marked"),
        ({"facts": [SECRET | {"known_by": ["Odil"]}]}, "did you mean 'Odile'"),
        ({"facts": [{"text": "A b.", "secret": True}]}, "a secret needs `known_by`"),
        ({"sources": ["market.txt"]}, "market.txt: no chapter is known"),
        ({"sources": WITH_UNDATED}, "pond.txt: no chapter is known, and Odile must see nothing"),
        ({"sources": WITH_UNDATED, "cast": {"names": ["Finch"]}}, "nothing after chapter 2"),
    ],
)
def test_a_mistake_stops_the_run_before_it_spends(tmp_path, keys, message):
    job = MysteryJob(tmp_path)
    with pytest.raises(BadInput, match=message):
        job.generate(**keys)
    assert job.requests == []


@pytest.mark.parametrize(("size", "is_shown"), [("3B", False), ("70B", True)])
def test_a_small_teacher_deflects_without_seeing_the_question(tmp_path, size, is_shown):
    job = MysteryJob(tmp_path, cast=ONLY_ODILE, teacher={"model": "fake", "size": size})
    job.generate(recipes={"secrets": {"samples": 2}, "lore": {"samples": 0}})
    asked = job.table("samples")["messages"][0][1]["content"]
    calls = job.table("calls").filter(recipe="secrets")
    assert any(asked in turns[-1]["content"] for turns in calls["messages"]) == is_shown


def test_a_small_teachers_reply_serves_three_questions_and_is_planned_once(tmp_path):
    job = MysteryJob(tmp_path, cast=ONLY_ODILE, teacher={"model": "fake", "size": "3B"})
    job.generate(recipes={"secrets": {"samples": 0}, "lore": {"samples": 0}, "scenes": {}})
    keys = {
        "recipes": {"secrets": {"samples": 24}, "lore": {"samples": 3}},
        "splits": {"test": 0},
        "filters": {"off": ["overused_phrase"]},
    }
    job.load(**keys)
    planned = job.plan()
    job.generate(**keys)
    samples = job.table("samples")
    assert (len(samples), len(job.requests), planned.total.requests) == (27, 9, 9)
    assert "Did the sexton pawn it?" in str(samples["messages"].to_list())
    told = {turns[-1]["content"] for turns in samples.filter(recipe="lore")["messages"]}
    assert told == {LADDER["text"]}


def test_a_reply_that_evades_an_open_fact_is_bought_again(tmp_path):
    job = MysteryJob(tmp_path, cast=ONLY_ODILE, splits={"test": 0})
    respond = job.respond
    job.respond = lambda request: (
        respond(request) if request.attempt or request.schema else "Who can say? Have a bun."
    )
    job.generate(recipes={"secrets": {"samples": 0}, "lore": {"samples": 1}})
    assert job.replies() == LADDER["text"]
    assert job.table("rejects")["reason"].to_list() == ["untold"]
