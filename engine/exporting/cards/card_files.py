"""Writing a card as JSON, inside a PNG picture, and inside a CHARX archive."""

import base64
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ...hashing import uniform_hash
from ...sources.card_fields import Card, as_list
from ...sources.card_files import CHARX_ENTRY, PNG_SIGNATURE, card_picture, png_chunks
from ...sources.markup import open_archive, read_entry
from ..row_io import Row

# A picture's other texts may be an earlier copy of the card, with what is now left out.
_METADATA_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"eXIf")
_ASSET_KEYWORD = b"chara-ext-asset_"
_PLAIN_WIDTH, _PLAIN_HEIGHT = 400, 600


def write_card_files(
    folder: Path, name: str, data: Row, outer: Row, source: Card | None, is_redacted: bool
) -> None:
    """Write `NAME.json` in version 2, `v3/NAME.json`, and `NAME.png` with both.

    A card that came in an archive also gets `v3/NAME.charx`, for its other pictures and sounds.
    """
    version_2 = _encode({"spec": "chara_card_v2", "spec_version": "2.0", **outer, "data": data})
    version_3 = _encode({"spec": "chara_card_v3", "spec_version": "3.0", **outer, "data": data})
    (folder / "v3").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_bytes(version_2)
    (folder / "v3" / f"{name}.json").write_bytes(version_3)
    picture = (source and card_picture(source)) or _plain_picture(name)
    texts = {b"chara": version_2, b"ccv3": version_3}
    (folder / f"{name}.png").write_bytes(_with_texts(picture, texts))
    if source and source.file and source.row is None and zipfile.is_zipfile(source.file):
        with zipfile.ZipFile(folder / "v3" / f"{name}.charx", "w") as archive:
            archive.writestr(zipfile.ZipInfo(CHARX_ENTRY), version_3)
            for entry, content in _other_entries(source.file, data, is_redacted):
                archive.writestr(zipfile.ZipInfo(entry), content)


def _encode(card: Row) -> bytes:
    """What came in stays as it was, so neither a special token nor half a character is changed."""
    text = json.dumps(card, ensure_ascii=False, indent=2, default=str)
    return f"{text}\n".encode(errors="backslashreplace")


def _other_entries(path: Path, data: Row, is_redacted: bool) -> Iterator[tuple[str, bytes]]:
    """Yield an archive's files. One that is no asset may be a copy of a redacted lorebook."""
    archive = open_archive(path.read_bytes())
    assets = [asset for asset in as_list(data.get("assets")) if isinstance(asset, dict)]
    asset_entries = {str(asset.get("uri")).partition("://")[2] for asset in assets}
    for entry in dict.fromkeys(archive.namelist()):
        if entry == CHARX_ENTRY or (is_redacted and entry not in asset_entries):
            continue
        content = read_entry(archive, entry)
        has_texts = is_redacted and content.startswith(PNG_SIGNATURE)
        yield entry, _with_texts(content, {}) if has_texts else content


def _with_texts(picture: bytes, texts: dict[bytes, bytes]) -> bytes:
    """Return a PNG with these texts, by keyword, in place of its own."""
    chunks = []
    for chunk_type, data in png_chunks(picture):
        is_metadata = chunk_type in _METADATA_CHUNKS and not data.startswith(_ASSET_KEYWORD)
        if chunk_type != b"IEND" and not is_metadata:
            chunks.append(_chunk(chunk_type, data))
    for keyword, text in texts.items():
        chunks.append(_chunk(b"tEXt", keyword + b"\0" + base64.b64encode(text)))
    return b"".join([PNG_SIGNATURE, *chunks, _chunk(b"IEND", b"")])


def _plain_picture(name: str) -> bytes:
    """Return a portrait of one colour, which is the same for a name at every export."""
    colour = bytes(64 + int(128 * uniform_hash(name, channel)) for channel in "rgb")
    # One bit a pixel, which is an index into the palette.
    header = struct.pack(">IIBBBBB", _PLAIN_WIDTH, _PLAIN_HEIGHT, 1, 3, 0, 0, 0)
    pixels = zlib.compress(bytes((1 + _PLAIN_WIDTH // 8) * _PLAIN_HEIGHT))
    chunks = {b"IHDR": header, b"PLTE": colour, b"IDAT": pixels, b"IEND": b""}
    return PNG_SIGNATURE + b"".join(_chunk(*chunk) for chunk in chunks.items())


def _chunk(chunk_type: bytes, data: bytes) -> bytes:
    checksum = zlib.crc32(chunk_type + data)
    return struct.pack(">I4s", len(data), chunk_type) + data + struct.pack(">I", checksum)
