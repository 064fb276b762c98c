"""What is retrieved into a prompt: lore, and RoleLLM's exchanges in place of a description.

Training, judging and chat all build their prompts here, so a student is asked as it was taught.
"""

from collections.abc import Collection, Sequence
from itertools import dropwhile

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.records import Character, Message
from ...schemas.students import Retrieval
from ..characters.examples import Example, ExampleRetriever
from ..characters.published import (
    knowledge_reader,
    read_characters,
    read_joined_works,
    read_knowledge,
    read_published_split,
    read_script_of,
)
from ..characters.stretches import visible_lines
from ..characters.system_prompt import published_system_prompt
from ..characters.view import CharacterView
from ..hashing import digest
from ..lore.published import read_published_lore
from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from ..store.tables import scan_table
from ..text.language import primary_language
from ..text.words import strip_thoughts, words

_UNLIMITED_TOKENS = 1 << 30


class RetrievalPrompter:
    """Adds to one character's prompts the lore that they bring up, and with `retrieval` examples.

    The examples take at most half of `context`.
    """

    def __init__(
        self, output: Output, character_id: str, retrieval: Retrieval | None, context: int
    ) -> None:
        rows = scan_table(output, "characters").filter(character_id=character_id)
        identity = rows.select("character_id", "name", "work", "language", "as_of").collect()
        character = Character(**identity.row(0, named=True))
        self._knowledge = read_knowledge(output, character)
        self._examples = retrieval and _ExamplePrompter(output, character, retrieval, context)

    def prompt(
        self,
        messages: Sequence[Message],
        evidence: Collection[str] = (),
        answers: Collection[str] = (),
    ) -> list[Message]:
        """Return a chat as the model is to get it. `_ExamplePrompter.prompt` has the arguments."""
        if not self._examples:
            return self._knowledge.prompt(messages)
        own_turns = sum(1 for _ in dropwhile(lambda turn: turn["role"] == "system", messages))
        with_examples = self._examples.prompt(messages, evidence, answers)
        first_turn = len(with_examples) - own_turns
        return [*with_examples[:first_turn], *self._knowledge.prompt(with_examples[first_turn:])]


def prompter_for(
    output: Output, character_id: str, retrieval: Retrieval | None, context: int
) -> RetrievalPrompter | None:
    """Return a character's prompter, or None if there is nothing to retrieve."""
    if retrieval or read_published_lore(output).world.entries:
        return RetrievalPrompter(output, character_id, retrieval, context)
    return None


class _ExamplePrompter:
    """Adds retrieved examples to one character's prompts."""

    def __init__(
        self, output: Output, character: Character, retrieval: Retrieval, context: int
    ) -> None:
        character_id = character.character_id
        works = read_joined_works(output).get(character_id, [character.work])
        script = read_script_of(output, character)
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


def lore_digests(output: Output) -> dict[str, str]:
    """Return, by id, a hash of the lore of each character who may tell any."""
    if not read_published_lore(output).world.entries:
        return {}
    knowledge_of = knowledge_reader(output)
    return {
        character.character_id: digest([(each.text, each.keys, each.constant) for each in lore])
        for character in read_characters(output)
        if (lore := knowledge_of(character).lore)
    }


def _name_only_prompt(character: Character) -> str:
    """Without any system turn, most chat templates would call the model an AI assistant."""
    chapter = character.as_of
    if primary_language(character.language) == "zh":
        when = "" if chapter is None else f"故事正在第{chapter}章。"
        return f"你是《{character.work}》中的{character.name}。{when}"
    when = "" if chapter is None else f" It is chapter {chapter}."
    return f"You are {character.name}, from {character.work}.{when}"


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
