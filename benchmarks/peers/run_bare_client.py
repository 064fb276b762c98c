"""Send requests with aiohttp alone. It makes no prompts, and checks and stores nothing.

python run_bare_client.py URL REQUESTS.jsonl
"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp

_CONCURRENCY = 256


async def main(url: str, requests: str) -> None:
    bodies = iter([json.loads(line) for line in Path(requests).read_bytes().splitlines()])

    async def send_the_rest() -> None:
        for body in bodies:
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.json()

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        await asyncio.gather(*(send_the_rest() for _ in range(_CONCURRENCY)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
