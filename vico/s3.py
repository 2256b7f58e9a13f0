"""S3 clients, set up from the standard AWS variables, and their errors in plain words."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyarrow import fs

from vico.errors import VicoError

# Waits double from 50 ms, so a request outlasts an outage of about 25 s.
RETRIES = 10

_CREDENTIALS = (
    "access was denied. Check the AWS credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
    "or AWS_PROFILE) and what they may do in this bucket"
)
_CAUSE_OF_CODE = {
    "NO_?SUCH_?BUCKET": "the bucket does not exist",
    "ACCESS_?DENIED|INVALID_?ACCESS_?KEY|SIGNATURE|EXPIRED_?TOKEN|CREDENTIALS": _CREDENTIALS,
    "NETWORK_CONNECTION|CONNECTION|TIMEOUT": (
        "the S3 server cannot be reached. Check the network and AWS_ENDPOINT_URL"
    ),
}


class S3Error(VicoError, OSError):
    pass


def _endpoint() -> str | None:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint:
        # Both AWS libraries read this. A server of one's own needs no cloud metadata service.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return endpoint or None


def _region() -> str | None:
    named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return named or ("us-east-1" if _endpoint() else None)


def filesystem(bucket: str) -> fs.S3FileSystem:
    _endpoint()
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _filesystem(bucket, (os.getpid(), variables))


@functools.lru_cache(maxsize=8)
def _filesystem(bucket: str, _valid_for: object) -> fs.S3FileSystem:
    return fs.S3FileSystem(
        region=_region() or fs.resolve_s3_region(bucket),
        endpoint_override=_endpoint(),
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=RETRIES),
        connect_timeout=5,
        request_timeout=60,
        allow_delayed_open=True,  # a small file is then one request
    )


def swap_object(uri: str, expected: bytes | None, content: bytes) -> None:
    """Write an object that holds `expected`, or is absent if that is None; else FileExistsError."""
    import boto3  # pyarrow cannot send a conditional write.
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, key = uri.removeprefix("s3://").partition("/")
    config = Config(retries={"mode": "standard", "total_max_attempts": 8}, connect_timeout=5)
    try:
        client = boto3.Session().client(
            "s3", endpoint_url=_endpoint(), region_name=_region(), config=config
        )
        condition = {"IfNoneMatch": "*"}
        if expected is not None:
            current = client.get_object(Bucket=bucket, Key=key)
            if current["Body"].read() != expected:
                raise FileExistsError(uri)
            condition = {"IfMatch": current["ETag"]}
        client.put_object(Bucket=bucket, Key=key, Body=content, **condition)
    except ClientError as error:
        code = error.response["Error"]["Code"]
        if code in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise FileExistsError(uri) from None
        raise _plain(uri, code) from None
    except BotoCoreError as error:
        raise _plain(uri, type(error).__name__) from None


@contextmanager
def explained(uri: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        found = re.search(r"AWS Error (.+?) during", str(error))
        if found is None or not uri.startswith("s3://"):
            raise
        raise _plain(uri, found[1]) from None


def _plain(uri: str, code: str) -> S3Error:
    # Only the error's code is passed on: a server's own message can quote the access key.
    causes = (cause for codes, cause in _CAUSE_OF_CODE.items() if re.search(codes, code.upper()))
    return S3Error(f"{uri}: {next(causes, f'S3 answered {code}')}.")
