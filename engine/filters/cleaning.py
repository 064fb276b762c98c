"""Faults of form that are mended, because the reply under them is paid for and may be good."""

import re
from functools import lru_cache

from ...schemas.records import Character

# `thought` is not among them: that tag marks a character's inner thought.
_TAG = "think|thinking|reasoning|reflection|analysis|scratchpad|seed:think"
_THINKING = re.compile(
    rf"<({_TAG})>.*?(?:</\1>|\Z)|\[think\].*?(?:\[/think\]|\Z)|◁think▷.*?(?:◁/think▷|\Z)",
    re.IGNORECASE | re.DOTALL,
)
# Some chat templates write the opening tag themselves, so the reply holds only the closing one.
_UNOPENED = re.compile(rf"\A.*</(?:{_TAG})>", re.IGNORECASE | re.DOTALL)
_ANSWER = re.compile(r"<(answer|response|reply)>(.*)</\1>", re.IGNORECASE | re.DOTALL)
_END_TOKENS = re.compile(r"(?:<\|(?:im_end|eot_id|endoftext|end)\|>|</s>|<end_of_turn>)\Z")
_ROLES = ("assistant", "answer", "response", "reply", "助手", "回答", "答", "回复", "回覆")
_TITLE = r"(?:(?:captain|lady|lord|sir|king|queen|prince|princess|professor|miss|mrs?|ms|dr)\.? )?"
_QUOTES = {'"': '"', "“": "”", "「": "」", "『": "』", "«": "»", "'": "'", "‘": "’"}
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")


def clean_reply(text: str, character: Character) -> str:
    """The reply without a model's reasoning, a leading speaker label or quotes round it all."""
    if "<" in text or "[" in text or "◁" in text:
        text = _UNOPENED.sub("", _THINKING.sub("", text)).strip()
        text = _END_TOKENS.sub("", text).strip()
        if answer := _ANSWER.fullmatch(text):
            text = answer[2]
    text = _unquote(text.strip())
    names = character.name, character.aliases
    while _may_have_label(text) and (found := _label(*names).match(text)):
        text = text[found.end() :]
    return _unquote(text.strip())


def _may_have_label(text: str) -> bool:
    """Compiling a character's pattern costs as much as screening dozens of replies."""
    return ":" in text or "：" in text or text[:1] in "[【" or text[:2] == text[:2].upper()


@lru_cache(maxsize=256)
def _label(name: str, aliases: tuple[str, ...]) -> re.Pattern[str]:
    names = {name, *aliases, *(part for part in name.split() if len(part) > 2)} - {""}
    labels = f"{_TITLE}(?:{'|'.join(map(re.escape, [*sorted(names), *_ROLES]))})"
    aside = r"(?: ?[(（\[][^()（）\[\]\n]{1,40}[)）\]])?"
    says = "(?: says| said| replies|说道?|說道?|道|答道)?"
    forms = [
        rf"(?P<bold>\*\*|__|\*)(?i:{labels}){aside}(?:[:：](?P=bold)|(?P=bold){aside}[:：])",
        rf"(?:#+ )?(?i:{labels}){says}{aside} ?[:：]",
        rf"[\[【](?i:{labels})[\]】][:：]?",
    ]
    # A play's "JACK. Hello" is a label; "Jack. That is my name" is an answer.
    if capitals := [re.escape(each.upper()) for each in sorted(names) if each.upper().isupper()]:
        forms.append(rf"(?:{'|'.join(capitals)}){aside}(?:\.(?=\s+\S)|\n)")
    return re.compile(rf"(?:{'|'.join(forms)})\s*")


def _unquote(text: str) -> str:
    closing = _QUOTES.get(text[:1])
    if closing is None or len(text) < 2 or text[-1] != closing:
        return text
    inside = _APOSTROPHE.sub("", text[1:-1])
    # In '"Yes," I said, "do."' the first quote closes early, so the two ends are no pair.
    return text if closing in inside or text[0] in inside else text[1:-1].strip()
