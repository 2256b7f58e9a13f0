"""S3 clients, set up from the standard AWS variables, and their errors in plain words."""

import functools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pyarrow import fs

from vico._runtime.host import environment
from vico.errors import StorageError

# Waits double from 50 ms, so a request outlasts an outage of about 25 s.
RETRIES = 10
# A server that has never answered is more likely a wrong address than an outage.
FIRST_CONTACT_RETRIES = 3

_CREDENTIALS = (
    "access was denied. Check the AWS credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
    "or AWS_PROFILE) and what they may do in this bucket"
)
_NO_BUCKET = "the bucket does not exist"
_UNREACHABLE = "the S3 server cannot be reached. Check the network and AWS_ENDPOINT_URL"
_CAUSE_OF_CODE = {
    "NO_?SUCH_?BUCKET": _NO_BUCKET,
    "ACCESS_?DENIED|INVALID_?ACCESS_?KEY|SIGNATURE|EXPIRED_?TOKEN|CREDENTIALS": _CREDENTIALS,
    "CONNECTION|TIMEOUT": _UNREACHABLE,
    "FULL|QUOTA|STATUS 507": "the S3 server or the bucket is full",
}
_ENVIRONMENT_LOCK = threading.Lock()


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


def client_variables() -> dict[str, str]:
    """A server of one's own needs no cloud metadata service. pyarrow has no option for that."""
    name = "AWS_EC2_METADATA_DISABLED"
    return {name: "true"} if _endpoint() and name not in os.environ else {}


@contextmanager
def _making_a_client() -> Iterator[None]:
    with _ENVIRONMENT_LOCK, environment(client_variables()):
        yield


def _region() -> str | None:
    named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return named or ("us-east-1" if _endpoint() else None)


def filesystem(bucket: str) -> fs.S3FileSystem:
    return _filesystem(bucket, RETRIES, _circumstances())


def require_bucket(uri: str) -> None:
    """Give up soon on a server or a bucket that is not there. Each is asked once."""
    _require_bucket(uri.removeprefix("s3://").partition("/")[0], _circumstances())


def _circumstances() -> object:
    with _ENVIRONMENT_LOCK:
        return os.getpid(), *sorted(item for item in os.environ.items() if "AWS_" in item[0])


@functools.lru_cache(maxsize=8)
def _require_bucket(bucket: str, valid_for: object) -> None:
    try:
        with explained(f"s3://{bucket}"):
            found = _filesystem(bucket, FIRST_CONTACT_RETRIES, valid_for).get_file_info(bucket)
    except StorageError as error:
        if _UNREACHABLE in str(error):
            raise
        return  # Credentials may be good for a prefix, and not for the whole bucket.
    if found.type == fs.FileType.NotFound:
        raise StorageError(f"s3://{bucket}: {_NO_BUCKET}.")


@functools.lru_cache(maxsize=16)
@_making_a_client()
def _filesystem(bucket: str, retries: int, _valid_for: object) -> fs.S3FileSystem:
    return fs.S3FileSystem(
        region=_region() or fs.resolve_s3_region(bucket),
        endpoint_override=_endpoint(),
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=retries),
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
        with _making_a_client():
            client = boto3.Session().client(
                "s3", _region(), endpoint_url=_endpoint(), config=config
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
        if re.search(r"^Bucket '.*' not found", str(error)):  # from looking for its region
            raise _plain(uri, "NoSuchBucket") from None
        if not (found := re.search(r"AWS Error (.+?) during", str(error))):
            raise
        raise _plain(uri, found[1]) from None


def _plain(uri: str, code: str) -> StorageError:
    # Only the error's code is passed on: a server's own message can quote the access key.
    causes = (cause for codes, cause in _CAUSE_OF_CODE.items() if re.search(codes, code.upper()))
    return StorageError(f"{uri}: {next(causes, f'S3 answered {code}')}.")
