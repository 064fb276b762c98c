from rolecast.engine.sources.novels import novel
from tests.support.generation import ScriptedJob

NOVEL = "".join(
    f"“Slate {n} is loose,” said Odile.\n\n“Then nail {n} is for you,” said Tarn.\n\n"
    f"“Mind rung {n}, for it is wet,” she added quietly.\n\n“I shall,” said Tarn.\n\n"
    for n in range(12)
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
