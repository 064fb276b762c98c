"""The keys of a model that concern only an API: its address, its keys, its price and batches."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from .section import Section

BATCH_DISCOUNT = 0.5
"""What a reply costs in a batch, as a share of `price`."""

# API keys are long and mix cases with digits, so they do not match this.
_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}")


class Price(Section):
    """What an API model costs."""

    input: float = Field(ge=0)
    """US dollars for a million input tokens. Give the full price even in batch mode."""
    output: float = Field(ge=0)
    """US dollars for a million output tokens. Give the full price even in batch mode."""

    def of(self, input_tokens: int, output_tokens: int) -> float:
        """Return the cost of these tokens in US dollars."""
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class BatchMode(Section):
    """Generation through the OpenAI Batch API, at half the price and up to a day for each round.

    A batch has at most 50,000 requests and 190 MB, and rounds get smaller if the account's queue is
    too small. One request of each form goes first, live, to find refused parameters. Adaptations
    are kept in `OUT/batches/refusals-*.json`, which is safe to delete. Recipes with a live teacher
    run after the batches. A batch whose id was not saved before a crash is found by its uploaded
    file.

    Requests that expire or meet a server error are sent in the next round, but no further round is
    sent if nearly all of a step's replies are rejected. A billed batch with no readable result
    stays open, and the run exits with code 3. It also does so if the endpoint is unreachable for 30
    times `timeout`. An endpoint with no Batch API gives exit code 2.

    Batches use the first key of `api_key_env`. Other keys and `fallback` serve only live requests,
    so they take over from an account with no credit only under `then: live`.

    To give a batch up, cancel it at the provider and run again, which collects its finished replies
    and exits with code 3. If the provider no longer has it, delete its folder, and its reservation
    stays counted.
    """

    rounds: int = Field(default=8, gt=0)
    """The most rounds that one run waits for. Profiles take one or two. Each retry of a rejected
    reply takes one, as does each extension of the instructions, and each step of a recipe that asks
    in stages. A `personality` conversation takes one for each question reviewed and each turn
    answered, which can exceed the default. A round that is wholly turned away, for a refused
    parameter or a full queue, does not count.
    """
    then: Literal["live", "stop"] = "stop"
    """What follows the last round. `live` buys the rest at the full price. `stop` publishes what is
    finished and exits with code 3, and running again allows as many rounds more.
    """


def _normalise_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a URL such as http://localhost:11434/v1")
    if parts.username or parts.password:
        raise ValueError("keep credentials out of the URL; name a variable in api_key_env")
    if "api-version" in parts.query:
        raise ValueError(
            f"for Azure, write {parts.scheme}://{parts.netloc}/openai/v1, which needs no "
            "`api-version`, and give the deployment's name as `model`"
        )
    if parts.query or parts.fragment:
        raise ValueError("the URL takes no `?` or `#`; for a key, name a variable in api_key_env")
    return url.rstrip("/").removesuffix("/chat/completions")


def _check_variable_names(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Refusing a key here keeps it out of later messages, which quote the variable's name."""
    names = given if isinstance(given, list | tuple) else [given]
    if not names:
        raise ValueError("list at least one environment variable, or leave the key out")
    if not all(isinstance(name, str) and _VARIABLE_NAME.fullmatch(name) for name in names):
        raise ValueError("give the name of an environment variable, such as MY_KEY, not a key")
    return validate(given)


BaseUrl = Annotated[str, AfterValidator(_normalise_url)]
KeyVariables = Annotated[str | list[str], WrapValidator(_check_variable_names)]
