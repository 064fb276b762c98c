"""The `lore` recipe: questions on the lore and facts that a character knows and may tell."""

from collections.abc import AsyncIterator

from ...schemas.recipe_options import LoreOptions
from ...schemas.records import Message
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge
from ..models.teacher import Teacher
from .interface import LORE_IDS, Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import ANSWER_TOKENS, chat_with_examples

_QUESTION_TOKENS = 64
# An entry of a sentence or two has few questions, and asking for more buys only duplicates.
_SAMPLES_PER_ENTRY = 3
_VISITS_PER_ENTRY = 6


def _most_samples(knowledge: Knowledge) -> int:
    return _SAMPLES_PER_ENTRY * len(knowledge.lore)


@Traits(
    score="spe",
    templates=("lore_question", "lore_answer", "role_gpt"),
    only_talk=True,
    most_samples=_most_samples,
)
async def lore(role: Role, options: LoreOptions, teacher: Teacher) -> AsyncIterator[Batch]:
    """Yield a question on each entry in turn. What few others know comes first."""
    entries = sorted(
        role.knowledge.lore, key=lambda entry: (entry.known_by is None, role.draw("lore", entry.id))
    )
    for visit in range(_VISITS_PER_ENTRY):
        for entry in entries:
            yield _batch(role, teacher, entry, visit)


def _batch(role: Role, teacher: Teacher, entry: Entry, visit: int) -> Batch:
    slot = f"{entry.id}.{visit}"
    number = int(role.draw("lore", entry.id) * 1000) + visit
    request = role.messages("lore_question", lore=entry.text, number=number)
    system = role.text("role_gpt")

    def answer_prompt(question: str) -> list[Message]:
        [retrieved] = role.knowledge.retrieve([Message(role="user", content=question)])
        shown = [entry.text, *(other.text for other in retrieved if other != entry)]
        return chat_with_examples(system, (), role.text("lore_answer", lore=shown, said=question))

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
