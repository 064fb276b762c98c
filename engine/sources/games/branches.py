"""Laying a branching story out as scenes, in each of which every line can follow the one before.

The first alternative of a block continues the scene, and each other one starts a scene of its own.
A character's line is in one scene only, so it is counted and trained on once. The player's turn is
repeated before each reply that it leads to, through jumps too, but never in an earlier chapter.
A condition on what a menu has just set follows the choice that sets it so, or else no choice.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..script import RawLine
from .flags import ChoiceFlags
from .steps import Step

PLAYER = "Player"
"""The speaker of the player's choices and lines."""


def lay_out(files: Sequence[Sequence[Step]]) -> list[list[RawLine]]:
    """Return each file's lines. The steps have their final speakers and texts."""
    layout = _Layout(_labels_with_lines(files))
    scenes_by_file = [layout.add_file(index, steps) for index, steps in enumerate(files)]
    scenes = [scene for scenes in scenes_by_file for scene in scenes]
    _open_with_cues(scenes, layout.cues_by_label())
    return [_raw_lines(scenes) for scenes in scenes_by_file]


@dataclass(eq=False)
class _Line:
    """A line of a scene. Its text is in parts, since later statements may extend it."""

    file: int
    file_line: int
    speaker: str | None
    parts: list[str]
    is_choice: bool = False
    chapter: int = 1


_Cue = _Line | str | None
"""The player's turn that nobody has answered yet, or the label whose own cue that would be."""


@dataclass
class _Scene:
    """Lines that follow one another."""

    heading: str
    cue: _Cue
    lines: list[_Line] = field(default_factory=list)


class _Position(NamedTuple):
    """A point in the story: after the first `length` lines of a scene, or outside any."""

    scene: _Scene | None = None
    length: int = 0
    cue: _Cue = None
    if_skipped: "_Position | None" = None
    """Directly after a conditional block: the point before it."""

    @property
    def is_scene_end(self) -> bool:
        """Whether the next line can join the scene, since no other branch has."""
        return self.scene is not None and len(self.scene.lines) == self.length


@dataclass
class _Block:
    """A set of alternatives that is being laid out."""

    start: _Position | None
    ends: list[_Position] = field(default_factory=list)
    has_begun: bool = False
    may_be_skipped: bool = True
    choice: _Line | None = None
    """In a menu: the choice that is being laid out."""
    answers_menu: bool = False
    """Whether it is a condition on what the last menu's choices set."""


class _Layout:
    """Walks through the steps in the order in which they are written."""

    def __init__(self, labels_with_lines: set[str]) -> None:
        self._labels_with_lines = labels_with_lines
        self._cues: dict[str, _Line] = {}
        self._onward_labels: dict[str, list[str]] = defaultdict(list)
        self._scenes: list[_Scene] = []
        self._blocks: list[_Block] = []
        self._flags = ChoiceFlags[_Line]()
        self._heading = ""
        self._file = 0
        self._position: _Position | None = None
        """None after a jump or an ending, from where the story does not go on."""

    def add_file(self, index: int, steps: Sequence[Step]) -> list[_Scene]:
        """Return a file's scenes, which still lack their cues."""
        self._scenes = []
        self._heading = ""
        self._file = index
        self._position = _Position()
        for step in steps:
            self._take(step)
        return self._scenes

    def cues_by_label(self) -> dict[str, _Line]:
        """Return the first turn of the player's that leads to each label, through any others."""
        cues = dict(self._cues)
        pending = list(cues)
        while pending:
            label = pending.pop()
            for onward in self._onward_labels[label]:
                if onward not in cues:
                    cues[onward] = cues[label]
                    pending.append(onward)
        return cues

    def _take(self, step: Step) -> None:
        match step.kind:
            case "label":
                self._heading = step.heading or step.text
                self._position = _Position(cue=step.text)
            case "line":
                self._add_line(step)
            case "extend":
                self._extend(step)
            case "open":
                self._blocks.append(_Block(self._position))
            case "choice" | "if" | "else":
                self._start_alternative(step)
            case "close":
                self._close_block()
            case "set" if self._blocks and self._blocks[-1].choice:
                self._flags.add(step.text, self._blocks[-1].choice)
            case "jump":
                self._pass_cue(step.text)
                self._position = None
            case "call" if step.text in self._labels_with_lines:
                self._pass_cue(step.text)
                self._position = _Position()
            case "stop":
                self._position = None

    def _add_line(self, step: Step) -> _Line:
        position = self._position or _Position()
        is_choice = step.kind == "choice"
        line = _Line(self._file, step.file_line, step.speaker, [step.text], is_choice, step.chapter)
        scene = position.scene
        if scene is None or not position.is_scene_end:
            scene = _Scene(self._heading, None if line.is_choice else position.cue)
            self._scenes.append(scene)
        scene.lines.append(line)
        cue = position.cue
        if line.speaker:
            cue = line if line.speaker == PLAYER else None
        if cue is None and not any(block.choice or block.answers_menu for block in self._blocks):
            self._flags = ChoiceFlags()  # The story has gone on from the menu.
        self._position = _Position(scene, len(scene.lines), cue)
        return line

    def _extend(self, step: Step) -> None:
        """Add to the line before. In a second branch, that line already has another ending."""
        position = self._position
        if not position or not position.scene:
            self._add_line(step)
            return
        line = position.scene.lines[position.length - 1]
        is_later_branch = bool(self._blocks) and bool(self._blocks[-1].ends)
        if line.is_choice:
            self._add_line(step)
        elif position.is_scene_end and not is_later_branch:
            line.parts.append(step.text)
        else:
            self._position = position._replace(length=0, scene=None)
            self._add_line(step._replace(speaker=line.speaker))

    def _start_alternative(self, step: Step) -> None:
        block = self._blocks[-1]
        if block.has_begun and self._position:
            block.ends.append(self._position)
        # Two conditions in a row, such as `if won` and `if lost`, often exclude each other.
        if not block.has_begun and step.kind == "if" and block.start:
            block.start = block.start.if_skipped or block.start
        if not block.has_begun and step.kind == "choice":
            self._flags = ChoiceFlags()
        block.has_begun = True
        block.may_be_skipped &= step.kind == "if"
        block.choice = None
        self._position = block.start
        if step.kind != "choice":
            self._follow_flags(block, step.text)
        elif step.text:
            block.choice = self._add_line(step._replace(speaker=PLAYER))

    def _follow_flags(self, block: _Block, test: str) -> None:
        """The last choice of a menu is above every condition after it, and leads only to some."""
        cue = block.start.cue if block.start else None
        follows_menu = isinstance(cue, str) or (cue is not None and cue.is_choice)
        block.answers_menu |= follows_menu and self._flags.are_in(test)
        if block.answers_menu:
            choice = self._flags.choice_for(test)
            if choice is not cue:
                self._position = _Position(cue=choice)

    def _close_block(self) -> None:
        """Go on from the last alternative that reaches the block's end."""
        block = self._blocks.pop()
        skipped = block.start if block.may_be_skipped else None
        ends = [end for end in (skipped, *block.ends, self._position) if end]
        position = max(reversed(ends), key=lambda end: end.is_scene_end, default=None)
        self._position = position and position._replace(if_skipped=skipped)

    def _pass_cue(self, label: str) -> None:
        cue = self._position.cue if self._position else None
        if isinstance(cue, str):
            self._onward_labels[cue].append(label)
        elif cue and (label not in self._cues or cue.chapter < self._cues[label].chapter):
            self._cues[label] = cue


def _labels_with_lines(files: Sequence[Sequence[Step]]) -> set[str]:
    """Find the labels under which something is said, or from which the story goes elsewhere."""
    labels = set()
    for steps in files:
        label = ""
        for step in steps:
            if step.kind == "label":
                label = step.text
            elif step.kind in ("line", "choice", "jump"):
                labels.add(label)
    return labels


def _open_with_cues(scenes: Sequence[_Scene], cues_by_label: dict[str, _Line]) -> None:
    """Start each scene with its cue. A choice that was the end of another scene moves."""
    cues = []
    for scene in scenes:
        cue = cues_by_label.get(scene.cue) if isinstance(scene.cue, str) else scene.cue
        first = scene.lines[0]
        # A character who is fixed at a chapter must not see a choice from a later one.
        fits = cue and not first.is_choice and cue.chapter <= first.chapter
        cues.append(cue if fits else None)
    repeated = set(cues)
    for scene, cue in zip(scenes, cues, strict=True):
        first = scene.lines[0]
        if scene.lines[-1].is_choice and scene.lines[-1] in repeated:
            scene.lines.pop()
        if cue:
            file_line = cue.file_line if cue.file == first.file else first.file_line
            scene.lines.insert(0, _Line(first.file, file_line, PLAYER, cue.parts))


def _raw_lines(scenes: Sequence[_Scene]) -> list[RawLine]:
    lines = []
    counts: Counter[str] = Counter()
    for scene in scenes:
        if not scene.lines:
            continue
        counts[scene.heading] += 1
        branch = f"branch {counts[scene.heading]}" if counts[scene.heading] > 1 else ""
        heading = ", ".join(filter(None, [scene.heading, branch]))
        for line in scene.lines:
            text = " ".join("".join(line.parts).split())
            lines.append(RawLine(line.speaker, text, line.file_line, heading))
    return lines
