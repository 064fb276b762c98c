"""Telling a name that is said to someone ("Sit down, Piet.") from one that is said about them.

A wrong finding here throws a paid reply away, so each needs signs of an address around it.
`address.py` goes by punctuation alone, since it only takes names out of a prompt's examples.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .address import TITLES

RELATIONS = (
    "friend|acquaintance|companion|colleague|neighbou?r|nephew|niece|aunt|uncle|cousin|brother"
    "|sister|son|daughter|father|mother|wife|husband|fianc[eé]e?|ward|guardian|governess|tutor"
    "|servant|butler|maid|master|mistress|rival|enemy|suitor|lover|beloved|sweetheart"
)
"""Nouns that introduce a person, as alternatives of a pattern."""

_QUOTATION = re.compile(r"""["“][^"“”]*["”]|[「『][^」』]*[」』]|(?<!\w)['‘][^'‘]*?['’](?!\w)""")
_SENTENCE = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|St)\.|[^.!?;\n])+[.!?;]*")
_NAME_BEFORE_PAUSE = re.compile(r"\b[A-Z][\w-]+(?=[,.!?;]| ?[—–]|\s*$)")
_ENDEARMENT = re.compile(r"\b(?:my )?(?:own )?(?:dear|dearest|darling|good|sweet) $")
_GREETING = re.compile(
    r"(?:\w+, )?(?:hello|hi|hey|welcome|good (?:morning|afternoon|evening|day|night)|good-?bye"
    r"|farewell|thank you|thanks|please|pray|come|listen|look here|now|really|nonsense|no|yes),? "
)
_INTERJECTION = re.compile(r"(?:(?:ah|oh|o|well|why|but|and|so|indeed|alas),? )*")
# In "my nephew, Piet", "it is I, Piet" and "I said, Piet", the comma sets off no address.
_INTRODUCES = re.compile(
    rf"\b(?:(?:{RELATIONS}|man|woman|girl|gentleman|person|child|invalid|character|ego|name|one)s?"
    r"|i|myself|example|instance|say|namely|however|yours|truly|sincerely|regards|love), $"
    r"|\b(?:said|says|cried|told|asked|replied|shouted|whispered)\b[^,]*, (?:\w+, )?$"
    r"|^(?:you can |they )?call me\b|^(?:it's|it is) me, $"
)
_GOES_ON_ABOUT_THEM = re.compile(
    r"\W*(?:who|whom|whose|he|she|his|her|is(?! (?:it|that|this|there)\b)|was|has|had|being|bless"
    r"|poor|or|at your service|for (?:one|example|instance)|on the other hand|however)\b"
    r"|, (?:[^,]{1,40}, )?(?:who|is|was|has|had|would|\w+ed)\b(?! (?:you|it|that|this|there)\b)"
)
_CONTINUES_A_LIST = re.compile(r", (?:and )?(?:[A-Z]\w+\.? )?[A-Z][a-z]+(?:[,.]| and\b)|, and I\b")
_SPEAKS_TO_THEM = re.compile(
    r", (?:i|we|it|that|this|there|what|how|why|when|where|if|let|do|don|please|pray|come|go|never"
    r"|my dear \w+,)\b|, .*\b(?:you|your|thou|thee|thy)\b"
)

_SENTENCE_ZH = re.compile(r"[^。！？!?\n]+")
_NAME_CLAUSE_ZH = re.compile(
    r"(?:^|(?<=[，,]))\s*(?P<greeting>我?亲爱的|我的好|你好|您好|谢谢你?)?(?P<name>\w{2,4}?)"
    r"(?:先生|小姐|姑娘|大人|同学|老师|[兄哥姐君])?[啊呀哪呵]?(?=[，,]|$)"
)
_INTRODUCES_ZH = re.compile(r"(?:[说道叫是]|朋友|兄弟|徒弟|师[父兄弟]|比如|例如|个人)[，,：]$")
_SPEAKS_TO_THEM_ZH = re.compile(r"[你您汝]|[，,](?:请|快|别|莫|不要|休|且|咱们)")
_GOES_ON_ABOUT_THEM_ZH = re.compile(r"[，,](?:[他她]|那[个厮]|就?是)")


class Vocative(NamedTuple):
    """A name with which someone is addressed, and the sentence that it stands in."""

    name: str
    sentence: str


def vocatives(text: str, is_name: Callable[[str], bool]) -> Iterator[Vocative]:
    """Yield the names that an English text addresses, in lower case. Quotations are passed over."""
    sentences = _SENTENCE.findall(_QUOTATION.sub(" ", text))
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        for match in _NAME_BEFORE_PAUSE.finditer(sentence):
            name = match[0].lower()
            if not is_name(name):
                continue
            before = _without_rest_of_name(sentence[: match.start()], is_name)
            after = sentence[match.end() :]
            if _is_address(before, after, following, is_name):
                yield Vocative(name, sentence.strip())


def chinese_vocatives(text: str, is_name: Callable[[str], bool]) -> Iterator[Vocative]:
    """Yield the names that a text in simplified Chinese addresses.

    A name alone in its clause may be a topic, so the sentence must also speak to someone.
    """
    for sentence in _SENTENCE_ZH.findall(_QUOTATION.sub(" ", text)):
        for match in _NAME_CLAUSE_ZH.finditer(sentence):
            if not is_name(match["name"]) or _INTRODUCES_ZH.search(sentence[: match.start()]):
                continue
            if _GOES_ON_ABOUT_THEM_ZH.match(sentence, match.end()):
                continue
            if match["greeting"] or _SPEAKS_TO_THEM_ZH.search(sentence):
                yield Vocative(match["name"], sentence.strip())


def _without_rest_of_name(before: str, is_name: Callable[[str], bool]) -> str:
    """Return what precedes a name's last word, in lower case, less titles and first names."""
    parts = before.lower().lstrip(" *_-—(").split(" ")[:-1]
    while parts and (parts[-1].rstrip(".") in TITLES or is_name(parts[-1])):
        parts.pop()
    return "".join(f"{part} " for part in parts)


def _is_address(before: str, after: str, following: str, is_name: Callable[[str], bool]) -> bool:
    before, endearments = _ENDEARMENT.subn("", before)
    rest = after.lower()
    if _GOES_ON_ABOUT_THEM.match(rest) or _CONTINUES_A_LIST.match(after):
        return False
    if _GREETING.fullmatch(before):
        return True
    if _INTERJECTION.fullmatch(before):
        # "Ah, Piet! He is a trial."
        is_topic = not after.startswith(",") and _GOES_ON_ABOUT_THEM.match(following.lower())
        return not is_topic if endearments else bool(_SPEAKS_TO_THEM.match(rest))
    if not before.endswith(", "):
        return False
    ends_a_list = is_name(before.split()[-1].rstrip(","))
    return not ends_a_list and not _INTRODUCES.search(before)
