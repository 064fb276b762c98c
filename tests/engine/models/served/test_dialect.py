import json

from rolecast.engine.models.api.errors import classify_error
from rolecast.engine.models.served.dialect import ServerDialect
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request


def test_transformers_serve_is_told_to_sample_and_shown_the_schema():
    spec = ModelSpec(kind="served", model="name", server="transformers")
    request = Request([{"role": "user", "content": "Hi"}], {"max_tokens": 9, "top_k": 5}, {"a": 1})
    body = ServerDialect(spec, "transformers", "name@main").body(request)
    settings = {"do_sample": True, "top_k": 5, "repetition_penalty": 1}
    assert (body["model"], json.loads(body["generation_config"])) == ("name@main", settings)
    assert body["messages"][0]["content"].endswith('{"a":1}')
    assert not body.keys() & {"top_k", "response_format"}


def test_the_template_field_is_dropped_when_vllm_refuses_it_for_mistral():
    dialect = ServerDialect(ModelSpec(kind="served", model="name", server="vllm"), "vllm", "name")
    request = Request([{"role": "user", "content": "Hi"}], {"max_tokens": 9}, {"a": 1})
    sent = dialect.body(request)
    refusal = classify_error(400, {}, "chat_template is not supported for Mistral tokenizers.")
    assert dialect.adapt(request, sent, refusal)
    assert sent.keys() - dialect.body(request).keys() == {"chat_template_kwargs"}
