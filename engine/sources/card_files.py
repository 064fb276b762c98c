"""The pictures and archives that hold character cards."""

import base64
import struct
import zlib
from collections.abc import Iterator

from ..text.encoding import UnreadableContent
from .card_fields import Card, as_list
from .limits import MAX_FILE_BYTES
from .markup import open_archive, read_entry

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHARX_ENTRY = "card.json"

_PNG_CHUNK_HEADER = struct.Struct(">I4s")
_PNG_CHECKSUM_BYTES = 4
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_ZIP_SIGNATURE = b"PK\3\4"
# The format spells it so.
_EMBEDDED_ASSET = "embeded://"


def card_in_picture(content: bytes) -> bytes | None:
    """Return the JSON of the card that a picture holds, or None if the file is no picture."""
    if content.startswith(PNG_SIGNATURE):
        return _png_card_json(content)
    if content.startswith(_JPEG_SIGNATURE) and _ZIP_SIGNATURE in content:
        # A CHARX archive may follow a JPEG, so that the file shows as its portrait.
        return read_entry(open_archive(content), CHARX_ENTRY)
    is_webp = content.startswith(b"RIFF") and content[8:12] == b"WEBP"
    if is_webp or content[4:12] == b"ftypavif" or content.startswith((_JPEG_SIGNATURE, b"GIF89a")):
        raise UnreadableContent("no card can be read from this picture; export it as PNG or JSON")
    return None


def card_picture(card: Card) -> bytes | None:
    """Return a card's portrait if that is a PNG: the file itself, or the icon in its archive."""
    if card.file is None or card.row is not None:
        return None
    content = card.file.read_bytes()
    if content.startswith(PNG_SIGNATURE):
        return content
    if not content.startswith((_ZIP_SIGNATURE, _JPEG_SIGNATURE)):
        return None
    archive = open_archive(content)
    for asset in as_list(card.fields.get("assets")):
        if isinstance(asset, dict) and asset.get("type") == "icon":
            entry = str(asset.get("uri")).removeprefix(_EMBEDDED_ASSET)
            picture = read_entry(archive, entry) if entry in archive.namelist() else b""
            if picture.startswith(PNG_SIGNATURE):
                return picture
    return None


def png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and the data of each chunk of a PNG."""
    offset = len(PNG_SIGNATURE)
    while offset + _PNG_CHUNK_HEADER.size <= len(content):
        size, chunk_type = _PNG_CHUNK_HEADER.unpack_from(content, offset)
        offset += _PNG_CHUNK_HEADER.size
        yield chunk_type, content[offset : offset + size]
        offset += size + _PNG_CHECKSUM_BYTES


def _png_card_json(content: bytes) -> bytes:
    """Return the card that a PNG holds in a text chunk. Version 3 wins over an older one."""
    chunks = _png_text_chunks(content)
    chunk = chunks.get(b"ccv3") or chunks.get(b"chara")
    if chunk is None:
        raise UnreadableContent(
            "this picture holds no character card; use the PNG as it was exported"
        )
    try:
        text = _chunk_text(*chunk)
        return text if text.lstrip().startswith(b"{") else base64.b64decode(text + b"==")
    except (ValueError, zlib.error):
        raise UnreadableContent("the card in this picture is damaged; export it again") from None


def _png_text_chunks(content: bytes) -> dict[bytes, tuple[bytes, bytes]]:
    """Return each text chunk's type and data by keyword. One may stand anywhere in the file."""
    chunks = {}
    for chunk_type, payload in png_chunks(content):
        if chunk_type in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, data = payload.partition(b"\0")
            chunks[keyword.lower()] = (chunk_type, data)
    return chunks


def _chunk_text(chunk_type: bytes, data: bytes) -> bytes:
    is_compressed = chunk_type == b"zTXt"
    if is_compressed:
        # The first byte names the compression method.
        data = data[1:]
    elif chunk_type == b"iTXt":
        # A flag and a method of compression come first, then a language and a translated keyword.
        is_compressed = data.startswith(b"\1")
        _, _, data = data[2:].split(b"\0", 2)
    return zlib.decompressobj().decompress(data, MAX_FILE_BYTES) if is_compressed else data
