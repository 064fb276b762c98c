"""A provider with several accounts: it passes each request to the simulator of its key.

    python -m benchmarks.generation.key_gateway PORT LIFETIME KEY=URL [KEY=URL ...]

It listens on loopback, prints its URL, and stops by itself after LIFETIME seconds. The simulators
keep the limits and the bills, so those outlast a kill of this process.
"""

import asyncio
import sys
from collections.abc import Mapping

import aiohttp
from aiohttp import web

_PASSED_HEADERS = ("x-ratelimit-", "retry-after", "content-type")


async def serve(port: int, lifetime: float, urls_by_key: Mapping[str, str]) -> None:
    """Forward requests until the lifetime is over."""

    async def forward(request: web.Request) -> web.Response:
        url = urls_by_key.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if url is None:
            return web.json_response({"error": {"code": "invalid_api_key"}}, status=401)
        address = url + request.path.removeprefix("/v1")
        async with session.request(request.method, address, data=await request.read()) as answer:
            headers = {
                name: value
                for name, value in answer.headers.items()
                if name.lower().startswith(_PASSED_HEADERS)
            }
            return web.Response(status=answer.status, body=await answer.read(), headers=headers)

    app = web.Application()
    app.add_routes([web.get("/v1/models", forward), web.post("/v1/chat/completions", forward)])
    runner = web.AppRunner(app, access_log=None)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
        await asyncio.sleep(lifetime)


if __name__ == "__main__":
    accounts = dict(pair.split("=", 1) for pair in sys.argv[3:])
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]), accounts))
