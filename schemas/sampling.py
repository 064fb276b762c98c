"""The job file's `sampling`: how a model's replies are drawn."""

from typing import Any

from pydantic import Field

from .section import Section

LOCAL_SAMPLING_DEFAULTS = {"temperature": 0.7, "top_p": 0.95}
"""The defaults of local and served models. They are the same, since the two share replies."""


class Sampling(Section):
    """How replies are drawn.

    An API is sent only the keys that are set, and an output cap. Local and served models have the
    defaults given here, and do not use the model's own.
    """

    max_tokens: int | None = Field(default=None, gt=0)
    """The output cap for a reply, in tokens. By default each step has its own cap. However high it
    is, prompts keep half of `context`.
    """
    temperature: float | None = Field(default=None, ge=0)
    """The sampling temperature, where 0 is greedy. Local and served models default to 0.7."""
    top_p: float | None = Field(default=None, gt=0, le=1)
    """The probability mass kept by nucleus sampling. Local and served models default to 0.95."""
    top_k: int | None = Field(default=None, gt=0)
    """Draw each token from only this many of the likeliest."""
    repetition_penalty: float | None = Field(default=None, gt=0)
    """Above 1, this makes tokens that have already occurred less likely."""
    dry_multiplier: float | None = Field(default=None, ge=0)
    """The strength of the DRY penalty, which stops a local model from repeating whole phrases of
    its own turns, and spares what is only in the prompt. 0 is off. It is sent to no server.
    """
    extra_body: dict[str, Any] | None = None
    """Further fields of the request's body, which are sent as they are to an API or a served model.
    A local model does not use them.
    """

    def given(self) -> dict[str, Any]:
        """Return the keys that are set, with their values."""
        return self.model_dump(exclude_none=True)
