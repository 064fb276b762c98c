"""The checks of an endpoint before a run."""

import pytest
from aiohttp import web

from rolecast.engine.models.api.preflight import check_endpoints
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from tests.support.fake_provider import FakeProvider, error

KEY = "test-0123456789abcdef"


class ChatOnlyProvider(FakeProvider):
    """Lets no key list the models."""

    async def _list(self, request):
        return web.json_response({"error": {"message": "Invalid bearer token"}}, status=401)

    def _check(self, body):
        return super()._check(body) if body["messages"] else error(400, "No messages.")


def test_the_chat_route_decides_about_a_key_that_may_not_list_models(monkeypatch):
    with ChatOnlyProvider(key=KEY) as provider:
        spec = ModelSpec(model="m", base_url=provider.url, api_key_env="MY_KEY")
        monkeypatch.setenv("MY_KEY", KEY)
        assert check_endpoints(spec)[0].key == KEY
        monkeypatch.setenv("MY_KEY", "another-key")
        with pytest.raises(BadInput, match="refuses the API key in MY_KEY"):
            check_endpoints(spec)
    assert provider.requests == []
