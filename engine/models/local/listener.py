"""The link between a sequence that is being decoded and whoever reads it as it grows."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class ReplyListener:
    """Hears a reply after each token but its last, and can end it early."""

    on_text: Callable[[str], None]
    """Called on the engine's thread, with the whole reply so far."""
    cancelled: bool = False
    """Any thread may set this. The reply then ends as it stands, at the next step."""
