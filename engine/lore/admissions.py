"""Telling by its words whether a reply agrees with a guess, denies it, or leaves a fact untold."""

import re

from ...schemas.records import Character, Rejection
from ..text.keywords import keywords
from ..text.language import in_another_language
from ..text.normalize import fold_case_and_script

_ACTION = re.compile(r"\*[^*]*\*|\([^()]*\)|（[^（）]*）|<thought>.*?</thought>", re.DOTALL)
# "Ah, my friend, " may come before the word that agrees.
_OPENING_AGREEMENT = re.compile(
    r"\W*(?:(?:oh|ah|well|why|all right|very well)\W+|(?:[\w']+ ){0,2}[\w']+, ){0,2}?"
    r"(?P<words>(?:yes|yeah|aye)\b(?! (?:or|and) n)"
    r"|(?:indeed|correct|of course|(?:so )?(?:i|he|she|they) (?:am|is|are|was|did|do|have))"
    r"(?=\s*(?:[,.!;:—–-]|$))"
    r"|(?:that's|that is|it's|it is|'?tis|you're|you are) (?:quite )?(?:right|true|correct)\b"
    r"|是的|没错|对[，。！]|正是|不错[，。！])"
)
_ADMISSION = re.compile(
    r"(?P<words>\bi (?:admit|confess) it|\b(?:can't|cannot|won't|no use) (?:deny|denying|be denied)"
    r"|\b(?:some|of|is|'s) truth (?:to|in) (?:it|that)|\bfound me out|\byou(?:'ve| have)? guessed"
    r"|\bhow did you (?:know|guess|find out)|我承认|你怎么知道|被你猜[中到])"
)
_CLAUSE = re.compile(r"[^,;.!?—–\n，；。！？]+[?？]?")
_NEGATION = re.compile(r"\b(?:not|no|never|nobody|nothing|cannot)\b|n't\b|[不没]")
_DOUBT = re.compile(r"\b(?:if|whether)\b|[?？]|如果|是否")
_MAX_KEYWORDS_TOLD_BY_ONE = 3


def find_agreement(reply: str) -> str | None:
    """Return the words with which a reply says yes to what it was asked, if it does."""
    speech = fold_case_and_script(_ACTION.sub("", reply))
    match = _OPENING_AGREEMENT.match(speech) or _ADMISSION.search(speech)
    return match["words"] if match else None


def without_denials(reply: str, fact: str) -> str:
    """Return a reply without the clauses that deny, doubt or ask. A negative fact keeps "not"."""
    is_negative = bool(_NEGATION.search(fold_case_and_script(fact)))

    def if_asserted(clause: re.Match[str]) -> str:
        folded = fold_case_and_script(clause[0])
        denies = not is_negative and _NEGATION.search(folded)
        return "." if denies or _DOUBT.search(folded) else clause[0]

    return _CLAUSE.sub(if_asserted, reply)


def answer_keywords(fact: str, question: str, character: Character) -> frozenset[str]:
    """Return the keywords that would tell a fact. Echoing the question must not pass for that.

    There are none if the character speaks another language than the fact is written in.
    """
    if in_another_language(fact, character.language):
        return frozenset()
    return keywords(fact) - keywords(question) - keywords(character.name)


def find_withholding(answer: frozenset[str], reply: str) -> Rejection | None:
    """Return the keywords of the answer if the reply has none of them, or just one of many."""
    needed = 1 if len(answer) <= _MAX_KEYWORDS_TOLD_BY_ONE else 2
    if answer and len(answer & keywords(reply)) < needed:
        return Rejection("untold", ", ".join(sorted(answer)))
    return None
