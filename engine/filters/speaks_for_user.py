"""The filter for replies that write the user's side of the chat: their words or their actions."""

import re

from ...schemas.records import Character, Rejection
from ..text.normalize import fold_case_and_script, normalize, word_set
from .draft import Draft

_USER_LABEL_OR_TURN_TOKEN = re.compile(
    r"(?:^|[.!?。！？\"”] ?)[ \t*#\[]*"
    r"(?:user|human|interviewer|\{\{user\}\}|用户|使用者|提问者|采访者)"
    r"[*\]]*(?: ?\([^()\n]{1,30}\))?[:：]"
    r"|<\|im_start\|>|<\|user\|>|<start_of_turn>|\[/?inst\]|<\|start_header_id\|>",
    re.MULTILINE,
)
# This is matched in the reply's own case, since a line of verse may well begin "you: ".
_YOU_LABEL = re.compile(r"^[ \t*]*(?:You|YOU|你)\**[:：]", re.MULTILINE)
_NARRATED_USER_SPEECH = re.compile(
    r"(?:^|[.!?*] )\*?you (?:\w+ and )?(?:reply|respond|whisper|stammer|mutter)"
    r"(?: \w+ly)?[,:] [\"“]"
    r"|[,?!][\"”] you (?:reply|respond|whisper|stammer|mutter|say|ask)(?: \w+ly)?\."
    r"|(?:^|[。！？])你(?:回答|答|低声说|问)道[:：][“「]",
    re.MULTILINE,
)
_LABEL_AT_LINE_START = re.compile(
    r"^\**([^\s:：*][^\n:：*(（]{0,24}?) ?(?:[(（][^\n)）]*[)）])?\**[:：]", re.MULTILINE
)
# `Odile Marsh: I have come.` One word before a colon is too often no name: `Remember: I won.`
_FULL_NAME_TURN = re.compile(
    r"^\**(?P<name>(?:[A-Z][a-z]+\.? ){1,2}[A-Z][a-z]+)\**(?: \([^()\n]*\))?:\** (?P<speech>.+)",
    re.MULTILINE,
)
_SIGN_OF_A_TURN = re.compile(r"\bI\b|\b(?i:me|my|you|your)\b|, [A-Z][a-z]+[.?!]")
_HEADING_WORDS = word_set(
    "a the my your our dear step rule lesson tip note fact answer question advice warning log day "
    "entry part chapter option example thought thoughts word words line point plan summary verdict "
    "update report reminder alert disclaimer story short first second third final last one two "
    "three remember listen look"
)
_REQUEST_FOR_A_DIALOGUE = re.compile(
    r"\b(?:write|create|compose|generate|continue|make|draft|give|imagine)\b[^.?!]{0,50}"
    r"\b(?:dialog|conversation|script|scene|interview|transcript|skit|chat)"
    r"|[写编创生续][^。？！]{0,25}(?:对话|剧本|采访|对白)"
)

# An action stands in asterisks or brackets, which the output cap may have left open.
_ACTION = re.compile(r"(?<![*\w])\*(?![*\s])([^*]+)(?:\*|\Z)|[(（]([^()（）]+)(?:[)）]|\Z)")
_QUOTATION = re.compile(r"[\"“「][^\"“”「」]*(?:[\"”」]|\Z)")
_USERS_VERBS = (
    "nod smile grin laugh chuckle sigh gasp shrug blush frown flinch shiver tremble hesitate pause "
    "sit stand walk step run follow enter approach turn lean reach take grab pull push open pick "
    "hand glance stare feel notice realize realise decide agree say ask reply answer whisper "
    "begin start find"
)
_USER_ACTS = re.compile(
    r"(?:^|[.!?] |\b(?:then|and) |^as [^,.]{1,60}, |[.!?] as [^,.]{1,60}, )"
    rf"(?P<words>you (?:\w+ly )?(?P<verb>{_USERS_VERBS.replace(' ', '|')})\b[^.!?,\n]{{0,40}})"
    r"|(?:^|[。！？，])(?P<words_zh>你(?:[^，。！？]{1,4}地)?"
    r"(?P<verb_zh>点了?点头|摇了?摇头|笑了|叹了|愣|接过|坐[下了]|站起|走[进向到]|转[过身]|跟着|感到|决定"
    r"|忍不住|不由|伸出|拿起)[^，。！？]{0,12})",
    re.MULTILINE,
)
# Said aloud, one "You smile" is a remark. It takes this many to make a narration.
_MIN_UNMARKED_ACTIONS = 3


def speaks_for_user(draft: Draft) -> Rejection | None:
    """Reject a reply that writes the user's next turn, or decides what the user does.

    A dialogue that the question asks for passes. So do lists and headings, whose colons only look
    like speaker labels, and an action that only retells the user's own.
    """
    text = normalize(draft.reply).text
    question = normalize(draft.question).text
    evidence = (
        _find_labelled_turn(text, draft)
        or _find_narrated_turn(text)
        or _find_narrated_action(text, question)
    )
    if not evidence or _REQUEST_FOR_A_DIALOGUE.search(question):
        return None
    return Rejection("speaks_for_user", evidence.strip())


def _find_labelled_turn(text: str, draft: Draft) -> str | None:
    """Return the label or chat token that opens another speaker's turn."""
    if not (":" in text or "：" in text or "<" in text or "[" in text):
        return None
    match = _USER_LABEL_OR_TURN_TOKEN.search(text) or _YOU_LABEL.search(draft.reply)
    if not match:
        return _find_other_speaker_in_script(text, draft.character) or _find_named_turn(draft)
    # Asked to compare a human and a horse, one may fairly list "Human: two legs".
    if "human" in match[0] and "human" in normalize(draft.question).vocabulary:
        return None
    return match[0]


def _find_other_speaker_in_script(text: str, character: Character) -> str | None:
    if "\n" not in text:
        return None
    labels = _LABEL_AT_LINE_START.findall(text)
    names = {fold_case_and_script(name) for name in (character.name, *character.aliases)}
    # Headings end in colons too, so the reply is a script only if one label is the character's.
    if names.isdisjoint(labels):
        return None
    return next((f"{label}:" for label in labels if label not in names), None)


def _find_named_turn(draft: Draft) -> str | None:
    """Return the full name that labels someone else's turn. Several labels are a list's."""
    turns = list(_FULL_NAME_TURN.finditer(draft.reply))
    labels = set(_LABEL_AT_LINE_START.findall(draft.reply))
    if not draft.character.name or not turns or len(labels) > 1:
        return None
    name = normalize(turns[0]["name"])
    own_names = normalize(" ".join([draft.character.name, *draft.character.aliases]))
    if not name.vocabulary.isdisjoint(_HEADING_WORDS | own_names.vocabulary):
        return None
    if name.text in normalize(draft.question).text:
        return None
    return f"{name.text}:" if _SIGN_OF_A_TURN.search(turns[0]["speech"]) else None


def _find_narrated_turn(text: str) -> str | None:
    """Return the words that put a quotation in the user's mouth, such as `You reply, "`."""
    if not ('"' in text or "“" in text or "「" in text):
        return None
    match = _NARRATED_USER_SPEECH.search(text)
    return match[0] if match else None


def _find_narrated_action(text: str, question: str) -> str | None:
    """Return the words in which the user does something that they did not write themselves."""
    if "you" not in text and "你" not in text:
        return None
    narration = _QUOTATION.sub("\n", text)
    marked = "\n".join(starred or bracketed for starred, bracketed in _ACTION.findall(narration))
    if actions := _new_actions(marked, question):
        return actions[0]
    actions = _new_actions(narration, question)
    return actions[0] if len(actions) >= _MIN_UNMARKED_ACTIONS else None


def _new_actions(narration: str, question: str) -> list[str]:
    return [
        match["words"] or match["words_zh"]
        for match in _USER_ACTS.finditer(narration)
        if (match["verb"] or match["verb_zh"]) not in question
    ]
