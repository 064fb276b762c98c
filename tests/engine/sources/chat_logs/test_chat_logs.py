import io
import json
import random
import zipfile
from datetime import timedelta
from itertools import groupby

import pytest

from rolecast.jobs import cast
from rolecast.schemas.errors import BadInput
from tests.support.chat_exports import CHAT, EXPORTS, START, Sent, telegram, whatsapp


def scenes(result):
    by_scene = groupby(result.lines, key=lambda line: line.scene)
    return [[(line.speaker, line.text) for line in lines] for _, lines in by_scene]


def masked(read, text):
    chat = [Sent("Wenna", "Well?", START), Sent("Osric", text, START)]
    return read(telegram(chat), "a.json").lines[1].text


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_turns_and_scenes(read, name):
    result = read(EXPORTS[name](CHAT), name)
    assert name.startswith(result.file.format)
    assert scenes(result) == [
        [
            ("Wenna", "The ferry leaves at noon.\nBring two pence.\nNo less."),
            ("Osric", "Note: that is robbery."),
        ],
        [("Osric", "Are you there?"), ("Wenna", "Ring [phone].")],
    ]
    assert "private details masked: 1 (phone numbers 1)" in result.file.notes[-1]
    # CSV allows no space after a closing quotation mark.
    line_end = "\r\n" if name.endswith(".csv") else " \r\n"
    resaved = EXPORTS[name](CHAT).replace("\n", line_end).encode("utf-16")
    assert scenes(read(resaved, name.upper())) == scenes(result)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_random_chat_keeps_every_message_and_is_cut_at_its_long_gaps(read, name):
    for seed in range(5):
        rng = random.Random(seed)
        time = START + timedelta(days=rng.randrange(400))
        chat = []
        expected = []
        for number in range(30):
            minutes = rng.choice([0, 1, 30, 110, 110, 130, 900, 5000]) if number else 999
            time += timedelta(minutes=minutes)
            chat.append(Sent(rng.choice(["Wenna", "Osric Vale", "阿渡"]), f"Word {number}", time))
            if minutes > 120:
                expected.append([])
            expected[-1].append(chat[-1][:2])
        found = [
            [(speaker, message) for speaker, text in scene for message in text.split("\n")]
            for scene in scenes(read(EXPORTS[name](chat), name, encoding="utf-8"))
        ]
        assert found == expected, seed


@pytest.mark.parametrize(
    ("body", "typed"),
    [
        ("IMG-20230204-WA0001.jpg (file attached)\nMy boat.", "My boat."),
        ("My boat. \u200eimage omitted", "My boat."),
        ("Noon. \u200e<This message was edited>", "Noon."),
        ("\u200e<attached: 00000012-PHOTO.jpg>", None),
        ("fares.pdf • \u200e3 pages \u200edocument omitted", None),
        ("<Medien ausgeschlossen>", None),
        ("<Media omitted>\nMy boat.", "My boat."),
        ("Meio-dia. <Mensagem editada>", "Meio-dia."),
        ("\u200e@\u2068Wenna\u2069 noon.", "@Wenna noon."),
        ("This message was deleted", None),
        ("Dit bericht is verwijderd", None),
        ("Llamada perdida", None),
        ("ubicación: https://maps.google.com/?q=40.4168,-3.7038", None),
        ("ENQUETE:\nOnde?\nOPÇÃO: No cais (1 voto)", None),
        ("IMG-20230204-WA0001.jpg (附件)", None),
        ("Да <Сообщение изменено>", "Да"),
        ("Plan:\nRow\nThen: rest (briefly)", "Plan:\nRow\nThen: rest (briefly)"),
        ("I <3 boats > carts", "I <3 boats > carts"),
    ],
)
def test_whatsapp_keeps_only_what_was_typed(read, body, typed):
    chat = [Sent("Wenna", "Well?", START), Sent("Osric", body, START)]
    assert dict(read(whatsapp(chat, "ios")).speeches).get("Osric") == typed


@pytest.mark.parametrize(
    ("message", "notice"),
    [
        ("[10:01] <{}> {}", "[10:01] *** Tarn has joined #ferry"),
        ("2023-02-04 10:01:05 <@{}> {}", "2023-02-04 10:01:05 -!- Tarn has quit"),
        ("<{}> {}", "* Tarn waves"),
        ("[10:01:05] {}: {}", ""),
        ("{}, [2/4/2023 10:01 PM]\n[In reply to Tarn]\n{}\n", ""),
        ("{}, [4 Feb 2023 at 10:01:05]:\n{}\n", "Tarn, [04.02.23 10:02]\n[Forwarded from X]\nFog."),
        ("{}  10:01 AM\n{}", ""),
        ("{} — Today at 10:01 AM\n{}", ""),
        ("[2/4, 10:01 AM] {}: {}", ""),
    ],
)
def test_a_pasted_chat_is_read_as_a_log_and_masked(read, message, notice):
    first = message.format("Wenna", "Note: ring 07700 900123.")
    second = message.format("Osric", "Mail o@example.org")
    result = read("\n".join([first, notice, second]))
    assert result.speeches == [("Wenna", "Note: ring [phone]."), ("Osric", "Mail [email]")]


def test_the_transcript_of_a_recording_stays_a_play(read):
    text = "[00:00:05] WENNA: Come aboard.\n[00:00:09] OSRIC: I will.\n" * 3
    assert read(text).file.format == "play"


def test_whatsapps_archive_is_read_without_unpacking(read):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("_chat.txt", whatsapp(CHAT, "ios"))
        archive.writestr("00000012-PHOTO.jpg", b"\xff\xd8")
    assert read(file.getvalue(), "chat.zip").speech_counts == {"Wenna": 2, "Osric": 2}


def test_telegrams_chats_stay_apart_and_a_forwarded_text_is_not_the_senders(read):
    first, second = (json.loads(telegram(CHAT[start : start + 1])) for start in (0, 3))
    second["messages"].append(second["messages"][-1] | {"forwarded_from": "News", "text": "Fog."})
    result = read(json.dumps({"chats": {"list": [first, second]}}), "result.json")
    assert scenes(result) == [[CHAT[0][:2]], [CHAT[3][:2]]]


def test_a_greetings_macros_are_filled_in_a_sillytavern_log(read):
    greeting = {"name": "Wenna", "is_user": False, "mes": "I am {{char}}. Come aboard, {{user}}."}
    assert read(json.dumps(greeting), "a.jsonl").speeches == [("Wenna", "I am Wenna. Come aboard.")]


def test_a_sillytavern_reply_loses_its_pictures_and_hidden_comments(read):
    reply = {"name": "Wenna", "is_user": False, "mes": "<!-- mood > 2 -->Look. ![boat](boat.png)"}
    assert read(json.dumps(reply), "a.jsonl").speeches == [("Wenna", "Look.")]


def test_discords_api_lists_the_newest_message_first(read):
    records = [
        {"channel_id": "1", "type": 0, "author": {"username": name}, "content": text}
        | {"timestamp": time, "mentions": [{"id": "7", "username": "Wenna"}]}
        for name, text, time in [
            ("Wenna", "Aye <:boat:123456789012>", "2023-02-04T10:01:00"),
            ("Osric", "<@7> noon?", "2023-02-04T10:00:00"),
        ]
    ]
    result = read(json.dumps(records), "a.json")
    assert result.speeches == [("Osric", "@Wenna noon?"), ("Wenna", "Aye :boat:")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+44 7700 900123 or (555) 010-0199", "[phone] or [phone]"),
        ("555.010.0199, tel:555-0199.", "[phone], tel:[phone]."),
        ("我的电话13800138000，密码是abc123", "我的电话[phone]，密码是[password]"),
        ("Mail w.tarn+boat@example.co.uk.", "Mail [email]."),
        ("Use sk-" + "proj-abcdefghijklmnopqrstu", "Use [key]"),
        ("It is 9f8a7b6c5d4e3f2a1b0c9d8e", "It is [key]"),
        ("password: swordfish", "password: [password]"),
        ("The PIN is 4821", "The PIN is [password]"),
        ("4111 1111 1111 1111 or GB82 WEST 1234 5698 7654 32", "[account] or [account]"),
        ("０９０－１２３４－５６７８、２人で", "[phone]、２人で"),
        ("٠٥٠١٢٣٤٥٦٧ or 0171 / 123 45 67", "[phone] or [phone]"),
        ("Passwort ist tern22, пароль: tern22", "Passwort ist [password] пароль: [password]"),
        ("I am at https://maps.app.goo.gl/abc now", "I am at [link] now"),
        ("Host 192.0.2.17", "Host [ip]"),
        ("https://example.com/reset?token=abc then", "[link] then"),
        ("13800138000,13900139000", "[phone],[phone]"),
        ("07700900123/07700900456", "[phone]/[phone]"),
        ("It is...07700 900123: ring. Tel-0612.345678", "It is...[phone]: ring. Tel-[phone]"),
        ("Ring 07700 900123 10:30, or _07700900456_", "Ring [phone] 10:30, or _[phone]_"),
        ("https://wa.me/447700900123", "https://wa.me/[phone]"),
        ("The password for the wifi is tern22", "The password for the wifi is [password]"),
        ("Your code is 482913", "Your code is [password]"),
        ("SECRET_KEY=tern-22", "SECRET_KEY=[password]"),
        ("Use " + "abcdEFGHijklm/N7OPQRS/tuvWXyzabcdEFGHijk", "Use [key]"),
        ("Use " + ".".join(["Mabc" * 6, "Gabcd7", "xyZ" * 9]), "Use [key]"),
        ("Use 0a1b2c3d-aaaa-4bbb-8ccc-ddddeeeeffff", "Use [key]"),
    ],
)
def test_private_details_are_masked(read, text, expected):
    assert masked(read, text) == expected


def test_ordinary_numbers_and_words_are_not_masked(read):
    text = (
        "On 2023-02-04 10:30, or 04.02.2023, from 10.30-11.45, in 1914-1918, for $1,250,000 or "
        "2 000 000. Pi is 3.14159265. The password is wrong. Pin it. 1 2 3 4 5 6 7 8. "
        "https://example.com/posts/123456789 is a secret: nobody knows. Spin 360. "
        "See notes_20230204. The code is wrong."
    )
    assert masked(read, text) == text


def test_a_number_for_a_name_is_masked_in_the_speaker_and_the_work(read):
    chat = [Sent("+44 7700 900123", "Hello.", START), Sent("+7 900 123-45-67", "Who?", START)]
    result = read(whatsapp(chat, "us"), "Chat with +44 7700 900123.txt")
    first, second = result.lines
    assert first.speaker.startswith("Contact ")
    assert first.speaker != second.speaker
    assert first.work == f"Chat with {first.speaker}"
    assert "900123" not in first.scene + first.file


def test_masking_can_be_turned_off_for_a_log_and_on_for_any_source(read):
    assert read(telegram(CHAT), "a.json", mask=False).lines[-1].text == "Ring 07700 900123."
    table = "speaker,text\nWenna,Ring 07700 900123."
    assert read(table, "a.csv").lines[-1].text == "Ring 07700 900123."
    assert read(table, "a.csv", mask=True).lines[-1].text == "Ring [phone]."


def test_a_log_that_a_spreadsheet_has_saved_keeps_its_turns_and_scenes(read):
    table = (
        "AuthorID,Author,Date,Content\n1,Wenna,44961.40,Noon.\n1,WENNA,44961.41,Sharp.\n"
        "2,Osric,44961.75,I am late."
    )
    assert scenes(read(table, "a.csv")) == [
        [("Wenna", "Noon.\nSharp.")],
        [("Osric", "I am late.")],
    ]


def test_a_telegram_message_of_any_type_but_service_is_read(read):
    text = telegram(CHAT)
    assert '"message"' in text
    changed = read(text.replace('"message"', '"MESSAGE"'), "a.json")
    assert scenes(changed) == scenes(read(text, "a.json"))


def test_a_source_with_columns_is_still_a_table(read):
    text = EXPORTS["sillytavern.jsonl"](CHAT)
    assert read(text, "a.jsonl", columns={"speaker": "name", "text": "mes"}).file.format == "jsonl"


def test_a_folder_of_logs_is_one_work(tmp_path):
    (tmp_path / "pier").mkdir()
    for name, part in [("a.txt", CHAT[:4]), ("b.txt", CHAT[4:])]:
        (tmp_path / "pier" / name).write_text(whatsapp(part, "us"), encoding="utf-8")
    speakers = cast(tmp_path / "pier").speakers
    assert [(one.work, one.speeches) for one in speakers] == [("pier", 2), ("pier", 2)]


@pytest.mark.parametrize(
    ("export", "name", "attachment"),
    [
        ("telegram.html", "messages.html", "images/back.png"),
        ("whatsapp_ios.txt", "_chat.txt", "00000012-fares.pdf"),
        ("discord.json", "pier.json", "pier.json_Files/boat.png"),
    ],
)
def test_an_exports_folder_is_read_without_its_attachments(tmp_path, export, name, attachment):
    (tmp_path / name).write_text(EXPORTS[export](CHAT), encoding="utf-8")
    (tmp_path / attachment).parent.mkdir(exist_ok=True)
    (tmp_path / attachment).write_bytes(b"\0")
    assert len(cast(tmp_path).files) == 1


def test_a_programs_log_is_not_taken_for_a_chat(read):
    with pytest.raises(BadInput, match="the names of fields"):
        read("2023-02-04 10:10:05 - INFO: Started.\n2023-02-04 10:10:06 - ERROR: No boat.\n")


def test_a_log_with_no_text_or_past_the_limit_is_refused(read, monkeypatch):
    with pytest.raises(BadInput, match="no text messages"):
        read(telegram(CHAT[1:2]), "a.json")
    monkeypatch.setattr("rolecast.engine.sources.chat_logs.log.MAX_ROWS", 3)
    for name in ["whatsapp_us.txt", "telegram.json", "discord.csv", "sillytavern.jsonl"]:
        with pytest.raises(BadInput, match="where the limit is 3"):
            read(EXPORTS[name](CHAT), name)
