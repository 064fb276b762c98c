"""The filter for a person or place that a reply on a passage has made up.

Rules cannot tell whether an event happened. They can see a name that the source lacks, which is
one mark of an invented event; the review's `grounded` question looks for the others.
"""

import re

from ...schemas.records import Rejection
from ..text.address import TITLES
from ..text.normalize import normalize
from ..text.vocatives import RELATIONS
from .draft import Draft
from .work_index import WorkIndex

_TITLE = "|".join(sorted(title.capitalize() for title in TITLES))
_PLACES = "Street|Square|Lane|Road|Hall|Manor|Castle|Inn|Hotel|Club"
_INTRODUCED_NAME = re.compile(
    rf"\b(?:(?:{_TITLE})\.? |[Mm]y (?:\w+ )?(?:{RELATIONS}),? |named )(?:(?:{_TITLE})\.? )?"
    r"([A-Z][a-z]{2,})\b"
    rf"|\b(?!The )([A-Z][a-z]{{2,}}) (?:{_PLACES})\b"
)
_SURNAMES_ZH = "王李张刘陈杨黄赵吴周徐孙朱胡郭林罗郑梁宋唐韩冯邓曹彭萧蔡潘袁董苏魏吕丁沈姚卢"
_INTRODUCED_NAME_ZH = re.compile(
    rf"([{_SURNAMES_ZH}](?:先生|小姐|夫人|太太|员外|将军|公子|掌柜|教授|医生))"
    r"|(?:名叫|名唤)(?:做|作)?[“「]?(\w{2})"
)
_KEYWORDS = TITLES | {"my", "named", *_PLACES.lower().split("|")}


def invented_name(draft: Draft, work: WorkIndex) -> Rejection | None:
    """Reject a reply on a passage that brings in a person or address which the work never names.

    Only a name with a title or an introduction counts, so "Shakespeare" and "Paris" pass. So does
    all of a scene, which is made up by design.
    """
    if not draft.cites_passage or any(turn["role"] == "system" for turn in draft.history):
        return None
    reply = normalize(draft.reply)
    # A translation spells the source's names in its own way.
    if reply.chinese != work.is_chinese:
        return None
    if reply.chinese:
        matches = _INTRODUCED_NAME_ZH.finditer(reply.text)
    elif _KEYWORDS.isdisjoint(reply.vocabulary):
        return None
    else:
        matches = _INTRODUCED_NAME.finditer(draft.reply)
    for match in matches:
        name = match[match.lastindex or 0].lower()
        if name not in TITLES and not work.mentions(name) and not _was_given(name, draft):
            return Rejection("invented_name", match[0])
    return None


def _was_given(name: str, draft: Draft) -> bool:
    character = draft.character
    given = character.name, *character.aliases, character.description or "", draft.prompt
    said = [turn["content"] for turn in draft.history if turn["role"] == "user"]
    return any(name in normalize(text).text for text in (*given, *said, draft.question))
