"""Format 1's unpublished replies are not bought again without the user's word."""

import shutil
from pathlib import Path

import pytest

from rolecast.engine.migration.samples import format_1_versions
from rolecast.engine.migration.unpublished import unpublished_replies
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, load_job, plan
from rolecast.schemas import BadInput, StoppedEarly
from tests.engine.generation.test_kept_samples import upgrade
from tests.support.fake_provider import FakeProvider

FIXTURES = Path(__file__).parents[2] / "fixtures"
UNFINISHED = FIXTURES / "format-1-unfinished"
OTHER_SAMPLING = "teacher.sampling.temperature=0.3"


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def upgraded(tmp_path, provider, monkeypatch):
    """A function that copies a stored job, for a release whose recipes have other templates."""
    upgrade(monkeypatch, tmp_path / "later")

    def copy_job(name, *overrides):
        shutil.copytree(UNFINISHED / name, tmp_path / "job")
        return load_job(tmp_path / "job/job.yaml", [f"teacher.base_url={provider.url}", *overrides])

    return copy_job


def stored_files(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and ".scratch" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.mark.parametrize(("name", "count"), [("killed", 7), ("open-batch", 16)])
def test_a_changed_job_stops_the_run_and_leaves_the_releases_files(
    upgraded, provider, name, count, capsys
):
    job = upgraded(name, OTHER_SAMPLING)
    for preview in (None, 1):
        with pytest.raises(BadInput, match=rf"(?s) {count} replies.*with 0\.1\.0.*delete"):
            generate(job, preview=preview, same_model=True)
    assert plan(job).total.requests
    assert f" {count} replies" in capsys.readouterr().err
    assert provider.requests == []
    assert stored_files(job.folder).items() >= stored_files(UNFINISHED / name).items()


def test_deleting_the_list_lets_the_run_go_on(upgraded):
    job = upgraded("killed", OTHER_SAMPLING)
    with pytest.raises(BadInput, match=r"unused-replies\.txt"):
        generate(job, same_model=True)
    (job.folder / "out/.rolecast/unused-replies.txt").unlink()
    assert generate(job).requests == 16


def test_a_killed_run_is_resumed_over_a_changed_template_even_after_a_stop(upgraded, provider):
    job = upgraded("killed")
    assert plan(job).total.requests == 9
    with pytest.raises(StoppedEarly):
        generate(job.model_copy(update={"budget_usd": 0}), same_model=True)
    assert generate(job).requests == len(provider.requests) == 9
    assert generate(job).requests == 0


def test_a_preview_is_carried_over_a_changed_template(upgraded):
    assert generate(upgraded("preview"), same_model=True).requests == 10


def test_a_run_that_was_killed_after_an_earlier_one_published_counts_only_its_own(upgraded):
    job = upgraded("preview")
    [segment] = UNFINISHED.glob("killed/out/journal/ansa-*/role_gpt/*")
    partition = job.folder / "out/journal" / segment.parent.parent.name / "role_gpt"
    header, first, *_ = segment.read_text().splitlines()
    later = first.replace('"key":"', '"key":"0').replace('"text":"Divin', '"text":"Other')
    (partition / "01798556499999999999-00000000.jsonl").write_text(f"{header}\n{later}\n")
    with pytest.raises(BadInput, match=" 1 reply "):
        generate(job, same_model=True)


def test_a_finished_output_has_none_whatever_the_recipe():
    job = load_job(FIXTURES / "format-1/job.yaml")
    output = Output.at(job.output)
    assert unpublished_replies(job, output, format_1_versions(output)) == {}
