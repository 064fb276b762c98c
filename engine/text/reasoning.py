"""Telling a model's answer from the reasoning that it writes into the same text."""

import re
from collections.abc import Container

THOUGHT_TAG = "thought"
"""Some models reason in this tag, and a sample uses it for a character's inner thought."""
GENERIC_TAGS = (
    THOUGHT_TAG,
    "thoughts",
    "thinking",
    "reasoning",
    "reflection",
    "analysis",
    "scratchpad",
)
"""The tags that hold reasoning, unless a prompt has asked for them."""

# The patterns that open and close reasoning in the models' own formats.
_MODEL_MARKS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    r"\[think\]": r"\[/think\]",
    "◁think▷": "◁/think▷",
    r"<\|channel>thought": r"<channel\|>",
    r"<\|start_thinking\|>": r"<\|end_thinking\|>",
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",
    r"(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)": (
        r"<\|channel\|>final[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>"
    ),
    # gpt-oss's channels, from a server that drops the control tokens.
    r"\A(?-i:analysis(?=[^a-z\s:,.]))": "assistantfinal",
}

_MARKS = {"": _MODEL_MARKS} | {tag: {f"<{tag}>": f"</{tag}>"} for tag in GENERIC_TAGS}
_ANY_MARK = re.compile(r"<[/|a-z]|\[/?think\]|◁", re.IGNORECASE)
_ANSWER_BLOCK = re.compile(
    r"<(answer|response|reply|output)>(.*?)(?:</\1>)?"
    r"|<\|(?:begin_of_solution|start_response)\|>(.*?)(?:<\|end_(?:of_solution|response)\|>)?",
    re.IGNORECASE | re.DOTALL,
)
_REASONING_OPENING = re.compile(
    r"\s*(?:(?:okay|ok|alright|hmm+|so|first|let me|let's|we need|i need|the user|thinking)\b"
    r"|嗯|好的|首先|用户)",
    re.IGNORECASE,
)
_MENTIONS_USER = re.compile(r"\bthe user\b|用户", re.IGNORECASE)
_OPENING_LENGTH = 400


def may_hold_reasoning(text: str) -> bool:
    """Check cheaply whether the text has anything like a mark of reasoning."""
    if text.startswith("analysis") or "assistantfinal" in text:
        return True
    return ("<" in text or "[" in text or "◁" in text) and _ANY_MARK.search(text) is not None


def strip_reasoning(
    text: str, keep: Container[str] = (THOUGHT_TAG,), *, leading_only: bool = False
) -> str:
    """Return the text without its reasoning, which may lack its opening or its closing mark.

    The tags in `keep` stay. `leading_only` is for JSON, whose strings may quote any tag.
    """
    if not may_hold_reasoning(text):
        return text
    marks = [pair for tag, pairs in _MARKS.items() if tag not in keep for pair in pairs.items()]
    block = "|".join(f"{opening}.*?(?:{closing}|\\Z)" for opening, closing in marks)
    if leading_only:
        block = rf"\A(?:\s*(?:{block}))+"
        marks = [*_MODEL_MARKS.items(), ("", "</thinking>"), ("", "</reasoning>")]
    flags = re.IGNORECASE | re.DOTALL
    answer = re.sub(block, "", text, flags=flags)
    # Some chat templates write the opening mark themselves.
    answer = re.split("|".join(closing for _, closing in marks), answer, flags=flags)[-1]
    if answer == text:
        return text
    answer = answer.strip()
    if match := _ANSWER_BLOCK.fullmatch(answer):
        return (match[2] or match[3] or "").strip()
    return answer


def reads_like_reasoning(text: str, *, json_expected: bool) -> bool:
    """Whether a text with no mark opens as reasoning does, and not as the reply asked for would."""
    if not _REASONING_OPENING.match(text):
        return False
    opening = text[:_OPENING_LENGTH]
    return "{" not in opening if json_expected else bool(_MENTIONS_USER.search(opening))
