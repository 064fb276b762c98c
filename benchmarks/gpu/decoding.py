"""The local decoder against transformers' `generate`, and vLLM."""

import gc
import json
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module

from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.engine.models.hf.loading import load_model
from rolecast.engine.models.local.engine import Engine
from rolecast.schemas.models import ModelSpec

from ..decoding import generate, ours
from .inputs import (
    HAS_GPU,
    LARGE,
    SMALL,
    build_model,
    greedy_requests,
    require_equal,
    save_model,
    tokenizer,
)

_ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": {},
    "qwen3": {},
    "mistral": {"sliding_window": 64},
    "gemma3_text": {"sliding_window": 64},
    "gpt_oss": {"num_local_experts": 2, "num_experts_per_tok": 1},
}
_CANNOT_PACK = {"gpt_oss"}
_SCHEMA = {
    "type": "object",
    "properties": {"mood": {"enum": ["calm", "cross"]}},
    "required": ["mood"],
    "additionalProperties": False,
}


def replies_equal_generate(folder: Path) -> None:
    """Greedy float32 replies equal `generate`'s, and 16-bit models sample within a schema."""
    requests = greedy_requests(16, 24) if HAS_GPU else greedy_requests(3, 4)
    sampling = {"temperature": 0.8, "top_p": 0.9, "top_k": 50, "repetition_penalty": 1.1}
    structured = [
        replace(request, sampling=sampling | {"max_tokens": 32}, schema=_SCHEMA)
        for request in requests
    ]
    for model_type, config in _ARCHITECTURES.items():
        path = save_model(build_model(SMALL, model_type, **config), folder / model_type)
        spec = ModelSpec(kind="local", model=path, dtype="float32")
        expected = generate(len(requests), load_model(spec), tokenizer(), requests)
        actual = ours(load_model(spec), tokenizer(), requests)
        require_equal(model_type, actual.texts, expected.texts)
        for dtype in ("bfloat16", "float16") if HAS_GPU else ("bfloat16",):
            engine = Engine(load_model(spec.model_copy(update={"dtype": dtype})), tokenizer())
            assert bool(engine.notices) == (model_type in _CANNOT_PACK), engine.notices
            for reply in engine.complete(structured):
                assert json.loads(reply.text)["mood"] in ("calm", "cross")


def speed_beside_generate(folder: Path) -> None:
    """New tokens a second, prefill included, in the default precision."""
    spec = ModelSpec(kind="local", model=save_model(build_model(LARGE).bfloat16(), folder))
    model = load_model(spec)
    print(f"  {model.num_parameters() / 1e9:.2f}B weights in {model.dtype}")
    count, new_tokens = (150, 128) if HAS_GPU else (4, 4)
    for workload in ("role_gpt", "shared"):
        requests = greedy_requests(count, new_tokens, workload)
        length = sum(len(prompt_ids(tokenizer(), each.messages)) for each in requests) / count
        print(f"  {workload}: {count} prompts of {length:.0f} tokens, {new_tokens} new ones each")
        mine = ours(deepcopy(model), tokenizer(), requests)
        print(f"    {'rolecast':<22}{mine.rate:7.0f}")
        for size in (count // 2, count):
            rate = generate(size, model, tokenizer(), requests).rate
            side = f"generate, batch {size}"
            print(f"    {side:<22}{rate:7.0f}   rolecast is {mine.rate / rate:.2f} times as fast")


def speed_beside_vllm(folder: Path) -> None:
    """New tokens a second beside vLLM's, on the same `role_gpt` prompts and lengths of reply."""
    import vllm  # pyright: ignore[reportMissingImports]

    spec = ModelSpec(kind="local", model=save_model(build_model(LARGE).bfloat16(), folder))
    requests = greedy_requests(150, 128, "role_gpt")
    mine = ours(load_model(spec), tokenizer(), requests)
    gc.collect()
    torch.cuda.empty_cache()

    peer = vllm.LLM(spec.model, gpu_memory_utilization=0.5, enable_prefix_caching=True)
    peer.generate("Hello.", vllm.SamplingParams(max_tokens=2), use_tqdm=False)
    prompts = [{"prompt_token_ids": prompt_ids(tokenizer(), each.messages)} for each in requests]
    sampling = [
        vllm.SamplingParams(temperature=0, max_tokens=length, ignore_eos=True)
        for length in mine.lengths
    ]
    started = time.perf_counter()
    peer.generate(prompts, sampling, use_tqdm=False)
    rate = mine.tokens / (time.perf_counter() - started)
    print(f"  rolecast {mine.rate:.0f}, vLLM {rate:.0f}: {mine.rate / rate:.2f} times as fast")


def layers_on_two_devices(folder: Path) -> None:
    """A model that spans two devices is still packed. With one card, the CPU is the second."""
    requests = greedy_requests(8, 16)
    model = build_model(SMALL)
    expected = generate(len(requests), model, tokenizer(), requests)
    if torch.cuda.device_count() > 1:
        path = save_model(model, folder)
        model = load_model(ModelSpec(kind="local", model=path, dtype="float32", gpus=2))
    else:
        # The hooks that `device_map` adds. It would itself run the CPU's layers on the GPU.
        add_hook_to_module(model, AlignDevicesHook("cuda", io_same_device=True))
        for module in (*model.model.layers[2:], model.model.norm, model.lm_head):
            add_hook_to_module(module, AlignDevicesHook("cpu", place_submodules=True))
    devices = sorted({str(weight.device) for weight in model.parameters()})
    assert len(devices) > 1, devices
    engine = Engine(model, tokenizer())
    assert not engine.notices, engine.notices
    texts = [reply.text for reply in engine.complete(requests)]
    require_equal(" and ".join(devices), texts, expected.texts)
