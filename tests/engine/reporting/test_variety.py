"""The report's figures on variety."""

from dataclasses import replace

from tests.support.judging import make_job, publish, sample
from tests.support.reports import chat_messages, report_data

STOCK = "Ah, my dear friend, what a fine question you ask"


def test_shared_questions_openings_and_voices_are_found(tmp_path):
    def samples(name, opening):
        for n in range(4):
            question = f"{name}{n}?" if n else "What is for breakfast?"
            reply = f"{opening} {name}{n} a{n} {name}b{n} c{n}"
            row = sample("Ada", n, messages=chat_messages(question, reply))
            yield replace(row, id=f"{name}{n}", character_id=name, character=name)

    publish(tmp_path, [*samples("Ada", STOCK), *samples("Bo", STOCK), *samples("Cy", "Hm.")])
    variety = report_data(make_job(tmp_path))["variety"]
    assert (variety["samples"], variety["questions"], variety["openings"]) == (12, 10, 5)
    assert variety["common_questions"] == [
        {"text": "What is for breakfast?", "count": 3, "characters": 3}
    ]
    assert variety["common_openings"] == [{"text": "ah my dear", "count": 8, "characters": 2}]
    [pair] = variety["alike"]
    assert (pair["names"], pair["share"]) == (["Ada", "Bo"], 7 / 23)

    blocking = make_job(tmp_path, filters={"blocklist": ["breakfast", "friend"]})
    assert "friend" not in str(report_data(blocking)["variety"])
    assert report_data(blocking)["variety"]["common_questions"] == []
