"""Who speaks in a Chinese novel, by the tag before or after a quotation."""

import re
from collections import Counter

from .prose import Paragraph
from .tags_english import NARRATOR

_SAYS = "道曰云说說问問答叫喊嚷骂罵喝"
_MANNER = (
    "[满滿]心|[欢歡]喜|心[中里裡裏]|[冷陪微苦大]?笑|[高厉厲低连連轻輕大应應][声聲]|[连連急]?忙|[闻聞][言说說]|[听聽][了得说說]|上前|急?回[答头頭]"
    f"|[点點摇搖叩磕][头頭]|合掌|吩咐|接[着著]|暗[想笑]?|呵呵|哈哈|嘻嘻|近前|十分|放[声聲]|"
    f"[{_SAYS}又便也才就却卻即遂乃因大高怒喜惊驚叹嘆歎哭奏报報回应應想着著地]"
)
_TAG = re.compile(rf"(?:好|那|[这這])?(\w{{1,5}}?)(?:{_MANNER}){{0,4}}[{_SAYS}]")
_NO_NAME = re.compile(
    rf"[他她你我它的了着著在是把将將对對向与與又心便就却卻都只不见見听聽个個{_SAYS[1:]}]|^一|^(?:{_MANNER})+$"
    r"|和(?!尚)|[里裡裏中上下来來去面声聲礼禮身口呼告泪淚]$|^[忽即]|^(?:微微|[开開]言)$"
)
_OPENER = re.compile(
    "(?:只见|只見|却说|卻說|原来|原來|于是|於是|[这這那][时時]|慌得|[唬諕吓嚇]得|喜得|好|那|[这這])*"
)
_SENTENCE = re.compile("[。！？；﹔]")
_CLAUSE = re.compile("[，,：:]")


def attribute_chinese(book: list[Paragraph]) -> None:
    """Names are learnt from the plainest tags, and then found in the longer ones."""
    tags = [(each, index, _tag(each, index)) for each in book for index in range(len(each.quotes))]
    plain = Counter(match[1] for _, _, tag in tags if tag and (match := _TAG.fullmatch(tag[-1])))
    least = 3 if len(tags) > 300 else 1
    names = {name for name, n in plain.items() if n >= least and name[1:]}
    names = {name for name in names if not _NO_NAME.search(name)}
    # A name that runs on into what its owner does is rarer than the name alone.
    names -= {
        name
        for name in names
        if any(plain[name[:n]] > plain[name] and name[:n] in names for n in (2, 3, 4))
    }
    for paragraph, index, clauses in tags:
        quote = paragraph.quotes[index]
        quote.speaker = _subject(clauses, names)
        if index and not quote.speaker and not clauses and paragraph.gap(index).endswith("，"):
            quote.speaker = paragraph.quotes[index - 1].speaker


def _tag(paragraph: Paragraph, index: int) -> list[str]:
    """The clauses of the sentence that says who speaks, up to its verb of speech."""
    before, after = paragraph.gap(index), paragraph.gap(index + 1)
    sentence = _SENTENCE.split(before[-200:])[-1]
    if sentence[-1:] in ("：", ":", *_SAYS) or re.search(f"[{_SAYS}]，$", sentence):
        return [clause for clause in _CLAUSE.split(sentence) if clause]
    clause = _CLAUSE.split(_SENTENCE.split(after[:200])[0])[0]
    introduces_next = index + 1 < len(paragraph.quotes) and after.rstrip("：:") == clause
    return [clause] if clause[-1:] in tuple(_SAYS) and not introduces_next else []


def _subject(clauses: list[str], names: set[str]) -> str | None:
    """The nearest clause that opens with a name. A pronoun leaves the speaker unknown."""
    for clause in reversed(clauses):
        opener = _OPENER.match(clause)
        for rest in (clause, clause[opener.end() :] if opener else clause):
            if name := next((rest[:n] for n in (5, 4, 3, 2) if rest[:n] in names), None):
                return name
            if rest[:1] in ("我", "他", "她"):
                return NARRATOR if rest[0] == "我" and rest[1:2] not in "们們的" else None
        if (tag := _TAG.fullmatch(clause)) and not _NO_NAME.search(tag[1]):
            return None  # Someone too rarely named to be known.
    return None
