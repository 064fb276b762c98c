from rolecast.engine.sources import formats
from rolecast.engine.sources.novels import novel
from tests.support.generation import ScriptedJob

NOVEL = "".join(
    f"“Slate {n} is loose,” said Odile.\n\n“Then nail {n} is for you,” said Tarn.\n\n"
    f"“Mind rung {n}, for it is wet,” she added quietly.\n\n“I shall,” said Tarn.\n\n"
    for n in range(12)
)
PLAY = "".join(
    f"TARN: Is slate {n} to be nailed to-\nnight, Odile?\n\n"
    f"ODILE: Only the two-\nand three-foot ones of row {n}- if you hold the ladder.\n\n"
    for n in range(60)
)
JOB = {
    "cast": {"names": ["Odile"], "characters": {"Odile": {"description": "You mend roofs."}}},
    "recipes": {"role_gpt": {"samples": 3}, "context_instruct": {"samples": 3}},
    "splits": {"test": 0, "canon": 0},
}


def test_samples_stay_when_a_novel_is_read_better(tmp_path, monkeypatch):
    (tmp_path / "roof.txt").write_text(NOVEL)
    attribute = novel.attribute_english

    def attribute_less(book):
        attribute(book)
        for paragraph in book[2::4]:
            paragraph.quotes[0].speaker = None

    scripted = ScriptedJob(tmp_path)
    with monkeypatch.context() as worse_reader:
        worse_reader.setattr(novel, "_STOP_BY_COMMA", {})
        worse_reader.setattr(novel, "attribute_english", attribute_less)
        scripted.generate(**JOB)
    before = scripted.table("samples").sort("id")
    for _ in range(2):
        scripted.generate(**JOB)
        after = scripted.table("samples").sort("id")
        assert not scripted.requests
        assert after["id"].equals(before["id"])
    assert len(after) == 6
    assert not after["evidence"].equals(before["evidence"])


def test_samples_stay_when_two_speeches_are_read_as_one(tmp_path, monkeypatch):
    (tmp_path / "roof.txt").write_text(NOVEL.replace("Odile.", "Odile, “and it may fall.”"))
    attribute = novel.attribute_english

    def give_the_rest_to_tarn(book):
        attribute(book)
        for paragraph in book[::4]:
            paragraph.quotes[1].speaker = "Tarn"

    scripted = ScriptedJob(tmp_path)
    with monkeypatch.context() as worse_reader:
        worse_reader.setattr(novel, "attribute_english", give_the_rest_to_tarn)
        scripted.generate(**JOB)
    before = scripted.table("samples").sort("id")
    scripted.generate(**JOB)
    after = scripted.table("samples").sort("id")
    assert not scripted.requests
    assert after["id"].equals(before["id"])
    assert not after["evidence"].equals(before["evidence"])


def test_joining_a_word_that_a_line_end_breaks_changes_no_id_split_or_sample(tmp_path, monkeypatch):
    (tmp_path / "roof.txt").write_text(PLAY)
    job = JOB | {"recipes": {"scenes": {}, "context_instruct": {"samples": 3}}, "splits": {}}
    scripted = ScriptedJob(tmp_path)
    with monkeypatch.context() as worse_reader:
        worse_reader.setattr(formats, "find_broken_words", lambda _: frozenset())
        scripted.generate(**job)
    lines, samples = scripted.table("lines"), scripted.table("samples").sort("id")
    assert lines["held_out"].any() and "to- night" in lines["text"][0]
    scripted.generate(**job)
    assert not scripted.requests
    assert scripted.table("samples").sort("id").equals(samples)
    assert scripted.table("lines").drop("text").equals(lines.drop("text"))
    assert scripted.table("lines")["text"][:2].to_list() == [
        "Is slate 0 to be nailed to-night, Odile?",
        "Only the two- and three-foot ones of row 0- if you hold the ladder.",
    ]
