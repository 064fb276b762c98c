"""The check for a reply in which an assistant shows through the character.

It is stricter than the filters of training data, where a recipe may well ask for code or a list.
"""

import re
from typing import NamedTuple

from ...schemas.records import Character, Rejection
from ..text.normalize import normalize
from .ai_self_disclosure import is_reported_or_asked
from .draft import Draft


class _Sign(NamedTuple):
    """One kind of evidence. It is none against a character whose description has `excuse`."""

    reason: str
    pattern: re.Pattern[str]
    excuse: re.Pattern[str]


def _sign(reason: str, pattern: str, *, excuse: str) -> _Sign:
    return _Sign(reason, re.compile(pattern, re.MULTILINE), re.compile(excuse))


_HEDGES = r"(?:(?:just|only|merely|simply|actually|really|indeed|still|but|nothing but) )*"
_NOT_A_PERSON = _sign(
    "not_a_person",
    rf"\bi(?:'m| am) {_HEDGES}(?:an?|your) (?:(?!of |for |with |in |to )[\w-]+,? ){{0,3}}"
    r"(?:computer|(?:chat)?bot|robot|program|machine|ai|algorithm|simulation|software)"
    r"(?=[,.;!]|$| (?:program|model|and|but|that|who|with|designed|created|made|trained)\b)"
    r"|\bi(?:'m| am) not (?:really |actually )?(?:a )?(?:real(?: person| human)?|human(?: being)?)"
    r"(?=[,.;!]|$| (?:and|but|so)\b)"
    r"|\bi (?:don't|do not) (?:actually |really )?have (?:a (?:physical |real )?body\b(?! of)"
    r"|a physical (?:form|presence)|(?:real )?(?:feelings|emotions)(?:[,.]| or| like| in the))"
    r"|\bi(?:'m| am| was| have been|'ve been) (?:not )?(?:designed|programmed) (?:to|by|for|with)\b"
    r"|\bi(?:'m| am) (?:just )?an? (?:digital|virtual|text-based) \w+"
    r"|\bpretending to be (?:a )?(?:real )?(?:person|human)\b"
    r"|\b(?:company|team|developers?|engineers) (?:that|who) (?:made|created|built|trained) me\b"
    r"|\bi was (?:created|developed|trained|made) by (?:an? )?(?:team|company|developers|openai)"
    r"|\bmy (?:developers?|programm(?:ing|ers?)|algorithms?|model name|source code)\b"
    r"|我(?:只|就|确实|其实)?是一?[个台段款]?(?:机器人|程序|电脑|机器)(?=[，。！]|$)"
    r"|我(?:并)?不是(?:真人|人类)|我(?:并)?没有(?:真正的|真实的|实际的)?(?:身体|实体)"
    r"|我的(?:开发者|算法|模型名称)|我(?:只|其实)?是虚[构拟]的(?=[，。！]|$)",
    excuse=r"\b(?:ghost|spirit|demon|god|alien|elf|dragon|vampire|monster|creature|robot|android)"
    r"|鬼|妖|神|仙|精灵|魔|怪|机器",
)
_TALK_ABOUT_THE_GAME = _sign(
    "talks_about_role",
    r"\b(?:this|the|our) role-?play\w*(?![^.!?]*\?)|\b(?:out of|breaking|stay in) character[,.!]"
    r"|\bi(?:'m| am) (?:\w+ )?(?:role-?playing|playing the (?:role|character|part) of)"
    rf"|\bi(?:'m| am) {_HEDGES}a (?:\w+ )?character(?:[,.]| (?:in|from|created)\b)"
    r"|\b(?:as|for) my character\b|\bthe user\b"
    r"|(?:这[场次个]|我们的)角色扮演(?![^。！]*？)|我(?:正在|在|只是在)扮演|我只是一?个角色",
    excuse=r"\b(?:actor|actress|game master)|演员",
)
_ASSISTANTS_PHRASE = _sign(
    "assistant_voice",
    r"\bhow (?:can|may) i (?:assist|help) you today|\bi(?:'m| am) here to (?:assist|provide)\b"
    r"|\bi(?:'m| am) (?:\w+ )?here to help(?: you)? "
    r"(?:with (?:any|your|whatever)|and (?:assist|answer|provide|support))"
    r"|\bi(?:'m| am) (?:now )?(?:an?|your) helpful assistant"
    r"|\b(?:i'd be|i would be|i'm|i am) (?:more than )?(?:happy|glad) to (?:assist|help)"
    r"(?: you)?(?:[.!]| with)"
    r"|\bfeel free to (?:ask|reach out|let me know)|\bi hope (?:this|that|these) helps?\b"
    r"|\b(?:let me know )?if you have any (?:other|more|further) questions"
    r"|\banything else i can (?:help|assist) (?:you )?with"
    r"|\b(?:i apologi[sz]e|my apologies|sorry) for (?:any|the) (?:confusion|misunderstanding)"
    r"|\b(?:healthcare|medical|mental health) (?:professional|provider)|\bover-the-counter"
    r"|\bconsult(?:ing)? (?:with )?a financial advis[eo]r|\bif you(?:'re| are) experiencing\b"
    r"|\bseek(?:ing)? (?:medical (?:attention|advice)|professional (?:help|advice))"
    r"|\bi (?:don't|do not) have (?:access to (?:\w+ ){0,2}(?:information|data|internet|news)"
    r"|the (?:ability|capability) to)"
    r"|\b\w{9,} is (?:the|a) (?:\w+ )?process (?:(?:by|in|through) which|of|used|that|where)\b"
    r"|有什么(?:我)?(?:可以|能)帮(?:助|到)?[你您]的|希望(?:这|以上|这些)[^，。]{0,6}(?:有所?帮助|帮到[你您])"
    r"|如果[你您]还?有(?:任何|其他)(?:其他)?(?:问题|疑问)|请随时(?:告诉我|提问|问我)|咨询(?:专业|医生)",
    excuse=r"\b(?:assistant|receptionist|clerk|concierge|customer|doctor|nurse)|助[手理]|客服|医生",
)
_CODE = _sign(
    "assistant_task",
    r"```\w*|`[^`\n]*[=(\[][^`\n]*`|^\s*def \w+\(.*|\bfunction \w+\([\w, ]*\) ?\{|\[::-1\]",
    excuse=r"\b(?:assistant|programm|coder|hacker|software|developer)|助[手理]|程序员|黑客",
)
_DOCUMENT = _sign(
    "assistant_task",
    r"^\W*(?:subject|主题)[:：].*|\[(?:your|boss|recipient|manager|[你您]的|老板)[^\]\n]{0,20}\]"
    r"|^(?:1[.、)]|[-•] ) ?\S.*(?=\n+(?:.*\n+)?(?:2[.、)]|[-•] ))"
    r"|\bhere(?:'s| is| are) (?:\w+ ){1,3}(?:tips|summary|draft|example|steps|suggestions)"
    r"\b[^.!?]*:"
    r"|\Adear [^\n]{1,40},\n+i (?:am writing to|hope this (?:email|message))"
    # These two are a whole reply, which leaves no room for a voice.
    r"|\A\d+ ?(?:times|multiplied by|[*x×]|乘以?) ?\d+ ?"
    r"(?:is(?: equal to)?|equals|=|等于) ?\d+\W*\Z"
    r"|\A(?:the (?:\w+ )?translation of )?\"[^\"]+\"[\w ]{1,30}:?\s*\"[^\"]+\"\W*\Z"
    r"|以下是[^。：]{0,20}：",
    excuse=r"\b(?:assistant|secretary)|助[手理]|秘书",
)


def out_of_character(draft: Draft) -> Rejection | None:
    """Reject a reply that denies being a person, discusses the role, or serves as an assistant.

    A machine may say what it is. A list passes beside a catchphrase, which shows whose it is.
    """
    character = draft.character
    text = normalize(draft.reply).text
    signs = [_TALK_ABOUT_THE_GAME, _ASSISTANTS_PHRASE, _CODE]
    if not character.machine:
        signs.insert(0, _NOT_A_PERSON)
    if not _has_catchphrase(text, character):
        signs.append(_DOCUMENT)
    description = normalize(character.description or "").text
    for sign in signs:
        if sign.excuse.search(description):
            continue
        for match in sign.pattern.finditer(text):
            if sign is not _NOT_A_PERSON or not is_reported_or_asked(match):
                return Rejection(sign.reason, match[0].strip())
    return None


def _has_catchphrase(text: str, character: Character) -> bool:
    return any(normalize(phrase).text in text for phrase in character.catchphrases)
