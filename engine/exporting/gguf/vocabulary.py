"""A tokenizer in GGUF's terms.

It is read from the tokenizer as loaded, not from its files: transformers may change how those split
a text, and the student learnt from the tokens that it really got.
"""

import re
from dataclasses import dataclass
from typing import Any

import gguf
import orjson

from ....schemas.errors import BadInput
from ....schemas.records import Message
from ...models.hf.chat_template import prompt_ids
from .architectures import OTHER_WAY

_SPACE = "▁"
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_CASED_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
)
_SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
# llama.cpp has each way of splitting a text built in, under a name.
_PRE_TOKENIZER_BY_STEPS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _SPACES, "ByteLevel"): "llama-bpe",
    (_WORDS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _SPACES, "ByteLevel"): "qwen2",
    (_CASED_WORDS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + _SPACES, "ByteLevel"): "tekken",
}
_PROBE = [Message(role=role, content="a") for role in ("user", "assistant", "user")]


@dataclass(frozen=True)
class Vocabulary:
    """What a GGUF file says about its tokenizer."""

    tokens: list[str]
    types: list[gguf.TokenType]
    merges: list[tuple[str, str]]
    pre_tokenizer: str | None
    """llama.cpp's name for a byte-level tokenizer's splitting. A SentencePiece one has none."""
    bos_id: int | None
    eos_id: int | None
    adds_bos: bool
    """Whether the program that reads the file puts the start token before a prompt."""
    adds_spaces: bool
    """Whether a space is put before the text that follows a special token."""
    opens_with_space: bool
    """Whether one is put only before a whole prompt, which llama.cpp has no setting for."""


def read_vocabulary(tokenizer: Any, size: int) -> Vocabulary:
    """Describe a tokenizer for a model of `size` embeddings, or raise `BadInput`."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    definition: Any = orjson.loads(backend.to_str()) if backend else {"model": {"type": None}}
    pre_tokenizer = _pre_tokenizer_name(definition)
    tokens = [f"[PAD{token_id}]" for token_id in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    added_tokens = tokenizer.added_tokens_decoder
    for token, token_id in tokenizer.get_vocab().items():
        if token_id < size:
            tokens[token_id] = token
            types[token_id] = _token_type(token, added_tokens.get(token_id))

    prompt = prompt_ids(tokenizer, _PROBE)
    written = tokenizer.apply_chat_template(_PROBE, tokenize=False, add_generation_prompt=True)
    read = "".join(
        tokenizer.convert_ids_to_tokens(tokenizer.encode(written, add_special_tokens=False))
    )
    spaces_added = read.count(_SPACE) - written.count(_SPACE) - written.count(" ")
    opens_with_space = spaces_added == 1 and read.startswith(_SPACE)
    return Vocabulary(
        tokens=tokens,
        types=types,
        merges=[(left, right) for left, right in definition["model"]["merges"]],
        pre_tokenizer=pre_tokenizer,
        bos_id=tokenizer.bos_token_id,
        eos_id=tokenizer.eos_token_id,
        adds_bos=prompt[0] == tokenizer.encode("a")[0] == tokenizer.bos_token_id,
        adds_spaces=spaces_added > 0 and not opens_with_space,
        opens_with_space=opens_with_space,
    )


def add_vocabulary(writer: gguf.GGUFWriter, vocabulary: Vocabulary, stop_ids: list[int]) -> None:
    """Write the tokenizer, and the tokens that start a prompt and end a reply."""
    writer.add_token_list(vocabulary.tokens)
    writer.add_token_types(vocabulary.types)
    if vocabulary.pre_tokenizer:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(vocabulary.pre_tokenizer)
        writer.add_token_merges([f"{left} {right}" for left, right in vocabulary.merges])
    else:
        writer.add_tokenizer_model("llama")
        writer.add_tokenizer_pre("default")
        writer.add_token_scores(_scores(vocabulary))
    writer.add_add_space_prefix(vocabulary.adds_spaces)
    if vocabulary.bos_id is not None:
        writer.add_bos_token_id(vocabulary.bos_id)
    writer.add_add_bos_token(vocabulary.adds_bos)
    writer.add_add_eos_token(False)

    # llama.cpp has three keys for end tokens, and knows the common ones by name. Ollama has a list.
    eos_first = sorted(stop_ids, key=lambda token_id: token_id != vocabulary.eos_id)
    adders = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    for add, token_id in zip(adders, eos_first, strict=False):
        add(token_id)
    writer.add_array("tokenizer.ggml.eos_token_ids", eos_first)


def _pre_tokenizer_name(definition: dict[str, Any]) -> str | None:
    if definition["model"]["type"] == "BPE":
        if definition["model"]["byte_fallback"]:
            return None
        splitter = definition["pre_tokenizer"] or {"pretokenizers": []}
        steps = tuple(
            step.get("pattern", {}).get("Regex", step["type"])
            for step in splitter.get("pretokenizers", [splitter])
        )
        if steps in _PRE_TOKENIZER_BY_STEPS:
            return _PRE_TOKENIZER_BY_STEPS[steps]
    raise BadInput(f"--format gguf does not know this student's kind of tokenizer. {OTHER_WAY}")


def _token_type(token: str, added: Any) -> gguf.TokenType:
    if added and added.special:
        return gguf.TokenType.CONTROL
    if _BYTE_TOKEN.fullmatch(token):
        return gguf.TokenType.BYTE
    # Gemma's runs of spaces are added tokens, but llama.cpp turns only a normal one into spaces.
    if added and _SPACE not in token:
        return gguf.TokenType.USER_DEFINED
    return gguf.TokenType.NORMAL


def _scores(vocabulary: Vocabulary) -> list[float]:
    """Score each token by its first merge, since SentencePiece makes the best token first."""
    ranks: dict[str, int] = {}
    for rank, (left, right) in enumerate(vocabulary.merges):
        ranks.setdefault(left + right, rank)
    return [-float(ranks.get(token, len(vocabulary.merges))) for token in vocabulary.tokens]
