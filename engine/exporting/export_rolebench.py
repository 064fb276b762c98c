"""The `rolebench` format: the samples and cast in RoleBench's published layout."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson

from ...schemas.errors import BadInput
from ...schemas.records import Line
from ..characters.published import (
    knowledge_reader,
    read_characters,
    read_published_split,
    read_script,
)
from ..characters.stretches import stretches_of, visible_lines
from ..datasets.rolebench_layout import (
    BASELINE,
    BASELINE_FILE,
    NARRATOR,
    RoleBenchLayout,
    safe_file_name,
)
from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from .dataset_card import write_dataset_card
from .export_stats import ExportStats
from .exported_rows import ExportedRows
from .row_io import Row, RowWriter, stream_rows, to_json, write_json

_GENERAL = "general"
_ROLE_SPECIFIC = "role_specific"
# RoleBench measures style (CUS) on its general questions, and knowledge (SPE) on the others.
_SUBSET_BY_SCORE = {"cus": _GENERAL, "spe": _ROLE_SPECIFIC}
_LANGUAGES = ("en", "zh")


def write_rolebench(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write the single-turn samples that feed the CUS or SPE score, and their roles' profiles."""
    stats = ExportStats()
    cast = {row["character_id"]: row for row in stream_rows(rows.characters)}
    role_names = _unique_role_names(cast)
    layout_by_character = _write_samples(rows, folder, role_names, stats)
    if not stats.written:
        raise BadInput(
            f"{rows.output.table('samples')}: RoleBench's layout holds none of these: it has no "
            f"place for {' or '.join(stats.left_out)}. Choose another format."
        )

    roles_by_layout: dict[RoleBenchLayout, dict[str, Row]] = defaultdict(dict)
    for character_id, layout in layout_by_character.items():
        roles_by_layout[layout][role_names[character_id]] = cast[character_id]
    for layout, roles in roles_by_layout.items():
        _write_role_indexes(layout, roles)
        _copy_train_files(layout)
        _write_profiles(rows.output, layout, roles)

    stats.notes.append("The layout has no place for system prompts, catchphrases or aliases.")
    if not any(folder.rglob(BASELINE_FILE)):
        stats.notes.append(f"There is no {BASELINE_FILE}: only imported samples have a baseline.")
    write_dataset_card(folder, "rolebench", stats, split_files={})
    return stats


def _unique_role_names(cast: dict[str, Row]) -> dict[str, str]:
    """Name each character's role. The layout has only names, so namesakes get their work added."""

    def name_key(character: Row) -> tuple[str, str]:
        return _base_language(character), safe_file_name(character["name"]).casefold()

    counts = Counter(map(name_key, cast.values()))
    names = {}
    for character_id, character in cast.items():
        if counts[name_key(character)] == 1:
            names[character_id] = character["name"]
        else:
            names[character_id] = f"{character['name']} ({character['work']})"
    return names


def _base_language(row: Row) -> str:
    return row["language"].partition("-")[0].lower()


def _write_samples(
    rows: ExportedRows, folder: Path, role_names: dict[str, str], stats: ExportStats
) -> dict[str, RoleBenchLayout]:
    """Write the benchmark and instruction files, and return each written character's layout."""
    traits = PublishedTraits(rows.output)
    layout_by_character = {}
    plain_answers: dict[RoleBenchLayout, dict[str, str]] = defaultdict(dict)
    with RowWriter() as writer:
        for sample in stream_rows(rows.samples):
            score = traits.of(sample["recipe"]).score
            if reason := _reason_to_leave_out(sample, score):
                stats.left_out[reason] += 1
                continue
            subset = _SUBSET_BY_SCORE[score]
            role = role_names[sample["character_id"]]
            layout = RoleBenchLayout(folder, _base_language(sample) == "zh")
            layout_by_character[sample["character_id"]] = layout
            _write_benchmark_rows(writer, layout.benchmark(sample["split"]) / subset, role, sample)
            stats.count_row(sample)

            question, reply = _question_and_reply(sample)
            if subset == _ROLE_SPECIFIC:
                _append_instruction(layout.role_instructions(role), question, reply)
            elif not plain_answers[layout].get(question):
                plain_answers[layout][question] = sample["plain_answer"] or ""

        for layout, answers in plain_answers.items():
            for question, answer in answers.items():
                writer.write(layout.instructions, {"instruction": question, "answer": answer})
    return layout_by_character


def _reason_to_leave_out(sample: Row, score: str) -> str | None:
    if score not in _SUBSET_BY_SCORE:
        return f"samples of `{sample['recipe']}`, which is neither of RoleBench's two recipes"
    if _base_language(sample) not in _LANGUAGES:
        return "samples in neither English nor Chinese"
    if [message["role"] for message in sample["messages"]] != ["system", "user", "assistant"]:
        return "samples that are not one question and its reply"
    return None


def _question_and_reply(sample: Row) -> tuple[str, str]:
    _, question, reply = sample["messages"]
    return question["content"], reply["content"]


def _write_benchmark_rows(writer: RowWriter, folder: Path, role: str, sample: Row) -> None:
    """Write a sample's row and, if it is held out and has a baseline, the baseline's row."""
    meta = orjson.loads(sample["meta"])
    question, reply = _question_and_reply(sample)

    def row(answers: list[str]) -> Row:
        fields = {"role": role, "question": question, "generated": answers}
        if "kind" in meta:
            fields["type"] = meta["kind"]
        return fields

    references = sample["references"]
    answers = references if references[:1] == [reply] else [reply, *references]
    if sample["split"] == "train":
        writer.write(folder / "train.jsonl", row(answers))
        return
    writer.write(folder / "test.jsonl", row(answers))
    if baseline := meta.get("baselines", {}).get(BASELINE):
        baseline_answers = [baseline, *meta.get("further_baseline_answers", ())]
        writer.write(folder / BASELINE_FILE, row(baseline_answers))


def _append_instruction(path: Path, question: str, reply: str) -> None:
    # A role's file is not kept open: there may be more roles than the system allows open files.
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(to_json({"instruction": question, "answer": reply}) + b"\n")


def _write_role_indexes(layout: RoleBenchLayout, roles: dict[str, Row]) -> None:
    """Write the two files that give each role's description and work."""
    descriptions = {role: character["description"] or "" for role, character in roles.items()}
    write_json(layout.descriptions, descriptions)
    write_json(layout.works, {role: character["work"] for role, character in roles.items()})


def _copy_train_files(layout: RoleBenchLayout) -> None:
    """Give the benchmark of unseen roles the training rows too, since each one stands alone."""
    unseen_folder = layout.benchmark("unseen")
    if not unseen_folder.is_dir():
        return
    for subset in _SUBSET_BY_SCORE.values():
        train_file = layout.benchmark("train") / subset / "train.jsonl"
        if train_file.is_file():
            (unseen_folder / subset).mkdir(exist_ok=True)
            shutil.copyfile(train_file, unseen_folder / subset / "train.jsonl")


def _write_profiles(output: Output, layout: RoleBenchLayout, roles: dict[str, Row]) -> None:
    """Write each role's profile, which in RoleBench is the dialogue that the role is part of.

    Training retrieves from it, so it lacks the held-out lines, other unseen roles' speeches, and
    what the role may not see.
    """
    roles_by_work: dict[str, list[str]] = defaultdict(list)
    for role, character in roles.items():
        roles_by_work[character["work"]].append(role)
    unseen = set(read_published_split(output).unseen)
    cast = {character.character_id: character for character in read_characters(output)}
    knowledge_of = knowledge_reader(output)
    for work, work_roles in roles_by_work.items():
        script = read_script(output, work)
        for role in work_roles:
            path = layout.profile(role)
            name = roles[role]["name"]
            lines = script if (work, name) in unseen else visible_lines(script, unseen)
            lines = list(filter(knowledge_of(cast[roles[role]["character_id"]]).sees, lines))
            with RowWriter() as writer:
                for act_id, dialogue_id, line in _profile_lines(lines, name, path.name):
                    speaker = role if line.speaker == name else line.speaker
                    row = {
                        "act_id": act_id,
                        "diag_id": dialogue_id,
                        "role": speaker or NARRATOR,
                        "content": line.text,
                    }
                    writer.write(path, row)


def _profile_lines(
    lines: list[Line], name: str, profile_file: str
) -> Iterator[tuple[int, int, Line]]:
    """Yield a profile's lines, each after its act and dialogue ids.

    A profile that was imported from RoleBench keeps its ids, which `scene` holds as "act/dialogue".
    """
    imported = [line for line in lines if line.file == profile_file]
    id_pairs = [line.scene.split("/") for line in imported]
    if imported and all(len(pair) == 2 and all(map(str.isdecimal, pair)) for pair in id_pairs):
        for line, (act_id, dialogue_id) in zip(imported, id_pairs, strict=True):
            yield int(act_id), int(dialogue_id), line
    else:
        yield from _number_dialogues(imported or lines, name)


def _number_dialogues(lines: list[Line], name: str) -> Iterator[tuple[int, int, Line]]:
    """Make an act of each scene where the character speaks, and end a dialogue at each speech."""
    act_ids: dict[tuple[str, str], int] = {}
    dialogue_id = 0
    for stretch in stretches_of(lines):
        dialogue = []
        for line in stretch.lines:
            dialogue.append(line)
            if line.speaker == name:
                act_id = act_ids.setdefault((line.file, line.scene), len(act_ids))
                for dialogue_line in dialogue:
                    yield act_id, dialogue_id, dialogue_line
                dialogue = []
                dialogue_id += 1
