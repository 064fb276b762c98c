import csv
import json

import pytest
from openpyxl import load_workbook

from rolecast.engine.judging.human.summarise_ratings import read_ratings
from rolecast.jobs.sheets import ratings, sheets
from rolecast.schemas.errors import BadInput
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, respond, sample


def run_judge(folder, reply=None, **keys):
    """`good` has the character's habit and the teacher lacks it, and the LLM judge notices."""

    def answer(model, text, request):
        if model == "good" and reply:
            return reply
        return respond(model, request.messages)

    ScriptedJudging(folder).judge(answer, **{"sample": 500, "checks": 0} | keys)


@pytest.fixture
def job(tmp_path):
    publish(tmp_path, held_out(6))
    run_judge(tmp_path)
    return make_job(tmp_path)


def rows_of(path):
    names, *rows = load_workbook(path).worksheets[0].values
    return [dict(zip(names, row, strict=True)) for row in rows]


def fill(path, answer):
    book = load_workbook(path)
    sheet = book.worksheets[0]
    for number, row in enumerate(rows_of(path), 2):
        for name, value in answer(row).items():
            sheet.cell(number, list(row).index(name) + 1, value)
    book.save(path)


def prefer_habit(row):
    return {"better": "B" if row["reply_a"] == "the tide" else "A"}


def save(path, table, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(table)
    return path


def table_of(path):
    rows = [row | prefer_habit(row) for row in rows_of(path)]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def test_sheets_are_blind_balanced_and_shuffled_for_each_rater(job, tmp_path):
    paths = sheets(job, tmp_path / "s", raters=2, audit=0)
    first, second = map(rows_of, paths)
    assert [path.name for path in paths] == ["rating-1.xlsx", "rating-2.xlsx"]
    assert (len(first), sum(row["reply_a"] == "the tide" for row in first)) == (24, 12)
    order = [[(row["character"], row["conversation"]) for row in rows] for rows in (first, second)]
    assert order[0] != order[1]
    assert sorted(order[0]) == sorted(order[1])
    assert not any(name in str(first) for name in ("good", "teacher", "judge"))


@pytest.mark.parametrize("mode", ["pairwise", "list"])
@pytest.mark.slow
def test_wins_and_agreement_are_counted_through_the_key(job, tmp_path, mode):
    run_judge(tmp_path, mode=mode)
    first, second = sheets(job, tmp_path / "s", raters=2, audit=0)
    fill(first, prefer_habit)
    fill(second, lambda row: prefer_habit(row) if "Ada" in row["character"] else {"better": "Tie"})
    result = ratings(job, tmp_path / "s")
    [win] = result.wins
    people, judge = result.agreement
    assert (win.candidate, win.opponent, win.rate.mean, win.rate.n) == (
        "good",
        "teacher",
        0.875,
        24,
    )
    assert 0.5 < win.rate.low < 0.875 < win.rate.high < 1
    assert (people.judge, people.share.mean, people.decided.mean) == (None, 0.5, 1)
    assert (judge.judge, judge.share.mean, judge.decided.mean) == ("judge", 0.75, 1)
    assert "good teacher 87.5 n=24" in " ".join(str(result).split())
    assert read_ratings(publish(tmp_path, [])) == result


def test_an_audit_needs_no_judging_and_counts_what_a_half_filled_row_has(tmp_path):
    publish(tmp_path, [sample("Ada", n, "context_instruct", evidence=["l0"]) for n in range(4)])
    job = make_job(tmp_path)
    [path] = sheets(job, tmp_path / "s")
    assert rows_of(path)[0]["facts"].startswith("Ada: indeed 0 and so")
    given = iter([(True, "Yes ", 1), ("y", "NO", "是"), ("yes", None, None), (None, None, None)])
    fill(path, lambda row: dict(zip(("answers", "in_style", "correct"), next(given), strict=True)))
    result = ratings(job, [path])
    shares = {audit.question: (audit.share.mean, audit.share.n) for audit in result.audit}
    assert shares == {"answers": (1, 3), "in_style": (0.5, 2), "correct": (1, 2), "all": (0.5, 2)}
    assert (result.answered, result.blank, result.agreement) == (7, 5, [])


@pytest.mark.parametrize("text", ["=1+1", "-2", "@SUM(A1)", "#N/A", "007", "a\x07 b\uffff"])
@pytest.mark.slow
def test_a_reply_stays_text(job, tmp_path, text):
    run_judge(tmp_path, text, sampling={"temperature": 1}, sample=0, questions=1)
    [path] = sheets(job, tmp_path / "s", audit=0)
    cells = {cell.value: cell.data_type for cell in load_workbook(path).worksheets[0][2]}
    assert cells["a b" if "\x07" in text else text] == "s"


def test_a_sheet_reads_the_same_however_it_was_saved(job, tmp_path):
    [path] = sheets(job, tmp_path / "s", audit=0)
    head, *body = table = table_of(path)
    fill(path, prefer_habit)
    expected = ratings(job, path)
    shouted = [[str(cell or "").swapcase() + " " for cell in row[::-1]] for row in table]
    for saved, keys in [
        (table, {"encoding": "utf-8-sig"}),
        ([["sep=;"], *table], {"delimiter": ";", "encoding": "cp1252"}),
        (table, {"delimiter": "\t", "encoding": "utf-16"}),
        ([["Zoë's ratings"], [], head, *body[::-1], [], body[0], ["", "done!"]], {}),
        ([*body, head], {}),
        (shouted, {"quoting": csv.QUOTE_ALL}),
    ]:
        assert ratings(job, save(tmp_path / "saved.csv", saved, **keys)) == expected


def test_a_rater_is_a_file_name_or_a_rater_cell(job, tmp_path):
    [path] = sheets(job, tmp_path / "s", audit=0)
    head, *body = table = table_of(path)
    fill(path, prefer_habit)
    save(path.with_suffix(".csv"), table)
    assert ratings(job, path.parent).raters == {"rating": 1}
    merged = [["Rater", *head], *([name, *row] for name in "XYZ" for row in body)]
    assert ratings(job, save(tmp_path / "all.csv", merged)).raters == {"rating": 3}


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("better", "A or B", r"bad\.csv:4: 'A or B' is no answer under `better`; write A, B"),
        ("better", "tie", r"bad\.csv:4: .*bad\.csv:2 has another answer"),
        ("item", "R-0", r"bad\.csv:4: this row is answered, but 'R-0' is no item"),
    ],
)
@pytest.mark.slow
def test_a_doubtful_row_is_refused_by_line(job, tmp_path, column, value, message):
    head, row, *_ = table_of(sheets(job, tmp_path / "s", audit=0)[0])
    row = [str(cell or "").replace("\n", " ") for cell in row]
    changed = [value if name == column else cell for name, cell in zip(head, row, strict=True)]
    with pytest.raises(BadInput, match=message):
        ratings(job, save(tmp_path / "bad.csv", [head, row, [], changed]))


@pytest.mark.slow
def test_a_filled_sheet_outlives_new_sheets_and_another_judging(job, tmp_path):
    [path] = sheets(job, tmp_path / "s", audit=0)
    with pytest.raises(BadInput, match="no answers yet"):
        ratings(job, path)
    fill(path, prefer_habit)
    filled = path.read_bytes()
    before = ratings(job, path)
    run_judge(tmp_path, "worse", sampling={"temperature": 1})
    assert [sheet.name for sheet in sheets(job, path.parent, audit=0)] == ["rating-2.xlsx"]
    after = ratings(job, path)
    assert path.read_bytes() == filled
    assert (after.wins, after.agreement) == (before.wins, before.agreement)
    assert after.warnings[0].startswith("24 of the 24 rated pairs are not among")
    assert json.loads((tmp_path / "out/ratings.json").read_text())["format"] == 1


def test_a_judge_that_comes_after_the_sheets_is_compared_too(tmp_path):
    publish(tmp_path, held_out(1))
    run_judge(tmp_path, sample=0)
    job = make_job(tmp_path)
    [path] = sheets(job, tmp_path / "s", audit=0)
    fill(path, prefer_habit)
    assert ratings(job, path).agreement == []
    run_judge(tmp_path)
    assert [
        (agreement.judge, agreement.share.mean) for agreement in ratings(job, path).agreement
    ] == [("judge", 1)]
