"""The types in which a GGUF file's weights can be stored, and how far each may be off."""

from dataclasses import dataclass

QUANTIZER = "llama-quantize"


@dataclass(frozen=True)
class Quantization:
    """One value of `--quantize`."""

    name: str
    max_logit_error: float
    """The limit on the mean difference in a token's log-probability, in nats."""
    max_loss_increase: float
    """The limit on the rise of `line_loss`, as a share of the student's."""
    needs_quantizer: bool = False
    """Whether only llama.cpp's own program can write it."""


QUANTIZATIONS = {
    quantization.name: quantization
    for quantization in (
        Quantization("f16", max_logit_error=0.02, max_loss_increase=0.005),
        Quantization("bf16", max_logit_error=0.1, max_loss_increase=0.01),
        Quantization("q8_0", max_logit_error=0.2, max_loss_increase=0.02),
        Quantization("q4_0", max_logit_error=1.0, max_loss_increase=0.2),
        Quantization("q4_k_m", max_logit_error=1.0, max_loss_increase=0.2, needs_quantizer=True),
    )
}
