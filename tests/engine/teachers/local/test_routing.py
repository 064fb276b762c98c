import asyncio

from rolecast.engine.teachers.backend import Lane
from rolecast.engine.teachers.local.routing import LocalBackend
from rolecast.schemas.requests import Reply, Request


class HeldReplica:
    """Answers with its own name, once the gate opens."""

    def __init__(self, name, gate):
        self.name, self.gate, self.held, self.surveyed = name, gate, 0, asyncio.Event()

    async def load(self):
        self.surveyed.set()
        return self.held

    async def complete(self, ticket, request):
        self.held += 1
        await self.gate.wait()
        self.held -= 1
        return Reply(self.name)


async def served_by(backend, gate, characters):
    gate.clear()
    request = Request([], {"max_tokens": 1})
    calls = [asyncio.create_task(backend.complete(request, Lane(name))) for name in characters]
    await asyncio.sleep(0)
    gate.set()
    return [reply.text for reply in await asyncio.gather(*calls)]


async def test_a_character_keeps_to_one_replica_until_it_is_full():
    gate = asyncio.Event()
    backend = LocalBackend([HeldReplica(name, gate) for name in "xyz"], rows=4)
    homes = [set(await served_by(backend, gate, [name] * 4)) for name in "abcdefghijkl"]
    assert all(len(home) == 1 for home in homes)
    assert set.union(*homes) == set("xyz")
    crowd = await served_by(backend, gate, ["a"] * 30)
    assert sorted(crowd.count(name) for name in "xyz") == [9, 9, 12]
    await backend.close()


async def test_other_workers_requests_count_towards_a_full_replica():
    gate = asyncio.Event()
    replicas = {name: HeldReplica(name, gate) for name in "xy"}
    backend = LocalBackend(list(replicas.values()), rows=4)
    (home,) = await served_by(backend, gate, ["a"])
    gate.clear()
    first = asyncio.create_task(backend.complete(Request([], {}), Lane("a")))
    replicas[home].held += 20
    replicas[home].surveyed.clear()
    await replicas[home].surveyed.wait()
    assert await served_by(backend, gate, ["a"]) != [home]
    await first
    await backend.close()
