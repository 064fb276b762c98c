"""A student exported as a folder with a GGUF file."""

import shutil

import gguf
import pytest

from rolecast.engine.exporting.gguf import gguf_export, model_file
from rolecast.engine.exporting.gguf.vocabulary import read_vocabulary
from rolecast.engine.exporting.standalone_template import standalone_template
from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.jobs import export
from rolecast.schemas import BadInput
from tests.support.tiny_families import tiny_family
from tests.support.tiny_model import tiny_tokenizer


@pytest.fixture
def job(train_student, tmp_path):
    """A job whose student's base has a real kind of tokenizer, and a licence."""
    base = tmp_path / "base"
    for part in tiny_family("SmolLM2"):
        part.save_pretrained(base)
    (base / "README.md").write_text("---\nlicense: other\nlicense_name: harbour-1.0\n---\n")
    (base / "LICENSE").write_text("Share alike.")
    return train_student(model=str(base))


@pytest.fixture
def no_llama_cpp(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: None)


@pytest.mark.slow
def test_the_folder_has_a_checked_file_its_prompts_and_its_terms(llama_cpp, job, tmp_path):
    folder = tmp_path / "x"
    exported = export(job, "gguf", folder, quantize="Q8_0", character="Bo")
    assert "passed its checks in llama.cpp, at q8_0" in str(exported)
    file = gguf.GGUFReader(folder / "model.gguf")
    assert {tensor.tensor_type.name for tensor in file.tensors} == {"Q8_0", "F32"}
    assert file.fields["general.license"].contents() == "harbour-1.0"
    modelfile = (folder / "Modelfile").read_text()
    assert modelfile.startswith("FROM ./model.gguf\n")
    assert 'SYSTEM """You are Bo of the harbour."""' in modelfile
    readme = (folder / "README.md").read_text()
    assert "licence is `harbour-1.0`" in readme and "line_loss on 8 replies of samples" in readme
    assert {path.name for path in folder.glob("cards/*.png")} == {"ada.png", "bo.png"}
    assert (folder / "LICENSE").read_text() == "Share alike."
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if bytes(tmp_path) in path.read_bytes()]


@pytest.mark.slow
def test_a_failed_check_leaves_no_folder(llama_cpp, job, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "standalone_template", lambda *_: "{{ messages[0].content }}")
    with pytest.raises(BadInput, match="failed its check, so nothing was exported"):
        export(job, "gguf", tmp_path / "exported")
    assert not list(tmp_path.glob("*exported*"))


def test_without_llama_cpp_the_export_says_that_it_is_unchecked(no_llama_cpp, job, tmp_path):
    with pytest.raises(BadInput, match=r"q4_k_m needs llama\.cpp's llama-quantize"):
        export(job, "gguf", tmp_path / "x", quantize="q4_k_m")
    assert "was not checked" in str(export(job, "gguf", tmp_path / "x", quantize="q4_0"))
    assert "was not checked" in (tmp_path / "x/README.md").read_text()


def test_another_family_is_refused_before_its_weights_load(train_student, tmp_path, monkeypatch):
    job = train_student({"model_type": "olmo2"})
    monkeypatch.delattr(gguf_export, "load_model")
    with pytest.raises(BadInput, match=r"but not olmo2.*--format merged"):
        export(job, "gguf", tmp_path / "x")


def test_a_tokenizer_that_llama_cpp_would_split_otherwise_is_refused():
    from tokenizers import pre_tokenizers

    tokenizer = tiny_tokenizer()
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    with pytest.raises(BadInput, match="kind of tokenizer"):
        read_vocabulary(tokenizer, 259)


@pytest.mark.parametrize("family", ["Qwen3", "Gemma 2", "Mistral"])
def test_the_files_template_needs_no_help_to_write_trainings_prompt(family):
    _, tokenizer = tiny_family(family)
    template = standalone_template(tokenizer)
    names = {"s": "system", "u": "user", "a": "assistant"}
    for roles in ("u", "su", "sau", "au", "suau", "ssuaau", "suasu", "saus"):
        chat = [{"role": names[role], "content": f"Turn {n}."} for n, role in enumerate(roles)]
        written = tokenizer.apply_chat_template(
            chat, chat_template=template, add_generation_prompt=True, return_dict=False
        )
        assert written == prompt_ids(tokenizer, chat), roles
