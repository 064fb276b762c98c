"""The `lore` recipe: questions on the lore and facts that a character knows and may tell."""

from collections.abc import AsyncIterator, Iterator
from functools import partial

from ...schemas.recipe_options import LoreOptions
from ...schemas.records import Message
from ..interleave import interleave
from ..lore.admissions import answer_keywords, find_withholding
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge
from ..models.teacher import Rejected, Teacher
from ..text.language import SUPPORTED_LANGUAGES, primary_language
from ..text.words import question_group
from .interface import LORE_IDS, Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import ANSWER_TOKENS
from .shared_reply import QUESTIONS_PER_REPLY, sharing_a_reply

_QUESTION_TOKENS = 64
# An entry of a sentence or two has few questions, and asking for more buys only duplicates.
_SAMPLES_PER_ENTRY = 3
_VISITS_PER_ENTRY = 6
# A student that has seen many deflections and few answers learns to deflect everything.
_SAMPLES_PER_OPEN_FACT = 9


def _most_samples(knowledge: Knowledge) -> int:
    of_facts = _SAMPLES_PER_OPEN_FACT * len(knowledge.open_facts)
    return of_facts + _SAMPLES_PER_ENTRY * len(knowledge.lore)


@Traits(
    score="spe",
    templates=("lore_question", "lore_answer", "fact_asking", "role_gpt"),
    only_talk=True,
    most_samples=_most_samples,
)
async def lore(
    role: Role, options: LoreOptions, teacher: Teacher
) -> AsyncIterator[Candidate | Batch]:
    """Yield the drafted questions on their own facts, and then a new one on each entry in turn."""
    facts = role.knowledge.open_facts
    for item in interleave(_on_fact(role, teacher, fact) for fact in facts):
        yield item
    entries = sorted(
        role.knowledge.lore,
        key=lambda entry: (entry in facts, entry.known_by is None, role.draw("lore", entry.id)),
    )
    for visit in range(_VISITS_PER_ENTRY):
        for entry in entries:
            yield _batch(role, teacher, entry, visit)


def _on_fact(role: Role, teacher: Teacher, fact: Entry) -> Iterator[Candidate | Batch]:
    """A small teacher only puts the fact in its own words, and that answers several questions."""
    system = role.text("role_gpt")

    async def tell(slot: str, shown: str, attempt: int) -> str:
        messages = role.messages("lore_answer", system=system, lore=[fact.text], said=shown)
        return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS)

    def candidate(said: str, slot: str, shown: str) -> Candidate:
        async def answer(attempt: int) -> str:
            reply = await tell(slot, shown, attempt)
            if untold := find_withholding(answer_keywords(fact.text, said, role.character), reply):
                raise Rejected(untold, reply)
            return reply

        meta = {LORE_IDS: [fact.id]}
        return Candidate(
            question_group(said), said, answer, meta=meta, prompt=system, distinct=True
        )

    asked = _ways_of_asking(role, fact)
    if not teacher.model.is_small:
        yield from (candidate(said, fact.id, said) for said in asked)
        return
    for start in range(0, len(asked), QUESTIONS_PER_REPLY):
        slot = f"{fact.id} told {start}"
        sharing = [candidate(said, slot, "") for said in asked[start : start + QUESTIONS_PER_REPLY]]
        yield sharing_a_reply(slot, partial(tell, slot, ""), sharing)


def _ways_of_asking(role: Role, fact: Entry) -> list[str]:
    """Some press as one who fishes for a secret does, so the subject must decide the reply."""
    asked = role.knowledge.questions(fact).for_training.questions
    # In other languages the template's words would not be in that of the teacher's questions.
    if primary_language(role.character.language) in SUPPORTED_LANGUAGES:
        asked = role.text("fact_asking", questions=asked).splitlines()
    # They share questions and replies, so none could fairly be held out. Playtests have others.
    trained = [said for said in asked if role.split(question_group(said)) != "test"]
    return trained[:_SAMPLES_PER_OPEN_FACT]


def _batch(role: Role, teacher: Teacher, entry: Entry, visit: int) -> Batch:
    slot = f"{entry.id}.{visit}"
    number = int(role.draw("lore", entry.id) * 1000) + visit
    request = role.messages("lore_question", lore=entry.text, number=number)
    system = role.text("role_gpt")

    def answer_prompt(question: str) -> list[Message]:
        [retrieved] = role.knowledge.retrieve([Message(role="user", content=question)])
        shown = [entry.text, *(other.text for other in retrieved if other != entry)]
        return role.messages("lore_answer", system=system, lore=shown, said=question)

    async def fetch(attempt: int) -> list[Candidate]:
        written = await teacher.helper.ask(
            request, slot=slot, attempt=attempt, max_tokens=_QUESTION_TOKENS
        )
        question = written.strip().partition("\n")[0].strip('"“” ')
        messages = answer_prompt(question)

        async def answer(attempt: int) -> str:
            return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS)

        return [Candidate(slot, question, answer, meta={LORE_IDS: [entry.id]}, prompt=system)]

    expected = ExpectedRequest(answer_prompt(""), ANSWER_TOKENS)
    return Batch(slot, 1, fetch, answer_requests=[expected])
