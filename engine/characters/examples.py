"""Retrieving a character's own exchanges, to show a model how they speak."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...schemas.records import Line, Message
from ..cast.script_index import ScriptIndex
from ..text.words import estimate_tokens, first_sentences, last_sentences
from .bm25 import BM25Index
from .stretches import continues
from .view import CharacterView

# Long speeches as examples teach long replies, which then run into the output cap.
_MAX_CUE_TOKENS = 50
_MAX_REPLY_TOKENS = 110
# "Yes." shows no voice, and BM25 favours short documents.
_MIN_REPLY_TOKENS = 6
_TOKENS_PER_TURN = 5


@dataclass(frozen=True, slots=True)
class Exchange:
    """A speech of the character, and the speech of another that it answers."""

    cue: Line
    reply: Line


@dataclass(frozen=True, slots=True)
class Example:
    """An exchange as two chat turns, shortened for a prompt."""

    position: int
    """Where the reply stands in its work."""
    line_ids: tuple[str, str]
    turns: tuple[Message, Message]
    tokens: int

    @property
    def reply(self) -> str:
        """The character's turn."""
        return self.turns[1]["content"]


class ExampleRetriever:
    """Finds the train exchanges of one character that are nearest to a question, by BM25."""

    def __init__(self, view: CharacterView) -> None:
        # As turns, lines in another language would teach that language. The prompt quotes them.
        exchanges = [] if view.foreign else exchanges_of(view.character.name, view.index.train)
        long_enough = [
            exchange
            for exchange in exchanges
            if estimate_tokens(exchange.reply.text) >= _MIN_REPLY_TOKENS
        ]
        self._examples = [_as_example(exchange) for exchange in long_enough or exchanges]
        self._simplified = view.chinese.simplified
        documents = [f"{example.turns[0]['content']} {example.reply}" for example in self._examples]
        # Most rows of a table of characters have no exchange, and even an empty index takes time.
        self._index = BM25Index(list(map(self._simplified, documents))) if documents else None

    def retrieve(self, questions: Sequence[str], count: int, room: int) -> list[list[Example]]:
        """Return for each question the best `count` examples that fit beside it in `room` tokens.

        They come in the script's order, so that a small change of scores changes no prompt.
        """
        if self._index is None:
            return [[] for _ in questions]
        rankings = self._index.best([self._simplified(question) for question in questions], count)
        return [
            self._fitting(ranking, room - estimate_tokens(question))
            for question, ranking in zip(questions, rankings, strict=True)
        ]

    def _fitting(self, ranking: Sequence[int], room: int) -> list[Example]:
        fitting = []
        for index in ranking:
            example = self._examples[index]
            if example.tokens <= room:
                room -= example.tokens
                fitting.append(example)
        return sorted(fitting, key=lambda example: example.position)


def exchanges_of(name: str, script: ScriptIndex) -> list[Exchange]:
    """Return each speech of a character that follows another's in the same scene and stretch."""
    exchanges = []
    for number in script.numbers_of(name):
        cue = _speech_before(script.lines, number)
        if cue and cue.speaker != name:
            exchanges.append(Exchange(cue, script.lines[number]))
    return exchanges


def _speech_before(script: Sequence[Line], index: int) -> Line | None:
    while index and continues(script[index - 1], script[index]):
        index -= 1
        if script[index].speaker:
            return script[index]
    return None


def _as_example(exchange: Exchange) -> Example:
    cue = last_sentences(exchange.cue.text, _MAX_CUE_TOKENS)
    reply = first_sentences(exchange.reply.text, _MAX_REPLY_TOKENS)
    return Example(
        position=exchange.reply.position,
        line_ids=(exchange.cue.line_id, exchange.reply.line_id),
        turns=(Message(role="user", content=cue), Message(role="assistant", content=reply)),
        tokens=estimate_tokens(cue + reply) + 2 * _TOKENS_PER_TURN,
    )
