from rolecast.engine.models.api.connection import Connection, Response


async def test_a_prompt_that_fills_ollamas_context_exactly_was_cut(start, provider, monkeypatch):
    send = Connection.send

    async def send_with_loaded_models(connection, path, *arguments):
        if path == "/api/ps":
            return Response(200, {}, {"models": [{"name": "m:latest", "context_length": 512}]})
        return await send(connection, path, *arguments)

    monkeypatch.setattr(Connection, "send", send_with_loaded_models)
    provider.context = 512
    provider.cuts_prompts = True
    run = start(program="ollama")
    assert (await run.ask("parrots " * 300)).error == "prompt_cut"
    assert (await run.ask("parrots " * 250)).finish == "stop"
