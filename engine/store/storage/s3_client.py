"""The boto3 client, and the messages for its errors.

Each process takes its endpoint and credentials from its own AWS_* variables. boto3 is imported
late, since it is slow to import and most runs never need it.
"""

import base64
import errno
import hashlib
import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ....schemas.errors import BadInput

MAX_CONNECTIONS = 64
_CLIENT_LOCK = threading.Lock()
_MAX_THROTTLED_ATTEMPTS = 6
_THROTTLE_SECONDS = 1.0
_BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_WRONG_REGION = {"PermanentRedirect", "AuthorizationHeaderMalformed", "301"}


class S3Unavailable(BadInput):
    """The server is down or overloaded, so a later try may succeed."""


class PreconditionFailed(Exception):
    """A conditional write was refused, since someone else has written the object."""


@contextmanager
def s3_client(bucket: str, key: str) -> Iterator[Any]:
    """Yield this process's boto3 client, and turn its errors into messages about this key.

    boto3's own errors quote the endpoint and signed headers, so none is passed on.
    """
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        with _CLIENT_LOCK:
            variables = frozenset(item for item in os.environ.items() if "AWS_" in item[0])
            client = _cached_client(variables)
        yield client
    except (ClientError, Boto3Error, BotoCoreError) as error:
        raise _translate_error(error, bucket, s3_url(bucket, key)) from None


def s3_url(bucket: str, key: str) -> str:
    """Return the `s3://` URL of an object or prefix, without a closing slash."""
    return f"s3://{bucket}/{key}".rstrip("/")


@lru_cache(maxsize=1)
def _cached_client(_variables: frozenset[tuple[str, str]]) -> Any:
    """Make a client. The argument is only the cache's key: new variables need a new client."""
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"mode": "standard"},
        max_pool_connections=MAX_CONNECTIONS,
        # Many servers other than Amazon's refuse the checksum trailers that are otherwise sent.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    region = os.environ.get("AWS_REGION") or None
    try:
        client = boto3.Session().client("s3", region_name=region, config=config)
    except ValueError:
        raise BadInput(
            "AWS_ENDPOINT_URL or AWS_REGION is malformed; they look like https://host:9000 and "
            "eu-west-1"
        ) from None
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_content_md5)
    client.meta.events.register_first("needs-retry.s3", _wait_if_throttled)
    return client


def _add_content_md5(request: Any, **_: Any) -> None:
    """Older servers, such as MinIO before 2025, require this in place of boto3's CRC32."""
    if "Content-MD5" not in request.headers:
        md5 = hashlib.md5(request.body, usedforsecurity=False)
        request.headers["Content-MD5"] = base64.b64encode(md5.digest()).decode()


def _wait_if_throttled(response: Any, attempts: int, **_: Any) -> float | None:
    """Return the seconds to wait after a 429, or None to leave the decision to boto3.

    Cloudflare's R2 takes one write a second to a key. boto3 retries a 429 only for some error
    codes, and its two waits may add up to less than that second.
    """
    if response and response[0].status_code == 429 and attempts < _MAX_THROTTLED_ATTEMPTS:
        return _THROTTLE_SECONDS * random.uniform(1, 1.1)
    return None


def _translate_error(error: Exception, bucket: str, url: str) -> Exception:
    from boto3.exceptions import Boto3Error
    from botocore import exceptions as errors

    if isinstance(error, errors.ClientError):
        return _translate_response(error.response, bucket, url)
    if isinstance(error, errors.NoCredentialsError | errors.PartialCredentialsError):
        return BadInput(
            f"{url}: this machine has no credentials for S3; set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every node"
        )
    if isinstance(error, errors.ParamValidationError):
        return BadInput(f"{url}: '{bucket}' is not a valid name for a bucket")
    if isinstance(error, errors.SSLError):
        return BadInput(
            f"{url}: no secure connection to the S3 server; check the scheme of AWS_ENDPOINT_URL, "
            "or name its certificate in AWS_CA_BUNDLE"
        )
    # A failed file transfer wraps the server's refusal.
    if isinstance(error.__context__, errors.ClientError):
        return _translate_response(error.__context__.response, bucket, url)
    connection_errors = errors.ConnectionError, errors.HTTPClientError, errors.IncompleteReadError
    if isinstance(error, (Boto3Error, *connection_errors)):
        return S3Unavailable(
            f"{url}: the S3 server does not answer; check that it is up, and AWS_ENDPOINT_URL"
        )
    return BadInput(
        f"{url}: cannot sign in to S3 ({type(error).__name__}); check AWS_PROFILE and the "
        "other AWS_* variables"
    )


def _translate_response(response: dict[str, Any], bucket: str, url: str) -> Exception:
    code = response.get("Error", {}).get("Code", "")
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if code == "NoSuchBucket":
        return BadInput(f"{url}: there is no bucket '{bucket}'; create it, or correct the name")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    if status == 412 or code == "ConditionalRequestConflict":
        return PreconditionFailed(url)
    if code in _WRONG_REGION:
        return BadInput(f"{url}: the bucket is in another region; set AWS_REGION to its own")
    if code in _BAD_CREDENTIALS or status in (401, 403):
        return BadInput(
            f"{url}: S3 refuses this machine's credentials ({code}); check AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and that they may list, read, write and delete here"
        )
    if status in (408, 429) or (status >= 500 and status != 501):
        return S3Unavailable(f"{url}: the S3 server is failing or full ({code}); try again later")
    return BadInput(f"{url}: the S3 server refuses the request ({code}); check AWS_ENDPOINT_URL")
