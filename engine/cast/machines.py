"""Checking a teacher's claim that a character is a machine against their description."""

import re

from ..text.normalize import fold_case_and_script

_NOUN_EN = (
    r"(?:robot|\w*droid|\w*computer|machine|automaton|cyborg|hologram|program|\w*bot|ai|a\.i\."
    r"|(?:artificial|synthetic|digital|virtual|mechanical) "
    r"(?:intelligence|being|mind|life[ -]?form|person|human|man|woman|entity|assistant))"
)
# After one of these the noun only qualifies another: "a computer scientist".
_QUALIFIED_NOUN_EN = (
    r"(?:\w{2,}(?:ist|ian|eer)|programmer|researcher|operator|builder|maker|designer|developer"
    r"|inventor|hacker|hunter|gunner|mechanic|expert|student|teacher|professor|genius|enthusiast"
    r"|science|learning|repair\w*|shop|language)"
)
_ADJECTIVES_EN = r"(?:(?!(?:who|whose|that|of|with|for|in|on|at|to|by|an?|the)\b)[\w'-]+,? ){0,5}?"
_IS_A_MACHINE_EN = re.compile(
    r"(?:^|\b(?:are|is|as|and) |'re |[,:(—–] ?)(?:an?|the|[\w-]+'s) "
    # An abbot is no bot.
    rf"{_ADJECTIVES_EN}(?!abbot){_NOUN_EN}(?![\w'-])(?! {_QUALIFIED_NOUN_EN}\b)"
)
_IN_ENGLISH = re.compile(r"\b(?:you|your|the|is an?)\b")
_MACHINE_IN_OTHER_LANGUAGES = re.compile(
    r"(?:机器人?|机械人|仿生人|人造人|人工智[能慧]|电脑|计算机|智能体|(?<![a-z])ai(?=[，。、助系]))"
    r"(?![人]?的?(?:工程师|专家|科学|研究|程序员|维修|高手|天才|学))"
    r"|\b(?:robot|robô|andro[iï]d|dro[iï]d|cyborg|automat|autómat|ordinateur|ordenador|comput[ae]"
    r"|machine|maschine|máquina|macchina|робот|андроид|компьютер|машина)"
    r"|\bintel+ig\w+ artific|künstliche intelligenz|искусственный интеллект|\b(?:ia|ki|ии)\b"
    r"|ロボット|アンドロイド|コンピュータ|人工知能|로봇|안드로이드|컴퓨터|인공지능"
)


def describes_a_machine(description: str) -> bool:
    """Return whether a description calls its subject a machine.

    In English and Chinese, one who only builds or uses machines is told apart.
    """
    text = fold_case_and_script(description)
    pattern = _IS_A_MACHINE_EN if _IN_ENGLISH.search(text) else _MACHINE_IN_OTHER_LANGUAGES
    return pattern.search(text) is not None
