"""Filters for replies that copy what the teacher was shown: its prompt, examples or question."""

import re
from functools import lru_cache

from rapidfuzz.distance import Indel

from ...schemas.records import Rejection
from ..text.normalize import fold_case_and_script, normalize, word_set
from ..text.words import join_padded, words
from .draft import Draft

_MAX_DETAIL_CHARS = 120

_SENTENCE = re.compile(r"[^.!?。！？\n]+")
_INSTRUCTION_SENTENCE = re.compile(
    r"^\W*(?:you are|you're|your (?:task|job|description|catchphrases)|i want you)\b"
    r"|\b(?:in character|role-?play\w*|language model|an ai|the user|first person|speaking style)\b"
    r"|^\W*(?:(?:please|always|never|do not|don't|only|you must|you should|now) )*"
    r"(?:answer|reply|respond|speak as|speak like|act as|act like|reveal|mention|keep your)\b"
    r"|^\W*(?:你是|你现在是|你的任务|请?(?:用|以).*(?:回答|口吻|语气))|扮演|语言模型|用户|第一人称"
)
_TALK_ABOUT_THE_PROMPT = re.compile(
    r"\b(?:my|the) system (?:prompt|message)\b|\{\{(?:char|user)\}\}|<<sys>>|[(\[]ooc\b"
    r"|\bi(?:'ll| will| must| should| need to) (?:stay|remain|answer|respond) in character\b"
    r"|\bi(?:'m| am| was|'ve been| have been) (?:asked|told|instructed) to role-?play"
    r"|系统提示词|我(?:会|将|要|必须)保持角色|根据(?:角色|人物)设定"
)
# The pattern above is searched for only in a reply that has one of these words, for speed.
_PROMPT_KEYWORDS = word_set("system char user sys ooc character roleplay role 词 角 设")
_SHOWN_TEXT = r"context|passages?|excerpts?|reference(?: materials?| texts?| content)?"
_SHOWN_TEXT_OR_FACTS = rf"{_SHOWN_TEXT}|information|text|script|lines|description|profile"
_SUPPLIED = r"provided|supplied|retrieved"
_CITES_THE_PROMPT = re.compile(
    rf"\bthe (?:{_SUPPLIED}) ({_SHOWN_TEXT})\b"
    r"|(?:\A|</thought>)\W*(?:based (?:up)?on|according to|from|given) the "
    rf"(?:(?:{_SUPPLIED}|given|above) ({_SHOWN_TEXT_OR_FACTS})\b"
    rf"|({_SHOWN_TEXT_OR_FACTS}) (?:{_SUPPLIED}|given|above)[,:]|(context|passage|excerpt),)"
    r"|(?:根据|依据|基于)(?:[你您]?所?(?:提供|给出|给定)的|上述|以上)的?(参考|上下文)"
    r"|(?:\A|</thought>)\W*(?:根据|依据|基于)"
    r"(?:(?:所?(?:提供|给出|给定)的|上述|以上)的?(内容|资料|信息|文本|材料|片段)|(参考[内资信]|上下文))"
)
_CITING_KEYWORDS = word_set("provided supplied retrieved given above context passage excerpt 据 基")
_YOU_ARE = (["you", "are"], ["you", "re"], ["你", "是"])
_WINDOW_WORDS = 8
_NON_ASCII_WINDOW_WORDS = 12

_MIN_COPY_WORDS = 7
_MIN_COPY_WORDS_ZH = 14
_MIN_COPIED_VOCABULARY_SHARE = 0.7
_MIN_COPIED_TRIGRAM_SHARE = 0.75

_MIN_ECHO_WORDS = 4
_MIN_WORDS_ASKED_BACK = 3
_MIN_ECHO_WORDS_ZH = 6
_MIN_ECHO_LENGTH_RATIO = 0.7
_MAX_ECHO_LENGTH_RATIO = 1.4
_MIN_ECHO_SIMILARITY = 0.85


def prompt_leak(draft: Draft) -> Rejection | None:
    """Reject a reply that recites the teacher's instructions, or mentions or cites its prompt.

    Facts and lines from the prompt pass, because they are there to be used. So does any wording
    that also stands in a catchphrase, an example or the question.
    """
    reply = normalize(draft.reply)
    if not _PROMPT_KEYWORDS.isdisjoint(reply.vocabulary):
        match = _TALK_ABOUT_THE_PROMPT.search(reply.text)
        if match:
            return Rejection("prompt_leak", match[0])
    if not _CITING_KEYWORDS.isdisjoint(reply.vocabulary):
        match = _CITES_THE_PROMPT.search(reply.text)
        # A question that brings its own passage may be answered from "the provided passage".
        if match and match[match.lastindex or 0] not in normalize(draft.question).text:
            return Rejection("prompt_leak", match[0])
    if not draft.prompt:
        return None
    padded_reply = join_padded(reply.words)
    for window in _instruction_windows(draft.prompt):
        if window in padded_reply and not _occurs_in_dialogue(window, draft):
            return Rejection("prompt_leak", window.strip())
    return None


def copied_example(draft: Draft) -> Rejection | None:
    """Reject a reply that is a retrieved line, or part of one, with almost nothing added.

    A catchphrase passes, since it is meant to be repeated. So do a line worked into a longer reply,
    and a reply so short that it may match by chance.
    """
    reply = normalize(draft.reply)
    if len(reply.words) < (_MIN_COPY_WORDS_ZH if reply.chinese else _MIN_COPY_WORDS):
        return None
    min_shared_words = _MIN_COPIED_VOCABULARY_SHARE * len(reply.vocabulary)
    for line in draft.examples:
        example = normalize(line)
        if len(reply.vocabulary & example.vocabulary) < min_shared_words:
            continue
        if _is_mostly_copied(reply.words, example.words) and not _is_catchphrase(draft):
            return Rejection("copied_example", line[:_MAX_DETAIL_CHARS])
    return None


def echo(draft: Draft) -> Rejection | None:
    """Reject a reply that only repeats the question.

    A returned greeting passes, being too short to count. So does a statement in nearly the
    question's words, since that is a fair answer to "Is it A or B?".
    """
    reply = normalize(draft.reply)
    min_chars = _MIN_ECHO_LENGTH_RATIO * len(draft.question)
    max_chars = _MAX_ECHO_LENGTH_RATIO * len(draft.question)
    if not min_chars <= len(draft.reply) <= max_chars:
        return None
    is_question = reply.text.endswith(("?", "？"))
    min_words = _MIN_WORDS_ASKED_BACK if is_question else _MIN_ECHO_WORDS
    if len(reply.words) < (_MIN_ECHO_WORDS_ZH if reply.chinese else min_words):
        return None
    question_words = normalize(draft.question).words
    is_similar = Indel.normalized_similarity(reply.words, question_words) >= _MIN_ECHO_SIMILARITY
    if reply.words == question_words or (is_similar and is_question):
        return Rejection("echo", draft.reply[:_MAX_DETAIL_CHARS])
    return None


@lru_cache(maxsize=64)
def _instruction_windows(prompt: str) -> tuple[str, ...]:
    """Cut the sentences that tell the teacher what to do into overlapping windows of words."""
    windows: list[str] = []
    for sentence in _SENTENCE.findall(fold_case_and_script(prompt)):
        if _INSTRUCTION_SENTENCE.search(sentence):
            windows += _sentence_windows(sentence)
    return tuple(windows)


def _sentence_windows(sentence: str) -> list[str]:
    sentence_words = words(sentence)
    size = _WINDOW_WORDS if sentence.isascii() else _NON_ASCII_WINDOW_WORDS
    min_words = size * 5 // 8
    if len(sentence_words) < min_words:
        return []
    if sentence_words[:2] in _YOU_ARE:
        # After its first words, "You are ..." is the character's story, which they may retell.
        starts = [0]
    else:
        last_start = max(0, len(sentence_words) - size)
        starts = [*range(0, last_start, size // 2), last_start]
    return [join_padded(sentence_words[start : start + size]) for start in starts]


def _occurs_in_dialogue(window: str, draft: Draft) -> bool:
    lines = (*draft.character.catchphrases, *draft.examples, draft.question)
    return any(window in join_padded(normalize(line).words) for line in lines)


def _is_mostly_copied(reply_words: list[str], example_words: list[str]) -> bool:
    example_trigrams = set(_trigrams(example_words))
    reply_trigrams = _trigrams(reply_words)
    copied = sum(trigram in example_trigrams for trigram in reply_trigrams)
    return copied >= _MIN_COPIED_TRIGRAM_SHARE * len(reply_trigrams)


def _trigrams(tokens: list[str]) -> list[tuple[str, str, str]]:
    return list(zip(tokens, tokens[1:], tokens[2:], strict=False))


def _is_catchphrase(draft: Draft) -> bool:
    reply_words = normalize(draft.reply).words
    return any(reply_words == normalize(phrase).words for phrase in draft.character.catchphrases)
