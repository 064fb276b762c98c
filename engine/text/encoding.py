"""Decoding a user's file to clean text."""

import codecs
import re
import unicodedata
from pathlib import Path

from ...schemas.errors import BadInput

_UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Left to choose among all code pages, chardet takes short Western text for Baltic or Mac text.
_SINGLE_BYTE_CODE_PAGES = (
    "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r",
)  # fmt: skip
_EAST_ASIAN_CODE_PAGES = ("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949")
# These differ from Windows-1252 in a few letters, and are rarer, so they lose a near tie.
_LIKE_WESTERN = ("cp1250", "cp1254")
_CLOSE_CONFIDENCE = 0.9
# chardet has one name for all of Big5. Files come from Windows, whose punctuation differs.
_CODEC_BY_DETECTED_NAME = {"ascii": "utf-8", "utf-8-sig": "utf-8", "big5hkscs": "cp950"}
_DISPLAY_NAMES = {"cp1252": "windows-1252", "cp1251": "windows-1251", "cp950": "big5"}

_BINARY_MESSAGE = "this is a binary file of no known format; save it as plain text"
_ENCODING_REMEDY = "save it as UTF-8, or name its `encoding` in the job"
_MAX_CONTROL_SHARE = 1 / 200
_MAX_DAMAGED_SHARE = 1 / 4
_MAX_GARBLED_SHARE = 1 / 10
_PREFACE_BYTES_KEPT = 4096

_NON_ASCII_BYTE = re.compile(rb"[\x80-\xff]")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1a\x7f]")
# A file that was converted twice ends its lines in "\r\r\n".
_WINDOWS_LINE_END = re.compile(r"(?<!\r)\r+\n")
# Terminal colour codes, controls, soft hyphens, zero-width spaces, marks and lone surrogates.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ud800-\udfff]")
_UNUSUAL_SPACE = re.compile("[\x0b\x0c\x85\xa0\u2028\u2029\u202f]")


class UnreadableContent(Exception):
    """A fault in a file's content. The caller, which knows the file, makes it a `BadInput`."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Return the text and its encoding's name. Without `encoding`, it is detected.

    The text has `\\n` line ends and no invisible characters.
    """
    encoding = encoding or detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise _wrong_encoding(encoding, content, error) from None
    if len(_CONTROL_CHARACTER.findall(text)) > max(2, len(text) * _MAX_CONTROL_SHARE):
        raise UnreadableContent(_BINARY_MESSAGE)
    text = _WINDOWS_LINE_END.sub("\n", text).replace("\r", "\n")
    return clean_text(text), _DISPLAY_NAMES.get(encoding, encoding.replace("_", "-"))


def detect_encoding(content: bytes) -> str:
    """Return the codec that chardet chooses. A file that it would garble is refused."""
    # Imported here, so that a process that detects no encoding does not load it.
    import chardet

    candidates = chardet.detect_all(
        _without_ascii_preface(content),
        ignore_threshold=True,
        # The only bytes that are not ASCII may come at the very end.
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE_ENCODINGS + _SINGLE_BYTE_CODE_PAGES + _EAST_ASIAN_CODE_PAGES,
        no_match_encoding=None,
        compat_names=False,
    )
    detected = candidates[0]
    name = detected["encoding"]
    close = detected["confidence"] * _CLOSE_CONFIDENCE
    rivals = [each["encoding"] for each in candidates if each["confidence"] >= close]
    if name in _LIKE_WESTERN and "cp1252" in rivals:
        name = "cp1252"
    if name not in _UNICODE_ENCODINGS:
        _refuse_damaged_utf8(content)
    if name == "cp1252":
        _refuse_garbled(content.decode(name))
    if name:
        return _CODEC_BY_DETECTED_NAME.get(name, name)
    if detected["mime_type"] == "application/octet-stream":
        raise UnreadableContent(
            f"this is a binary file, or text in an unknown encoding; {_ENCODING_REMEDY}"
        )
    raise UnreadableContent(_BINARY_MESSAGE)


def read_text(path: Path, what: str) -> str:
    """Read a file that the job names beside its sources. `what` is its content, for messages."""
    try:
        return decode(path.read_bytes())[0]
    except OSError as error:
        raise BadInput(f"{path}: cannot read the {what} ({error.strerror})") from None
    except UnreadableContent:
        raise BadInput(f"{path}: not text; save the {what} as UTF-8") from None


def clean_text(text: str) -> str:
    """Give one spelling to what looks the same, so that line ids do not depend on the editor."""
    visible = _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFC", _UNUSUAL_SPACE.sub(" ", visible))


def _without_ascii_preface(content: bytes) -> bytes:
    """Start shortly before the first byte that is not ASCII, since chardet weighs only 16 kB."""
    first = _NON_ASCII_BYTE.search(content)
    start = max(first.start() - _PREFACE_BYTES_KEPT, 0) if first else 0
    # A character of UTF-16 or UTF-32 must not be cut in two.
    return content[start - start % 4 :]


def _refuse_damaged_utf8(content: bytes) -> None:
    """Raise at the first bad byte of a file that is otherwise UTF-8.

    One bad byte makes chardet rule UTF-8 out, and a code page would garble all the rest.
    """
    try:
        content.decode("utf-8")
    except UnicodeDecodeError as error:
        text = content.decode("utf-8", "replace")
        damaged = text.count("\ufffd") - content.count("\ufffd".encode())
        mostly_intact = damaged <= _count_non_ascii(text) * _MAX_DAMAGED_SHARE
        if mostly_intact or content.startswith(codecs.BOM_UTF8):
            raise _wrong_encoding("utf-8", content, error) from None


def _refuse_garbled(text: str) -> None:
    """chardet takes any file that is mostly English for Windows-1252, whatever its other bytes."""
    # The import takes a tenth of a second, which a job of UTF-8 files need not spend.
    from ftfy.badness import badness

    if badness(text) > _count_non_ascii(text) * _MAX_GARBLED_SHARE:
        raise UnreadableContent(f"this text is in an unknown encoding; {_ENCODING_REMEDY}")


def _count_non_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def _wrong_encoding(encoding: str, content: bytes, error: UnicodeDecodeError) -> UnreadableContent:
    line = content.count(b"\n", 0, error.start) + 1
    return UnreadableContent(f"this is not {encoding} text; {_ENCODING_REMEDY}", line)
