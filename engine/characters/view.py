"""A character together with the lines of their work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...schemas.records import Character, Line
from ..cast.script_index import ScriptIndex, script_index
from ..lore.knowledge import Knowledge
from ..store.opencc_pins import pinned_chinese_script
from ..store.output import Output
from ..text.chinese import ChineseScript
from ..text.language import has_foreign_source
from .stretches import Stretch, stretches_of


@dataclass(frozen=True)
class CharacterView:
    """What passages and examples are drawn from, in generation, training and judging alike."""

    character: Character
    script: Sequence[Line]
    """The train and test lines of the character's work, in order. Held-out lines leave gaps."""
    output: Output | None = None
    """The output that pins the dictionaries for Chinese. Without it, the installed ones serve."""
    knowledge: Knowledge = field(default_factory=Knowledge, kw_only=True)
    """The lore that they know, and the secrets that they keep."""

    @cached_property
    def index(self) -> ScriptIndex:
        """The look-ups in `script`, which the work's characters share."""
        return script_index(self.script)

    @cached_property
    def train_lines(self) -> list[Line]:
        """The lines that any prompt may show as examples, because no test sample rests on them."""
        return list(self.index.train.lines)

    @cached_property
    def train_speeches(self) -> list[Line]:
        """The character's own among the `train_lines`."""
        return self.index.train.speeches_of(self.character.name)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The script as unbroken conversations, each in one scene and one split."""
        return stretches_of(self.script)

    @cached_property
    def own_stretches(self) -> list[Stretch]:
        """The `stretches` in which the character speaks, and their other parts."""
        return stretches_of(self.index.stretches_with(self.character.name))

    @cached_property
    def chinese(self) -> ChineseScript:
        """The Chinese script that the character is written in, if they speak Chinese."""
        if self.output is None:
            return ChineseScript(self.character, self.script)
        return pinned_chinese_script(self.character, self.script, self.output)

    @cached_property
    def foreign(self) -> bool:
        """Whether the source is in another language than the one that the character is to speak."""
        return has_foreign_source(self.character, self.script)
