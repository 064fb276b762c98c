"""Finding the names of a work's people: its speakers, and what they call each other."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ...schemas.records import Line
from ..text.address import TITLES, name_words
from ..text.normalize import fold_case_and_script, word_set
from ..text.vocatives import vocatives

# Anyone may be called these, or swear by them.
_NOT_NAMES = TITLES | word_set(
    "god gods heaven heavens christ jesus jove goodness majesty highness grace excellency honour "
    "honor worship ma mamma mama mom mum mummy papa dad daddy nurse officer chief boss stranger "
    "traveller traveler friend guest customer user player human man woman boy girl child kid lad "
    "gentleman gentlemen ladies all both everyone first second third the of and"
)
_NOT_NAMES_ZH = word_set(
    "先生 小姐 姑娘 大人 老爷 夫人 朋友 客官 客人 施主 长老 兄弟 大哥 哥哥 姐姐 老兄 老人 老者 "
    "孩子 女孩 大家 众人 诸位 列位 各位 用户 玩家 陛下 老师 同学 医生 老施主 师傅 长官"
)
_CASED_WORD = re.compile(r"[A-Za-zÀ-ɏ][\w-]+")
_CAPITALISED_IN_SENTENCE = re.compile(r"(?:[a-z]|\bMrs?\.|\bDr\.) ([A-Z][\w-]+)")
_OPENING_ZH = re.compile(r"([\u3400-\u9fff]{2,3}?)[啊呀呵哑]?[，！]")
_GRAMMAR_WORD_ZH = re.compile(
    r"[我你他她这那是不没好对了的吧呢吗么既如但可所因其然也就还正哈哎嗯啊呀呵哑]"
)
_MIN_TIMES_ADDRESSED = 2
_MIN_TIMES_ADDRESSED_ZH = 3
_MIN_SHARE_OF_ONE_LISTENER = 0.6
_MAX_LOWER_CASE_SHARE = 0.2


def names_of_people(lines: Sequence[Line]) -> frozenset[str]:
    """Return the words that name someone in a work, in lower case and simplified script.

    A word that the work also uses as a common noun, such as "Rose" or "Porter", is left out.
    """
    speeches = [line for line in lines if line.speaker]
    text = "\n".join(line.text for line in lines)
    spellings = Counter(_CASED_WORD.findall(text))

    def is_proper(word: str) -> bool:
        is_common = spellings[word] > _MAX_LOWER_CASE_SHARE * spellings[word.capitalize()]
        return word not in _NOT_NAMES and not is_common

    speakers = {line.speaker or "" for line in speeches}
    names = set(filter(is_proper, name_words(speakers)))
    # "Oh" has its capital only at the start of a sentence.
    nouns = set(filter(is_proper, map(str.lower, _CAPITALISED_IN_SENTENCE.findall(text))))
    addressed = Counter(
        vocative.name for line in speeches for vocative in vocatives(line.text, nouns.__contains__)
    )
    names.update(name for name, times in addressed.items() if times >= _MIN_TIMES_ADDRESSED)
    names.update(_chinese_forms_of_address(speeches))
    return frozenset(names - _NOT_NAMES_ZH)


def personal_names(names: Iterable[str]) -> set[str]:
    """Return the `name_words` that cannot be said to just anyone, as "nurse" or "friend" can."""
    return name_words(names) - _NOT_NAMES


def _chinese_forms_of_address(speeches: Sequence[Line]) -> Iterator[str]:
    """Chinese has no capitals, so a name is known as an opening that one person keeps answering."""
    listeners: dict[str, Counter[str | None]] = defaultdict(Counter)
    for line, answer in pairwise(speeches):
        opening = _OPENING_ZH.match(line.text)
        if opening and answer.speaker != line.speaker:
            listeners[fold_case_and_script(opening[1])][answer.speaker] += 1
    for opening, counts in listeners.items():
        enough = max(_MIN_TIMES_ADDRESSED_ZH, _MIN_SHARE_OF_ONE_LISTENER * counts.total())
        if max(counts.values()) >= enough and not _GRAMMAR_WORD_ZH.search(opening):
            yield opening
