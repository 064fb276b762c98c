"""Reading and checking the evaluations' questions and labels, before anything is spent."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from ....schemas.errors import BadInput
from ....schemas.evaluations import Interviews, Personality
from ....schemas.job import Job
from ....schemas.records import Character
from ...hashing import digest, uniform_hash
from ...name_lookup import matches_character, unknown_name_error
from ...recipes.personality.scales import ScaleItem, load_items
from ...store.output import Output
from ...text.language import primary_language
from ...text.words import question_group
from ..answer_files import read_json_objects
from .eval_items import EvalCharacter, EvalItem, EvalKind, MultipleChoice, trait_of

_INTERVIEW_HINT = 'write {"question": ...} or {"topic": ...}, with "character" if it is for one'
_MORE_ITEMS = "Give more in `judge.personality.items`"
_CHOICE_HINT = 'write {"character": ..., "question": ..., "options": [...], "answer": ...}'


class EvalQuestions:
    """The questions and labels of a job's evaluations. Creating it raises for a mistake in them.

    `cast` is everyone whom the job file and the files that it names may speak of.
    """

    def __init__(self, job: Job, output: Output, cast: Sequence[Character]) -> None:
        self._spec = job.judge
        self._cast = cast
        # The key's character id is None for a question or topic that is put to everyone.
        self._interview_texts: dict[tuple[str | None, EvalKind], list[str]] = defaultdict(list)
        self._choices: dict[str, list[MultipleChoice]] = defaultdict(list)
        self._scale_items_by_trait: dict[str, list[ScaleItem]] = defaultdict(list)
        self.labels: dict[str, dict[str, str]] = defaultdict(dict)
        """The expected end of each trait, by character id and then by `scale.dimension`."""
        if job.judge.interviews and job.judge.interviews.file:
            self._read_interviews(Path(job.judge.interviews.file))
        if job.judge.personality:
            self._read_labels(job, job.judge.personality, output)
        if job.judge.motivation and job.judge.motivation.file:
            self._read_choices(Path(job.judge.motivation.file))

    def items_for(
        self, character: EvalCharacter, trained_groups: Collection[str]
    ) -> list[EvalItem]:
        """Return a character's items, without interview or scale questions that were trained on."""
        items = []
        if self._spec.interviews:
            items += self._interview_items(character, self._spec.interviews, trained_groups)
        if self._spec.personality:
            items += self._trait_items(character, self._spec.personality, trained_groups)
        for choice in self._choices.get(character.id, ()):
            group = digest(choice.scenario or choice.question)
            items.append(character.choice_item(choice, group))
        return list(dict.fromkeys(items))

    def trait_gaps(self, character: EvalCharacter, items: Sequence[EvalItem]) -> Iterator[str]:
        """Say which of a character's labelled traits these items are too few to score."""
        asked = {(item.kind, trait_of(item.scale_item)) for item in items if item.scale_item}
        labelled = self.labels.get(character.id, {})
        unasked = [trait for trait in labelled if ("trait", trait) not in asked]
        if unasked:
            yield (
                f"no score on {', '.join(unasked)}, since no item in their language was kept out "
                f"of training. {_MORE_ITEMS}"
            )
        asked_once = [
            trait
            for trait in labelled
            if trait not in unasked and ("trait_conversation", trait) not in asked
        ]
        if asked_once and self._spec.personality and self._spec.personality.turns > 1:
            yield (
                f"no consistency on {', '.join(asked_once)}, since only one item was kept out of "
                f"training. {_MORE_ITEMS}"
            )

    def _interview_items(
        self, character: EvalCharacter, spec: Interviews, trained_groups: Collection[str]
    ) -> Iterator[EvalItem]:
        kinds: list[tuple[EvalKind, str, int]] = [
            ("interview", "interview_questions", spec.questions),
            ("conversation", "interview_topics", spec.conversations),
        ]
        for kind, template, limit in kinds:
            if spec.file:
                for_everyone = self._interview_texts.get((None, kind), [])
                texts = self._interview_texts.get((character.id, kind), []) + for_everyone
            else:
                texts = character.text(template).splitlines()
            by_group = {question_group(text): text for text in texts if text.strip()}
            groups = [group for group in by_group if group not in trained_groups]
            for group in groups[:limit]:
                yield EvalItem(kind=kind, group=group, questions=(by_group[group],))

    def _trait_items(
        self, character: EvalCharacter, spec: Personality, trained_groups: Collection[str]
    ) -> Iterator[EvalItem]:
        """Yield single questions on each labelled trait, and one chat of several of them."""
        for trait, label in self.labels.get(character.id, {}).items():
            scale_items = self._scale_items_by_trait[trait]
            by_group = {
                question_group(item.english or item.chinese): _as_question(item, character)
                for item in scale_items
            }
            groups = [
                group for group, text in by_group.items() if text and group not in trained_groups
            ]
            groups.sort(key=lambda group: uniform_hash(character.seed, "trait", group))
            for group in groups[: spec.questions]:
                yield EvalItem(
                    kind="trait",
                    group=group,
                    questions=(by_group[group],),
                    scale_item=scale_items[0],
                    label=label,
                )
            questions = tuple(by_group[group] for group in groups[: spec.turns])
            if len(questions) > 1:
                yield EvalItem(
                    kind="trait_conversation",
                    group=trait,
                    questions=questions,
                    scale_item=scale_items[0],
                    label=label,
                )

    def _read_interviews(self, path: Path) -> None:
        for where, row in _read_rows(path, "judge.interviews.file", _INTERVIEW_HINT):
            is_topic = "topic" in row and "question" not in row
            kind: EvalKind = "conversation" if is_topic else "interview"
            text = _required_text(row, "topic" if is_topic else "question", where, _INTERVIEW_HINT)
            if row.get("character") is None:
                self._interview_texts[None, kind].append(text)
                continue
            for character_id in self._find_ids(str(row["character"]), where):
                self._interview_texts[character_id, kind].append(text)

    def _read_choices(self, path: Path) -> None:
        for where, row in _read_rows(path, "judge.motivation.file", _CHOICE_HINT):
            name = _required_text(row, "character", where, _CHOICE_HINT)
            choice = _parse_choice(row, where)
            for character_id in self._find_ids(name, where):
                self._choices[character_id].append(choice)

    def _read_labels(self, job: Job, spec: Personality, output: Output) -> None:
        if not job.personality_labels:
            raise BadInput(
                "judge.personality: there is nothing to compare answers with; add `labels`, such "
                "as {Name: {bfi: {extraversion: high}}}"
            )
        for item in load_items(job.personality_items, output):
            self._scale_items_by_trait[trait_of(item)].append(item)
        where = "judge.personality.labels" if spec.labels else "recipes.personality.labels"
        for name, by_scale in job.personality_labels.items():
            for character_id in self._find_ids(name, where):
                for scale, by_dimension in by_scale.items():
                    for dimension, label in by_dimension.items():
                        trait = self._find_trait(f"{scale}.{dimension}", f"{where}.{name}")
                        self.labels[character_id][trait] = label

    def _find_trait(self, name: str, where: str) -> str:
        traits = {trait.casefold(): trait for trait in self._scale_items_by_trait}
        if name.casefold() not in traits:
            raise unknown_name_error(where, "dimension", name.casefold(), traits.values())
        return traits[name.casefold()]

    def _find_ids(self, name: str, where: str) -> list[str]:
        matches = [character for character in self._cast if matches_character(character, name)]
        if not matches:
            known = [character.name for character in self._cast]
            raise unknown_name_error(where, "character", name, known)
        return [character.character_id for character in matches]


def _as_question(item: ScaleItem, character: EvalCharacter) -> str:
    """Word a scale's item in the character's language. It is empty if it has no such wording."""
    if primary_language(character.profile.language) != "zh":
        text = item.english
    elif character.traditional and item.traditional:
        text = item.traditional
    else:
        text = item.chinese
    if text and item.statement:
        return character.text("personality_statement", statement=text)
    return text


def _parse_choice(row: dict[str, Any], where: str) -> MultipleChoice:
    question = _required_text(row, "question", where, _CHOICE_HINT)
    answer = _required_text(row, "answer", where, _CHOICE_HINT)
    listed = row["options"] if isinstance(row.get("options"), list) else []
    options = [option.strip() for option in listed if isinstance(option, str) and option.strip()]
    if len(set(options)) != len(listed) or not 2 <= len(listed) <= len(ascii_uppercase):
        raise BadInput(f"{where}: `options` must be a list of 2 to 26 different texts")
    by_letter = dict(zip(ascii_uppercase, options, strict=False))
    correct_option = answer if answer in options else by_letter.get(answer.upper())
    if not correct_option:
        raise BadInput(f"{where}: `answer` must be one option's text, or its letter from A")
    scenario = _required_text(row, "scenario", where, _CHOICE_HINT) if row.get("scenario") else ""
    return MultipleChoice(
        scenario=scenario, question=question, options=options, correct_option=correct_option
    )


def _read_rows(path: Path, job_key: str, hint: str) -> list[tuple[str, dict[str, Any]]]:
    """Return each object of a questions file, after its `path:line` for messages."""
    objects = read_json_objects(path, what="questions", job_key=job_key, hint=hint)
    rows = [(f"{path}:{number}", row) for number, row in objects]
    if not rows:
        raise BadInput(f"{path}: no questions; on each line {hint}")
    return rows


def _required_text(row: dict[str, Any], key: str, where: str, hint: str) -> str:
    text = row.get(key)
    if not isinstance(text, str) or not text.strip():
        raise BadInput(f"{where}: no text under '{key}'; {hint}")
    return text.strip()
