"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from docs.make_reference import generated_files
from rolecast.jobs import generate, load_job
from rolecast.jobs.cli import app
from rolecast.schemas import TABLES
from rolecast.schemas.column_meanings import COLUMN_MEANINGS
from tests.support.fake_provider import FakeProvider
from tests.support.generation import PLAY
from tests.support.tiny_model import save_tiny_model

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = {path.name: path for path in [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]}
MAX_WORDS = 20_000
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
REQUIRED_KEYS = {"output": "out", "sources": "[play.txt]", "teacher": "{model: fake}"}


def read_page(page):
    return PAGES[page].read_text(encoding="utf-8")


def code_blocks(page, language):
    return [code for name, code in CODE_BLOCK.findall(read_page(page)) if name == language]


def pages_with(language):
    return [page for page in PAGES if code_blocks(page, language)]


def commands(page):
    """Return the arguments of each `rolecast` line in the page's shell blocks."""
    lines = "".join(code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rolecast ")]


def run_command(arguments, stdin=None):
    result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_python_blocks(page):
    """Run the page's Python blocks in order, and return the names that they define."""
    names = {}
    for code in code_blocks(page, "python"):
        exec(code, names)
    return names


def prose(path):
    return CODE_BLOCK.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    titles = [re.sub(r"\]\(.*?\)", "", heading) for heading in headings]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def previewed_project(tmp_path_factory, provider):
    """A folder in which "Getting started" has been followed up to `rolecast run`."""
    folder = tmp_path_factory.mktemp("getting-started")
    (folder / "my_play.txt").write_text(PLAY)
    job = yaml.safe_load(code_blocks("getting-started.md", "yaml")[0])
    job["teacher"]["base_url"] = provider.url
    del job["teacher"]["api_key_env"]
    job["workers"] = 1
    # The other two recipes make single exchanges, so the examples' counts are known.
    del job["recipes"]["scenes"], job["recipes"]["chats"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("ROLECAST_EXECUTOR", "inline")
        monkeypatch.chdir(folder)
        for arguments in commands("getting-started.md"):
            if arguments[0] == "run":
                break
            run_command(arguments)
            if arguments[0] == "init":
                assert load_job("job.yaml").output == str(Path.cwd() / job["output"])
                Path("job.yaml").write_text(yaml.safe_dump(job))
    return folder


@pytest.fixture
def project(previewed_project, tmp_path, monkeypatch):
    """A copy of the previewed project, as the working directory."""
    folder = shutil.copytree(previewed_project, tmp_path / "project")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_every_yaml_block_is_a_job_or_a_fragment_of_one(page, tmp_path):
    for block in code_blocks(page, "yaml"):
        given = yaml.safe_load(block)
        missing = [f"{key}: {value}\n" for key, value in REQUIRED_KEYS.items() if key not in given]
        (tmp_path / "job.yaml").write_text(block + "".join(missing), encoding="utf-8")
        assert load_job(tmp_path / "job.yaml").recipes.chosen()


def test_every_job_file_loads():
    for path in [*ROOT.glob("docs/**/*.yaml"), *ROOT.glob("jobs/*/*.yaml")]:
        assert load_job(path).recipes.chosen()


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_line_parses(page):
    group = typer.main.get_command(app)
    for name, *arguments in commands(page):
        group.commands[name].make_context(name, arguments)


def test_every_page_with_python_has_a_test_that_runs_it():
    tested = {"export.md", "extending.md", "output.md", "python.md", "training.md"}
    assert set(pages_with("python")) == tested


@pytest.mark.slow
def test_getting_started_leads_to_a_preview_and_a_report(project):
    assert (project / "runs/my_play/preview/samples").is_dir()
    assert "Tex" in (project / "runs/my_play/report.html").read_text(encoding="utf-8")


def test_the_python_api_example_generates(project):
    summary = run_python_blocks("python.md")["summary"]
    assert summary.by_recipe == {"role_gpt": 150, "context_instruct": 60}


def test_the_polars_queries_read_the_tables(project):
    generate("job.yaml")
    names = run_python_blocks("output.md")
    assert names["counts"]["len"].sum() == len(names["exchanges"]) == 180
    assert len(names["prompts"]) > 0
    assert set(names["sources"]["file"]) == {"my_play.txt"}
    assert {"profile", "role_gpt", "context_instruct"} <= set(names["costs"]["recipe"])


@pytest.mark.slow
def test_the_export_loads_as_a_data_set(project, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", project / "cache")
    generate("job.yaml")
    run_command(commands("export.md")[0])
    data = run_python_blocks("export.md")["data"]
    assert len(data["train"]) + len(data["test"]) == 180


def test_the_custom_recipe_and_filter_work(project):
    (project / "mine.py").write_text(code_blocks("extending.md", "python")[0])
    job = yaml.safe_load(Path("job.yaml").read_text())
    job |= yaml.safe_load(code_blocks("extending.md", "yaml")[0])
    Path("job.yaml").write_text(yaml.safe_dump(job))
    summary = generate("job.yaml")
    assert (summary.by_recipe, summary.rejects) == ({"toasts": 6}, {"gloomy": 9})


def test_the_recipes_with_traits_work(project):
    (project / "mine.py").write_text(code_blocks("extending.md", "python")[1])
    job = yaml.safe_load(Path("job.yaml").read_text())
    job |= yaml.safe_load(code_blocks("extending.md", "yaml")[1])
    Path("job.yaml").write_text(yaml.safe_dump(job))
    assert generate("job.yaml").by_recipe == {"riddles": 12, "recall": 3}


def test_getting_started_ends_in_a_chat_with_a_student_that_peft_loads(project, ray_cluster):
    save_tiny_model(project / "tiny")
    job = yaml.safe_load(Path("job.yaml").read_text())
    job["recipes"] = {"role_gpt": {"samples": 8}}
    job["splits"] = {"test": 0.3}
    job["students"]["small"] = {"model": "./tiny", "epochs": 1}
    job["judge"] = {"questions": 2, "checks": 1, "sampling": {"max_tokens": 4}}
    Path("job.yaml").write_text(yaml.safe_dump(job))
    run, chat = commands("getting-started.md")[-2:]
    assert "Report:" in run_command(run)
    assert run_command(chat, stdin="Howdy.\n").strip()
    assert run_python_blocks("training.md")["model"].peft_config


@pytest.mark.parametrize("page", PAGES)
def test_links_and_their_anchors_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(PAGES[page])):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_source_files_that_a_page_names_exist(page):
    paths = re.findall(
        r"`((?:actors|cluster|engine|jobs|schemas|tests)/[\w./-]*)`", read_page(page)
    )
    assert paths
    assert [path for path in paths if not (DOCS.parent / path).exists()] == []


def test_the_readme_links_to_every_page():
    for path in DOCS.glob("*.md"):
        assert f"(docs/{path.name})" in read_page("README.md")


def test_the_manual_stays_within_its_word_limit():
    manual = {"README.md", *(path.name for path in DOCS.glob("*.md"))} - {"reference.md"}
    assert sum(len(read_page(page).split()) for page in manual) <= MAX_WORDS


def test_the_generated_files_are_current():
    for name, text in generated_files().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "run `make reference`"


def test_every_key_flag_and_column_has_a_description():
    rows = generated_files()["reference.md"].splitlines()
    assert [row for row in rows if row.endswith("|  |")] == []
    for table, schema in TABLES.items():
        assert list(COLUMN_MEANINGS[table]) == schema.names
