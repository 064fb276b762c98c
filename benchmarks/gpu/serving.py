"""`rolecast serve` on the GPU."""

from pathlib import Path

from ..serve import Sizes, measure
from .inputs import HAS_GPU, LARGE, build_model, save_model, tokenizer


def serve_chats(folder: Path) -> None:
    """Eight chats are decoded together, late turns start as soon, and memory stays flat."""
    # A token that the tokenizer lacks has no text, and would not be streamed.
    model = build_model(LARGE, vocab_size=len(tokenizer())).bfloat16()
    path = save_model(model, folder / "model")
    del model
    sizes = Sizes(tokens=32, repeats=1, requests=200) if HAS_GPU else Sizes(4, 1, 20)
    missed = measure(folder, path, "auto", sizes)
    # A rehearsal's model is too small for its times to mean anything.
    assert not (HAS_GPU and missed), missed
