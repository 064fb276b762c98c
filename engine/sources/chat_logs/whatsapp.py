"""Reading WhatsApp's text export, from Android or iOS."""

import re

from ..script import Script
from .headed_text import headed_messages
from .log import script_of
from .timestamps import CLOCK, NUMERIC_DATE

_MARK = "\u200e"
"""iOS writes this invisible mark before whatever the sender did not type."""
_RIGHT_TO_LEFT_MARK = "\u200f"
"""Arabic and Hebrew exports have these between the parts of a date."""

# Words such as `PM`, `下午` or `klo` may stand on either side of the clock.
_STAMP = (
    rf"{NUMERIC_DATE}[^\d\n\]]{{1,14}}{CLOCK}[^\d\n\]:–-]{{0,14}}?"
    rf"|{CLOCK}[^\d\n\]]{{1,14}}{NUMERIC_DATE}"
)
# `2/4/23, 10:10 PM - Ann: ` on Android, and `[04/02/2023, 22:10:05] Ann: ` on iOS. A notice has no
# sender, and `~` marks one who is not among the contacts.
_HEADER = re.compile(
    rf"^[ \u200e]{{0,4}}(?P<ios>\[)?(?P<time>{_STAMP})(?(ios)\] |(?: [-–] |: ))"
    r"(?:(?:[\u200e\u202a]?~ ?)?(?P<sender>[^:\n]{1,60}):(?: |$))?",
    re.MULTILINE,
)
# `Ann changed the subject to "Trip: day 1"` only seems to have a sender.
_NOTICE_AS_SENDER = re.compile(r" (?:changed|created) (?:the |this )?\w+|(?: [^ ]+){2} [\"“„«]")
# Android gives these notices a sender, and no mark.
_DELETED = (
    "se eliminó este mensaje|eliminaste este mensaje|mensagem apagada|você apagou esta mensagem"
    "|esta mensagem foi apagada|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht"
    "|ce message a été supprimé|vous avez supprimé ce message|questo messaggio è stato eliminato"
    "|hai eliminato questo messaggio|dit bericht is verwijderd|(?:u|je) hebt dit bericht verwijderd"
    "|pesan ini (?:telah )?dihapus|anda (?:telah )?menghapus pesan ini|bu mesaj silindi"
    "|данное сообщение удалено|вы удалили данное сообщение|تم حذف هذه الرسالة"
    "|(?:这条|此)消息已被?删除|(?:此|這則)訊息已刪除"
)
_MISSED_CALL = (
    "(?:video)?llamada(?: de voz)? perdida|chamada de (?:voz|vídeo) perdida"
    "|verpasster (?:sprach|video)anruf|appel (?:vocal|vidéo) manqué"
    "|(?:chiamata vocale|videochiamata) persa|gemiste (?:spraak|video)oproep"
    "|пропущенный (?:аудио|видео)звонок|未接(?:语音|视频|語音|視訊)(?:通话|通話|来电|來電)"
)
_NOT_TYPED = re.compile(
    r"<[^<>\n]{3,80}>|null|(?:image|video|audio|sticker|gif|document|contact card) omitted"
    r"|this message was deleted\.?|you deleted this message\.?|waiting for this message.*"
    r"|missed (?:group )?(?:voice|video) call.*|(?:live )?location(?: shared|: https?://\S+)"
    r"|messages (?:and calls|to this \w+) are .{0,20}end-to-end encrypt.*|poll:\n.*"
    r"|event: [^\n]*\nevent .*"
    # A place and a poll, in any language.
    r"|[^\n:：]{2,30}[:：] ?https://maps\.google\.com/\?q=\S+"
    r"|\w{2,12} ?:\n[^\n]+(?:\n\w{2,12} ?: [^\n]*\(\d+ ?\w+\))+"
    rf"|(?:{_DELETED}|{_MISSED_CALL})[.。]?",
    re.IGNORECASE | re.DOTALL,
)
# `IMG-0001.jpg (file attached)` or `<Media omitted>`, in any language. A caption may follow.
_ATTACHED_FILE = re.compile(
    r"\A\u200e?(?:[^\n]{1,200}\.[a-z][a-z\d]{1,4} \(\D{2,15} \D{4,15}\)|<\w+ [\w ]{3,40}>"
    r"|[A-Z]{3}-\d{8}-WA\d+\.\w+ ?[(（]\D{2,30}[)）])$",
    re.MULTILINE,
)
_DOCUMENT = re.compile(r"[^\n]{1,200}\.[a-z][a-z\d]{1,4}(?: • [^\n]{1,30})? ?")
# What follows a caption or an edited text.
_ENDING = re.compile(
    r"\u200e(?:<[^<>\n]{3,200}>|\w+ \w+)$|<attached: [^<>\n]{1,200}>$"
    r"|<[\w ]{0,30}(?:edit|bearbeitet|modifi|bewerkt|düzenlen|измен|编辑|編輯|編集|تعديل)"
    r"[\w .]{0,30}>$",
    re.IGNORECASE,
)
_MAX_PREAMBLE_WORDS = 20


def is_whatsapp(head: str) -> bool:
    """Tell whether a text opens with a time, and has a sender after that time or a later one."""
    head = head.replace(_RIGHT_TO_LEFT_MARK, "")
    headers = list(_HEADER.finditer(head))
    has_sender = any(header["sender"] for header in headers)
    return has_sender and len(head[: headers[0].start()].split()) <= _MAX_PREAMBLE_WORDS


def read_whatsapp(text: str) -> Script:
    """Read a chat. A message runs on to the next line that starts with a time."""
    messages = []
    for message in headed_messages(text.replace(_RIGHT_TO_LEFT_MARK, ""), _HEADER):
        is_notice = not message.sender or _NOTICE_AS_SENDER.search(message.sender)
        messages.append(message._replace(text="" if is_notice else _typed_text(message.text)))
    return script_of(messages)


def _typed_text(body: str) -> str:
    """Return what the sender typed, which is nothing in a notice or a bare attachment."""
    if _ATTACHED_FILE.match(body):
        return body.partition("\n")[2]
    is_marked = body.startswith(_MARK) and not body.startswith(f"{_MARK}@")
    if is_marked or _NOT_TYPED.fullmatch(body):
        return ""
    typed = _ENDING.sub("", body)
    is_file_name = typed != body and _DOCUMENT.fullmatch(typed)
    return "" if is_file_name or _NOT_TYPED.fullmatch(typed.strip()) else typed
