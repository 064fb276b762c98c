"""The source is split once, in the shares asked, and the split stays."""

import json

import polars as pl
import pytest

from rolecast.engine.cast.roster import build_roster
from rolecast.engine.cast.script_index import ScriptIndex
from rolecast.engine.characters.examples import exchanges_of
from rolecast.engine.characters.passages import cut_passages
from rolecast.engine.characters.stretches import stretches_of, visible_lines
from rolecast.engine.sources.read import read_sources
from rolecast.engine.splitting.source_split import split_source
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob
from tests.support.split_sources import speeches, write_table


def split(folder, rows, **keys):
    """The lines of a table of these rows, under the split that the folder's output stores."""
    scripted = ScriptedJob(folder)
    job = scripted.load(sources=[write_table(folder, rows)], **keys)
    roster = build_roster(read_sources(job.sources, job.folder), job.cast)
    return split_source(job, scripted.output, roster, [], store=True).lines


def splits_by_text(lines):
    return {line.text: line.split for line in lines}


def texts_in(lines, name):
    return {line.text for line in lines if line.split == name}


def play():
    """Two leads, and two smaller parts who each meet one of them in a single place."""
    leads = speeches(count=400)
    return leads + speeches(("Edda", "Maud"), 120, 1) + speeches(("Piet", "Olaf"), 90, 2)


@pytest.mark.parametrize("seed", range(3))
def test_each_character_has_about_the_shares_asked(tmp_path, seed):
    lines = pl.DataFrame(split(tmp_path, play(), seed=seed))
    for (name,), own in lines.group_by("speaker"):
        assert 0.1 <= own["held_out"].mean() <= 0.21
        assert 0.05 <= (own.filter(~pl.col("held_out"))["split"] == "test").mean() <= 0.16
        if name in ("Edda", "Piet"):
            assert own.filter("held_out")["stretch"].n_unique() > 10


def test_a_character_with_few_lines_keeps_them_all(tmp_path):
    rows = speeches(count=60) + speeches(("Edda", "Maud"), 56, 1)
    lines = split(tmp_path, rows, splits={"canon": 0.5})
    assert {line.speaker for line in lines if line.held_out} == {"Edda", "Piet"}


@pytest.mark.parametrize("seed", range(3))
def test_a_cards_few_examples_stay_where_a_script_can_be_held_out(tmp_path, seed):
    replies = [text for _, _, text in speeches(count=3, seed=5)]
    examples = "".join(f"<START>\n{{{{user}}}}: Well?\n{{{{char}}}}: {text}\n" for text in replies)
    card = {"name": "Edda", "description": "You keep the light.", "mes_example": examples}
    (tmp_path / "edda.json").write_text(json.dumps(card))
    paths = [write_table(tmp_path, speeches()), "edda.json"]
    scripted = ScriptedJob(tmp_path)
    job = scripted.load(sources=[{"path": path, "work": "Lamp"} for path in paths], seed=seed)
    roster = build_roster(read_sources(job.sources, job.folder), job.cast)
    lines = split_source(job, scripted.output, roster, [], store=False).lines
    assert texts_in(lines, "train").issuperset(replies)
    assert any(line.held_out and line.speaker == "Edda" for line in lines)


def test_speeches_that_answer_nobody_are_not_held_out(tmp_path):
    alone = [(scene, name, text) for scene, (_, name, text) in enumerate(speeches())]
    assert texts_in(split(tmp_path, alone), "canon") == set()


def test_nothing_is_joined_across_a_gap_or_two_splits(tmp_path):
    script = visible_lines(split(tmp_path, play()), {("lamp", "Maud")})
    exchanges = [(pair.cue, pair.reply) for pair in exchanges_of("Edda", ScriptIndex(script))]
    for run in [*exchanges, *(stretch.lines for stretch in stretches_of(script))]:
        assert run[-1].position - run[0].position == len(run) - 1
        assert len({(line.split, line.scene) for line in run}) == 1
    for passage in cut_passages(script, 5000):
        assert {line.split for line in passage.lines} == {passage.split}
        left_out = passage.lines[-1].position - passage.lines[0].position + 1 - len(passage.lines)
        assert passage.text.count("[…]") == left_out


def test_only_new_text_gets_a_new_split(tmp_path):
    before = split(tmp_path, speeches())
    rows = speeches(seed=1) + speeches()[:45] + speeches(seed=2) + speeches()[45:]
    after = split(tmp_path, rows, seed=7)
    assert splits_by_text(after).items() > splits_by_text(before).items()
    assert len(texts_in(after, "canon") - texts_in(before, "canon")) == pytest.approx(27, abs=5)


def test_new_speakers_punctuation_and_cast_move_no_line(tmp_path):
    before = split(tmp_path, play(), cast={"names": ["Edda"]})
    rows = [(scene, f"Mr {name}", text.replace(".", "!")) for scene, name, text in play()]
    assert [line.split for line in split(tmp_path, rows)] == [line.split for line in before]


def test_a_reworded_train_line_is_never_held_out(tmp_path):
    before = split(tmp_path, play())
    rows = [
        (scene, name, f"Oh. {text}" if line.split == "train" and line.position % 3 else text)
        for (scene, name, text), line in zip(play(), before, strict=True)
    ]
    assert [line.split for line in split(tmp_path, rows)] == [line.split for line in before]


def test_a_source_that_is_rewritten_throughout_holds_out_no_line_that_was_shown(tmp_path):
    before = split(tmp_path, play())
    after = split(tmp_path, [(scene, name, f"{text} So he said.") for scene, name, text in play()])
    held_out = [old.held_out for old, new in zip(before, after, strict=True) if new.held_out]
    assert held_out and all(held_out)


def test_text_that_returns_has_the_split_that_it_had(tmp_path):
    before = split(tmp_path, play())
    split(tmp_path, play()[300:])
    assert split(tmp_path, play(), seed=7) == before


def test_a_new_test_share_moves_only_the_difference_and_can_be_undone(tmp_path):
    before = split(tmp_path, play())
    raised = split(tmp_path, play(), splits={"test": 0.3})
    assert texts_in(raised, "test") > texts_in(before, "test")
    assert texts_in(raised, "canon") == texts_in(before, "canon")
    assert len(texts_in(raised, "test")) / len(visible_lines(raised)) == pytest.approx(
        0.3, abs=0.05
    )
    assert split(tmp_path, play()) == before


def test_lines_that_were_given_back_are_never_held_out_again(tmp_path):
    before = texts_in(split(tmp_path, play()), "canon")
    lowered = texts_in(split(tmp_path, play(), splits={"canon": 0.05}), "canon")
    assert lowered < before
    assert len(lowered) == pytest.approx(len(before) / 3, abs=5)
    assert texts_in(split(tmp_path, play(), splits={"canon": 0.3}), "canon") == lowered
    final = split(tmp_path, play(), splits={"canon": 0, "test": 0})
    assert {line.split for line in final} == {"train"}


def test_a_line_that_also_stands_in_visible_text_is_not_held_out(tmp_path):
    rows = [(*row[:2], "Yes.") if number % 5 == 2 else row for number, row in enumerate(play())]
    before = split(tmp_path, rows)
    assert "Yes." in texts_in(before, "canon")
    held_out = [line.text for line in before if line.held_out]
    assert "Yes." not in held_out
    echo = "You said " + " ".join(held_out[0].split()[3:11]) + ", you know."
    after = split(tmp_path, [*rows, (999, "Piet", echo)])
    assert [line.text for line in after if line.held_out] == held_out[1:]


def test_a_damaged_split_is_named_and_not_drawn_again(tmp_path):
    split(tmp_path, speeches())
    stored = tmp_path / "out" / "pins" / "split.parquet"
    stored.write_bytes(stored.read_bytes()[:-40])
    with pytest.raises(BadInput, match=r"split\.parquet: the stored split is damaged"):
        split(tmp_path, speeches())
