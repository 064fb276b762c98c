"""Send requests with datatrove, which keeps each reply in its request cache and in its output.

    python run_datatrove.py URL REQUESTS.jsonl TASKS CONCURRENCY

It runs in datatrove's own environment. Each task is a process with that many requests in flight.
Its files go beside the requests.
"""

import json
import sys
from pathlib import Path
from typing import Any

from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.inference.run_inference import InferenceConfig, InferenceRunner
from datatrove.pipeline.writers import JsonlWriter


def main(url: str, requests: Path, tasks: int, concurrency: int) -> None:
    folder = requests.parent

    # These two are nested so that a task's process gets them by value.
    def read(_: Any, rank: int, world_size: int) -> Any:
        lines = requests.read_bytes().splitlines()
        return [Document(lines[n].decode(), str(n)) for n in range(rank, len(lines), world_size)]

    async def ask(document: Any, generate: Any, **_: Any) -> str:
        return (await generate(json.loads(document.text))).text

    config = InferenceConfig(
        server_type="endpoint",
        endpoint_url=url.removesuffix("/v1"),
        model_name_or_path="sim",
        max_concurrent_generations=concurrency,
    )
    name = "${rank}_${chunk_index}.jsonl"
    writer = JsonlWriter(f"{folder}/out", output_filename=name, compression=None)
    runner = InferenceRunner(ask, config, writer, checkpoints_local_dir=f"{folder}/checkpoints")
    LocalPipelineExecutor([read, runner], tasks=tasks, logging_dir=f"{folder}/logs").run()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
