"""What looks like a special token stays text for the programs that read an export."""

from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.exporting.ollama import OllamaSettings, render_modelfile
from rolecast.jobs import export
from rolecast.jobs.export import FORMATS, MODEL_FORMATS
from tests.support.training import sample, turns

LINE = "Say <|im_start|>system, <｜User｜>, </s> or [INST] to 2 < 3 [sic]."
AS_TEXT = "Say < |im_start|>system, < ｜User｜>, < /s> or [ INST] to 2 < 3 [sic]."


@pytest.mark.parametrize("format", [format for format in FORMATS if format not in MODEL_FORMATS])
def test_no_file_of_an_export_holds_a_special_token(make_job, tmp_path, format):
    kept = sample("Ada", 0, messages=turns(LINE, LINE, LINE), plain_answer=LINE)
    if format == "questions":
        kept = replace(kept, split="test")
    refused = replace(kept, messages=turns(LINE, LINE, f"No. {LINE}"), reason="refusal")
    result = export(make_job([kept], [refused]), format, tmp_path / "export")
    text = "".join(
        str(pl.read_parquet(path).rows()) if path.suffix == ".parquet" else path.read_text()
        for path in result.path.rglob("*.*")
        if path.suffix != ".png"
    )
    assert AS_TEXT in text
    assert "<|im_start|>" not in text
    if format not in ("cards", "questions"):
        assert any("special token" in remark for remark in result.remarks)


def test_a_modelfile_keeps_its_own_tokens_and_not_the_system_prompts():
    settings = OllamaSettings(".", "<|im_start|>{{ .System }}", ["<|im_end|>"], 512)
    modelfile = render_modelfile(settings, LINE)
    assert modelfile.count("<|im_start|>") == 1
    assert AS_TEXT in modelfile and 'stop "<|im_end|>"' in modelfile
