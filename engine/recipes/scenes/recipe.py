"""The `scenes` recipe, after CoSER: the source's own conversations, from one character's seat.

Every reply is a real line. A teacher writes only the situation and the character's motive, so a
weak one cannot spoil the voice, and the recipe works without any.
"""

from collections.abc import AsyncIterator
from functools import partial

from pydantic import BaseModel

from ....schemas.recipe_options import ScenesOptions
from ....schemas.records import Message, Rejection
from ...characters.passages import format_line
from ...models.teacher import Rejected, Teacher
from ...text.address import name_words, without_addressees
from ...text.words import first_sentences, words
from ..interface import Batch, Candidate, Role, Traits
from ..proportion import by_split
from .cutting import Scene, scenes_of

_SETTING_TOKENS = 160
_MAX_LINE_TOKENS = 120
_PARTS = ("situation", "motive", "partners")
_SHARE_SHOWN = 0.5


class Setting(BaseModel):
    """What the teacher says of a scene."""

    situation: str
    motive: str


_NO_SETTING = Setting(situation="", motive="")


@Traits(
    evidence="passage",
    templates=("scene_setting", "student_setting"),
    real_lines=True,
    standalone_questions=False,
)
async def scenes(
    role: Role, options: ScenesOptions, teacher: Teacher | None
) -> AsyncIterator[Candidate | Batch]:
    """Yield each of the character's scenes once, in a seeded order."""
    if role.foreign:
        return
    found = scenes_of(role.character.name, role.own_stretches, options.turns)
    shuffled = sorted(found, key=lambda scene: role.draw("scenes", scene.name))
    ordered = list(by_split(role, "scenes", shuffled, lambda scene: scene.group))
    # Chat and judging take what all samples' prompts open with, so the first must add nothing.
    first = min(ordered, key=_names_a_listener, default=None)
    for scene in sorted(ordered, key=lambda scene: scene is not first):
        parts = set() if scene is first else _parts_shown(role, scene)
        if teacher and options.situation and not parts.isdisjoint(Setting.model_fields):
            fetch = partial(_with_setting, role, teacher, scene, parts, options.tries)
            yield Batch(scene.name, 1, fetch)
        else:
            yield _candidate(role, scene, parts, _NO_SETTING)


def _parts_shown(role: Role, scene: Scene) -> set[str]:
    """Drop each part of the prompt half of the time, so that the student depends on none."""
    parts = {part for part in _PARTS if role.draw("scenes", scene.name, part) < _SHARE_SHOWN}
    # A name that the prompt does not account for would teach the student to call any user by it.
    if _names_a_listener(scene):
        parts.add("partners")
    return parts


def _names_a_listener(scene: Scene) -> bool:
    names = name_words(scene.partners)
    return any(without_addressees(reply, names) != reply.strip() for reply in scene.replies)


async def _with_setting(
    role: Role, teacher: Teacher, scene: Scene, parts: set[str], tries: int, attempt: int
) -> list[Candidate]:
    """Buy a scene's setting. If the teacher fails at that, the real lines go in without one."""
    try:
        setting = await _ask_setting(role, teacher, scene, attempt)
    except Rejected as rejected:
        if attempt + 1 < tries and not rejected.final:
            raise
        setting = _NO_SETTING
    return [_candidate(role, scene, parts, setting)]


async def _ask_setting(role: Role, teacher: Teacher, scene: Scene, attempt: int) -> Setting:
    text = "\n".join(first_sentences(format_line(line), _MAX_LINE_TOKENS) for line in scene.lines)
    messages = role.messages("scene_setting", scene=text)
    setting = await teacher.ask_json(
        messages, Setting, slot=scene.name, attempt=attempt, max_tokens=_SETTING_TOKENS
    )
    for part, written in setting:
        if not words(written):
            raise Rejected(Rejection("empty", f"no {part}"), setting.model_dump_json())
    return setting


def _candidate(role: Role, scene: Scene, parts: set[str], setting: Setting) -> Candidate:
    values = {**setting.model_dump(), "partners": scene.partners}
    shown = {part: value if part in parts else "" for part, value in values.items()}
    system = role.text("student_setting", **shown)
    turns = [turn.message for turn in scene.turns]
    return Candidate(
        scene.name,
        next(turn["content"] for turn in turns if turn["role"] == "user"),
        [Message(role="system", content=system), *turns] if system else turns,
        group=scene.group,
        evidence=[line.line_id for line in scene.lines],
        meta={part: value for part, value in values.items() if value},
        distinct=True,
    )
