"""The translation of chat templates for Ollama."""

from rolecast.engine.exporting.ollama import go_template
from tests.support.tiny_model import CHATML, tiny_tokenizer


def test_ollamas_template_is_the_chat_templates_or_none():
    assert go_template(tiny_tokenizer()) == (
        '<|im_start|>system\n{{ .System }}{{ $last := "system" }}{{ range .Messages }}'
        '{{ if eq .Role "user" }}{{ if eq $last "system" }}<|im_end|>\n<|im_start|>user\n'
        "{{ else }}<|im_end|>\n<|im_start|>user\n{{ end }}{{ .Content }}{{ $last = .Role }}"
        '{{ else if eq .Role "assistant" }}'
        '{{ if eq $last "system" }}<|im_end|>\n<|im_start|>assistant\n'
        "{{ else }}<|im_end|>\n<|im_start|>assistant\n{{ end }}{{ .Content }}{{ $last = .Role }}"
        "{{ end }}{{ end }}"
        '{{ if ne $last "assistant" }}<|im_end|>\n<|im_start|>assistant\n{{ end }}'
    )
    numbered = CHATML.replace("{{ '<|im_start|>' +", "{{ loop.index }}{{ '<|im_start|>' +")
    assert go_template(tiny_tokenizer(numbered)) is None
