"""Character-LLM's experience reconstruction: passages, then scenes, then whole dialogues.

Only the character has thoughts. They stand in `<thought>` tags at the start of their turn.
"""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from ...schemas.recipe_options import ExperiencesOptions
from ...schemas.records import Message, Rejection
from ..characters.passages import Passage, passage_tokens, passages_of
from ..hashing import digest
from ..models.teacher import Teacher
from ..text.words import first_sentences
from .dialogues import RoundWithThought, ask_dialogue, dialogue_tokens
from .interface import Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import cycle_passages

_SCENES_PER_REQUEST = 5
_TOKENS_PER_SCENE = 200


class Scene(BaseModel):
    """The setting of a dialogue, which the teacher draws from a passage."""

    kind: Annotated[
        Literal["chat", "debate", "discussion", "speech"],
        BeforeValidator(lambda kind: str(kind).lower()),
    ]
    place: str
    partner: str
    background: str


@Traits(evidence="passage", templates=("scenes", "experience", "student_scene"))
async def experiences(
    role: Role, options: ExperiencesOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield a batch of scenes for each visit to a passage. A scene's answer is its dialogue."""
    scene_count = options.scenes or (1 if teacher.model.is_small else _SCENES_PER_REQUEST)
    scenes_cap = scene_count * _TOKENS_PER_SCENE
    dialogue_cap = dialogue_tokens(options.rounds, options.words)

    async def fetch_scenes(
        passage: Passage, messages: list[Message], most: int, slot: str, attempt: int
    ) -> list[Candidate]:
        scenes = await teacher.ask_list(
            messages, Scene, most=most, slot=slot, attempt=attempt, max_tokens=scenes_cap
        )
        return [candidate(passage, scene) for scene in scenes]

    def candidate(passage: Passage, scene: Scene) -> Candidate:
        slot = f"{passage.name}.{digest(scene.model_dump())}"
        missing = [name for name, value in scene if not value]
        return Candidate(
            slot,
            scene.background,
            partial(write_dialogue, passage, scene, slot),
            group=passage.name,
            evidence=passage.line_ids,
            meta=scene.model_dump(),
            rejection=Rejection("malformed", f"the scene has no {missing[0]}") if missing else None,
        )

    async def write_dialogue(
        passage: Passage, scene: Scene, slot: str, attempt: int
    ) -> list[Message]:
        messages = role.messages(
            "experience",
            passage=passage.text,
            scene=scene,
            lines=role.typical_lines,
            rounds=options.rounds,
            words=options.words,
        )
        turns = await ask_dialogue(
            teacher,
            messages,
            RoundWithThought,
            character=role.character,
            partner=scene.partner,
            rounds=options.rounds,
            max_tokens=dialogue_cap,
            slot=slot,
            attempt=attempt,
        )
        return [Message(role="system", content=role.text("student_scene", scene=scene)), *turns]

    tokens = passage_tokens(options.segment_words, teacher, max(dialogue_cap, scenes_cap))
    passages = _source_passages(role, tokens)
    # Test passages are short, and many with one scene each give the most groups.
    test_count = options.scenes or 1
    for passage, visit in cycle_passages(role, "experiences", passages, scene_count / test_count):
        slot = f"{passage.name}.{visit}"
        most = test_count if role.split(passage.name) == "test" else scene_count
        messages = role.messages("scenes", passage=passage.text, count=most, number=visit)
        yield Batch(
            slot,
            most,
            partial(fetch_scenes, passage, messages, most, slot),
            answer_requests=[ExpectedRequest(messages, dialogue_cap)] * most,
        )


def _source_passages(role: Role, tokens: int) -> list[Passage]:
    """A card says more of its character in the description than in its few lines."""
    passages = passages_of(role, tokens)
    description = first_sentences(role.character.description or "", tokens)
    if len(description) > sum(len(passage.text) for passage in passages):
        passages.append(Passage(digest(description), (), description))
    return passages
