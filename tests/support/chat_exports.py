"""Writing one chat as each program exports it."""

import csv
import html
import io
import json
from datetime import datetime, timedelta
from typing import NamedTuple


class Sent(NamedTuple):
    """A message. One without a text is a picture."""

    sender: str
    text: str | None
    time: datetime


START = datetime(2023, 2, 4, 23, 50)
CHAT = [
    Sent(sender, text, START + timedelta(minutes=minutes))
    for sender, text, minutes in [
        ("Wenna", "The ferry leaves at noon.", 0),
        ("Wenna", None, 1),
        ("Wenna", "Bring two pence.\nNo less.", 2),
        ("Osric", "Note: that is robbery.", 15),
        ("Osric", "Are you there?", 790),
        ("Wenna", "Ring 07700 900123.", 791),
    ]
]

WHATSAPP_STYLES = {
    "us": lambda t: f"{t.month}/{t.day}/{t:%y}, {t.hour % 12 or 12}:{t:%M\u202f%p} - ",
    "ios": lambda t: f"[{t:%d/%m/%Y, %H:%M:%S}] ",
    "german": lambda t: f"{t:%d.%m.%y, %H:%M} - ",
    "spanish": lambda t: f"{t:%d/%m/%y %I:%M} {'pa'[t.hour < 12]}. m. - ",
    "finnish": lambda t: f"[{t.day}.{t.month}.{t.year} klo {t:%H.%M.%S}] ",
    "chinese": lambda t: f"[{t:%Y/%m/%d} {'下上'[t.hour < 12]}午{t:%I:%M:%S}] ",
    "korean": lambda t: f"{t:%Y. %m. %d.} 오{'후전'[t.hour < 12]} {t:%I:%M} - ",
    "quebec": lambda t: f"{t:%Y-%m-%d %H h %M} - ",
    "arabic": lambda t: f"{t:\u200f%d\u200f/%m\u200f/%Y، %I:%M} {'مص'[t.hour < 12]} - ".translate(
        {ord("0") + digit: 0x660 + digit for digit in range(10)}
    ),
    "copied": lambda t: f"[{t:%H:%M, %Y-%m-%d}] ",
}


def whatsapp(chat, style):
    stamp = WHATSAPP_STYLES[style]
    is_ios = stamp(START).startswith("[")
    notice = "Pier: \u200eOsric joined." if is_ios else 'Osric changed the subject to "Trip: one"'
    picture = "\u200eimage omitted" if is_ios else "<Media omitted>"
    lines = [f"{stamp(time)}{sender}: {text or picture}" for sender, text, time in chat]
    return "\n".join([stamp(chat[0].time) + notice, *lines])


def sillytavern(chat):
    records = [{"user_name": "Osric", "character_name": "Wenna", "chat_metadata": {}}]
    for sender, text, time in chat:
        records.append(
            {
                "name": sender,
                "is_user": sender == "Osric",
                "is_system": text is None,
                "send_date": f"{time:%B %d, %Y %I:%M%p}",
                "mes": f"<think>Hm.</think>{text}",
                "swipes": ["Not chosen.", text],
            }
        )
    return "\n".join(map(json.dumps, records))


def telegram(chat):
    messages = [{"type": "service", "actor_id": "user1", "action": "pin_message", "text": ""}]
    for sender, text, time in chat:
        parts = [text[:3], {"type": "bold", "text": text[3:]}] if text else ""
        record = {"type": "message", "date": time.isoformat(), "from": sender, "from_id": "user1"}
        messages.append(record | {"text": parts})
    return json.dumps({"name": "Osric", "type": "personal_chat", "messages": messages}, indent=1)


def telegram_page(chat):
    parts = []
    for number, (sender, text, time) in enumerate(chat):
        is_joined = number and chat[number - 1].sender == sender
        parts.append(
            '<div class="message default clearfix"><div class="body">'
            f'<div class="date details" title="{time:%d.%m.%Y %H:%M:%S} UTC+01:00"></div>'
            + ("" if is_joined else f'<div class="from_name">\n{sender}\n</div>')
            + (
                f'<div class="text">{_html(text)}</div>'
                if text
                else '<div class="media">Photo</div>'
            )
            + "</div></div>"
        )
    return f"<!DOCTYPE html><html><body>{''.join(parts)}</body></html>"


def discord(chat):
    messages = [
        {
            "type": "Default",
            "timestamp": f"{time.isoformat()}.123+00:00",
            "content": text or "",
            "author": {"name": "handle", "nickname": sender},
        }
        for sender, text, time in chat
    ]
    pin = messages[0] | {"type": "ChannelPinnedMessage", "content": "Pinned."}
    return json.dumps({"guild": {}, "channel": {}, "messages": [pin, *messages]}, indent=1)


def discord_table(chat):
    rows = [[1, f"{sender}#0001", f"{time:%d-%b-%y %I:%M %p}", text] for sender, text, time in chat]
    return _csv([["AuthorID", "Author", "Date", "Content"], *rows])


def discord_text(chat):
    rule = "=" * 62
    picture = "\n\n{Attachments}\nhttps://cdn.example.com/1.png"
    body = "".join(
        f"[{time:%m/%d/%Y %I:%M %p}] {sender}\n{text or picture}\n\n\n"
        for sender, text, time in chat
    )
    return f"{rule}\nGuild: Pier\nChannel: general\n{rule}\n\n{body}{rule}\nExported 6\n{rule}\n"


def discord_page(chat):
    body = "".join(
        f'<div class="chatlog__message"><span class="chatlog__author">{sender}</span>'
        f'<span class="chatlog__timestamp">{time:%d/%m/%Y %H:%M}</span>'
        '<div class="chatlog__content chatlog__markdown">'
        f'<span class="chatlog__markdown-preserve">{_html(text or "")}</span></div></div>'
        for sender, text, time in chat
    )
    return f"<!DOCTYPE html><html><body>{body}</body></html>"


def weclone(chat):
    header = ["id", "type_name", "is_sender", "talker", "room_name", "msg", "CreateTime"]
    rows = [
        [
            1,
            "文本" if text else "图片",
            int(sender == "Osric"),
            sender,
            "渡口",
            text or "a.jpg",
            time,
        ]
        for sender, text, time in chat
    ]
    return _csv([header, *rows])


def memotrace(chat):
    header = ["Type", "IsSender", "CreateTime", "StrContent", "Remark", "NickName", "Sender"]
    rows = [
        [1 if text else 3, 0, int(time.timestamp()), text or "<img/>", "", sender, "wxid_1"]
        for sender, text, time in chat
    ]
    return _csv([header, *rows])


def wechat_text(chat):
    return "".join(f"{time} {sender}\n{text or '[图片]'}\n\n" for sender, text, time in chat)


def pasted_telegram(chat):
    return "".join(
        f"{sender}, [{time:%d.%m.%Y %H:%M}]\n{text or '[ Photo ]'}\n\n"
        for sender, text, time in chat
    )


def wechat_json(chat):
    records = [
        {"type_name": "文本" if text else "图片", "is_sender": 0, "talker": sender}
        | {"room_name": "渡口", "msg": text or "图片", "extra": {}, "CreateTime": str(time)}
        for sender, text, time in chat
    ]
    return json.dumps(records, indent=1)


def wechat_copied(chat):
    return "".join(
        f"{sender}\n{time:%Y年%m月%d日 %H:%M}\n{text or '[图片]'}\n\n"
        for sender, text, time in chat
    )


def pasted_discord(chat):
    return "".join(
        f"{sender} — {time:%m/%d/%Y %I:%M %p}\n{text or ''}\n" for sender, text, time in chat
    )


EXPORTS = {
    **{
        f"whatsapp_{style}.txt": lambda chat, style=style: whatsapp(chat, style)
        for style in WHATSAPP_STYLES
    },
    "sillytavern.jsonl": sillytavern,
    "telegram.json": telegram,
    "telegram.html": telegram_page,
    "discord.json": discord,
    "discord.csv": discord_table,
    "discord.txt": discord_text,
    "discord.html": discord_page,
    "wechat_weclone.csv": weclone,
    "wechat_memotrace.csv": memotrace,
    "wechat.txt": wechat_text,
    "wechat.json": wechat_json,
    "wechat_copied.txt": wechat_copied,
    "pasted_chat.txt": pasted_telegram,
    "pasted_chat_discord.txt": pasted_discord,
}


def _html(text):
    return html.escape(text).replace("\n", "<br>")


def _csv(rows):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    return file.getvalue()
