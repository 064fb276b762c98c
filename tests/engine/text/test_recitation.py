import pytest

from rolecast.engine.text.recitation import RecitationIndex

LONG = "The lamp has not gone out in forty years, and it won't go out tonight for your sake."
SHORT = "Mind the third stair, young man."
CHINESE = "这盏灯四十年没有灭过，今晚也不会为了你一个人灭掉。"
INDEX = RecitationIndex(["Good morning.", LONG, SHORT, CHINESE, "小心第三级台阶，年轻人。"])


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        (LONG, LONG),
        ("mind the THIRD stair young man", SHORT),
        ("Well! The lamp has not gone out in forty winters.", LONG),
        ("哼，這盞燈四十年沒有滅過，今晚也不會。", CHINESE),
        ("小心第三级台阶，年轻人！", "小心第三级台阶，年轻人。"),
    ],
)
def test_a_whole_line_or_a_long_run_is_found_however_it_is_spelt(reply, line):
    recitation = INDEX.find(reply)
    assert recitation and recitation.line == line


@pytest.mark.parametrize(
    "reply", ["", "Good morning.", "The lamp has not gone out, I hope.", "这盏灯四十年没有灭过吗？"]
)
def test_a_common_phrase_or_a_short_run_is_no_recitation(reply):
    assert INDEX.find(reply) is None


def test_the_share_counts_only_the_recited_words():
    recitation = INDEX.find("The lamp has not gone out in forty. " + "Quite so. " * 4)
    assert recitation and recitation.share == 0.5
