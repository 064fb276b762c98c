"""Jobs that are made in Python, with recipes and filters that are functions."""

import pickle
import re
import sys
import threading
from pathlib import Path
from types import ModuleType

import pytest

from rolecast.engine.plugins import portable, source_digest
from rolecast.jobs import generate, load_job, submit
from rolecast.schemas import BadInput
from tests.support.fake_provider import FakeProvider
from tests.support.generation import write_job

CELL = """
from rolecast.engine.recipes.interface import Candidate, Traits
from rolecast.schemas import Rejection

OCCASIONS = ["a wedding", "a funeral", "the harvest", "a new ship"]
GLOOMY = {"funeral", "wake"}

def prompt(role, question):
    return [{"role": "user", "content": f"You are {role.character.name}. {question}"}]

@Traits(score="cus")
async def toasts(role, options, teacher):
    for occasion in OCCASIONS:
        question = f"Raise a toast to {occasion}."
        async def answer(attempt, question=question):
            return await teacher.ask(prompt(role, question), attempt=attempt)
        yield Candidate(occasion, question, answer)

def no_funerals(draft):
    return Rejection("gloomy") if any(word in draft.question for word in GLOOMY) else None
"""


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as running:
        yield running


@pytest.fixture
def notebook(monkeypatch):
    """Returns a function that runs a cell in a new kernel, whose `__main__` has no file."""
    count = iter(range(1, 100))

    def run_cell(source):
        main = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", main)
        exec(compile(source, f"<cell {next(count)}>", "exec"), vars(main))
        return main

    return run_cell


def job_keys(folder, provider, recipe, check):
    return {
        "output": folder / "out",
        "teacher": {"model": "fake", "base_url": provider.url},
        "cast": {"characters": {"Ada": {"description": "A cook.", "catchphrases": ["Eat!"]}}},
        "recipes": {"toasts": {"use": recipe, "samples": 3}},
        "filters": {"custom": [check]},
    }


def test_a_rerun_in_a_new_kernel_buys_nothing_and_an_edit_replaces_the_samples(
    tmp_path, provider, notebook
):
    def run(source):
        cell = notebook(source)
        return generate(job_keys(tmp_path, provider, cell.toasts, cell.no_funerals))

    first = run(CELL)
    assert (first.kept, list(first.rejects)) == (3, ["gloomy"])
    assert run(f"import os\n\n# Moved down.\n{CELL}").requests == 0
    assert len(list((tmp_path / "out/kept").glob("*/toasts.*"))) == 1

    looser = run(CELL.replace('"funeral", "wake"', '"wake"'))
    assert (looser.requests, looser.kept) == (0, 3)
    assert run(CELL.replace("You are", "Speak as")).requests >= 3


@pytest.mark.ray
@pytest.mark.parametrize("by_name", [False, True])
def test_a_notebooks_functions_run_under_ray(tmp_path, provider, ray_cluster, notebook, by_name):
    cell = notebook(CELL)
    functions = (cell.toasts, cell.no_funerals)
    if by_name:
        functions = ("__main__:toasts", "__main__:no_funerals")
    result = generate(job_keys(tmp_path, provider, *functions))
    assert (result.kept, list(result.rejects)) == (3, ["gloomy"])


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda draft: 1",
        "def f(draft, limit=1): pass",
        "f = (lambda n: lambda draft: n)(1)",
        "import functools; f = functools.partial(max, 1)",
        "import re; P = re.compile('1'); f = lambda draft: P",
        "import polars; T = polars.DataFrame({'a': [1]}); f = lambda draft: T",
        "import functools; g = functools.cache(lambda: 1); f = lambda draft: g()",
        "class F:\n  n = 1\n  def __call__(self, draft): return F.n\nf = F()",
    ],
)
def test_whatever_a_function_rests_on_counts_as_its_edit(tmp_path, notebook, source):
    edited = source.replace("1", "2")
    digests = [source_digest(notebook(text).f, tmp_path) for text in (source, source, edited)]
    assert digests[0] == digests[1] != digests[2]


def test_the_notebook_example_runs(tmp_path, provider, notebook, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_job(tmp_path, teacher={"model": "fake", "base_url": provider.url})
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1]
    result = notebook(example).result
    assert result.table("samples").collect()["character"].to_list() == ["Ada"] * 3
    assert len(result.table("calls").collect()) == result.requests
    assert notebook(example).result.requests == 0


def test_a_mistake_in_a_function_names_its_cell_and_line(tmp_path, provider, notebook):
    cell = notebook("def check(draft):\n    return draft.words")
    keys = job_keys(tmp_path, provider, None, cell.check) | {"recipes": {"role_gpt": {}}}
    sent = len(provider.requests)
    with pytest.raises(BadInput, match="<cell 1>:2: in check: AttributeError"):
        generate(keys)
    assert len(provider.requests) == sent


def test_a_function_that_cannot_travel_is_named(tmp_path, provider, notebook):
    cell = notebook(CELL)
    with pytest.raises(BadInput, match="'__main__:toasts' cannot be submitted"):
        submit(job_keys(tmp_path, provider, cell.toasts, "mine.py:check"), address=provider.url)
    cell.GLOOMY = threading.Lock()
    with pytest.raises(BadInput, match="'__main__:no_funerals' cannot be sent"):
        pickle.dumps(portable(cell.no_funerals, tmp_path))


def test_a_mistake_in_a_dict_of_keys_names_the_key():
    with pytest.raises(BadInput, match="filters: unknown key 'costum'; did you mean 'custom'"):
        load_job({"output": "out", "filters": {"costum": []}})
