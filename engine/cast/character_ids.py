"""Characters' ids, under which their replies and samples are stored."""

import re

from ..hashing import digest
from ..sources.card_fields import Identity
from ..text.names import name_key

_MAX_SLUG_CHARS = 24


def id_of_name(work: str, name: str) -> str:
    """Return the id of a work's speaker, the same for all spellings of their name."""
    key = name_key(name)
    return _with_slug(key, digest(work, key, size=5))


def id_of_identity(identity: Identity) -> str:
    """Return the id of a character to whom the user gave one of their own."""
    if identity.source_id is None:
        return id_of_name(identity.work, identity.name)
    source_id = identity.source_id
    return _with_slug(source_id.lower(), digest("id", identity.work, source_id, size=5))


def language_suffix(language: str) -> str:
    """Return what ends the id of a character in another language than their source's."""
    return f"-{_slug(language.lower()) or digest(language, size=2)}"


def _with_slug(text: str, hashed: str) -> str:
    slug = _slug(text)
    return f"{slug}-{hashed}" if slug else hashed


def _slug(text: str) -> str:
    """Keep only lower-case ASCII and digits, so that an id is one folder on every file system."""
    return re.sub(r"[^a-z0-9]+", "", text)[:_MAX_SLUG_CHARS]
