"""The special tokens of the common model families, as they are spelt in text."""

import re

# `<think>` and `<tool_call>` are not among them: imported chats use those on purpose.
_SPECIAL_TOKEN = re.compile(
    r"<(?:[|｜][\w▁/:.-]{1,40}[|｜]|\|\w{1,40}|\w{1,40}\||/?s|[be]os|pad|unk|seed:(?:[be]os|pad)"
    r"|(?:start|end)_of_(?:turn|image)|(?:extra_id_|SPECIAL_|unused)\d+)>"
    r"|\[(?:/?(?:INST|SYSTEM_PROMPT)|TOOL_CALLS|gMASK|\|\w{1,40}\|)\]"
)
_END_TOKEN = re.compile(
    r"<\|(?:im_end|endoftext|end_of_text|eo[tms](?:_id)?|end|end_of_turn|return"
    r"|END_OF_TURN_TOKEN)\|>|<[|｜]end[▁_]of[▁_]sentence[|｜]>"
    r"|<(?:/s|eos|seed:eos|end_of_turn|turn\|)>|\[\|endofturn\|\]"
)


def find_special_token(text: str) -> str | None:
    """Return the first special token in a text, if it has one."""
    if "<" not in text and "[" not in text:
        return None
    match = _SPECIAL_TOKEN.search(text)
    return match[0] if match else None


def cut_at_end_token(text: str) -> str:
    """Return what stands before the first token that ends a turn or a document."""
    match = _END_TOKEN.search(text) if "<" in text or "[" in text else None
    return text[: match.start()] if match else text


def escape_special_tokens(text: str) -> str:
    """Put a space after each special token's opening bracket, so that tokenizers read it as text.

    An invisible character would do too, but a student would learn it, and cleaners remove it.
    """
    return _SPECIAL_TOKEN.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)
