"""Importing the job's `datasets` as Parquet parts, which are published with the generated ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import orjson

from ...schemas.datasets import Dataset
from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Character, Line, Message, Rejection, Sample, Split
from ..characters.system_prompt import render_system_prompt
from ..hashing import digest, uniform_hash
from ..lore.knowledge import Knowledge
from ..name_lookup import matches_character, unknown_name_error
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.table_files import is_intact
from ..store.tables import scan_table, to_arrow, write_part
from ..templates import Prompts
from .import_chats import find_chat_files, read_chats
from .import_rolebench import files_read, find_question_files, profile_lines, read_rolebench
from .imported_cast import ImportedCast
from .imported_row import ImportedRow
from .imported_turns import check_turns, facts_screen, question_group_of, until_last_reply
from .masked_turns import MASKED_TURNS

MAX_ROWS_IN_MEMORY = 20_000


@dataclass(frozen=True)
class ImportResult:
    """What the job's data sets add to the tables."""

    characters: list[Character] = field(default_factory=list)
    """Those who are not in the sources."""
    parts: dict[str, list[StoragePath]] = field(default_factory=dict)
    """Each character's Parquet files, by character id, in the schema of `rejects`."""
    lines: list[Line] = field(default_factory=list)
    """The new characters' dialogues, where a data set has them."""
    warnings: list[str] = field(default_factory=list)


def import_datasets(
    job: Job,
    output: Output,
    prompts: Prompts,
    known: Sequence[Character],
    knowledge_of: Callable[[Character], Knowledge],
) -> ImportResult:
    """Write the rows of all the job's data sets to the output's scratch folder.

    Rows are not filtered. Only those that cannot be used, or that tell what the job's facts keep
    from their character, become rejects.
    """
    importer = _Importer(job, output, prompts, known, knowledge_of)
    for dataset in job.datasets:
        importer.add_dataset(dataset)
    return importer.finish()


def dataset_files(dataset: Dataset, job_folder: Path, skip: list[Path]) -> list[Path]:
    """List the files that a data set is read from. Raises `BadInput` for one of another kind."""
    if question_files := _rolebench_files(dataset):
        return sorted(files_read(question_files))
    return [
        file
        for file in find_chat_files(dataset.path, skip)
        if next(read_chats([file], dataset.character, job_folder, warnings=[]), None)
    ]


class _Importer:
    """Turns rows into samples, checks them against each other, and writes them in parts."""

    def __init__(
        self,
        job: Job,
        output: Output,
        prompts: Prompts,
        known: Sequence[Character],
        knowledge_of: Callable[[Character], Knowledge],
    ) -> None:
        self._job = job
        self._output = output
        self._prompts = prompts
        self._cast = ImportedCast(job, known)
        self._system_prompt = cache(self._render_system_prompt)
        self._is_unseen = cache(self._cast.is_unseen)
        self._facts_screen = cache(lambda character: facts_screen(knowledge_of(character)))
        # These four are by character id. The last two hold a row's file and line.
        self._characters: dict[str, Character] = {}
        self._profiles: dict[str, Path] = {}
        self._first_seen_row: dict[str, str] = {}
        self._first_unseen_row: dict[str, str] = {}
        self._sample_keys: set[str] = set()
        self._buffer: list[Sample] = []
        self._parts: dict[str, list[StoragePath]] = defaultdict(list)
        self._warnings: list[str] = []

    def add_dataset(self, dataset: Dataset) -> None:
        wanted_names = dataset.characters or ()

        @cache
        def is_wanted(character: Character) -> bool:
            return any(matches_character(character, name) for name in wanted_names)

        characters: dict[str, Character] = {}
        for row in self._read_rows(dataset):
            character = self._cast.character_for(row, dataset.work)
            characters[character.character_id] = character
            if not wanted_names or is_wanted(character):
                self._add_row(row, character, dataset)
        if not characters:
            raise BadInput(f"{dataset.path}: holds no rows; check the path under `datasets`")
        _check_names(wanted_names, list(characters.values()), dataset.path)

    def finish(self) -> ImportResult:
        self._flush()
        unseen = self._job.splits.unseen
        if isinstance(unseen, list) and not self._job.generates:
            _check_names(unseen, list(self._characters.values()), "splits.unseen")
        new_characters = []
        lines = []
        for character_id, character in self._characters.items():
            if character_id in self._cast.known:
                continue
            profile = self._profiles.get(character_id)
            dialogue = list(profile_lines(profile, character)) if profile else []
            speeches = sum(1 for line in dialogue if line.speaker == character.name)
            new_characters.append(replace(character, speeches=speeches))
            lines += dialogue
        return ImportResult(
            characters=new_characters,
            parts=dict(self._parts),
            lines=lines,
            warnings=list(dict.fromkeys(self._warnings)),
        )

    def _read_rows(self, dataset: Dataset) -> Iterator[ImportedRow]:
        if "://" in dataset.path:
            raise BadInput("datasets: a data set must be local files; download it first")
        rolebench_files = _rolebench_files(dataset)
        if rolebench_files:
            return read_rolebench(rolebench_files, self._warnings)
        skip = [Path(str(self._output.root)), *self._job.own_files]
        files = find_chat_files(dataset.path, skip)
        names = _published_names(self._output)
        return read_chats(files, dataset.character, self._job.folder, self._warnings, names)

    def _add_row(self, row: ImportedRow, character: Character, dataset: Dataset) -> None:
        self._characters[character.character_id] = character
        if row.speaker.profile:
            self._profiles.setdefault(character.character_id, row.speaker.profile)
        clashing_names = self._job.students.keys() & row.meta.get("baselines", {})
        if clashing_names:
            raise BadInput(
                f"{row.where}: the baseline '{clashing_names.pop()}' has a student's name; "
                "rename the student"
            )
        self._buffer.append(self._build_sample(row, character, dataset))
        if len(self._buffer) >= MAX_ROWS_IN_MEMORY:
            self._flush()

    def _build_sample(self, row: ImportedRow, character: Character, dataset: Dataset) -> Sample:
        recipe = dataset.recipe or row.recipe
        turns = until_last_reply(row)
        # In `messages` the system turn comes first.
        masked = sorted(index + 1 for index in row.masked if index < len(turns))
        group = row.group or question_group_of(turns)
        split = self._choose_split(row, character, dataset.split or row.split, group)
        sample_id = digest(character.character_id, recipe, turns, *masked, size=12)
        rejection = row.fault or check_turns(turns, row.masked)
        if not rejection and (screen := self._facts_screen(character)):
            rejection = screen.check([Message(role="system", content=row.system), *turns])
        rejection = rejection or self._check_duplicate(sample_id, split)
        meta = row.meta | {"imported": row.path.name} | ({MASKED_TURNS: masked} if masked else {})
        system = Message(role="system", content=row.system or self._system_prompt(character))
        return Sample(
            id=sample_id,
            character_id=character.character_id,
            character=character.name,
            work=character.work,
            language=character.language,
            recipe=recipe,
            split=split,
            group=group,
            slot=sample_id,
            attempt=0,
            messages=[system, *turns],
            references=_references(row, turns, split),
            plain_answer=row.plain_answer,
            evidence=[],
            teacher=row.teacher,
            meta=orjson.dumps(meta).decode(),
            reason=rejection.reason if rejection else None,
            detail=f"{row.path.name}:{row.line}: {rejection.detail}" if rejection else None,
        )

    def _render_system_prompt(self, character: Character) -> str:
        described = replace(character, description=character.description or "")
        return render_system_prompt(described, self._prompts)

    def _choose_split(
        self, row: ImportedRow, character: Character, given: Split | None, group: str
    ) -> Split:
        if self._is_unseen(character):
            return "unseen"
        split = given
        if split is None:
            is_test = uniform_hash(self._job.seed, "split", group) < self._job.splits.test
            split = "test" if is_test else "train"
        self._check_not_seen_and_unseen(row, character, split)
        return split

    def _check_not_seen_and_unseen(
        self, row: ImportedRow, character: Character, split: Split
    ) -> None:
        """Raise if a character is held out as unseen in one place and not in another."""
        character_id = character.character_id
        first_rows = self._first_unseen_row if split == "unseen" else self._first_seen_row
        first_rows.setdefault(character_id, row.where)
        unseen_in = self._first_unseen_row.get(character_id)
        seen_in = self._first_seen_row.get(character_id)
        if character_id in self._cast.known:
            seen_in = "the sources"
        if seen_in and unseen_in:
            raise BadInput(
                f"{unseen_in}: {character.name} is held out as unseen here, but not in {seen_in}. "
                "Add them to splits.unseen, or take one of the two. RoleBench's "
                "instruction-generalization and role-generalization need a job each."
            )

    def _check_duplicate(self, sample_id: str, split: Split) -> Rejection | None:
        key = f"{sample_id}{split}"
        if key in self._sample_keys:
            return Rejection("duplicate", "repeats an earlier row")
        self._sample_keys.add(key)
        return None

    def _flush(self) -> None:
        """Write the buffered samples, in one new part for each character."""
        by_character: dict[str, list[Sample]] = defaultdict(list)
        for sample in self._buffer:
            by_character[sample.character_id].append(sample)
        for character_id, samples in by_character.items():
            parts = self._parts[character_id]
            path = self._output.scratch / "imported" / character_id / f"{len(parts):05}.parquet"
            write_part(path, to_arrow("rejects", samples))
            parts.append(path)
        self._buffer = []


def _published_names(output: Output) -> set[str]:
    if not is_intact(output, "characters"):
        return set()
    return set(scan_table(output, "characters").select("name").collect()["name"])


def _rolebench_files(dataset: Dataset) -> list[Path]:
    """Return the data set's RoleBench files, or none if it is to be read as chat files."""
    if dataset.format == "chat":
        return []
    path = Path(dataset.path)
    files = find_question_files(path)
    if files or dataset.format != "rolebench":
        return files
    if not path.is_file():
        raise BadInput(
            f"{path}: no general/ or role_specific/ folder with a train.jsonl or "
            "test.jsonl is here; name a folder of RoleBench as it is published"
        )
    return [path]


def _references(row: ImportedRow, turns: list[Message], split: Split) -> list[str]:
    references = row.references or [turn["content"] for turn in turns[-1:]]
    # A train row needs none, but keeps further answers so that an export can give them back.
    if split == "train" and len(references) <= 1:
        return []
    return references


def _check_names(names: Sequence[str], characters: list[Character], where: str) -> None:
    for name in names:
        if not any(matches_character(character, name) for character in characters):
            known_names = sorted({character.name for character in characters})
            raise unknown_name_error(where, "imported character", name, known_names)
