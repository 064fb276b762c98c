"""The rules that keep the code in layers."""

import ast
import graphlib
import subprocess
import sys
import tomllib
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

from rolecast.engine.recipes.catalog import BUILT_IN

ROOT = Path(__file__).parent.parent
TOP_LEVEL = ["schemas", "engine", "cluster", "actors", "jobs"]
# A layer imports only those listed before it. docs/architecture.md has the same order.
LAYERS = [
    "schemas",
    "engine.hashing",
    "engine.garbage",
    "engine.background",
    "engine.interleave",
    "engine.name_lookup",
    "engine.shard_stats",
    "engine.pace",
    "engine.progress",
    "engine.stopping",
    "engine.local_server",
    "engine.subprocesses",
    "engine.submitted_paths",
    "engine.function_digest",
    "engine.plugins",
    "engine.text",
    "engine.store",
    "engine.review",
    "engine.templates",
    "engine.models",
    "engine.execution",
    "engine.sources",
    "engine.cast",
    "engine.ready_made",
    "engine.lore",
    "engine.characters",
    "engine.filters",
    "engine.recipes",
    "engine.splitting",
    "engine.datasets",
    "engine.history",
    "engine.generation",
    "engine.training",
    "engine.migration",
    "engine.inference",
    "engine.judging",
    "engine.reporting",
    "engine.exporting",
    "cluster",
    "actors",
    "jobs",
]


@cache
def source_files():
    """Each module's path, by its name without `rolecast.`."""
    paths = [path for folder in TOP_LEVEL for path in (ROOT / folder).rglob("*.py")]
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }


@cache
def syntax_tree(module):
    return ast.parse(source_files()[module].read_text(encoding="utf-8"))


@cache
def imported_names(module):
    """All that a module imports, also inside functions and under TYPE_CHECKING."""
    package = ".".join(("rolecast", *source_files()[module].relative_to(ROOT).parent.parts))
    names = []
    for node in ast.walk(syntax_tree(module)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{origin}.{alias.name}" for alias in node.names]
    return names


def own_imports(module):
    for name in imported_names(module):
        if name.startswith("rolecast."):
            name = name.removeprefix("rolecast.")
            yield name if name in source_files() else name.rpartition(".")[0]


def layer_of(module):
    [layer] = [layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")]
    return layer


def all_imports():
    return [(module, target) for module in source_files() for target in own_imports(module)]


def assert_no_cycle(edges):
    graph = defaultdict(set)
    for importer, imported in edges:
        if importer != imported:
            graph[importer].add(imported)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(f"these import each other: {' <- '.join(error.args[1])}")


def test_no_module_imports_from_a_higher_layer():
    upward = [
        (module, target)
        for module, target in all_imports()
        if LAYERS.index(layer_of(target)) > LAYERS.index(layer_of(module))
    ]
    assert all_imports()
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    assert_no_cycle(all_imports())


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_no_folders_import_each_other_in_a_circle(depth):
    """At each depth, a folder counts as one with all that is in it."""

    def unit(module):
        return ".".join(module.split(".")[:depth])

    assert_no_cycle((unit(module), unit(target)) for module, target in all_imports())


def test_the_engine_and_the_schemas_import_no_ray():
    with_ray = {
        module.partition(".")[0]
        for module in source_files()
        for name in imported_names(module)
        if name.partition(".")[0] == "ray"
    }
    assert with_ray == {"actors", "cluster"}


def test_private_names_of_ray_stand_in_one_file_and_nothing_is_mocked():
    def is_private_to_ray(name):
        return name.startswith("ray.") and "._" in name

    for module in source_files().keys() - {"cluster.ray_compat"}:
        assert not list(filter(is_private_to_ray, imported_names(module))), module
    for module in source_files():
        assert not any(name.startswith("unittest") for name in imported_names(module)), module


def test_no_general_module_names_a_recipe():
    # These are also ordinary words: a work's lines, its scenes, an evaluation of `judge`,
    # what a character knows, and a key of Telegram's exports.
    names = BUILT_IN.keys() - {"script", "scenes", "personality", "lore", "secrets", "chats"}
    # The job file has a key for each recipe, and RoleBench's two halves are imported under theirs.
    # The migration makes the requests of format 1's default recipes again.
    allowed = (
        "schemas.",
        "engine.recipes.",
        "engine.datasets.rolebench_layout",
        "engine.migration.requests",
    )
    for module in source_files():
        if module.startswith(allowed):
            continue
        for node in ast.walk(syntax_tree(module)):
            assert getattr(node, "attr", None) not in names, module
            if isinstance(node, ast.Constant):
                assert node.value not in names, module
            if isinstance(node, ast.keyword) and node.arg == "recipe":
                assert getattr(node.value, "value", None) not in BUILT_IN, module


def test_every_module_and_class_has_a_docstring():
    undocumented = [
        f"{module}: {getattr(node, 'name', 'the module')}"
        for module in source_files()
        for node in ast.walk(syntax_tree(module))
        if isinstance(node, ast.Module | ast.ClassDef) and not ast.get_docstring(node)
    ]
    # A docstring on a reply's schema would enter the request, and so buy the replies again.
    assert undocumented == ["engine.judging.evaluations.motivation: Motives"]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in source_files().values()}
    packages = {".".join(("rolecast", *folder.parts)) for folder in folders}
    assert set(listed) == {"rolecast", *packages}


@pytest.mark.slow
def test_status_imports_nothing_that_only_other_commands_need():
    script = (
        "import sys, rolecast.jobs.cli.status;"
        "heavy = {'aiohttp', 'scipy', 'polars', 'huggingface_hub', 'ray', 'torch'};"
        "print(heavy & set(sys.modules))"
    )
    command = [sys.executable, "-c", script]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


@pytest.mark.slow
def test_casting_filtering_and_reading_students_import_neither_ray_nor_torch():
    script = (
        "import sys, rolecast.jobs.filter, rolecast.jobs.train;"
        "from rolecast.jobs.cli import app;"
        "app(['cast', sys.argv[1]], standalone_mode=False);"
        "print({'ray', 'torch', 'transformers'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, ROOT / "tests/support/play.txt"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Brine" in printed
    assert printed.endswith("set()\n")
