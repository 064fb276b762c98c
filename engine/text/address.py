"""Clauses, and the forms of address among them, in English and Chinese."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from .normalize import fold_case_and_script, word_set
from .words import CJK

AddressKind = Literal["name", "relation", "general"]
"""A `name` and a `relation` such as "mamma" fit one listener. "Sir" is `general`."""

_CLAUSE_END = re.compile(
    r"((?:[,;:](?!\d)|[!?…—–，。！？；：、]|--"
    r"|(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)\.(?!\w))+[\s\"”’」』]*)"
)
COMMAS = (",", "，")
_HAN = re.compile(f"[{CJK}]")
_MAX_ADDRESS_CHARS = 40
_NAME_WORD = re.compile(r"[^\W\d_][\w-]+|[\u3400-\u9fff]")
_FULL_NAME_CHARS_ZH = 3

TITLES = word_set(
    "mr mrs ms miss master mistress dr doctor professor sir dame lady lord madam madame monsieur "
    "signor aunt uncle cousin brother sister father mother captain colonel major general sergeant "
    "lieutenant inspector reverend canon friar king queen prince princess duke duchess count "
    "countess baron baroness"
)
"""Words that stand before a name, and that may also be said to a stranger."""
_BEFORE_A_NAME = TITLES | word_set("saint st the old")
_MODIFIERS = word_set(
    "my o oh dear dearest darling good sweet gentle fair noble gracious honoured poor own old "
    "young little"
)
_NO_NAMES = _MODIFIERS | _BEFORE_A_NAME
_RELATIONS = word_set(
    "mamma mama mother mum mummy mom mommy ma papa father dad daddy pa aunt auntie uncle sister "
    "sis brother son daughter cousin coz niece nephew wife husband grandma grandpa granny nurse "
    "master mistress captain boss chief doctor professor liege majesty highness "
    "师父 师傅 师兄 师弟 师姐 师妹 徒弟 徒弟们 贤徒 哥哥 哥 大哥 二哥 兄弟 兄弟们 贤弟 弟弟 "
    "嫂嫂 爹 爹爹 娘 爸 爸爸 妈 妈妈 父亲 母亲 父王 爷爷 奶奶 孩儿 我儿 娘子 夫人 相公 陛下 万岁 "
    "殿下 大王 大圣 主公 菩萨 老爷 少爷 老板 老师 师太 姐姐 妹妹"
)
_GENERAL = word_set(
    "sir sirs madam ma'am miss mister lord lords lady ladies gentlemen man woman fellow chap boy "
    "girl child lad lads lass friend friends dear dearie darling love honey sweetheart sweetie "
    "mate matey partner pardner pal buddy dude bro kid kiddo folks guys stranger sirrah guv "
    "先生 老丈 老翁 老人家 老官 老官儿 老施主 施主 女菩萨 长老 姑娘 小姐 公子 客官 大人 阁下 "
    "列位 诸位 各位 朋友 孩子 小子 呆子 老兄 小的们 亲爱的"
)


class Clause(NamedTuple):
    """The text between two marks of punctuation, and the marks and spaces that end it."""

    text: str
    end: str


def clauses(text: str) -> list[Clause]:
    """Split a text into clauses. Joined with their ends, they give the text again."""
    parts = [*_CLAUSE_END.split(text), ""]
    return [Clause(*pair) for pair in zip(parts[::2], parts[1::2], strict=True) if any(pair)]


def name_words(names: Iterable[str]) -> set[str]:
    """Return the words by which people of these names may be called, folded and without titles."""
    found = {word for name in names for word in _NAME_WORD.findall(fold_case_and_script(name))}
    chinese = filter(_HAN.match, found)
    given_names = {name[1:] for name in chinese if len(name) == _FULL_NAME_CHARS_ZH}
    return (found | given_names) - _BEFORE_A_NAME


def addresses(text_clauses: list[Clause], names: Collection[str]) -> dict[int, AddressKind]:
    """Find the clauses that address the listener, by their index. `names` are `name_words`."""
    found: dict[int, AddressKind] = {}
    for index, clause in enumerate(text_clauses):
        follows_comma = index > 0 and text_clauses[index - 1].end.startswith(COMMAS)
        is_set_off = follows_comma or clause.end.startswith((*COMMAS, "!", "！"))
        if is_set_off and len(clause.text) <= _MAX_ADDRESS_CHARS:
            kind = _address_kind(clause.text, follows_comma, names)
            if kind:
                found[index] = kind
    return found


def without_addressees(text: str, names: Collection[str]) -> str:
    """Return a speech without the names and relations by which it addresses its listener."""
    text_clauses = clauses(text)
    kinds = addresses(text_clauses, names)
    kept: list[Clause] = []
    opens_sentence = False
    for index, clause in enumerate(text_clauses):
        if kinds.get(index, "general") == "general":
            first = clause.text[:1].upper() if opens_sentence else clause.text[:1]
            kept.append(Clause(first + clause.text[1:], clause.end))
            opens_sentence = False
        elif kept and kept[-1].end.startswith(COMMAS):
            kept[-1] = Clause(kept[-1].text, clause.end)
        else:
            opens_sentence = True
    return "".join(clause.text + clause.end for clause in kept).strip() or text


def _address_kind(clause: str, follows_comma: bool, names: Collection[str]) -> AddressKind | None:
    written = clause.strip('"“‘「『_* ').split()
    if not written:
        return None
    if _HAN.match(written[-1]):
        last = _folded(written[-1]).rstrip("啊呀阿哪呵")
        if last in _GENERAL or last in _RELATIONS:
            return "general" if last in _GENERAL else "relation"
        return "name" if last in names else None
    *before, last = map(_folded, written)
    if last in _GENERAL or last in _RELATIONS or last in TITLES:
        # "Oh dear" and "Good Lord" address nobody.
        is_exclamation = last in ("dear", "lord", "boy", "man") and before[-1:] in (["oh"], ["o"])
        if is_exclamation or (before == ["good"] and last == "lord"):
            return None
        if all(word in _MODIFIERS or word == "your" for word in before):
            return "general" if last in _GENERAL else "relation"
    unknown = [word for word in written if _folded(word) not in _NO_NAMES]
    is_capitalised = 0 < len(unknown) <= 2 and all(_is_name_like(word) for word in unknown)
    # Any word has a capital at the start of a sentence.
    is_surely_name = follows_comma or last in names or not _BEFORE_A_NAME.isdisjoint(before)
    return "name" if is_capitalised and is_surely_name and "the" not in before else None


def _is_name_like(word: str) -> bool:
    return word.isalpha() and word[0].isupper() and len(word) > 1


@lru_cache(maxsize=1 << 14)
def _folded(word: str) -> str:
    return fold_case_and_script(word).strip(".")
