"""Which of the two Chinese scripts a character is written in."""

_TRADITIONAL_CODES = {"hant", "tw", "hk", "mo"}
_SIMPLIFIED_CODES = {"hans", "cn", "sg"}


def is_traditional(language: str, text: str) -> bool:
    """By the language's code, such as `zh-Hant`, or where that is silent by the text."""
    primary, *subtags = language.lower().split("-")
    if primary != "zh" or _SIMPLIFIED_CODES.intersection(subtags):
        return False
    if _TRADITIONAL_CODES.intersection(subtags):
        return True
    # Each script's old encoding lacks the characters that are the other's alone.
    han = "".join(each for each in text if "\u4e00" <= each <= "\u9fff")
    return len(han.encode("big5", "ignore")) > len(han.encode("gb2312", "ignore"))
