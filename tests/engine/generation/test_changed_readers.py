import shutil

import pytest

from rolecast.schemas.errors import BadInput
from tests.support.generation import ScriptedJob

YARN = "title: Pier\n---\n" + "".join(
    f"Osric: Is boat {number} leaving soon? #line:a{number}\n"
    f"Wenna: Boat {number} leaves when I say that it leaves. #line:b{number}\n"
    for number in range(12)
)
KEYS = {"cast": {"names": ["Wenna"]}, "recipes": {"scenes": {"samples": 2}}}


@pytest.fixture
def job(tmp_path):
    (tmp_path / "pier.txt").write_text(f"{YARN}===\n")
    return ScriptedJob(tmp_path)


def source(format):
    return [{"path": "pier.txt", "format": format}]


def test_samples_from_an_earlier_reading_are_replaced_only_once_the_user_chooses(job):
    job.generate(sources=source("play"), **KEYS)
    before = job.table("samples")
    with pytest.raises(BadInput, match=r"pier.txt: .* `format: play`.* `format: yarn`"):
        job.generate(**KEYS)
    assert not job.requests

    job.generate(sources=source("play"), **KEYS)
    assert not job.requests
    assert job.table("samples").equals(before)

    job.generate(sources=source("yarn"), **KEYS)
    assert "#line" not in str(job.table("samples")["messages"].to_list())
    job.generate(**KEYS)
    assert not job.requests


def test_a_new_output_and_a_file_that_is_added_later_need_no_choice(job):
    job.generate(**KEYS)
    shutil.copy(job.folder / "pier.txt", job.folder / "quay.txt")
    job.generate(**KEYS)
    assert not job.requests
    assert len(job.table("samples")) == 2
