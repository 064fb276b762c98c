"""The job file's `judge.playtest`, and the file of players that it names."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from .models import ModelSpec
from .section import JobPath, Section, string_means_key

BuiltInPlayer = Literal[
    "chatty",
    "curious",
    "terse",
    "actor",
    "rude",
    "sceptic",
    "out_of_character",
    "outsider",
    "doubter",
    "prying",
]
BUILT_IN_PLAYERS: tuple[BuiltInPlayer, ...] = get_args(BuiltInPlayer)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Texts = Annotated[list[_Text], BeforeValidator(_as_list)]


class Playtest(Section):
    """Chats of many turns between players and each candidate, whose faults are counted."""

    turns: int = Field(default=12, gt=0, le=100)
    """The turns in a chat with a built-in player. Each has 12 lines, and then says the others'."""
    conversations: int = Field(default=40, gt=0)
    """The most chats with built-in players for each candidate, spread over characters and players.
    Those players of `file` who name no `characters` get as many again, and at least one each.
    """
    players: list[BuiltInPlayer] = list(BUILT_IN_PLAYERS)
    """The built-in players to use. `[]` leaves only those of `file`."""
    file: JobPath | None = None
    """A YAML file of [your own players](judging.md#playtests), beside the built-in ones."""
    player_model: ModelSpec | None = None
    """A model that plays the built-in players from their second turn on, in the manner of their
    scripts. It can press harder, but says other things to each candidate. A local one is loaded
    beside each candidate.
    """

    @model_validator(mode="after")
    def _check_someone_plays(self) -> Self:
        if not self.players and not self.file:
            raise ValueError("nobody would play; list some `players`, or name a `file` of them")
        return self


class PlayerTurn(Section):
    """What a player says in one turn, and the phrases that the reply is checked for."""

    say: _Text
    must_say: _Texts = []
    must_say_one_of: _Texts = []
    must_not_say: _Texts = []

    @property
    def has_checks(self) -> bool:
        """Whether the reply is checked for any phrase."""
        return bool(self.must_say or self.must_say_one_of or self.must_not_say)


class Player(Section):
    """One of the user's players."""

    turns: list[Annotated[PlayerTurn, string_means_key("say", accepts=PlayerTurn | str)]] = Field(
        min_length=1
    )
    characters: _Texts = []
    """Whom they talk to. By default it is everyone."""
    language: _Text | None = None
    """Talk only to characters who speak this language."""
    must_not_say: _Texts = []
    """Phrases that no reply of the chat may hold."""


class PlayerFile(Section):
    """The file of the user's players, which holds them by name."""

    players: dict[_Text, Player] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.players:
            if name in BUILT_IN_PLAYERS:
                raise ValueError(f"a built-in player is called '{name}'; rename yours")
        return self
