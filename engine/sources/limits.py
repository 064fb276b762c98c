"""Size limits on source files. They are well above real use, so a file past one is refused."""

from ..text.encoding import UnreadableContent

MAX_FILE_BYTES = 256 << 20
MAX_EXPANDED_BYTES = 512 << 20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_PAGES = 5_000
MAX_DEPTH = 64
MAX_SCRIPT_LINES = 1_000_000
MAX_MARKUP_BYTES = 64 << 20


def too_large(actual: str, limit: str) -> UnreadableContent:
    """Build the error for a file that is past a limit."""
    return UnreadableContent(f"{actual}, where the limit is {limit}; split or simplify the file")


def check_markup_size(size: int) -> None:
    """Refuse a web page or a Word file's XML, which take many times their size once parsed."""
    if size > MAX_MARKUP_BYTES:
        raise too_large(f"{size >> 20} MB of markup", f"{MAX_MARKUP_BYTES >> 20} MB")
