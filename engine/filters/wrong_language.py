"""The filter for replies in another language than the character's.

English and Chinese replies are checked by their script and function words, which costs almost
nothing. A language identification model checks the rest.
"""

import re

from ...schemas.records import Rejection
from ..text.language import SUPPORTED_LANGUAGES, primary_language
from ..text.language_id import identify_other_language
from ..text.normalize import CHINESE_CHARACTER, NormalizedText, normalize, word_set
from .draft import Draft

_FUNCTION_WORD_LISTS = {
    "en": "the and is are was of to that it you i my with for this not but be will what your",
    "fr": "le les et est je vous une des du que pas pour dans ce qui mon suis avec il ne sur au",
    "es": "el los las es y que una por con para mi muy pero del lo soy está como su yo se en",
    "de": "der die das und ist ich nicht ein eine zu mit sie mein auf für bin es den auch sich",
    "it": "il che di è e non una per sono con mio gli della ma più io questo molto anche ho",
    "pt": "os é e que não uma com para meu eu você muito mas sou em um da do minha está",
    "nl": "het een en ik niet van dat je met voor zijn mijn op maar ook ben de heb wat",
}
_FUNCTION_WORDS = {language: word_set(text) for language, text in _FUNCTION_WORD_LISTS.items()}
_NON_ENGLISH_FUNCTION_WORDS = frozenset(
    word for language, words in _FUNCTION_WORDS.items() if language != "en" for word in words
)
_MIN_DISTINCT_FUNCTION_WORDS = 3
_MIN_FUNCTION_WORD_SHARE = 0.15
# Another language must have over this many times as many distinct function words as English.
_MIN_LEAD_OVER_ENGLISH = 3

_SCRIPTS = {
    "Japanese": re.compile("[\u3040-\u30ff]"),
    "Korean": re.compile("[\uac00-\ud7af]"),
    "Cyrillic": re.compile("[\u0400-\u04ff]"),
    "Greek": re.compile("[\u0370-\u03ff]"),
    "Arabic": re.compile("[\u0600-\u06ff]"),
    "Hebrew": re.compile("[\u0590-\u05ff]"),
    "Devanagari": re.compile("[\u0900-\u097f]"),
    "Thai": re.compile("[\u0e00-\u0e7f]"),
}
_ANY_OF_THE_SCRIPTS = re.compile("|".join(script.pattern for script in _SCRIPTS.values()))
_LATIN_WORD = re.compile("[a-z]+")
# About how long a word is, so that amounts of text in different scripts can be compared.
_LETTERS_PER_WORD = 4
_CHINESE_CHARS_PER_WORD = 2
# This much of another script is taken for a borrowed word or a name.
_MAX_BORROWED_LETTERS = 5
_MAX_BORROWED_CHINESE_CHARS = 3
_MAX_BORROWED_WORDS = 1

_CODE_LENGTHS = (2, 3)
# English's earlier forms, Scots and the creoles, and the codes that name no one language.
_MISTAKEN_FOR_ENGLISH = word_set(
    "eng enm ang sco jam pcm tpi kri bis gul hwc pih bzj gyn srn cpe art mis mul und zxx"
)

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_REQUEST_FOR_A_LANGUAGE = re.compile(
    r"translat|\b(?:in|into|to|speak) (?:english|chinese|mandarin|french|spanish|german|italian"
    r"|portuguese|dutch|japanese|korean|russian|greek|arabic|hebrew|hindi|thai)\b"
    r"|翻译|代码|程式码|译成|译为|[英中法德日韩俄][文语]|西班牙[文语]|意大利[文语]"
    r"|\btradu[iczt]|übersetz|vertaal|tłumacz|перевед|перевод|翻訳|번역"
    r"|\b(?:en|in|em|auf) (?:anglais|ingl[éêe]se?|englisch)\b|английск|영어로"
)


def wrong_language(draft: Draft, source_language: str | None = None) -> Rejection | None:
    """Reject a reply that can be shown to be in another language than the character's.

    Dialect, names and nonsense pass, because they cannot be shown to be in any language. So do a
    borrowed phrase, code blocks, and a translation that the question asks for. A character whose
    language is `other` is held to `source_language`.
    """
    expected = primary_language(draft.character.language)
    if expected == "other" and source_language:
        expected = source_language
    if len(expected) not in _CODE_LENGTHS or expected in _MISTAKEN_FOR_ENGLISH:
        return None
    prose = _CODE_BLOCK.sub(" ", draft.reply) if "```" in draft.reply else draft.reply
    if expected in SUPPORTED_LANGUAGES:
        normalized = normalize(prose)
        detected = _detect_by_rules(normalized, expected)
        if detected is None and _is_unknown_to_the_rules(normalized):
            detected = identify_other_language(prose, expected)
    else:
        detected = identify_other_language(prose, expected)
    if detected is None or asks_for_a_language(draft.question):
        return None
    return Rejection("wrong_language", f"{detected}, not {expected}")


def asks_for_a_language(text: str) -> bool:
    """Return whether a question asks for a translation, or for a reply in some language."""
    return _REQUEST_FOR_A_LANGUAGE.search(normalize(text).text) is not None


def _is_unknown_to_the_rules(reply: NormalizedText) -> bool:
    """Return whether a reply has foreign letters, and no sign of English or Chinese."""
    if reply.chinese or reply.text.isascii():
        return False
    english_words = reply.vocabulary & _FUNCTION_WORDS["en"]
    if len(english_words) >= _MIN_DISTINCT_FUNCTION_WORDS:
        return False
    return sum(not word.isascii() for word in reply.vocabulary) > _MAX_BORROWED_WORDS


def _detect_by_rules(reply: NormalizedText, expected: str) -> str | None:
    """Name the reply's language or script, if there is evidence that it is not the expected one."""
    if not reply.text.isascii():
        chinese_chars = len(CHINESE_CHARACTER.findall(reply.text)) if reply.chinese else 0
        latin_words = len(_LATIN_WORD.findall(reply.text))
        script = _dominant_other_script(reply.text, chinese_chars, latin_words)
        if script:
            return script
        # A Chinese reply may hold many Latin words, such as names and terms.
        if expected == "zh" and latin_words <= 2 * chinese_chars:
            return None
        max_chinese_chars = max(_MAX_BORROWED_CHINESE_CHARS, latin_words * _CHINESE_CHARS_PER_WORD)
        if expected == "en" and chinese_chars > max_chinese_chars:
            return "zh"
    return _detect_by_function_words(reply, expected)


def _dominant_other_script(text: str, chinese_chars: int, latin_words: int) -> str | None:
    if not _ANY_OF_THE_SCRIPTS.search(text):
        return None
    # Japanese is partly written in Chinese characters, so those count only half against a script.
    threshold = max(_MAX_BORROWED_LETTERS, chinese_chars / 2, latin_words * _LETTERS_PER_WORD)
    for name, letter in _SCRIPTS.items():
        if len(letter.findall(text)) > threshold:
            return name
    return None


def _detect_by_function_words(reply: NormalizedText, expected: str) -> str | None:
    # Most English replies end here, which spares them the count for each language.
    if expected == "en":
        foreign_words = reply.vocabulary & _NON_ENGLISH_FUNCTION_WORDS
        if len(foreign_words) < _MIN_DISTINCT_FUNCTION_WORDS:
            return None
    hits = {language: len(reply.vocabulary & words) for language, words in _FUNCTION_WORDS.items()}
    best = max(hits, key=hits.__getitem__)
    if best == expected or hits[best] < _MIN_DISTINCT_FUNCTION_WORDS:
        return None
    if best != "en" and hits[best] <= _MIN_LEAD_OVER_ENGLISH * hits["en"]:
        return None
    share = sum(word in _FUNCTION_WORDS[best] for word in reply.words) / len(reply.words)
    return best if share >= _MIN_FUNCTION_WORD_SHARE else None
