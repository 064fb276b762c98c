"""Filters for replies whose speaker is not the character, but somebody else."""

import re
from functools import lru_cache

from ...schemas.records import Rejection
from ..text.address import TITLES
from ..text.normalize import fold_case_and_script, normalize, word_set
from .ai_self_disclosure import is_reported_or_asked
from .draft import Draft

_FIRST_PERSON_WORDS = word_set("i me my mine myself we our us 我 俺 咱 吾 朕 余 僧 孙 衲")
_THIRD_PERSON_WORDS = word_set("he she his her him 他 她")
_NAME = r"(?:(?:Mrs?|Ms|Dr)\. )?[A-Z][a-z]+(?: (?:the )?[A-Z][a-z]+)*\b"
_GIVES_A_NAME = re.compile(
    rf"\b(?i:(?:my|me|the) (?:real )?name(?: is|['’]s| be)|i(?:['’]m| am) called) "
    rf"(?P<given>{_NAME})"
    # "I am English" gives no name, so this form needs a description to follow.
    rf"|\bI(?:['’]m| am) (?P<claimed>{_NAME})(?=, (?:the|an?|your) )"
    r"|我(?:名叫|叫|的名字[是叫])(?![你您他她它])(?P<chinese>[\u4e00-\u9fff]{2,3})(?=[，。！])"
)
_SENTENCE_BREAK = re.compile(r"[.!?。！？\n]")
_INTRODUCES_OR_REPORTS = re.compile(
    r"\b(?:i am|i'm|i be|i,|me,|names?|it's|it is|it be|tis|this is|calls?|called|says|said|told"
    r"|myself|yours|truly|sincerely|regards|your (?:\w+ ){0,2}\w+,)(?!\w)|我[是叫]|说"
)


def third_person(draft: Draft) -> Rejection | None:
    """Reject a reply that is about the character and not by them, such as "Tex would say ...".

    An account of "he" or "she" passes if the character's own lines use their name, because some
    characters do speak of themselves that way.
    """
    reply = normalize(draft.reply)
    name = fold_case_and_script(draft.character.name)
    if not name or name not in reply.text:
        return None
    if match := _commentary_pattern(name).search(reply.text):
        return Rejection("third_person", match[0])

    opening = _biography_opening_pattern(name).match(reply.text)
    if not opening:
        return None
    if reply.vocabulary & _FIRST_PERSON_WORDS or not reply.vocabulary & _THIRD_PERSON_WORDS:
        return None
    character_lines = (*draft.character.catchphrases, *draft.examples)
    if any(name in fold_case_and_script(line) for line in character_lines):
        return None
    return Rejection("third_person", opening[0])


def addresses_self(draft: Draft) -> Rejection | None:
    """Reject a reply that calls the user by the character's own name, as in "Thank you, Tex."

    An introduction passes, and so do words that the character reports.
    """
    text = normalize(draft.reply).text
    name = fold_case_and_script(draft.character.name)
    if not name or name not in text:
        return None
    for match in _address_pattern(name).finditer(text):
        sentence_so_far = _SENTENCE_BREAK.split(text[: match.end()])[-1]
        if not _INTRODUCES_OR_REPORTS.search(sentence_so_far):
            return Rejection("addresses_self", match[0])
    return None


def wrong_name(draft: Draft) -> Rejection | None:
    """Reject a reply whose speaker gives a name that is neither theirs nor in their prompt."""
    character = draft.character
    known = " ".join(
        [character.name, *character.aliases, character.description or "", draft.prompt]
    )
    for match in _GIVES_A_NAME.finditer(draft.reply):
        name = normalize(match["given"] or match["claimed"] or match["chinese"])
        if name.chinese:
            shares_a_character = name.vocabulary & normalize(character.name).vocabulary
            is_known = bool(shares_a_character) or name.text in normalize(known).text
        else:
            is_known = bool(name.vocabulary & normalize(known).vocabulary - TITLES - {"the"})
        if not is_known and not is_reported_or_asked(match):
            return Rejection("wrong_name", match[0])
    return None


@lru_cache(maxsize=256)
def _address_pattern(name: str) -> re.Pattern[str]:
    who = _whole_name(name)
    return re.compile(
        rf"(?:[\w']+, |\b(?:hello|hi|hey|dear|you are|you're) ){who}(?=[.!?,])"
        rf"|(?:你好|谢谢你?|亲爱的|你就?是)，?{who}(?=[，。！？])"
    )


@lru_cache(maxsize=256)
def _commentary_pattern(name: str) -> re.Pattern[str]:
    """Compile a pattern for remarks about playing the character, or about what they would say."""
    who = _whole_name(name)
    return re.compile(
        rf"{who} (?:would|might) (?:(?:probably|likely) )?(?:say|respond|reply|answer)"
        r"(?:[:,]| something| that| with| by| to this| like)"
        rf"|{who} (?:is|was) (?:an?|the|one of the) (?:\w+ ){{0,2}}(?:character|protagonist)s? "
        r"(?:in|from|of|created)\b"
        rf"|\bif i were {who},|\bin the (?:style|voice) of {who}[:,]"
        rf"|\b(?:playing|portraying|role-?playing)(?: as| the role of)? {who}"
        rf"|\bhere(?:'s| is) (?:how|what) {who}"
        rf"|{who}(?:可能|大概|也许)会(?:这样|这么)?(?:说|回答)|{who}会(?:这样|这么)(?:说|回答)"
        rf"|{who}是[^，。]{{0,20}}中的[^，。]{{0,6}}(?:角色|主角|主人公)"
        rf"|(?:如果|假如)我是{who}|以{who}的(?:口吻|语气|风格)|扮演{who}"
    )


@lru_cache(maxsize=256)
def _biography_opening_pattern(name: str) -> re.Pattern[str]:
    """Compile a pattern for the character's name as the subject of a verb: "Mabel works"."""
    return re.compile(
        rf"(?:the )?{_whole_name(name)}"
        r"(?:'s \w+|,[^,.]{1,60},)?(?: (?:is|was|has|had|\w+ed|\w+s)\b|[是在曾认的])"
    )


def _whole_name(name: str) -> str:
    return rf"(?<![a-z]){re.escape(name)}(?![a-z])"
