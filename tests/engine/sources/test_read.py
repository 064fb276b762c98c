import random

import pytest

from rolecast.engine.sources.read import read_sources
from rolecast.schemas.errors import BadInput
from rolecast.schemas.sources import Source
from tests.support.mangling import SAMPLES, mangle, read_and_check

WESTERN = "ZOË: The café’s roof — again?\n\nTARN: It’s £5 a slate.\n\nZOË: “Naïve”, you said.\n"
SIMPLIFIED = (
    "船夫：天要下雨了，我们赶快过河吧。\n阿青：我不怕，这条河我从小就认识。\n船夫：那你坐稳了。\n"
)
TRADITIONAL = (
    "船夫：天要下雨了，我們趕快過河吧。\n阿青：我不怕，這條河我從小就認識。\n船夫：那你坐穩了。\n"
)
SCENES = (
    "Title: Roof\n\nACT I\n\nODILE: Up?\n{}\nTARN: Yes.\n\nACT II\n\nODILE: Down?\n\nTARN: Yes.\n"
)


def lines_in(folder, pattern=".", skip=(), **source_options):
    return read_sources([Source(path=str(folder / pattern), **source_options)], folder, skip).lines


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((WESTERN, name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
        *((SIMPLIFIED, name) for name in ["gb18030", "utf-16-le", "utf-16-be"]),
        (TRADITIONAL, "big5"),
        *(("甲：好\n乙：走\n", name) for name in ["big5", "gb18030"]),
        ("ANN: It’s so.\nBO: No.\n", "cp1252"),
        (TRADITIONAL.replace("船夫", "\u3000\u3000一一"), "utf-16-le"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_encoding_and_line_ends_change_nothing(read, text, encoding, end):
    assert read(text.replace("\n", end).encode(encoding)).lines == read(text).lines


def test_the_job_can_force_an_encoding(read):
    assert read(WESTERN.encode("mac-roman"), encoding="mac-roman").lines == read(WESTERN).lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (random.Random(0).randbytes(4000), "binary"),
        (b"Slate is a rock.", "no dialogue"),
        (b"{\\rtf1 A: Up.\\par\nB: No.\\par\nA: Yes.}", "RTF"),
        (WESTERN.encode() + b"\xff", "6: this is not utf-8"),
    ],
    ids=["empty", "blank", "binary", "prose", "rtf", "damaged"],
)
def test_an_unusable_file_gets_one_message(read, content, message):
    with pytest.raises(BadInput, match=f"^source.txt:.*{message}"):
        read(content)


def test_missing_and_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="no such file"):
        lines_in(tmp_path, "*.txt")
    monkeypatch.setattr("rolecast.engine.sources.read_file.MAX_FILE_BYTES", 10)
    with pytest.raises(BadInput, match="where the limit is"):
        read(WESTERN)


def test_editing_a_scene_or_moving_a_file_changes_no_other_id(read):
    before = read(SCENES.format("")).lines
    after = read(SCENES.format("\nTARN: Yes.\n\nODILE: Really?\n"), "moved.txt").lines
    assert [line.line_id for line in after[-2:]] == [line.line_id for line in before[-2:]]
    assert len({line.line_id for line in after}) == 6
    assert [line.position for line in after] == list(range(6))


def test_a_folder_is_read_in_natural_order_without_the_jobs_own_files(tmp_path):
    folder = tmp_path / "drafts [old]"
    (folder / "out").mkdir(parents=True)
    for name in [
        "ep10.txt",
        "ep2.txt",
        "out/x.txt",
        "job.json",
        "README.md",
        ".hidden.txt",
        "a.bin",
    ]:
        (folder / name).write_text(f"{WESTERN.rstrip()} {name}\n", encoding="utf-8")
    for pattern in [".", "**/*.txt"]:
        lines = lines_in(folder, pattern, [folder / "out", folder / "job.json"], work="Saga")
        assert [(line.file, line.scene) for line in lines[::3]] == [
            ("ep2.txt", "ep2"),
            ("ep10.txt", "ep10"),
        ]


def test_untitled_files_of_one_name_are_different_works(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "text.txt").write_text(WESTERN, encoding="utf-8")
    assert len({line.work for line in lines_in(tmp_path)}) == 2


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.slow
def test_a_mangled_file_is_read_consistently_or_refused(tmp_path, name):
    for number in range(40):
        content, format = mangle(name, number, repeat_chars=30)
        read_and_check(tmp_path / name, content, format)
