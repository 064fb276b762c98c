"""Run the simulated provider on a free loopback port, and print its URL.

    python -m benchmarks.simulator --rpm 6000 --tpm 2000000 --latency 1 --fault http500=0.02

GET /stats returns its counts of requests and tokens.
"""

import argparse
import asyncio

from aiohttp import web

from .provider import Provider, Settings
from .replies import REPLY_FAULTS, TRANSPORT_FAULTS

_FAULTS = TRANSPORT_FAULTS + REPLY_FAULTS


async def serve(settings: Settings) -> None:
    """Answer requests until the lifetime is over."""
    provider = Provider(settings)
    app = web.Application(client_max_size=64 << 20)
    app.router.add_post("/v1/chat/completions", provider.chat)
    app.router.add_get("/v1/models", provider.models)
    app.router.add_get("/stats", provider.stats)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=8192).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.sleep(settings.lifetime)


def _settings() -> Settings:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.simulator",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--rpm", type=float, default=0, help="requests a minute; 0 is unlimited")
    add("--tpm", type=float, default=0, help="tokens a minute, each output cap included")
    add("--no-headers", action="store_true", help="send no rate-limit or retry-after headers")
    add("--latency", type=float, default=0, help="mean seconds a reply, log-normal")
    add("--words", type=int, default=40, help="in a reply that follows no schema")
    add(
        "--fault",
        dest="faults",
        type=_fault,
        action="append",
        default=[],
        metavar="NAME=CHANCE",
        help=", ".join(_FAULTS),
    )
    add("--quota", type=int, default=0, help="run out of credit after this many requests")
    add("--repeatable", action="store_true", help="the same request bytes get the same reply")
    add("--seed", type=int, default=0)
    add("--lifetime", type=float, default=3600, help="seconds until it stops by itself")
    return Settings(**vars(parser.parse_args()))


def _fault(text: str) -> tuple[str, float]:
    name, _, chance = text.partition("=")
    if name not in _FAULTS:
        raise argparse.ArgumentTypeError(f"there is no fault '{name}'")
    return name, float(chance)


if __name__ == "__main__":
    asyncio.run(serve(_settings()))
