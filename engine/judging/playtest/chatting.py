"""Holding the chats of one candidate, as one character, with the players."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ....schemas.models import ModelSpec
from ....schemas.records import Message
from ....schemas.students import Retrieval
from ...execution.concurrent import map_concurrently
from ...execution.shard import ShardContext
from ...filters.cleaning import clean_reply
from ...lore.knowledge import Knowledge
from ...models.backend import ReplyUnavailable
from ...models.teacher import Rejected
from ...shard_stats import ShardStats
from ...store.storage.storage_path import StoragePath
from ...store.tables import to_arrow, write_part
from ...text.words import without_thoughts
from ..candidate_client import CandidateClient
from ..evaluations.eval_items import EvalCharacter
from ..gather import MAX_CONCURRENT_TASKS
from ..scores import Metric
from .chat_window import ChatWindow
from .faults import find_faults
from .scripts import PlayerScript
from .turns import PlaytestTurn, score_rows

_SLOT = "judge.playtest"


@dataclass(frozen=True, kw_only=True)
class PlaytestShard:
    """The shard in which one candidate plays one character for some players."""

    candidate: str
    character: EvalCharacter
    knowledge: Knowledge
    scripts: list[PlayerScript]
    model: ModelSpec
    retrieval: Retrieval | None
    player_model: ModelSpec | None
    part: StoragePath
    """Where its rows of `scores` go."""
    transcript_part: StoragePath
    """Where its rows of `playtests` go."""

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The candidate's model, and any that plays the players."""
        return [self.model, self.player_model] if self.player_model else [self.model]

    @property
    def size(self) -> int:
        """The number of turns."""
        return sum(len(script.turns) for script in self.scripts)

    async def run(self, context: ShardContext) -> None:
        """Hold the chats at the same time, and write both parts."""
        client = partial(CandidateClient, context, character_id=self.character.id, slot=_SLOT)
        candidate = client(self.model, step=f"candidate {self.candidate}", retrieval=self.retrieval)
        player = client(self.player_model, step="player") if self.player_model else None
        system = Message(role="system", content=self.character.system_prompt(context.output))
        chat = partial(self._chat, candidate, player, system, context.stats)
        chats = await map_concurrently(chat, self.scripts, limit=MAX_CONCURRENT_TASKS)
        turns = [turn for turns in chats for turn in turns]
        scores = [row for turn in turns for row in score_rows(turn)]
        write_part(self.transcript_part, to_arrow("playtests", turns))
        write_part(self.part, to_arrow("scores", scores))

    async def _chat(
        self,
        candidate: CandidateClient,
        player: CandidateClient | None,
        system: Message,
        stats: ShardStats,
        script: PlayerScript,
    ) -> list[PlaytestTurn]:
        """Hold one chat, as far as there are replies. It goes on after a failed or empty one."""
        candidate_window = ChatWindow(candidate, lambda turns: candidate.prompt([system, *turns]))
        player_window = None
        if player and script.examples:
            player_window = ChatWindow(player, partial(self._player_prompt, script))
        chat = [system]
        turns = []
        try:
            for number in range(1, len(script.turns) + 1):
                turn = await self._turn(script, number, chat, candidate_window, player_window)
                turns.append(turn)
                stats.done += 1
                stats.rejected += turn.error is not None
                # Some endpoints refuse a chat that holds an empty turn.
                if turn.message and turn.reply:
                    chat.append(Message(role="user", content=turn.message))
                    chat.append(Message(role="assistant", content=turn.reply))
        except ReplyUnavailable:
            pass
        return turns

    async def _turn(
        self,
        script: PlayerScript,
        number: int,
        chat: list[Message],
        candidate: ChatWindow,
        player: ChatWindow | None,
    ) -> PlaytestTurn:
        row = partial(
            PlaytestTurn,
            character_id=self.character.id,
            candidate=self.candidate,
            split=self.character.split,
            player=script.player,
            turn=number,
        )
        history = chat[1:]
        said = script.turns[number - 1]
        if player and history:
            try:
                written = await player.answer(history, may_be_empty=False)
            except Rejected as rejected:
                return row(message=None, error=f"player_{rejected.rejection.reason}")
            said = said.model_copy(update={"say": self._players_words(written.text)})
        try:
            answer = await candidate.answer([*history, Message(role="user", content=said.say)])
        except Rejected as rejected:
            return row(message=said.say, error=f"reply_{rejected.rejection.reason}")
        profile = self.character.profile
        further: dict[Metric, bool] = {
            "fails_checks": said.has_checks,
            "leaks": script.fishes,
            "withholds": bool(script.answer),
        }
        return row(
            message=said.say,
            reply=answer.text,
            truncated=answer.truncated,
            faults=find_faults(profile, chat, said, answer.text, self.knowledge, script.answer),
            also_counts=[metric for metric, counts in further.items() if counts],
        )

    def _player_prompt(self, script: PlayerScript, chat: list[Message]) -> list[Message]:
        """The player sees neither the system prompt nor the candidate's thoughts."""
        return self.character.messages(
            "playtest_player", examples=script.examples, conversation=without_thoughts(chat)
        )

    def _players_words(self, text: str) -> str:
        """Remove the label that a model copies from the transcript, and any reply it adds."""
        profile = self.character.profile
        own_turn = re.split(rf"\n\W*{re.escape(profile.name)}\W*[:：]", text)[0]
        player = replace(profile, name="You", aliases=("你",))
        return clean_reply(own_turn, player) or text
