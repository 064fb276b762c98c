"""New replies to a finished sample's questions, for when its own recipe cannot give them."""

from collections.abc import Sequence
from dataclasses import replace

from ...schemas.records import Message
from ..models.teacher import Teacher
from .interface import Candidate, ExpectedRequest, Role
from .prompting import ANSWER_TOKENS, with_reminder


def answer_again(
    role: Role,
    teacher: Teacher,
    candidate: Candidate,
    turns: Sequence[Message],
) -> Candidate:
    """Return the candidate with an answer that keeps these turns, apart from the replies."""
    scenes = [turn["content"] for turn in turns if turn["role"] == "system"]
    system = "\n".join([role.text("role_gpt"), *scenes])
    cited = set(() if role.evidence_is_examples else candidate.evidence)
    lines = [line for line in role.script if line.line_id in cited]
    passage = "\n".join(f"{line.speaker or 'Narrator'}: {line.text}" for line in lines)

    def prompt(so_far: Sequence[Message]) -> list[Message]:
        *history, question = (turn for turn in so_far if turn["role"] != "system")
        reminder = with_reminder(role, question["content"], passage)
        reminded = Message(role="user", content=role.knowledge.preface(so_far) + reminder)
        return [Message(role="system", content=system), *role.knowledge.prompt(history), reminded]

    replies = [
        index
        for index in range(1, len(turns))
        if (turns[index - 1]["role"], turns[index]["role"]) == ("user", "assistant")
    ]

    async def answer(attempt: int) -> list[Message]:
        written = list(turns)
        for index in replies:
            text = await teacher.ask(
                prompt(written[:index]),
                slot=candidate.slot,
                attempt=attempt,
                max_tokens=ANSWER_TOKENS,
            )
            written[index] = Message(role="assistant", content=text)
        return written

    return replace(
        candidate,
        answer=answer,
        prompt=system,
        examples=tuple(line.text for line in lines),
        follow_ups=[ExpectedRequest(prompt(turns[:index]), ANSWER_TOKENS) for index in replies[1:]],
    )
