import aiohttp
import pytest
from aiohttp import web

from rolecast.engine.local_server import Access, listening
from rolecast.schemas.errors import BadInput


def hello_app():
    async def hello(_request):
        return web.Response(text="hello")

    app = web.Application()
    app.router.add_post("/", hello)
    return app


async def status(headers, access=None):
    async with listening(hello_app(), 0, access) as url, aiohttp.ClientSession() as client:
        assert url.startswith("http://127.0.0.1:")
        sent = {name: value.format(url=url) for name, value in headers.items()}
        async with client.post(url, headers=sent) as response:
            return response.status


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Origin": "{url}"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_only_local_programs_and_its_own_pages_are_answered(headers, expected):
    assert await status(headers) == expected


async def test_a_named_origin_is_answered():
    access = Access(origins=["http://localhost:5173"])
    assert await status({"Origin": "http://localhost:5173"}, access) == 200
    with pytest.raises(BadInput, match="no origin"):
        Access(origins=["localhost:5173"])


async def test_a_key_is_needed_off_loopback_and_then_on_every_request():
    with pytest.raises(BadInput, match="needs a key"):
        Access(host="0.0.0.0")
    access = Access(key="sesame")
    assert await status({}, access) == 401
    assert await status({"Authorization": "Bearer sésame"}, access) == 401
    assert await status({"Authorization": "Bearer sesame", "Host": "game.example"}, access) == 200


async def test_a_port_in_use_is_bad_input():
    async with listening(hello_app(), 0) as url:
        with pytest.raises(BadInput, match="another --port"):
            async with listening(hello_app(), int(url.rpartition(":")[2])):
                pass
