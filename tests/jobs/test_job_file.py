"""Reading a job file, overriding its keys, and writing one with `init`."""

import pytest

from rolecast.jobs import init, load_job
from rolecast.schemas import BadInput
from tests.support.command_line import refusal, rolecast
from tests.support.generation import PLAY

JOB = "output: out\nsources: [play.txt]\nteacher:\n  model: m\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + "  temprature: 1\n", r"job\.yaml:5: teacher: unknown key 'temprature'"),
        (JOB + "recipes:\n  role_gtp: {}\n", r":6: recipes: .*did you mean 'role_gpt'"),
        (JOB + "splits: {test: 2}\n", r":5: splits\.test: .*less than or equal to 1"),
        (JOB + "recipes:\n  profile: {use: a.py:b}\n", r":5: recipes: .*rename the recipe"),
        (JOB + "cast:\n  characters: {Al: {language: English}}\n", r":6: .*Al's .*write a code"),
        (JOB + "output: again\n", r":5: .*'output' is given twice"),
        (JOB + "\tseed: 1\n", r":5: not valid YAML"),
        ("output: out\nsources: [a]\n", "add the key 'teacher'"),
        (JOB.replace("\n  model: m", " m"), "teacher: expected keys and values"),
        ("", "needs the keys output, sources and teacher"),
        ("\x00\x01", "not a YAML job file"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(BadInput, match=message):
        load_job(tmp_path / "job.yaml")


def test_a_key_pasted_in_place_of_its_name_is_not_shown(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB + "  api_key_env: sk-abc123secret\n")
    with pytest.raises(BadInput, match="name of an environment variable") as caught:
        load_job(tmp_path / "job.yaml")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_job_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = JOB + "cast:\n  characters:\n    No: {description: Très chic}\n"
    (tmp_path / "job.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    job = load_job(tmp_path / "job.yaml")
    assert job.cast.characters["No"].description == "Très chic"
    assert job.output == str(tmp_path / "out")


def test_an_override_changes_one_key_and_leaves_the_defaults_beside_it(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    job = load_job(tmp_path / "job.yaml", ["recipes.chats.samples=7", "sources.0=b.txt"])
    assert {name: options.samples for name, options in job.recipes.chosen().items()} == {
        "scenes": 300,
        "chats": 7,
    }
    assert job.sources[0].path == str(tmp_path / "b.txt")


def test_init_writes_a_job_that_loads_and_never_replaces_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a: {{b}} #.txt").write_text(PLAY)
    path = init(["a: {{b}} #.txt"], "jobs/mine.yaml")
    assert load_job(path).sources[0].path == str(tmp_path / "jobs/../a: {{b}} #.txt")
    with pytest.raises(BadInput, match="exists already"):
        init(["a: {{b}} #.txt"], "jobs/mine.yaml")


def test_a_job_file_pasted_from_a_page_is_read_or_explained(tmp_path):
    path = tmp_path / "pasted.yaml"
    path.write_text("output:\xa0a\xa0b\nsources: [x]\nteacher:\n\xa0\xa0model:\xa0m\n", "utf-8")
    assert load_job(path).output == str(tmp_path / "a\xa0b")
    hints = {"teacher:\n\tmodel: m": "with spaces", "```yaml\n": "code fence"}
    for text, hint in hints.items():
        path.write_text(text)
        with pytest.raises(BadInput, match=hint):
            load_job(path)


def test_text_stays_as_it_was_typed_and_other_values_keep_their_types(tmp_path):
    (tmp_path / "job.yaml").write_text(
        "output: 1.10\nsources: [{path: a, work: 2024-13-45}]\nseed: 0x10\nexclude: [0123]\n"
        "teacher: {model: m, extra_body: {a: 007, b: no}}\n"
        "cast:\n  names: [No]\n  characters:\n"
        "    Bond: {aliases: [007, Null, 1:30], language: no, machine: no, description: null}\n"
    )
    job = load_job(tmp_path / "job.yaml", ["cast.characters.Bond.catchphrases=[Yes]"])
    bond = job.cast.characters["Bond"]
    assert (bond.aliases, bond.catchphrases) == (["007", "Null", "1:30"], ["Yes"])
    assert (bond.language, bond.machine, bond.description) == ("no", False, None)
    assert (job.cast.names, job.exclude, job.sources[0].work) == (["No"], ["0123"], "2024-13-45")
    assert (job.output, job.seed) == (str(tmp_path / "1.10"), 16)
    assert job.teacher.extra_body == {"a": 7, "b": False}


def nine_times_each(opening, closing):
    """Ten levels, each of which holds the one before nine times."""
    levels = [f"l{n}: &l{n} {opening}{f'*l{n - 1}, ' * 9}{closing}\n" for n in range(1, 10)]
    return "l0: &l0 {a: b}\n" + "".join(levels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: !!bool x\n", "job.yaml:5: seed: Input should be a valid integer"),
        ("seed: !!timestamp x\n", "job.yaml:5: seed: Input should be a valid integer"),
        ("seed: !!map x\n", "job.yaml:5: not valid YAML"),
        ('prompts: "a\\0b"\n', "job.yaml:5: prompts: the path holds a NUL"),
        (nine_times_each("[", "]"), "aliases repeat more than the limit of 5,000,000"),
        (nine_times_each("{<<: [", "]}"), "aliases repeat more than the limit of 5,000,000"),
        ("cast: &c {a: *c}\n", "job.yaml:5: this alias is inside its own anchor"),
        (f"cast: {'[' * 5000}{']' * 5000}\n", "job.yaml:5: it is nested deeper than the limit"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "deeper"),
    ],
    ids=["bool", "date", "map", "nul", "aliases", "merges", "cycle", "deep", "deep by aliases"],
)
def test_odd_yaml_gets_one_message(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(JOB + text)
    assert message in refusal("plan", tmp_path / "job.yaml")


def test_a_name_that_begins_with_a_tilde_is_an_ordinary_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "~x.txt: no such file" in refusal("cast", "~x.txt")
    (tmp_path / "~x.txt").write_text(PLAY)
    assert rolecast("init", "~x.txt").code == 0
    assert rolecast("cast", "job.yaml").code == 0


def test_facts_without_a_cast_are_refused_and_not_ignored():
    with pytest.raises(BadInput, match="'facts' need a cast"):
        load_job({"output": "out", "datasets": ["rows.jsonl"], "facts": ["The well is dry."]})
