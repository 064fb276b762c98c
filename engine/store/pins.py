"""What requests were made with, kept so that an edit or an upgrade does not buy them anew."""

import time
from pathlib import Path

from .files import borrowed, clear, swap_in, write_whole
from .output import Output


def pinned(output: Output, name: str, built_in: Path) -> Path:
    """The output's copy of a built-in file, made on first use."""
    path = output.pins / name
    if not path.exists():
        write_whole(path, built_in.read_bytes())
    return path


def retire_pins(output: Output) -> None:
    """Set the pins aside. Moving them back makes the replies bought with them apply again."""
    if output.pins.exists():
        retired = output.root / "retired-pins"
        now = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
        with borrowed(output.pins) as pins:
            swap_in(pins, retired / f"{now}-{len(list(retired.glob('*'))) + 1}")
        clear(output.pins)
