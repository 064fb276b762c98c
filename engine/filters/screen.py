"""Cleaning and filtering the character's turns of a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...schemas.records import Message, Rejection
from ..characters.view import CharacterView
from ..sources.cards import is_greeting
from .cleaning import clean_reply
from .draft import Draft, Filter


@dataclass(frozen=True, kw_only=True)
class ConversationScreen:
    """Puts the conversations of one character and recipe through the filters, turn by turn."""

    view: CharacterView
    recipe: str
    filters: Filter
    greeting_filters: Filter | None = None
    """Takes their place for a card's own greeting, where that opens a conversation."""
    written_by_model: bool = True
    """If not, the replies are lines of the source."""
    cites_passages: bool = False
    """Whether a sample's evidence is the passage that it asks about."""

    def clean(self, turns: Sequence[Message]) -> list[Message]:
        """Mend the form of the character's replies, and put all turns in their Chinese script."""
        character = self.view.character
        chinese = self.view.chinese
        cleaned = []
        for turn in turns:
            if turn["role"] == "assistant":
                reply = clean_reply(
                    turn["content"], character, written_by_model=self.written_by_model
                )
                turn = Message(role="assistant", content=reply)
            if chinese.is_chinese:
                turn = Message(role=turn["role"], content=chinese.convert(turn["content"]))
            cleaned.append(turn)
        return cleaned

    def check(
        self,
        turns: Sequence[Message],
        prompt: str = "",
        examples: Sequence[str] = (),
        evidence: Sequence[str] = (),
        *,
        start: int = 0,
    ) -> Rejection | None:
        """Return the first rejection of any turn from the index `start` on.

        No setting turns off the check of what the character may know and tell.
        """
        knowledge = self.view.knowledge
        question = ""
        for index, turn in enumerate(turns):
            if turn["role"] == "user":
                question = turn["content"]
            if index < start:
                continue
            if turn["role"] != "assistant":
                rejection = knowledge.find_unknown(turn["content"])
            else:
                draft = Draft(
                    character=self.view.character,
                    recipe=self.recipe,
                    question=question,
                    reply=turn["content"],
                    prompt=prompt,
                    examples=tuple(examples),
                    history=turns[:index],
                    cites_passage=self.cites_passages and bool(evidence),
                )
                leak = knowledge.find_leak(question, draft.reply)
                rejection = leak or self._filters_for(draft)(draft)
            if rejection:
                return rejection
        return None

    def _filters_for(self, draft: Draft) -> Filter:
        if self.greeting_filters and not draft.history and draft.reply in self._greetings:
            return self.greeting_filters
        return self.filters

    @cached_property
    def _greetings(self) -> set[str]:
        name = self.view.character.name
        lines = [line for line in self.view.script if line.speaker == name and is_greeting(line)]
        turns = self.clean([Message(role="assistant", content=line.text) for line in lines])
        return {turn["content"] for turn in turns}
