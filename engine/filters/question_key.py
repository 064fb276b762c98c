"""Reducing a question to what it asks, so that `duplicates.py` can compare rewordings."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ..text.keywords import STOP_WORDS, stem
from ..text.normalize import fold_case_and_script, has_chinese, word_set
from ..text.words import words

_STOP_PHRASE_ZH = re.compile(
    "请问|告诉我|为我|给我|帮我|一下|一个|一些|可以|能否|能不能|是否|是不是|有没有|应该|到底|究竟|才能"
    "|什么样|什么|哪些|解释|描述|说说|介绍|觉得|认为"
)
# The pattern below tries these in order, so a word stands before any that it begins with.
_QUESTION_WORDS_ZH = {
    "为什么": " why ",
    "为何": " why ",
    "为啥": " why ",
    "哪里": " where ",
    "哪儿": " where ",
    "什么时候": " when ",
    "何时": " when ",
    "谁": " who ",
    "怎么样": " how ",
    "怎么": " how ",
    "怎样": " how ",
    "如何": " how ",
}
_QUESTION_WORD_ZH = re.compile("|".join(_QUESTION_WORDS_ZH))
_SYNONYMS = {
    "t": "not",
    "cannot": "not",
    "whom": "who",
    "favourite": "favorite",
    "large": "big",
    "fix": "repair",
    "begin": "start",
    "purchase": "buy",
    "little": "small",
}
_BEST_WAY_TO = re.compile(r"\b(?:(?:best|good|easiest|easy|right|proper) )?ways? (?=to\b)")
_NEGATIVE_CONTRACTION = re.compile(
    r"\b(?:do|does|did|is|are|was|were|has|have|had|ca|wo|could|should|would)n't"
)
# One of these more or less makes another question, however long the rest is.
_MUST_MATCH_WORDS = word_set(
    "not no never without least worst how why when where who whose before after "
    "one two three four five six seven eight nine ten first second third last "
    "不 没 无 未 别 二 两 三 四 五 六 七 八 九 十 百 千"
)
_NUMBER_OR_OPERATOR = re.compile(r"\d+(?:\.\d+)?|[+*×÷^=<>%#]|(?<![a-z])[-/](?= ?\d)")
# A task's input is what stands after a colon or a line break, or in quotes.
_TASK_INPUT = re.compile(r"[:：\n](.+)|[\"“「《]([^\"”」》]+)|(?<!\w)'([^']+)'(?!\w)", re.DOTALL)
_CHARS_PER_WORD_ZH = 2


@dataclass(frozen=True, slots=True)
class QuestionKey:
    """The parts of a question that decide whether it repeats another."""

    exact: str
    """The text without case, spacing or punctuation."""
    fixed: tuple[str, ...]
    """What must agree in full: numbers, negations, question words and the task's input."""
    content: tuple[str, ...]
    """The stems of the words that carry its meaning, in order, each once; none if too few."""
    chinese: bool


# A text that matches nothing is added next, and every character is asked the same instructions.
@lru_cache(maxsize=4096)
def question_key(text: str) -> QuestionKey:
    """Split a question into what must match exactly and the content words that may differ."""
    folded = _NEGATIVE_CONTRACTION.sub(" not", fold_case_and_script(text).strip())
    numbers = _NUMBER_OR_OPERATOR.findall(folded)
    exact = " ".join([*words(folded), *numbers]) or folded

    # A task's input is the point of it, down to the smallest word.
    task_inputs = [" ".join(words("".join(groups))) for groups in _TASK_INPUT.findall(folded)]
    instruction = _TASK_INPUT.sub(" ", folded) if task_inputs else folded
    chinese = has_chinese(instruction)
    keywords = _keywords(instruction, chinese)

    fixed = (*numbers, *sorted(_MUST_MATCH_WORDS.intersection(keywords)), *task_inputs)
    stems = tuple(dict.fromkeys(stem(word) for word in keywords if word not in _MUST_MATCH_WORDS))
    # "What is love?" and "What do you love?" share their one content word, and little else.
    if len(stems) <= (_CHARS_PER_WORD_ZH if chinese else 1) and not fixed:
        stems = ()
    return QuestionKey(exact=exact, fixed=fixed, content=stems, chinese=chinese)


def _keywords(instruction: str, chinese: bool) -> list[str]:
    """Drop the stop words, and give synonyms one spelling."""
    instruction = _BEST_WAY_TO.sub("how ", instruction)
    if chinese:
        instruction = _QUESTION_WORD_ZH.sub(lambda match: _QUESTION_WORDS_ZH[match[0]], instruction)
        instruction = _STOP_PHRASE_ZH.sub(" ", instruction)
    return [_SYNONYMS.get(word, word) for word in words(instruction) if word not in STOP_WORDS]
