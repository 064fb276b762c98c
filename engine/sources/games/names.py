"""Giving a game's speakers their names and its variables their values, from all of its files."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Sequence

from ...text.names import name_key
from ..card_macros import USER_MARK, user_in_speech
from .branches import PLAYER
from .steps import VARIABLE, GameFile

_PLAYER_NAMES = ("player", "you", "me", "mc", "pc", "protagonist", "我", "你", "玩家", "主人公")
_NARRATOR_NAMES = ("narrator", "narration", "旁白")
# `player`, `mc_name`, `povname`, `persistent.playerName`, `name`.
_PLAYER_VARIABLE = re.compile(
    r"(?:persistent\.)?(?:(?:player|mc|pc|pov|protag|protagonist|user)[_.]?(?:first_?)?(?:name)?"
    r"|(?:p|my|your|hero|first)?_?name)",
    re.IGNORECASE,
)
_UNKNOWN_VALUE = "…"
_MAX_INDIRECTIONS = 4
_MAX_VALUE_CHARS = 500


class Definitions:
    """The characters and variables that all the files of one game define."""

    def __init__(self, files: Sequence[GameFile], players: Collection[str]) -> None:
        self.characters = dict(ChainMap(*(file.characters for file in files)))
        self.typed_in = {name for file in files for name in file.typed_in}
        self.players = {name_key(name) for name in (*_PLAYER_NAMES, *players)}
        self.values: dict[str, str] = {}
        for values in (*(file.declared for file in files), *(file.assigned for file in files)):
            for name, value in values.items():
                # A stranger is often "???" until the story names them.
                if any(map(str.isalnum, value)):
                    self.values.setdefault(name, value[:_MAX_VALUE_CHARS])


class FileNames:
    """Looks up the speakers and variables of one file. Its own characters come first."""

    def __init__(self, file: GameFile, game: Definitions) -> None:
        self.undefined: set[str] = set()
        """The variables that spoke, and that no file gives a name."""
        self.unknown_values = 0
        """How many times a text showed a variable that no file gives a value."""
        self._characters = ChainMap(file.characters, game.characters)
        self._game = game

    def speaker(self, written: str | None) -> str | None:
        """Return the name of a line's speaker, or None for narration."""
        if written is None:
            return None
        name = VARIABLE.sub(lambda match: self._speaker_name(match[1]), written)
        name = " ".join(name.split())
        if USER_MARK in name:
            # "[player]'s mother" is somebody else.
            is_other = re.search(f"{USER_MARK}['’的]", name)
            return name.replace(USER_MARK, PLAYER) if is_other else PLAYER
        if name_key(name) in self._game.players:
            return PLAYER
        return name if name and name_key(name) not in _NARRATOR_NAMES else None

    def text(self, written: str) -> str:
        """Fill in a text's variables. The player is not addressed by name, since it varies."""
        text = VARIABLE.sub(self._shown_value, written)
        if USER_MARK not in text:
            return text
        # A leading space joins an `extend` to its line.
        margin = " " if text.startswith(" ") else ""
        return margin + user_in_speech(text.strip(), seed=text)

    def _speaker_name(self, expression: str) -> str:
        name = self._value(expression, _MAX_INDIRECTIONS)
        if name is not None:
            return name
        self.undefined.add(expression)
        return expression.removesuffix("_name").replace("_", " ")

    def _shown_value(self, variable: re.Match[str]) -> str:
        value = self._value(variable[1], _MAX_INDIRECTIONS)
        self.unknown_values += value is None
        return _UNKNOWN_VALUE if value is None else value

    def _value(self, expression: str, indirections: int) -> str | None:
        """Return a variable's value or a character's name, if it is known. Either may hold more."""
        owner = expression.partition(".")[0]
        character = next((key for key in (expression, owner) if key in self._characters), None)
        is_players = bool(_PLAYER_VARIABLE.fullmatch(expression))
        if character is None and is_players:
            return USER_MARK
        value = self._game.values.get(expression)
        if character is not None and (value is None or character == expression):
            value = self._characters[character] or ""
            if value and is_players:
                return USER_MARK
        if value is None:
            return USER_MARK if expression in self._game.typed_in else None
        if not VARIABLE.search(value):
            return value
        if not indirections:
            return None
        # Only the first few are followed, so that values that hold each other cannot multiply.
        parts = VARIABLE.split(value)[: 2 * _MAX_INDIRECTIONS + 1]
        inner = [self._value(part, indirections - 1) for part in parts[1::2]]
        if None in inner:
            return None
        parts[1::2] = [value or "" for value in inner]
        return "".join(parts)[:_MAX_VALUE_CHARS]


def full_names(speakers_by_file: Sequence[set[str]], defined: Collection[str]) -> dict[str, str]:
    """Match `Maud` in one file to the one defined character, `Maud Penhallow`, who has that word.

    Two names that speak in the same file are two people.
    """
    defined_by_word: dict[str, set[str]] = defaultdict(set)
    for name in defined:
        for word in name.split():
            if not word.endswith(("'s", "’s")):
                defined_by_word[name_key(word)].add(name)
    matches = {}
    for name in set[str]().union(*speakers_by_file).difference(defined):
        candidates = defined_by_word.get(name_key(name), set())
        if len(candidates) == 1:
            matches[name] = min(candidates)
    for speakers in speakers_by_file:
        for name in speakers:
            if matches.get(name) in speakers:
                del matches[name]
    return matches
