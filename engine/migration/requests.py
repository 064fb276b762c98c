"""The requests that format 1's default recipes made, worked out again from the output's pins.

Format 1 stored a reply under a hash of its request, and not the request. One that is made here is
used only if it has such a hash, so a difference from the original can leave a reply unused, but can
never pair it with another question.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

from ...schemas.models import ModelSpec
from ...schemas.recipe_options import ContextInstructOptions, RoleGptOptions
from ...schemas.requests import Request
from ..characters.examples import Example, ExampleRetriever
from ..characters.passages import Passage, default_passage_words
from ..execution.shard import ShardContext
from ..generation.recipe_shard import RecipeShard
from ..generation.resumed_items import ResumedItem, write_resumed
from ..generation.scheduler import FREE_LOSSES
from ..models.journal_key import model_identity, request_key
from ..models.structured import schema_of
from ..models.teacher import Teacher
from ..recipes.context_instruct import Triplet
from ..recipes.interface import Instruction, Role
from ..recipes.prompting import chat_with_examples, with_reminder
from ..recipes.role_gpt import fitting_examples, in_own_script
from ..templates import Prompts
from ..text.words import estimate_tokens, question_group

# These are format 1's, and must not follow today's recipes.
_ANSWER_TOKENS = 256
_TOKENS_PER_TRIPLET = 200
_QUESTIONS_PER_PASSAGE = 3
_QUESTIONS_PER_TOPIC = 10

_RETRIEVAL_BATCH = 128


@dataclass(frozen=True)
class ResumingShard:
    """Finds the requests of a shard's unpublished replies, and leaves them for it to finish."""

    shard: RecipeShard
    pinned: Prompts
    keys: frozenset[str]
    models: Sequence[ModelSpec] = ()
    size: int = 1

    async def run(self, context: ShardContext) -> set[str]:
        """Return the keys whose requests were not found."""
        unmatched = set(self.keys)
        teacher = self.shard.teacher(context)
        if teacher is None:
            return unmatched
        identity = model_identity(teacher.model)
        found = []
        for item in self._items(self.shard.role(context.output), teacher):
            keys = {request_key(identity, request) for request in self._attempts(item, teacher)}
            if not keys.isdisjoint(unmatched):
                found.append(item)
                unmatched -= keys
            if not unmatched:
                break
        if found:
            write_resumed(self.shard.resumed_file(context.output), found)
        return unmatched

    def _items(self, role: Role, teacher: Teacher) -> Iterator[ResumedItem]:
        # Format 1 did not split the source, so a prompt could show any line.
        script = [replace(line, stretch=None, split="train") for line in role.script]
        role = replace(role, script=script, prompts=self.pinned)
        options = self.shard.options
        if isinstance(options, RoleGptOptions):
            yield from _role_gpt(role, options, teacher)
        elif isinstance(options, ContextInstructOptions):
            most_reached = FREE_LOSSES + int((1 + options.patience) * self.shard.target)
            yield from islice(_context_instruct(role, options, teacher), most_reached)

    def _attempts(self, item: ResumedItem, teacher: Teacher) -> Iterator[Request]:
        options = self.shard.options
        sampling = {"max_tokens": item.max_tokens} | teacher.model.sampling_with(options.sampling)
        schema = None
        if item.triplets:
            schema = schema_of(Triplet, item.triplets if item.triplets > 1 else None)
        for attempt in range(options.tries + item.references - 1):
            yield Request(item.messages, sampling, schema, item.slot, attempt)


def _role_gpt(role: Role, options: RoleGptOptions, teacher: Teacher) -> Iterator[ResumedItem]:
    system = role.text("role_gpt")
    room = teacher.room(_ANSWER_TOKENS) - estimate_tokens(system)
    for original, examples in _with_examples(role, options, room):
        instruction = in_own_script(role, original)
        question = instruction.text
        if options.show_plain_answer and instruction.plain_answer:
            question = role.text("role_gpt_plain_answer", instruction=instruction)
        elif teacher.model.kind == "local":
            question = with_reminder(role, question)
        examples = fitting_examples(examples, room - estimate_tokens(question))
        messages = chat_with_examples(system, examples, question)
        if options.prompting == "few_shot" and examples:
            pasted = role.text("role_gpt_few_shot", examples=examples, question=question)
            messages = chat_with_examples(system, (), pasted)
        yield ResumedItem(
            slot=question_group(original.text),
            messages=messages,
            max_tokens=_ANSWER_TOKENS,
            group=question_group(original.translation_of or original.text),
            evidence=[line_id for example in examples for line_id in example.line_ids],
            question=instruction.text,
            plain_answer=instruction.plain_answer,
            examples=tuple(example.reply for example in examples),
            references=options.references,
        )


def _with_examples(
    role: Role, options: RoleGptOptions, room: int
) -> Iterator[tuple[Instruction, list[Example]]]:
    retriever = ExampleRetriever(role)
    shown = 0 if options.prompting == "zero_shot" else options.examples
    pool = role.pool
    if options.shuffle:
        pool = sorted(pool, key=lambda instruction: role.draw("role_gpt", instruction.text))
    for start in range(0, len(pool), _RETRIEVAL_BATCH):
        chunk = pool[start : start + _RETRIEVAL_BATCH]
        retrieved = retriever.retrieve([instruction.text for instruction in chunk], shown, room)
        yield from zip(chunk, retrieved, strict=True)


def _context_instruct(
    role: Role, options: ContextInstructOptions, teacher: Teacher
) -> Iterator[ResumedItem]:
    """A local teacher's single questions were answered apart, and are not among these."""
    per_passage = options.questions or _QUESTIONS_PER_PASSAGE
    per_topic = options.questions or _QUESTIONS_PER_TOPIC
    words = options.segment_words or default_passage_words(teacher.model.kind == "local")
    passages = role.passages(teacher, words=words, max_tokens=per_passage * _TOKENS_PER_TRIPLET)
    passages.sort(key=lambda passage: role.draw("context_instruct", passage.name))
    visits = ((passage, visit) for visit in count() for passage in passages)
    topics = count(int(role.draw("context_instruct", "topic") * 1000))
    asked = 0
    asked_on_passages = 0
    while True:
        if passages and asked_on_passages < options.script_share * (asked + 1):
            passage, visit = next(visits)
            yield _triplets(role, f"{passage.name}.{visit}", per_passage, visit, passage)
            asked_on_passages += per_passage
            asked += per_passage
        else:
            topic = next(topics)
            yield _triplets(role, f"topic.{topic}", per_topic, topic, None)
            asked += per_topic


def _triplets(
    role: Role, slot: str, most: int, number: int, passage: Passage | None
) -> ResumedItem:
    template = "script_questions" if passage else "description_questions"
    return ResumedItem(
        slot=slot,
        messages=role.messages(template, count=most, number=number, segment=passage, apart=False),
        max_tokens=most * _TOKENS_PER_TRIPLET,
        group=passage.name if passage else None,
        evidence=passage.line_ids if passage else [],
        triplets=most,
    )
