"""The `chats` recipe: conversations with simulated players, bought and checked turn by turn."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import repeat
from typing import Literal

from ....schemas.recipe_options import ChatsOptions
from ....schemas.records import Message, Rejection
from ...filters.cleaning import clean_reply
from ...filters.draft import Draft
from ...filters.refusal import refusal
from ...filters.wrong_language import wrong_language
from ...models.cost import TYPICAL_SHARE_OF_CAP
from ...models.teacher import Rejected, Teacher
from ...sources.cards import is_greeting
from ...text.address import without_addressees
from ...text.words import estimate_tokens, first_sentences, words
from ..interface import Candidate, ExpectedRequest, NextTurn, Role, Traits, TurnByTurn
from ..personas import read_variety
from ..phrase_rate import PhraseRate, without_phrases
from ..prompting import ANSWER_TOKENS
from .openings import without_repeated_opening
from .players import Player, group_of_motive, players_for

_PLAYER_TOKENS = 96
_MAX_PLAYER_LINE_TOKENS = 45
_FEWEST_TOKENS_KEPT = 60
_GREETING_SHARE = 1 / 3
# A student would learn to recite a greeting that opened every chat.
_USES_OF_A_REAL_GREETING = 2
_PLAYER_LABELS = ("Stranger", "Visitor", "Player", "User", "You", "Me", "陌生人", "你", "我")


@Traits(
    templates=("players", "player_turn", "chat_system", "chat_greeting", "chat_reminder"),
    only_talk=True,
    standalone_questions=False,
    read_inputs=read_variety,
)
async def chats(role: Role, options: ChatsOptions, teacher: Teacher) -> AsyncIterator[Candidate]:
    """Yield a chat with one player after another, without end. Its group is their motive."""
    names = role.index.name_words
    lines = tuple(without_addressees(line, names) for line in role.typical_lines)
    plain_role = without_phrases(role)
    phrase_rate = PhraseRate(role, teacher)
    real_greetings = _real_greetings(role)
    for player in players_for(role, options.turns):
        profile = (role if phrase_rate.includes(player.slot) else plain_role).system_prompt
        chat = _Chat(plain_role, teacher, player, profile, lines)
        if role.draw("greeting", player.slot) < _GREETING_SHARE:
            chat.add("assistant", next(real_greetings))
        for line in player.lines:
            chat.add("user", line)
            chat.add("assistant", None)
        yield Candidate(
            player.slot,
            player.motive,
            TurnByTurn(chat.turns),
            group=group_of_motive(player.motive),
            meta={"motive": player.motive, "manner": player.manner},
            prompt=chat.system,
            examples=lines,
            distinct=True,
        )


class _Chat:
    """The planned turns of one chat, and the requests that write them."""

    def __init__(
        self, role: Role, teacher: Teacher, player: Player, profile: str, lines: Sequence[str]
    ) -> None:
        self.system = role.text("chat_system", profile=profile, lines=lines)
        self.turns: list[Message | NextTurn] = []
        self._role = role
        self._teacher = teacher
        self._profile = profile
        self._player = player
        self._typical_turns: list[Message] = []
        """For `plan`: the turns so far, with text of a typical length for those to be bought."""

    def add(self, speaker: Literal["user", "assistant"], text: str | None) -> None:
        """Plan the next turn, which the teacher writes if it has no text."""
        if text is None:
            if speaker == "user":
                write = self._player_line
                prompt = self._player_prompt(self._typical_turns)
                request = ExpectedRequest(prompt, _PLAYER_TOKENS, by_helper=True)
            else:
                write = self._reply
                request = ExpectedRequest(self._reply_prompt(self._typical_turns), ANSWER_TOKENS)
            self.turns.append(NextTurn(speaker, write, [request]))
            text = "word" * int(request.max_tokens * TYPICAL_SHARE_OF_CAP)
        else:
            self.turns.append(Message(role=speaker, content=text))
        self._typical_turns.append(Message(role=speaker, content=text))

    async def _reply(self, turns: list[Message], attempt: int) -> str:
        prompt = self._reply_prompt(turns)
        if attempt:
            # A teacher that has pasted one of the lines does so again while it can see them.
            system = self._role.text("chat_system", profile=self._profile, lines=())
            prompt[0] = Message(role="system", content=system)
        written = await self._teacher.ask(
            prompt, slot=self._player.slot, attempt=attempt, max_tokens=ANSWER_TOKENS
        )
        earlier = [turn["content"] for turn in turns if turn["role"] == "assistant"]
        # Quotes around the whole reply could not be taken off once either end is cut.
        written = without_repeated_opening(clean_reply(written, self._role.character), earlier)
        if self._role.character.style or not self._teacher.model.is_small:
            return written
        # A small model follows a long turn with a longer one, so the first must not stand.
        shortened = first_sentences(written, _long_speech_tokens(self._role))
        ends_mid_sentence = shortened.endswith(("...", "…"))
        return written if ends_mid_sentence else shortened

    async def _player_line(self, turns: list[Message], attempt: int) -> str:
        written = await self._teacher.helper.ask(
            self._player_prompt(turns),
            slot=self._player.slot,
            attempt=attempt,
            max_tokens=_PLAYER_TOKENS,
        )
        stranger = replace(self._role.character, name="Stranger", aliases=_PLAYER_LABELS)
        # What follows the first line is the model's comment, or the character's answer.
        first_line = clean_reply(written, stranger).partition("\n")[0]
        line = first_sentences(clean_reply(first_line, stranger), _MAX_PLAYER_LINE_TOKENS)
        rejection = _check_player_line(Draft(stranger, "", "", line), turns)
        if rejection:
            raise Rejected(replace(rejection, detail=f"the player: {rejection.detail}"), written)
        return line

    def _reply_prompt(self, turns: Sequence[Message]) -> list[Message]:
        prompt = [Message(role="system", content=self.system)]
        if not turns or turns[0]["role"] == "assistant":
            # This also stands before a real greeting, since many servers need a user turn first.
            number = int(self._role.draw("greeting", self._player.slot, "kind") * 1000)
            request = self._role.text("chat_greeting", number=number)
            prompt.append(Message(role="user", content=request))
        knowledge = self._role.knowledge
        with_lore = knowledge.prompt(turns)
        if not turns or not self._teacher.model.is_small:
            return [*prompt, *with_lore]
        said = turns[-1]["content"]
        is_challenge = said in self._player.challenges
        reminder = self._role.text("chat_reminder", said=said, is_challenge=is_challenge)
        last_turn = Message(role="user", content=knowledge.preface(turns) + reminder)
        return [*prompt, *with_lore[:-1], last_turn]

    def _player_prompt(self, turns: Sequence[Message]) -> list[Message]:
        return self._role.messages("player_turn", player=self._player, turns=turns)


def _long_speech_tokens(role: Role) -> int:
    """Return the length that nine in ten of the character's real speeches stay within."""
    lengths = [estimate_tokens(line.text) for line in role.train_speeches]
    longest_tenth = nlargest(len(lengths) // 10 + 1, lengths)
    return max(min(longest_tenth, default=0), _FEWEST_TOKENS_KEPT)


def _real_greetings(role: Role) -> Iterator[str | None]:
    """Yield the greetings of the character's card, and then None without end."""
    greetings = [line.text for line in role.train_speeches if is_greeting(line)]
    if not role.foreign:
        yield from greetings * _USES_OF_A_REAL_GREETING
    yield from repeat(None)


def _check_player_line(draft: Draft, turns: Sequence[Message]) -> Rejection | None:
    said = words(draft.reply)
    if not said:
        return Rejection("empty", "no words")
    if any(words(turn["content"]) == said for turn in turns):
        return Rejection("repetition", "an earlier turn again")
    return refusal(draft) or wrong_language(draft)
