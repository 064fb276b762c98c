"""Reading RoleBench for import: questions, references, plain and baseline answers, and profiles."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from ...schemas.errors import BadInput
from ...schemas.records import Character, Line, Message, Split
from ..hashing import digest
from ..ready_made.row_files import numbered_rows
from ..ready_made.turns import Row
from ..sources.own_output import without_own_output
from ..text.encoding import read_text
from ..text.names import name_key
from .imported_row import ImportedRow, RowSpeaker
from .rolebench_layout import BASELINE, BASELINE_FILE, BY_ROLE, NARRATOR, RECIPES, RoleBenchLayout

_ROW_EXAMPLE = '{"role": "...", "question": "...", "generated": ["..."]}'
_MAX_ROLES_IN_WARNING = 5
# A question file stands at most this deep: rolebench-eng/role-generalization/general/test.jsonl.
_MAX_FOLDER_DEPTH = 3


def find_question_files(path: Path) -> list[Path]:
    """List RoleBench's train and test files at or under a path, which may be any part of it."""
    if path.is_dir():
        candidates = without_own_output(sorted(path.rglob("*.jsonl")), path)
    elif path.is_file():
        candidates = [path]
    else:
        return []
    files = [
        file
        for file in candidates
        if file.name in ("train.jsonl", "test.jsonl") and file.parent.name in RECIPES
    ]
    return [file for file in files if not _is_second_copy_of_training(file, files)]


def read_rolebench(files: list[Path], warnings: list[str]) -> Iterator[ImportedRow]:
    """Stream the rows of these question files, and append any warnings to the list."""
    reader = _RoleBenchReader(warnings)
    for file in files:
        yield from reader.read(file)


def files_read(question_files: list[Path]) -> set[Path]:
    """List the files that importing these question files reads, themselves included."""
    files = set(question_files)
    for file in question_files:
        layout = _layout_of(file)
        files |= {layout.descriptions, layout.works, layout.instructions}
        files.add(file.with_name(BASELINE_FILE))
    rows = read_rolebench(question_files, warnings=[])
    files |= {row.speaker.profile for row in rows if row.speaker.profile}
    return {file for file in files if file.is_file()}


def profile_lines(path: Path, character: Character) -> Iterator[Line]:
    """Read a role's dialogues as lines of a source. A line's scene is `act_id/diag_id`."""
    for position, (number, row) in enumerate(numbered_rows(path)):
        role = str(row.get("role") or NARRATOR)
        text = row.get("content")
        if not isinstance(text, str):
            raise BadInput(f"{path}:{number}: no text under 'content'; mend or remove the line")
        if name_key(role) == name_key(character.name):
            speaker = character.name
        elif role.lower() == NARRATOR:
            speaker = None
        else:
            speaker = role
        yield Line(
            line_id=digest(character.character_id, position, role, text),
            work=character.work,
            scene=f"{row.get('act_id', 0)}/{row.get('diag_id', 0)}",
            position=position,
            speaker=speaker,
            text=text,
            file=path.name,
            file_line=number,
        )


class _RoleBenchReader:
    """Reads question files, and each file of roles or instructions that they share only once."""

    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings
        self._role_texts = cache(_read_role_texts)
        self._plain_answers = cache(_read_plain_answers)
        self._speaker = cache(self._read_speaker)

    def read(self, file: Path) -> Iterator[ImportedRow]:
        layout = _layout_of(file)
        split = _split_of(file)
        recipe = RECIPES.get(file.parent.name, RECIPES["general"])
        is_general = recipe == RECIPES["general"]
        plain_answers = self._plain_answers(layout.instructions) if is_general else {}
        baselines = _read_baselines(file.with_name(BASELINE_FILE)) if split != "train" else {}
        unused_baselines = set(baselines)
        undescribed_roles: set[str] = set()
        for number, row in numbered_rows(file):
            role, question, replies = _parse_row(row, f"{file}:{number}")
            question_key = _collapse_spaces(question)
            baseline_answers = baselines.get((role, question_key), [])
            if baseline_answers:
                unused_baselines.discard((role, question_key))
            speaker = self._speaker(layout, role)
            if not speaker.description:
                undescribed_roles.add(role)
            yield ImportedRow(
                path=file,
                line=number,
                speaker=speaker,
                recipe=recipe,
                turns=[
                    Message(role="user", content=question),
                    Message(role="assistant", content=replies[0] if replies else ""),
                ],
                split=split,
                references=replies,
                plain_answer=plain_answers.get(question_key),
                meta=_meta(row, baseline_answers),
            )
        if unused_baselines:
            self._warnings.append(
                f"{file.with_name(BASELINE_FILE)}: {len(unused_baselines):,} answers are to "
                f"questions that {file.name} lacks, and were left out"
            )
        if undescribed_roles:
            roles = ", ".join(sorted(undescribed_roles)[:_MAX_ROLES_IN_WARNING])
            self._warnings.append(
                f"{layout.descriptions} does not describe {roles}, "
                "so their system prompts only name them"
            )

    def _read_speaker(self, layout: RoleBenchLayout, role: str) -> RowSpeaker:
        work = self._role_texts(layout.works).get(role, "")
        profile = layout.profile(role)
        return RowSpeaker(
            # An export tells namesakes apart by adding their works.
            name=role.removesuffix(f" ({work})"),
            work=work,
            language=_language_of(layout),
            description=self._role_texts(layout.descriptions).get(role, ""),
            profile=profile if profile.is_file() else None,
        )


def _is_second_copy_of_training(file: Path, files: list[Path]) -> bool:
    """Two benchmarks of one language share their training rows, which are to be read once."""
    if file.name != "train.jsonl" or file.parent.parent.name != BY_ROLE:
        return False
    first_copy = _layout_of(file).benchmark("test") / file.parent.name / "train.jsonl"
    return first_copy in files


def _layout_of(file: Path) -> RoleBenchLayout:
    for folder in file.parents[:_MAX_FOLDER_DEPTH]:
        if folder.name in ("rolebench-eng", "rolebench-zh"):
            return RoleBenchLayout(folder.parent, chinese=folder.name == "rolebench-zh")
    return RoleBenchLayout(file.parent.parent, chinese=False)


def _language_of(layout: RoleBenchLayout) -> str:
    """Return "" for files that stand outside the published layout, whose language is unknown."""
    if layout.chinese:
        return "zh"
    return "en" if layout.descriptions.exists() else ""


def _split_of(file: Path) -> Split:
    if file.stem == "train":
        return "train"
    return "unseen" if file.parent.parent.name == BY_ROLE else "test"


def _parse_row(row: Row, where: str) -> tuple[str, str, list[str]]:
    """Return a row's role, its question, and those of its replies that are not blank."""
    role = row.get("role")
    question = row.get("question")
    if not isinstance(role, str) or not role.strip() or not isinstance(question, str):
        raise BadInput(f"{where}: no text under 'role' or 'question'; write {_ROW_EXAMPLE}")
    generated = row.get("generated")
    replies = [generated] if isinstance(generated, str) else generated
    if not isinstance(replies, list) or not all(isinstance(reply, str) for reply in replies):
        raise BadInput(f"{where}: 'generated' is not a list of texts; write {_ROW_EXAMPLE}")
    return role, question, [reply for reply in replies if reply.strip()]


def _meta(row: Row, baseline_answers: list[str]) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    if row.get("type"):
        meta["kind"] = row["type"]
    if baseline_answers:
        meta["baselines"] = {BASELINE: baseline_answers[0]}
    if len(baseline_answers) > 1:
        meta["further_baseline_answers"] = baseline_answers[1:]
    return meta


def _read_baselines(path: Path) -> dict[tuple[str, str], list[str]]:
    """Read RoleGPT's answers, by role and question."""
    if not path.is_file():
        return {}
    baselines = {}
    for number, row in numbered_rows(path):
        role, question, replies = _parse_row(row, f"{path}:{number}")
        baselines[role, _collapse_spaces(question)] = replies
    return baselines


def _read_plain_answers(path: Path) -> dict[str, str]:
    """Read the answers that are in no character's voice, by instruction."""
    if not path.is_file():
        return {}
    answers = {}
    for number, row in numbered_rows(path):
        instruction = row.get("instruction")
        if not isinstance(instruction, str):
            raise BadInput(f"{path}:{number}: no text under 'instruction'; mend or remove the line")
        answer = row.get("answer")
        if isinstance(answer, list):
            answer = answer[0] if answer else None
        if answer not in (None, ""):
            answers[_collapse_spaces(instruction)] = str(answer)
    return answers


def _read_role_texts(path: Path) -> dict[str, str]:
    """Read a JSON object that gives each role's description, or each role's work."""
    if not path.is_file():
        return {}
    remedy = 'write {"Role": "text", ...}'
    try:
        texts = orjson.loads(read_text(path, "roles"))
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}: not valid JSON ({error.msg}); {remedy}") from None
    if not isinstance(texts, dict):
        raise BadInput(f"{path}: not a JSON object; {remedy}")
    return {role: text for role, text in texts.items() if isinstance(text, str)}


def _collapse_spaces(question: str) -> str:
    return " ".join(question.split())
