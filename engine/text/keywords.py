"""Reducing a text to the stems of the words that carry its meaning."""

import re
import sys
from functools import lru_cache
from itertools import pairwise

from .normalize import fold_case_and_script, has_chinese, word_set
from .words import words

STOP_WORDS = word_set(
    "a an the this that these those it its i me my we us our you am is are was were be been being "
    "do does did have has had can could should would will shall may might must s re ve ll d m "
    "of to in on at by for with from into about as and or so then there some any what which "
    "please kindly tell explain describe give say just really exactly actually very quite "
    "kind type sort possible briefly ever also "
    "的 了 吗 呢 吧 啊 呀 是 请 我 你 您 把 被 在 和 与 或 这 那 个 些 很 都 就 也 还 地 得 着 之"
)
# These tell one question from another, but not what a text is about.
_GRAMMAR_WORDS = word_set(
    "he him his she her hers they them their your yours who whom whose where when why how but if "
    "not no nor t don doesn didn isn aren wasn yes than too all only now here up out off over "
    "since because one get got know knows mr mrs dr anything something "
    "他 她 它 们 不 没 有 谁 什 么 哪 怎"
)
_NO_KEYWORDS = STOP_WORDS | _GRAMMAR_WORDS
_IRREGULAR = {"hidden": "hide", "stole": "steal", "stolen": "steal", "saw": "see", "seen": "see"}
_WORD_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<!s)s|ly)$")
_MIN_STEM_CHARS = 3
_CHINESE_RUN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]+")


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """Take the common English endings off a lower-case word."""
    if word.endswith(("ies", "ied")):
        word = word[:-3] + "y"
    root = _WORD_ENDING.sub("", word)
    if len(root) > _MIN_STEM_CHARS:
        ends_in_double_letter = root[-1] == root[-2] and root.isalpha()
        if root[-1] == "e" or ends_in_double_letter:
            root = root[:-1]
    return sys.intern(root)


def keywords(text: str) -> frozenset[str]:
    """Return what a text is about: its words' stems, and in Chinese its pairs of characters."""
    folded = fold_case_and_script(text)
    pairs = []
    if has_chinese(folded):
        for run in _CHINESE_RUN.findall(folded):
            pairs += ["".join(pair) for pair in pairwise(run) if _NO_KEYWORDS.isdisjoint(pair)]
        folded = _CHINESE_RUN.sub(" ", folded)
    stems = [stem(_IRREGULAR.get(word, word)) for word in words(folded) if word not in _NO_KEYWORDS]
    return frozenset([*stems, *pairs])
