"""Writing a loaded model as a GGUF file, one tensor at a time."""

import math
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from ....schemas.errors import BadInput
from ...models.hf.chat_template import end_of_turn_ids
from ..standalone_template import standalone_template
from .architectures import Architecture, add_hyperparameters, named_tensors
from .quantizations import QUANTIZER, Quantization
from .vocabulary import Vocabulary, add_vocabulary

_VOCABULARY_TENSORS = ("token_embd.weight", "output.weight")


def write_model_file(
    path: Path,
    model: Any,
    tokenizer: Any,
    architecture: Architecture,
    vocabulary: Vocabulary,
    quantization: Quantization,
    metadata: dict[str, str],
) -> None:
    """Write a float32 model with its tokenizer and chat template."""
    written_path = path.with_suffix(".f16") if quantization.needs_quantizer else path
    type_name = "f16" if quantization.needs_quantizer else quantization.name
    arch_name = gguf.MODEL_ARCH_NAMES[architecture.arch]
    with closing(gguf.GGUFWriter(written_path, arch_name)) as writer:
        for key, value in metadata.items():
            writer.add_string(key, value)
        add_hyperparameters(writer, model)
        add_vocabulary(writer, vocabulary, sorted(end_of_turn_ids(tokenizer, model)))
        writer.add_chat_template(standalone_template(tokenizer, vocabulary.opens_with_space))
        _write_with_tensors(writer, architecture, model, TensorType[type_name.upper()])
    if quantization.needs_quantizer:
        _run_quantizer(written_path, path, quantization.name)
        written_path.unlink()


def _write_with_tensors(
    writer: gguf.GGUFWriter, architecture: Architecture, model: Any, matrix_type: TensorType
) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{matrix_type.name}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    # The header lists every tensor's size, so it takes a pass of its own.
    for name, tensor in named_tensors(architecture, model):
        tensor_type = _tensor_type(name, tensor.shape, matrix_type)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor_type))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in named_tensors(architecture, model):
        tensor_type = _tensor_type(name, tensor.shape, matrix_type)
        writer.write_tensor_data(gguf.quantize(tensor.numpy(), tensor_type))


def _tensor_type(name: str, shape: tuple[int, ...], matrix_type: TensorType) -> TensorType:
    if len(shape) == 1:
        return TensorType.F32
    block_size, _ = gguf.GGML_QUANT_SIZES[matrix_type]
    if shape[-1] % block_size:
        return TensorType.F16
    # Four bits harm these the most.
    if matrix_type == TensorType.Q4_0 and name in _VOCABULARY_TENSORS:
        return TensorType.Q8_0
    return matrix_type


def _run_quantizer(source: Path, target: Path, type_name: str) -> None:
    command = [QUANTIZER, source, target, type_name]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode:
        ending = " ".join(process.stderr.splitlines()[-2:])
        raise BadInput(f"{QUANTIZER} failed: {ending}. Update llama.cpp, or use --quantize q4_0.")
