"""RoleLLM's retrieval augmentation: a character's own exchanges in place of their description.

Training, judging and chat all build their prompts here, so a student is asked as it was taught.
"""

from collections.abc import Collection, Sequence

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.records import Character, Message
from ...schemas.students import Retrieval
from ..characters.examples import Example, ExampleRetriever
from ..characters.published import read_joined_works, read_published_split, read_script
from ..characters.stretches import visible_lines
from ..characters.system_prompt import published_system_prompt
from ..characters.view import CharacterView
from ..hashing import digest
from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from ..store.tables import scan_table
from ..text.language import primary_language
from ..text.words import strip_thoughts, words

_UNLIMITED_TOKENS = 1 << 30


class RetrievalPrompter:
    """Adds retrieved examples to one character's prompts. They take at most half of `context`."""

    def __init__(
        self, output: Output, character_id: str, retrieval: Retrieval, context: int
    ) -> None:
        rows = scan_table(output, "characters").filter(character_id=character_id)
        identity = rows.select("character_id", "name", "work", "language").collect().row(0)
        character = Character(*identity)
        works = read_joined_works(output).get(character_id, [character.work])
        script = read_script(output, *works)
        unseen = set(read_published_split(output).unseen)
        if (character.work, character.name) not in unseen:
            script = visible_lines(script, unseen)
        self._retriever = ExampleRetriever(CharacterView(character, script))
        self._test_lines = set(_test_lines(output, pl.col("work").is_in(works)))
        self._count = retrieval.examples
        self._room = context // 2
        self._name_only_prompt = _name_only_prompt(character)
        self._dropped_prompt = None
        if not retrieval.keep_instruction:
            self._dropped_prompt = published_system_prompt(output, character_id)

    def prompt(
        self,
        messages: Sequence[Message],
        evidence: Collection[str] = (),
        answers: Collection[str] = (),
    ) -> list[Message]:
        """Return the messages with examples for their last question after the system turn.

        No example holds a line of `evidence` or of a test passage, or repeats one of `answers`.
        With no example to show, the messages stay as they are.
        """
        questions = [turn["content"] for turn in messages if turn["role"] == "user"]
        examples = self._examples(questions[-1], set(evidence), answers) if questions else []
        if not examples:
            return list(messages)
        system = self._name_only_prompt
        if messages[0]["role"] == "system":
            system = self._system_prompt(messages[0]["content"])
            messages = messages[1:]
        example_turns = [turn for example in examples for turn in example.turns]
        return [Message(role="system", content=system), *example_turns, *messages]

    def _system_prompt(self, original: str) -> str:
        """Return a sample's system prompt, with the name in place of the description if asked."""
        if self._dropped_prompt is None:
            return original or self._name_only_prompt
        # What follows the character's own prompt is the scene of this one sample.
        scene = original.removeprefix(self._dropped_prompt).strip()
        if scene == original.strip():
            return self._name_only_prompt
        return f"{self._name_only_prompt}\n{scene}".strip()

    def _examples(
        self, question: str, evidence: set[str], answers: Collection[str]
    ) -> list[Example]:
        answer_words = [_word_string(strip_thoughts(answer)) for answer in answers]

        def gives_nothing_away(example: Example) -> bool:
            if any(line in evidence or line in self._test_lines for line in example.line_ids):
                return False
            # A long speech is shown by its opening, which is then the opening of the answer too.
            opening = _word_string(example.reply)
            return not any(answer.startswith(opening) for answer in answer_words)

        wanted = self._count
        while True:
            [nearest] = self._retriever.retrieve([question], wanted, _UNLIMITED_TOKENS)
            allowed = [example for example in nearest if gives_nothing_away(example)]
            if len(allowed) == self._count or len(nearest) < wanted:
                break
            wanted += self._count - len(allowed)
        while sum(example.tokens for example in allowed) > self._room:
            allowed.remove(max(allowed, key=lambda example: example.tokens))
        return allowed


def check_retrievable(output: Output, where: str) -> None:
    """Raise `BadInput` for the key `where` if the output has no speeches to retrieve."""
    if not scan_table(output, "lines").select(pl.col("speaker").count()).collect().item():
        raise BadInput(
            f"{where}.retrieval: the job has no dialogue to retrieve examples from; "
            "add a script to `sources`, or remove the key"
        )


def retrieval_digest(output: Output) -> str:
    """Return a hash that changes with the lines to retrieve from, and with those that are tested.

    A test line on which no sample rests counts as retrievable. An output that is older than the
    split gains such lines, and its students must not be trained again for that.
    """
    lines = scan_table(output, "lines").sort("work", "position")
    if "split" in lines.collect_schema():
        lines = lines.filter(pl.col("split") != "canon")
    line_ids = lines.select("line_id").collect()["line_id"].to_list()
    joined_works = sorted(read_joined_works(output).items())
    unseen = read_published_split(output).unseen
    return digest(line_ids, _test_lines(output), *joined_works, *unseen)


def _name_only_prompt(character: Character) -> str:
    """Without any system turn, most chat templates would call the model an AI assistant."""
    if primary_language(character.language) == "zh":
        return f"你是《{character.work}》中的{character.name}。"
    return f"You are {character.name}, from {character.work}."


def _test_lines(output: Output, *conditions: pl.Expr) -> list[str]:
    """Return the ids of the lines that test samples ask about.

    An unseen character is asked about every passage, so theirs are barred sample by sample.
    """
    cites_only_examples = pl.col("recipe").is_in(PublishedTraits(output).with_evidence("examples"))
    samples = scan_table(output, "samples").filter(*conditions, ~cites_only_examples, split="test")
    line_ids = pl.col("evidence").explode().drop_nulls().unique().sort()
    return samples.select(line_ids).collect()["evidence"].to_list()


def _word_string(text: str) -> str:
    """Each word is followed by a space, so that a prefix of this string is one of whole words."""
    return " ".join([*words(text), ""])
