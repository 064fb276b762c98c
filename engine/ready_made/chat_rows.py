"""Reading and rewriting the conversation in one row: a list of turns, or a question and a reply."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from ...schemas.records import Rejection
from .repliers import infer_replier
from .turns import Row, Turn, content_text, is_off, parse_turns, read_turns, replace_text

_TURN_LIST_FIELDS = ("messages", "conversations", "conversation")
_QUESTION_FIELDS = ("instruction", "question", "prompt", "query")
_REPLY_FIELDS = ("output", "response", "answer", "completion", "generated")
_NAME_FIELDS = ("character", "character_name", "char_name", "bot_name")
_SYSTEM_FIELDS = ("system", "system_prompt")
CONVERSATION_FIELDS = (*_TURN_LIST_FIELDS, *_QUESTION_FIELDS)
"""A row that holds a conversation has one of these."""
CHAT_FIELDS = (
    *CONVERSATION_FIELDS, *_REPLY_FIELDS, *_NAME_FIELDS, *_SYSTEM_FIELDS,
    "input", "history", "role", "user_name", "bot_description", "loss_mask", "label", "kto_tag",
)  # fmt: skip
"""The fields that `read_chat` looks at."""
LAYOUTS = (
    "a row needs `messages` (OpenAI), `conversations` (ShareGPT), or `instruction` and `output` "
    "(Alpaca)"
)
"""The remedy for a row in no known layout."""

_NAME_MACRO = re.compile(r"\{\{(?:(char)|user)\}\}|(?-i:<(?:(BOT)|USER)>)", re.IGNORECASE)
_DEFAULT_USER = "User"


class Task(NamedTuple):
    """A row's instruction, and the answers to it that the row has."""

    instruction: str
    input: str
    answers: list[str]


class ChatExchange(NamedTuple):
    """One reply, with the latest question before it."""

    question: str
    reply: Turn


@dataclass(frozen=True)
class RowChat:
    """A row's conversation, whichever layout it was written in."""

    field: str
    """The row's field that holds the replies."""
    system: str
    """The system prompt that opens it. A later system turn keeps its place in `turns`."""
    turns: list[Turn]
    character: str
    """Who replies, or "" if nothing tells."""
    is_named: bool
    """Whether `character` was given, and not taken from the text."""
    description: str = ""
    fault: Rejection | None = None
    """Why the row cannot be learnt as it stands."""

    @cached_property
    def exchanges(self) -> list[ChatExchange]:
        """The replies that are to be learnt, each with its question."""
        question = ""
        exchanges = []
        for turn in self.turns:
            if turn.role == "user":
                question = turn.text
            elif turn.role == "assistant" and not turn.masked:
                exchanges.append(ChatExchange(question, turn))
        return exchanges


def read_chat(row: Row, default_character: str | None = None) -> RowChat | None:
    """Read a row's conversation, or return None if it is in no known layout."""
    is_rolebench = row.get("generated") and not _first_field(row, _TURN_LIST_FIELDS)
    name_fields = (*_NAME_FIELDS, "role") if is_rolebench else _NAME_FIELDS
    given_name = _first_text(row, name_fields).strip() or default_character or ""
    layout = _list_layout(row, given_name) or _pair_layout(row)
    if layout is None:
        return None
    field, turns = layout
    if _is_bad_example(row, field):
        turns = [replace(turn, masked=True) for turn in turns]
    masked_turns = _apply_loss_mask(turns, row.get("loss_mask"))
    system, turns = _split_system(_first_text(row, _SYSTEM_FIELDS), masked_turns or turns)
    replies = [turn.text for turn in turns if turn.role == "assistant"]
    character = given_name or infer_replier(system, replies)
    user = _first_text(row, ("user_name",)) or _DEFAULT_USER
    return RowChat(
        field=field,
        system=_fill_names(system, character, user),
        turns=[replace(turn, text=_fill_names(turn.text, character, user)) for turn in turns],
        character=character,
        is_named=bool(given_name),
        description=_fill_names(_first_text(row, ("bot_description",)), character, user),
        fault=_find_fault(system, turns, has_bad_mask=masked_turns is None),
    )


def read_task(row: Row) -> Task | None:
    """Read a row's own instruction, or else its first question. Returns None if it has neither."""
    question_field = _first_field(row, _QUESTION_FIELDS)
    if question_field and not isinstance(row[question_field], list | dict):
        return _task(row, question_field)
    chat = read_chat(row)
    asked = [exchange for exchange in chat.exchanges if exchange.question] if chat else []
    return Task(asked[0].question, "", [asked[0].reply.text]) if asked else None


def with_replies(row: Row, chat: RowChat, replies: dict[int, str]) -> Any:
    """Return the value of the chat's field with some replies replaced, by their turns' `index`.

    Everything else stays as it was written.
    """
    value = row[chat.field]
    turns = parse_turns(value)
    if turns is not None:
        turns = [
            replace_text(turn, replies[index]) if index in replies else turn
            for index, turn in enumerate(turns)
        ]
        return orjson.dumps(turns).decode() if isinstance(value, str) else turns
    if isinstance(value, list) and isinstance(value[0], str):
        return [replies[0], *value[1:]]
    return replies[0] if isinstance(value, str) else value


def _list_layout(row: Row, character: str) -> tuple[str, list[Turn]] | None:
    for field in _TURN_LIST_FIELDS:
        turns = parse_turns(row.get(field))
        if turns is not None:
            return field, read_turns(turns, character)
    prompt = parse_turns(row.get("prompt"))
    completion = parse_turns(row.get("completion"))
    if prompt is None or completion is None:
        return None
    # In TRL's layout, only the completion is learnt.
    context = [replace(turn, masked=True) for turn in read_turns(prompt, character)]
    return "completion", context + read_turns(completion, character)


def _pair_layout(row: Row) -> tuple[str, list[Turn]] | None:
    """Read one question and its reply, after any earlier pairs in Alpaca's `history`."""
    question_field = _first_field(row, _QUESTION_FIELDS)
    reply_field = _first_field(row, _REPLY_FIELDS) or next(
        (field for field in _REPLY_FIELDS if field in row), None
    )
    if question_field is None or reply_field is None:
        return None
    task = _task(row, question_field)
    history = row["history"] if isinstance(row.get("history"), list) else []
    turns = [
        Turn(role, content_text(content))
        for pair in history
        if isinstance(pair, list)
        for role, content in zip(("user", "assistant"), pair, strict=False)
    ]
    turns.append(Turn("user", "\n".join(filter(None, [task.instruction, task.input]))))
    turns.append(Turn("assistant", task.answers[0] if task.answers else "", index=0))
    return reply_field, turns


def _task(row: Row, question_field: str) -> Task:
    reply = row.get(_first_field(row, _REPLY_FIELDS) or "")
    is_several = isinstance(reply, list) and all(isinstance(text, str) for text in reply)
    answers = reply if is_several else [content_text(reply)]
    return Task(content_text(row[question_field]), content_text(row.get("input")), answers or [])


def _is_bad_example(row: Row, field: str) -> bool:
    """Preference data marks a reply to avoid: TRL's by `label`, and LLaMA-Factory's by a tag."""
    is_labelled_bad = field == "completion" and str(row.get("label")).lower() == "false"
    return is_labelled_bad or is_off(row.get("kto_tag"))


def _apply_loss_mask(turns: list[Turn], mask: Any) -> list[Turn] | None:
    """Mask the turns that a row's list of flags marks with 0. None if it does not fit them."""
    if not mask:
        return turns
    spoken = [index for index, turn in enumerate(turns) if turn.role != "system"]
    replies = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
    for flagged in (range(len(turns)), spoken, replies):
        if isinstance(mask, list) and len(mask) == len(flagged):
            masked = {index for index, flag in zip(flagged, mask, strict=True) if not flag}
            return [
                replace(turn, masked=True) if index in masked else turn
                for index, turn in enumerate(turns)
            ]
    return None


def _split_system(field_text: str, turns: list[Turn]) -> tuple[str, list[Turn]]:
    """Return the opening system prompt, with each text once, and the turns after it."""
    start = next((i for i, turn in enumerate(turns) if turn.role != "system"), len(turns))
    texts = {text.strip(): text for text in (field_text, *(turn.text for turn in turns[:start]))}
    turns = turns[start:]
    # Some layouts put an empty question before a greeting.
    if turns and turns[0].role == "user" and not turns[0].text:
        turns = turns[1:]
    return "\n".join(filter(None, texts.values())), turns


def _find_fault(system: str, turns: list[Turn], *, has_bad_mask: bool) -> Rejection | None:
    if has_bad_mask:
        return Rejection("malformed", "`loss_mask` has neither a flag a turn nor a flag a reply")
    if "\ufffd" in system or any("\ufffd" in turn.text for turn in turns):
        return Rejection("malformed", "a broken character, such as half of an emoji")
    return None


def _fill_names(text: str, character: str, user: str) -> str:
    """Fill in a front end's `{{char}}` and `{{user}}`. In code they are a template's own."""
    if not character or "```" in text:
        return text
    return _NAME_MACRO.sub(lambda macro: character if macro[1] or macro[2] else user, text)


def _first_field(row: Row, fields: tuple[str, ...]) -> str | None:
    return next((field for field in fields if row.get(field) is not None), None)


def _first_text(row: Row, fields: tuple[str, ...]) -> str:
    texts = (content_text(row.get(field)) for field in fields)
    return next((text for text in texts if text.strip()), "")
