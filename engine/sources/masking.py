"""Masking the private details in real people's messages: addresses, numbers, keys and passwords."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..hashing import digest
from .script import Script

_EMAIL = r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[a-z\d-]{1,63}+\.){1,8}[a-z]{2,24}"
# A link that logs in, invites or resets carries its secret with it, and a map's says where one is.
_PRIVATE_LINK = (
    r"(?<![a-z])[a-z]{2,12}://(?:[^\s/@:]{1,100}:[^\s/@]{1,100}@"
    r"|\S{0,300}?[?&#]\w{0,20}(?:token|key|secret|pwd|password|sig|signature|auth|code)="
    r"|(?:chat\.whatsapp\.com|discord\.gg|t\.me/(?:\+|joinchat)|discord\.com/api/webhooks)"
    r"|maps\.(?:google|apple|app\.goo)\.|goo\.gl/maps)[!-~]*+"
)
_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w+/=\s]*+(?:-----END [A-Z ]{0,40}-----)?"
    r"|(?<![\w-])(?:(?:[sprg]k|gsk|hf|gh[pousr]|github_pat|glpat|xox[a-z]|xai)[_-][\w-]{16,}+"
    r"|(?:AKIA|ASIA|AIza)[\w-]{16,}+|eyJ[\w-]{8,}+\.[\w.-]{16,}+|\d{8,10}:[\w-]{30,}+"
    # A Discord token, and a UUID.
    r"|[\w-]{23,28}\.[\w-]{6}\.[\w-]{27,}+|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8})"
    # An AWS secret, in which there may be slashes.
    r"|(?<![\w/+.-])(?=[a-z/+]{0,39}\d)[a-z\d][a-z\d/+]{39}(?![\w/+])"
    # Any long word in which letters and digits alternate, unless it is part of a link.
    r"|(?<![\w/=.?&%-])(?=\w{20})(?=(?:[a-z_]{0,40}+\d++){3})(?=\d*+[a-z])\w++"
)
_PASSWORD_LABEL = (
    r"(?:(?<![a-z])(?:pass(?:word|code|wd|wort)|pwd?|pin|otp|cv[vc]|token"
    r"|(?:api|secret|access|private)[ _-]?key|secret|code(?=(?: is|:) \d{4})"
    r"|(?:verification|security|login|door|access|gate) code|kennwort|wachtwoord|contraseña|senha"
    r"|mot de passe)|[Пп]ароль|密码|密碼|验证码|驗證碼|パスワード|비밀번호)"
)
# After "is", only what does not look like a word is taken: "the password is wrong" stays.
_PASSWORD = (
    rf"(?P<label>{_PASSWORD_LABEL}(?: (?:for|to)(?: [a-z'-]{{1,20}}){{1,3}}(?= is |:))?"
    r"(?: ?(?:[:=：]|(?: (?:ist?|est?|[éè])|['’]s|是|为|為|は|는)[:：]?) ?| )?)"
    r"(?:(?=[!-~]{0,40}?[\d_@#$%])[!-~]{3,}+|(?:(?<=(?:word|wort)[:=] )|(?<=word[:=]))[!-~]{3,}+)"
)
_BANK_ACCOUNT = r"(?-i:\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b)"
_IP_ADDRESS = r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)"
_WECHAT_ID = r"\bwxid_\w++"
_DIGITS = (
    # Not within a word, an amount or a link, unless that is a link to a phone.
    r"(?:(?<![a-z\d+/=$€£])(?<!\d[.-])|(?<=\d/)|(?<=wa\.me/)|(?<=phone=))"
    # In German, a slash follows the area code.
    r"(?:0\d{2,4} ?/ ?\d(?:[ -]?\d){4,9}|(?:\+ ?)?\(?\d(?:[ .()–-]{0,2}\d){6,24}x?)"
    r"(?![a-z\d]|:\d|,\d{3}(?!\d))"
)
# With ASCII classes, a Chinese character next to a number is no part of it.
_PRIVATE = re.compile(
    "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "link": _PRIVATE_LINK,
            "email": _EMAIL,
            "key": _KEY,
            "password": _PASSWORD,
            "account": f"{_BANK_ACCOUNT}|{_WECHAT_ID}",
            "ip": _IP_ADDRESS,
            "phone": _DIGITS,
        }.items()
    ),
    re.ASCII | re.IGNORECASE,
)
# Full-width, Arabic, Persian and Devanagari digits, and the marks that stand between digits.
_AS_ASCII = {
    zero + digit: str(digit) for zero in (0xFF10, 0x660, 0x6F0, 0x966) for digit in range(10)
} | {ord(mark): plain for mark, plain in zip("\u2011－＋＠．", "--+@.", strict=True)}
_MAY_BE_PRIVATE = re.compile(r"[\d@:=_#$%-]")
# Dates, years, times, large amounts, decimals and counting.
_HARMLESS_DIGITS = re.compile(
    r"(?:(?:19|20)\d\d[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-](?:19|20)?\d\d)(?: \d\d?(?:\.\d\d)?)?"
    r"|(?:1[5-9]|20)\d\d ?[–-] ?(?:1[5-9]|20)\d\d|\d\d?\.\d\d ?[–-] ?\d\d?\.\d\d"
    r"|[1-9]\d{0,2}(?:[ .]?000){2,}|\d{1,2}(?:\.\d{3}){2}|(?:0|[1-9]\d*)\.\d+|\d(?: \d)+"
    r"|20[0-3]\d(?:0\d|1[0-2])[0-3]\d"
)
_MAX_PHONE_DIGITS = 14
_PLURALS = {
    "phone": "phone numbers",
    "email": "mail addresses",
    "key": "keys",
    "password": "passwords",
    "account": "card, account or identity numbers",
    "ip": "IP addresses",
    "link": "private links",
}


def mask_script(script: Script, counts: Counter[str]) -> Script:
    """Put a word such as `[phone]` in the place of each private detail, and count them by kind."""
    names = {line.speaker for line in script.lines if line.speaker}
    masked_names = {name: mask_name(name, counts) for name in names}
    lines = [
        line._replace(
            speaker=line.speaker and masked_names[line.speaker], text=_mask_text(line.text, counts)
        )
        for line in script.lines
    ]
    quotations = {index: _mask_text(text, Counter()) for index, text in script.quotations.items()}
    descriptions = {name: _mask_text(text, Counter()) for name, text in script.descriptions.items()}
    return replace(script, lines=lines, quotations=quotations, descriptions=descriptions)


def mask_name(name: str, counts: Counter[str] | None = None) -> str:
    """Mask a speaker or a title. One who is known only by a number stays apart from the others."""

    def pseudonym(match: re.Match[str], _kind: str) -> str:
        # Too short to give the number away, and the same in every file.
        return f"Contact {digest(''.join(filter(str.isalnum, match[0])), size=2)}"

    return _replace_private(name, pseudonym, Counter() if counts is None else counts)


def masking_note(counts: Counter[str]) -> str:
    """Say how many details of each kind were masked."""
    kinds = ", ".join(f"{_PLURALS[kind]} {count:,}" for kind, count in counts.most_common())
    return f"private details masked: {counts.total():,} ({kinds}); `mask: false` keeps them"


def _mask_text(text: str, counts: Counter[str]) -> str:
    return _replace_private(text, lambda match, kind: f"{match['label'] or ''}[{kind}]", counts)


def _replace_private(
    text: str, replacement: Callable[[re.Match[str], str], str], counts: Counter[str]
) -> str:
    """Replace and count each private detail. The text between them keeps its own digits."""
    plain = text if text.isascii() else text.translate(_AS_ASCII)
    if not _MAY_BE_PRIVATE.search(plain):
        return text
    parts = []
    end = 0
    for match in _PRIVATE.finditer(plain):
        if kind := _kind_of(match):
            counts[kind] += 1
            parts += [text[end : match.start()], replacement(match, kind)]
            end = match.end()
    return "".join([*parts, text[end:]])


def _kind_of(match: re.Match[str]) -> str | None:
    """Return what a match is, or None if it is a number that tells of nobody."""
    if match.lastgroup != "phone":
        return match.lastgroup
    if _HARMLESS_DIGITS.fullmatch(match[0]):
        return None
    return "phone" if sum(map(str.isdigit, match[0])) <= _MAX_PHONE_DIGITS else "account"
