"""Loading a transformers model and its tokenizer, for decoding and for training alike.

torch and transformers are imported inside the functions, since API-only users have neither.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ....schemas.students import Student
from ...store.locations import local_model_path
from .chat_template import close_open_reasoning

if TYPE_CHECKING:
    import torch
    from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

LOCAL_EXTRA = ("torch", "transformers", "peft", "llguidance")
"""The modules that `rolecast[local]` installs."""

PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}"
    "{% for message in messages %}"
    "{{ '### ' + message['role'] | capitalize + '\n' + message['content'] }}"
    "{{ (eos_token if message['role'] == 'assistant' else '') + '\n\n' }}"
    "{% endfor %}"
    "{{ '### Assistant\n' if add_generation_prompt else '' }}"
)
"""The chat template of a base model. Students train with it, so a change breaks their adapters."""

_MAX_ERROR_CHARS = 200
# torch's CPU allocator, the CUDA runtime and cuBLAS each raise a bare RuntimeError.
_OUT_OF_MEMORY_MESSAGES = (
    "can't allocate memory",
    "CUDA error: out of memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
)
# Prefixes of the model types whose activations pass float16's largest number.
_OVERFLOWS_FLOAT16 = ("gemma", "glm4", "plamo")


def require_local_extra() -> None:
    """Raise `BadInput` where local models cannot run, without importing anything heavy."""
    missing = [name for name in LOCAL_EXTRA if find_spec(name) is None]
    if missing:
        raise BadInput(
            f"local models need {', '.join(missing)}, which this Python lacks. "
            "Install rolecast with its extra, rolecast[local], on every node."
        )


def load_tokenizer(
    weights: str, revision: str | None = None, trust_remote_code: bool = False
) -> "PreTrainedTokenizerBase":
    """Load a model's tokenizer, with a chat template after which the reply itself begins."""
    with _explain_load_errors(weights):
        from transformers import AutoTokenizer

        tokenizer: Any = AutoTokenizer.from_pretrained(
            local_model_path(weights), revision=revision, trust_remote_code=trust_remote_code
        )
    if not tokenizer.chat_template:
        if tokenizer.eos_token is None:
            raise BadInput(
                f"{weights} has neither a chat template nor an end token, so its replies could "
                "not end. Use an instruction-tuned model."
            )
        tokenizer.chat_template = PLAIN_TEMPLATE
    close_open_reasoning(tokenizer)
    return tokenizer


def load_config(spec: ModelSpec | Student) -> "PreTrainedConfig":
    """Load a model's configuration, without its weights."""
    with _explain_load_errors(spec.weights):
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(
            local_model_path(spec.weights),
            revision=spec.revision,
            trust_remote_code=spec.trust_remote_code,
        )


def load_causal_lm(spec: ModelSpec | Student, **options: Any) -> Any:
    """Load a model with these options of `from_pretrained`, and refuse one that is not whole."""
    config = load_config(spec)
    with _explain_load_errors(spec.weights):
        import torch
        from transformers import (
            MODEL_FOR_CAUSAL_LM_MAPPING,
            MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
            AutoModelForCausalLM,
            AutoModelForImageTextToText,
        )

        # torch prefers cuDNN's attention on Hopper, which plans anew for each shape of its inputs.
        # Ours change at every step.
        torch.backends.cuda.enable_cudnn_sdp(False)
        # Some chat models, such as Mistral 3, are listed only among those that also read images.
        is_listed_for_images_only = (
            type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
            and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
            and not config.is_encoder_decoder
        )
        loader = AutoModelForImageTextToText if is_listed_for_images_only else AutoModelForCausalLM
        loaded: Any = loader.from_pretrained(
            local_model_path(spec.weights),
            revision=spec.revision,
            trust_remote_code=spec.trust_remote_code,
            output_loading_info=True,
            **options,
        )
    model, loading_info = loaded
    # transformers would only warn, and fill them with random numbers.
    missing = sorted(loading_info["missing_keys"])
    if missing:
        raise BadInput(
            f"{spec.weights} lacks {len(missing)} weights of a causal language model, such as "
            f"{missing[0]}. Name a whole model that writes text."
        )
    return model


def load_model(spec: ModelSpec) -> "PreTrainedModel":
    """Load a model for decoding, on this process's GPUs if it has any, its adapter merged in."""
    if spec.adapter:
        check_adapter(spec.adapter)
    require_local_extra()
    import torch

    if spec.dtype == "int8":
        return _load_int8_model(spec)
    visible_gpus = 0 if spec.gpus == 0 else torch.cuda.device_count()
    device = "cuda" if visible_gpus else "cpu"
    spans_gpus = visible_gpus > 1 and (spec.gpus or 1) > 1
    model = load_causal_lm(
        spec, dtype=decoding_dtype(spec, device), device_map="auto" if spans_gpus else device
    )
    if spec.adapter:
        model = _merge_adapter(model, local_model_path(spec.adapter), spec.model)
    return model.eval().requires_grad_(False)


def context_length(config: "PreTrainedConfig", limit: int) -> int:
    """Return `limit`, or the number of positions that the model has if that is smaller."""
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    return min(limit, positions or limit)


def pick_dtype(dtype: str, device: "str | torch.device") -> "torch.dtype":
    """Resolve a dtype's name. `auto` is bfloat16 where the processor has instructions for it."""
    import torch

    if dtype != "auto":
        return getattr(torch, dtype)
    if torch.device(device).type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 else torch.float16
    # Emulated bfloat16 is several times slower than float32.
    capabilities = torch.cpu.get_capabilities()
    has_bfloat16 = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return torch.bfloat16 if has_bfloat16 else torch.float32


def decoding_dtype(spec: ModelSpec, device: str) -> "torch.dtype":
    """Resolve a model's dtype as `pick_dtype` does, but never pick a float16 that overflows."""
    import torch

    dtype = pick_dtype(spec.dtype, device)
    picked_float16 = spec.dtype == "auto" and dtype == torch.float16
    if picked_float16 and load_config(spec).model_type.startswith(_OVERFLOWS_FLOAT16):
        return torch.float32
    return dtype


def check_adapter(adapter: str) -> None:
    """Raise `BadInput` unless the folder holds a PEFT adapter."""
    if not Path(local_model_path(adapter), "adapter_config.json").is_file():
        raise BadInput(
            f"{adapter} is not a PEFT adapter: it has no adapter_config.json. "
            "Name the folder that training wrote, on a path that every node can read."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether an error means that a GPU or the machine ran out of memory."""
    import torch

    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES)


def first_line(error: Exception) -> str:
    """Shorten a library's error to a clause that can stand inside a message."""
    lines = str(error).strip().splitlines()
    line = lines[0] if lines else type(error).__name__
    return line[:_MAX_ERROR_CHARS].rstrip(".: ")


@contextmanager
def _explain_load_errors(weights: str) -> Iterator[None]:
    """Silence transformers, and turn a failure to load `weights` into one `BadInput`."""
    require_local_extra()
    _check_model_folder(weights)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from safetensors import SafetensorError
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise BadInput(
                f"{weights} brings its own Python code. If you trust it, "
                "set trust_remote_code: true."
            ) from None
        remedy = (
            "Check that the folder holds a whole causal language model and its tokenizer."
            if Path(weights).is_dir()
            else "Check the name, the revision and the connection; a gated model needs HF_TOKEN."
        )
        raise BadInput(f"cannot load the model {weights}: {first_line(error)}. {remedy}") from None


def _check_model_folder(weights: str) -> None:
    """Refuse a local path that holds no model. Any other name is left to the loader."""
    folder = Path(weights)
    if folder.is_dir():
        if (folder / "config.json").is_file():
            return
        remedy = "Name a folder that save_pretrained wrote."
        if (folder / "adapter_config.json").is_file():
            remedy = "It is an adapter: name it under `adapter`, and its base under `model`."
        raise BadInput(f"{weights} is not a transformers model: it has no config.json. {remedy}")
    if folder.is_absolute() or weights.startswith((".", "~")):
        raise BadInput(
            f"there is no model folder {weights}. Check the path, and that every node can read it."
        )


def _load_int8_model(spec: ModelSpec) -> Any:
    from .int8 import QUANTIZING_ERRORS, quantize_model

    # In the checkpoint's own precision, the weights stay mapped from the file until they are read.
    model = load_causal_lm(spec, dtype="auto", device_map="cpu")
    if spec.adapter:
        model = _merge_adapter(model, local_model_path(spec.adapter), spec.model)
    model.eval().requires_grad_(False)
    try:
        quantize_model(model)
    except QUANTIZING_ERRORS as error:
        if is_out_of_memory(error):
            raise
        raise BadInput(
            f"{spec.model} cannot run in int8 here: {first_line(error)}. Choose another dtype."
        ) from None
    return model


def _merge_adapter(model: Any, adapter: str, base_name: str) -> Any:
    from peft import PeftModel
    from safetensors import SafetensorError

    try:
        peft_model: Any = PeftModel.from_pretrained(model, adapter, strict_adapter_check="error")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise BadInput(
            f"cannot load the adapter {adapter} over {base_name}: {first_line(error)}. "
            "Check that it is whole and was trained on this model."
        ) from None
    return peft_model.merge_and_unload()
