import random

import pytest

from rolecast.engine.text.encoding import UnreadableContent, decode

ASCII = "ODILE: The ladder is by the wall.\nTARN: Then I shall fetch it.\n"
WESTERN = "ZOË: The café’s roof — again?\nTARN: It’s £5 a slate.\n"
CHINESE = "船夫：天要下雨了，我们赶快过河吧。\n阿青：我不怕，这条河我从小就认识。\n"
TRADITIONAL = "船夫：天要下雨了，我們趕快過河吧～\n阿青‧林：我不怕，這條河我從小就認識。\n"
JAPANESE = "ミナト：船は正午に出ます。遅れないでください。\nソラ：わかった。雨が降りそうだね。\n"
RUSSIAN = "ВЕРА: Паром отходит в полдень, и не раньше.\nЛУКА: Тогда я пойду пешком.\n"


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [
        (ASCII, "ascii", "utf-8"),
        (WESTERN, "utf-8", "utf-8"),
        (WESTERN, "utf-8-sig", "utf-8"),
        (WESTERN, "utf-16", "utf-16"),
        (WESTERN, "utf-16-be", "utf-16-be"),
        (WESTERN, "utf-32", "utf-32"),
        (WESTERN, "cp1252", "windows-1252"),
        (CHINESE, "gbk", "gb18030"),
        (TRADITIONAL, "cp950", "big5"),
        (JAPANESE, "cp932", "cp932"),
        (RUSSIAN, "cp1251", "windows-1251"),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_common_encodings_are_detected_and_named(text, codec, name):
    assert decode(text.encode(codec)) == (text, name)


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_large_file_is_read(codec):
    text = ASCII * 5000 + "TARN: To the café.\n"
    assert decode(text.encode(codec))[0] == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [(RUSSIAN, "cp1251"), (CHINESE, "gbk"), (JAPANESE, "cp932"), (WESTERN, "utf-16-le")],
    ids=["russian", "chinese", "japanese", "utf-16"],
)
def test_a_long_ascii_preface_does_not_hide_the_encoding(text, codec):
    text = ASCII * 500 + text * 20
    assert decode(text.encode(codec))[0] == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [(WESTERN, "utf-8"), (CHINESE, "utf-8"), (RUSSIAN, "utf-8"), (ASCII, "utf-8-sig")],
    ids=["western", "chinese", "russian", "marked"],
)
def test_damaged_utf8_is_refused_at_its_line(text, codec):
    with pytest.raises(UnreadableContent, match="not utf-8") as raised:
        decode(text.encode(codec) + b"\xe9 " + text.encode())
    assert raised.value.line == 3


@pytest.mark.parametrize(
    "content",
    [random.Random(0).randbytes(4000), bytes(500), b"\xff\xd8\xff\xe0\x00\x10JFIF\x00" + bytes(50)],
    ids=["random", "zeros", "jpeg"],
)
def test_binary_data_is_refused(content):
    with pytest.raises(UnreadableContent, match="binary"):
        decode(content)


def test_line_ends_and_invisible_characters_are_normalised():
    assert decode("a\r\r\nb\r\rc\u200b\xa0e\u0301".encode())[0] == "a\nb\n\nc é"


@pytest.mark.parametrize("encoding", ["gbk", "cp950"])
def test_english_in_a_chinese_code_page_is_refused_rather_than_garbled(encoding):
    text = "TEX: I don’t know, and I won’t say what the harbour master’s boy saw.\n" * 40
    with pytest.raises(UnreadableContent, match="name its `encoding`"):
        decode(text.encode(encoding))
    assert decode(text.encode(encoding), encoding)[0] == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp949", "선장: 오늘 밤에는 배를 띄울 수 없습니다. 바람이 너무 거셉니다.\n"),
        ("cp1250", "ANNA: Prom odpływa w południe, nie wcześniej. Proszę usiąść.\n"),
        ("cp1253", "ΜΑΡΙΑ: Το πλοίο φεύγει το μεσημέρι, όχι νωρίτερα.\n"),
        ("cp1254", "AYŞE: Vapur öğlen kalkıyor, daha önce değil. Şimdi oturun.\n"),
        ("cp1255", "דנה: המעבורת יוצאת בצהריים, לא לפני כן.\n"),
        ("cp1256", "ليلى: تغادر العبارة عند الظهر وليس قبل ذلك.\n"),
        ("cp874", "มาลี: เรือออกตอนเที่ยง ไม่ใช่ก่อนหน้านั้น\n"),
        ("koi8-r", "Капитан: Сегодня ночью мы не выйдем в море, ветер слишком сильный.\n"),
    ],
)
def test_other_common_code_pages_are_detected(encoding, text):
    assert decode((text * 5).encode(encoding))[0] == text * 5
