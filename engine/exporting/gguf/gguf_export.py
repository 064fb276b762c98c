"""The folder of a `gguf` export: the checked file, and all that a front end needs with it."""

import shutil
import unicodedata
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import polars as pl

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ....schemas.records import Message
from ...interleave import interleave
from ...judging.likeness.plan import system_prompts
from ...judging.questions import published_cues
from ...models.hf.loading import load_config, load_model, load_tokenizer, require_local_extra
from ...store.output import Output
from ...store.tables import scan_table
from ...text.special_tokens import escape_special_tokens
from ...text.words import first_sentences
from ...training.card import model_card
from ..cards.cards_export import write_character_cards
from ..export_stats import ExportStats
from ..exported_rows import ExportedRows
from ..exported_student import ExportedStudent, ollama_settings, write_prompt_files
from ..licence import read_licence
from .llama_server import SERVER
from .quantizations import QUANTIZATIONS, QUANTIZER, Quantization

_MODEL_FILE = "model.gguf"
_CHECKED_LINES = 16
_MAX_LINE_TOKENS = 200
_USAGE = f"""\
## Loading it

`{_MODEL_FILE}` holds the weights, the tokenizer and the chat template. It plays a character when
it gets their system prompt from `system_prompts.json`.

| Program | How |
|---|---|
| Ollama | In this folder, `ollama create NAME`, then `ollama run NAME`. `Modelfile` plays the \
first character, and `-f Modelfile.CHARACTER_ID` chooses another |
| llama.cpp | `llama-server --model {_MODEL_FILE} --jinja` |
| LM Studio | `lms import --copy {_MODEL_FILE}`, and paste the system prompt |
| SillyTavern | Connect it to one of those by Chat Completion, and import a card from `cards/` |
| A game | Load `{_MODEL_FILE}`, and set the system prompt |"""
_NOT_CHECKED = (
    f"The file was not checked, since llama.cpp's {SERVER} is not on the PATH. With it there, "
    "the export checks its tokens, replies and loss."
)


def write_gguf_export(
    job: Job, output: Output, folder: Path, student: ExportedStudent, type_name: str
) -> ExportStats:
    """Write a student as a GGUF file, check it where llama.cpp is installed, and add the rest."""
    quantization = QUANTIZATIONS[type_name.lower()]
    _check_installed(quantization)
    # These import torch and gguf, which an install without `[local]` lacks.
    from .architectures import find_architecture
    from .checks import check_model_file
    from .model_file import write_model_file
    from .vocabulary import read_vocabulary

    spec = student.spec.model_copy(update={"dtype": "float32"})
    config = load_config(spec).get_text_config()
    architecture = find_architecture(config)
    tokenizer = load_tokenizer(spec.weights, spec.revision, spec.trust_remote_code)
    vocabulary = read_vocabulary(tokenizer, config.vocab_size)
    licence = read_licence(job.students[student.name])
    cast_ids = {character.character_id for character in student.cast}
    cards = write_character_cards(job, ExportedRows(output), folder / "cards", cast_ids)

    model = load_model(spec)
    path = folder / _MODEL_FILE
    metadata = {"general.name": student.name, "general.license": licence.name or ""}
    write_model_file(path, model, tokenizer, architecture, vocabulary, quantization, metadata)
    findings = [_NOT_CHECKED]
    if shutil.which(SERVER):
        chats, lines_are = _chats_to_check(job, output, student)
        results = check_model_file(path, model, tokenizer, quantization, chats)
        findings = [f"It passed its checks in llama.cpp, at {quantization.name}."]
        findings += results.sentences(lines_are)

    settings = ollama_settings(
        f"./{_MODEL_FILE}", spec, model, tokenizer, vocabulary.opens_with_space
    )
    stats = write_prompt_files(job, output, folder, student, settings)
    for name, licence_file in licence.files.items():
        shutil.copyfile(licence_file, folder / name)
    checks = "\n".join(f"- {finding}" for finding in findings)
    usage = "\n\n".join([_USAGE, licence.section(), "## Checks", checks])
    card = model_card(student.record, usage, library="gguf")
    (folder / "README.md").write_text(card, encoding="utf-8")
    stats.written += cards.written
    stats.left_out += cards.left_out
    stats.notes += [*cards.notes, *findings]
    return stats


def _check_installed(quantization: Quantization) -> None:
    require_local_extra()
    if find_spec("gguf") is None:
        raise BadInput("--format gguf needs the gguf package; install rolecast[local] again")
    if quantization.needs_quantizer and not shutil.which(QUANTIZER):
        raise BadInput(
            f"{quantization.name} needs llama.cpp's {QUANTIZER}, which is not on the PATH. "
            "Install llama.cpp, or use --quantize q4_0."
        )


def _chats_to_check(
    job: Job, output: Output, student: ExportedStudent
) -> tuple[list[list[Message]], str]:
    """Return chats that end in a reply by one of the student's cast, and what those replies are."""
    cast_ids = [character.character_id for character in student.cast]
    cues = published_cues(job, output)
    prompts = system_prompts(job, output, cues)
    in_turn = interleave(cues.by_character.get(id, ()) for id in cast_ids)
    chats = [
        [*cue.chat(prompts[cue.character.character_id]), _reply(cue.real_line)]
        for cue in islice(in_turn, _CHECKED_LINES)
    ]
    if chats:
        return list(map(_as_plain_text, chats)), "held-out real lines"

    last_turn = pl.col("messages").list.last().struct
    samples = scan_table(output, "samples").filter(
        pl.col("messages").list.len() > 1,
        last_turn.field("role") == "assistant",
        last_turn.field("content").str.strip_chars() != "",
    )
    # The cast's own test samples come first.
    order = [~pl.col("character_id").is_in(cast_ids), pl.col("split") != "test", "id"]
    chosen = samples.bottom_k(_CHECKED_LINES, by=order).sort(order).select("messages").collect()
    chats = [[*chat[:-1], _reply(chat[-1]["content"])] for (chat,) in chosen.iter_rows()]
    if not chats:
        raise BadInput(f"{output.root}: no sample is left to check with; run `rolecast generate`")
    return list(map(_as_plain_text, chats)), "replies of samples"


def _reply(text: str) -> Message:
    return Message(role="assistant", content=first_sentences(text, _MAX_LINE_TOKENS))


def _as_plain_text(chat: list[Message]) -> list[Message]:
    """Rule out two differences that no GGUF file can mend.

    llama.cpp reads a special token in a message as the real one, and does not compose accents.
    """
    return [
        Message(
            role=turn["role"],
            content=unicodedata.normalize("NFC", escape_special_tokens(turn["content"])),
        )
        for turn in chat
    ]
