"""Loading a student's model for training: full weights, LoRA, or LoRA over a 4-bit base."""

import re
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners import lora
from torch.nn import functional
from transformers import BitsAndBytesConfig

from ...schemas.errors import BadInput
from ...schemas.students import Student
from ..models.hf.loading import load_causal_lm, pick_dtype
from .stop_token import StopToken


def load_base(student: Student, device: torch.device) -> Any:
    """Load the model that the student starts from, in the precision that its method needs."""
    dtype = compute_dtype(student, device)
    options: dict[str, Any] = {
        # Weights that are trained stay in float32.
        "dtype": torch.float32 if student.method == "full" else dtype,
        "device_map": {"": device},
    }
    if student.method == "qlora":
        options["quantization_config"] = _four_bit_config(dtype)
    return load_causal_lm(student, **options)


def make_trainable(model: Any, student: Student, stop: StopToken) -> Any:
    """Return the model in training mode. New LoRA weights come from torch's global generator."""
    if student.gradient_checkpointing:
        if not model.supports_gradient_checkpointing:
            raise BadInput(f"{student.model} cannot do gradient_checkpointing; turn it off")
        model.activation_checkpointing_enable()
    other_layers = _non_text_layers(model)
    if student.method != "full":
        model = _add_lora(model, student, stop, other_layers)
    elif other_layers:
        for name, weight in model.named_parameters():
            weight.requires_grad_(not re.fullmatch(other_layers, name))
    # With dropout, a step would depend on how its samples are divided among workers.
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    return model.train()


def compute_dtype(student: Student, device: torch.device) -> torch.dtype:
    """Choose the precision of the forward and backward passes."""
    dtype = pick_dtype(student.dtype, device)
    # Gradients underflow in float16.
    return torch.float32 if dtype == torch.float16 else dtype


def peak_learning_rate(student: Student, model: Any) -> float:
    """Return the student's learning rate, or by default one that suits the model's width.

    Wider models need lower rates: for LoRA 1e-3 at a width of 576, and 1.5e-4 at 4,096.
    """
    if student.learning_rate:
        return student.learning_rate
    rate_times_width = 0.06 if student.method == "full" else 0.6
    return rate_times_width / model.get_input_embeddings().embedding_dim


def _four_bit_config(dtype: torch.dtype) -> BitsAndBytesConfig:
    if find_spec("bitsandbytes") is None:
        raise BadInput("method: qlora needs the bitsandbytes package; install it on every node")
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )


def _non_text_layers(model: Any) -> str | None:
    """Return a pattern for the names of the layers that read images or sound, if there are any."""
    if model.config.get_text_config() is model.config:
        return None
    text_modules = (model.get_decoder(), model.get_output_embeddings())
    names = "|".join(re.escape(_module_name(model, module)) for module in text_modules)
    return rf"(?!({names})(\.|$)).*"


def _module_name(model: Any, module: torch.nn.Module) -> str:
    return next(name for name, candidate in model.named_modules() if candidate is module)


def _rows_to_train(model: Any, stop: StopToken) -> dict[str, list[int]] | None:
    """Name the stop token's output weights, if the model must learn them. LoRA leaves them out."""
    if stop.is_learnt:
        return None
    inputs = model.get_input_embeddings()
    outputs = model.get_output_embeddings()
    # PEFT passes a change of the input embeddings on to an output layer that is tied to them.
    layer = inputs if inputs.weight is outputs.weight else outputs
    return {_module_name(model, layer): [stop.target]}


def _add_lora(model: Any, student: Student, stop: StopToken, other_layers: str | None) -> Any:
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=student.rank,
        lora_alpha=student.alpha or 2 * student.rank,
        target_modules=student.target_modules or "all-linear",
        exclude_modules=other_layers,
        trainable_token_indices=_rows_to_train(model, stop),
    )
    try:
        peft_model = get_peft_model(model, config, revision=student.revision)
    except ValueError:
        if not student.target_modules:
            raise
        choices = ", ".join(_matrix_layer_names(model))
        raise BadInput(
            f"target_modules: {student.model} cannot take LoRA weights on "
            f"{', '.join(student.target_modules)}; choose among {choices}"
        ) from None
    for module in peft_model.modules():
        if type(module) is lora.Linear and type(module.base_layer) is torch.nn.Linear:
            module.forward = partial(_fused_lora_forward, module)
    return peft_model


def _matrix_layer_names(model: Any) -> list[str]:
    """List the short names, such as `q_proj`, of the layers whose weight is a matrix."""
    names: set[str] = set()
    for path, layer in model.named_modules():
        weight = getattr(layer, "weight", None)
        if weight is not None and weight.ndim == 2:
            names.add(path.rpartition(".")[2])
    return sorted(names)


def _fused_lora_forward(layer: Any, x: torch.Tensor) -> torch.Tensor:
    """PEFT's sum, accumulated by the matrix product itself, which spares two passes over it."""
    # (tokens, in_features)
    flat = x.reshape(-1, x.shape[-1])
    output = functional.linear(flat, layer.base_layer.weight, layer.base_layer.bias)
    # (tokens, rank)
    low_rank = functional.linear(flat, layer.lora_A["default"].weight) * layer.scaling["default"]
    output.addmm_(low_rank, layer.lora_B["default"].weight.T.to(output.dtype))
    return output.view(*x.shape[:-1], -1)
