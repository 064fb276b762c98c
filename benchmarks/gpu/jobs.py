"""Local models as a job runs them: in replicas, behind an executor."""

import asyncio
import os
import time
from pathlib import Path

from rolecast.cluster.connect import ray_connection
from rolecast.engine.models.backend import Backend, RequestGroup
from rolecast.engine.models.local.engine import Engine
from rolecast.jobs.generate import generate
from rolecast.schemas.job import Job
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request

from .inputs import (
    HAS_GPU,
    PLAY,
    SMALL,
    build_model,
    greedy_requests,
    require_equal,
    save_model,
    tokenizer,
)


def two_replicas(folder: Path) -> None:
    """Two replicas share a card, and give one engine's replies."""
    import ray

    from rolecast.actors.replicas import place_on_cluster, start_replicas

    requests = greedy_requests(64, 16) if HAS_GPU else greedy_requests(8, 4)
    model = build_model(SMALL)
    path = save_model(model, folder)
    expected = [reply.text for reply in Engine(model, tokenizer()).complete(requests)]
    gpus = 0.5 if HAS_GPU else 0
    spec = ModelSpec(kind="local", model=path, dtype="float32", gpus=gpus, replicas=2)
    with ray_connection():
        [placement] = place_on_cluster([spec])
        handle = start_replicas(spec, placement)
        try:
            texts = asyncio.run(_complete_all(handle.backend(), requests))
            tokens = ray.get([actor.computed_tokens.remote() for actor in handle.actors])
        finally:
            handle.stop()
    require_equal(f"replicas that computed {tokens[0]} and {tokens[1]} tokens", texts, expected)
    assert all(tokens)


def generate_job(folder: Path) -> None:
    """`rolecast generate` makes samples with a local teacher, and buys nothing when run again."""
    model = build_model(SMALL)
    # Random weights would never end a reply. With this many end tokens, one has about 20 tokens.
    model.generation_config.eos_token_id = list(range(3, SMALL["vocab_size"], 20))
    teacher = {
        "kind": "local",
        "model": save_model(model, folder / "teacher"),
        "sampling": {"temperature": 1.0, "max_tokens": 200},
    }
    # Random weights could not draft a profile.
    character = {"description": "You keep a lighthouse.", "catchphrases": ["Arr"], "machine": False}
    names = ["Brine", "Plume", "Tex"]
    job = Job.model_validate(
        {
            "output": str(folder / "output"),
            "sources": [PLAY],
            "teacher": teacher,
            "cast": {"names": names, "characters": dict.fromkeys(names, character)},
            "recipes": {"role_gpt": {"samples": 50 if HAS_GPU else 3}},
        }
    )
    started = time.monotonic()
    result = generate(job)
    print(
        f"  the {os.environ.get('ROLECAST_EXECUTOR', 'ray')} executor kept {result.kept} samples "
        f"of {result.requests} replies in {time.monotonic() - started:.0f} s"
    )
    assert result.kept
    again = generate(job)
    assert (again.requests, again.kept) == (0, result.kept)


async def _complete_all(backend: Backend, requests: list[Request]) -> list[str]:
    """Each request is another character's, since a character keeps to one replica."""
    calls = [
        backend.complete(request, RequestGroup(f"character {number}"))
        for number, request in enumerate(requests)
    ]
    try:
        return [reply.text for reply in await asyncio.gather(*calls)]
    finally:
        await backend.close()
