"""Requests to S3: their settings, their retries, and their errors in plain words."""

import functools
import os
import random
import re
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from vico._runtime.host import terminating
from vico.errors import StorageError


class Patience(NamedTuple):
    silence_s: float  # after which one try has failed
    retrying_s: float  # from the first failure


USUAL = Patience(silence_s=15, retrying_s=25)
# A server that has never answered is more likely a wrong address than an outage.
FIRST_CONTACT = Patience(silence_s=8, retrying_s=0.5)
TIDYING_UP = Patience(silence_s=3, retrying_s=0)
MOST_CONNECTIONS = 32

# 409 is no lost race, only two writes at one moment. AWS says to try again.
_PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504}
_PASSING_CODES = {"RequestTimeout", "InternalError", "SlowDown"}  # under any status
_NO_BUCKET = "the bucket does not exist"
_CAUSE_OF_CODE = {
    "NoSuchBucket": _NO_BUCKET,
    "^40[13]$|AccessDenied|AccessKey|Signature|Token|Credential|Profile": (
        "access was denied. Check the AWS credentials (AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE) and what they may do in this bucket"
    ),
    "SSLError": "the S3 server's certificate is not trusted. Name its authority in AWS_CA_BUNDLE",
    "^301$|Redirect|Region|AuthorizationHeaderMalformed": "the region is wrong. Check AWS_REGION",
    "Skewed": "this machine's clock is too far from the S3 server's",
    "Full|Quota|^507$": "the S3 server or the bucket is full",
    "ParamValidation|InvalidBucketName": "that is not a bucket's name",
    "ConfigParse": "the AWS config or credentials file cannot be read",
}


class UnreachableError(StorageError):
    """The server has not answered for as long as a request waits."""


class RefusedError(StorageError):
    status = 0  # of the HTTP response, if there was one


def request(operation: str, path: str, patience: Patience | None = None, **fields: Any) -> Any:
    """Call a method of boto3's client on BUCKET/KEY. A response's "Body" comes back as bytes.

    The retries are not boto3's, which count tries rather than time, and miss a cut-off body.
    """
    from botocore import exceptions
    from urllib3.exceptions import HTTPError

    bucket, _, key = path.partition("/")
    fields |= {"Bucket": bucket} | ({"Key": key} if key and "Prefix" not in fields else {})
    network_errors = exceptions.ConnectionError, exceptions.HTTPClientError, HTTPError
    first_failure, pause_s = None, 0.05
    while True:
        limits = TIDYING_UP if _is_ending() else patience or USUAL
        failure: StorageError
        try:
            response = getattr(_connection().client(limits.silence_s), operation)(**fields)
            if "Body" in response:
                response["Body"] = response["Body"].read()
            return response
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 404 and code != "NoSuchBucket":
                raise FileNotFoundError(f"s3://{path} does not exist.") from None
            failure = _refusal(path, code, status)
            may_pass = status in _PASSING_STATUSES or code in _PASSING_CODES
        except (*network_errors, exceptions.IncompleteReadError) as error:
            may_pass = "CERTIFICATE_VERIFY_FAILED" not in str(error)
            failure = _unreachable(path) if may_pass else _refusal(path, "SSLError")
        except exceptions.BotoCoreError as error:
            failure, may_pass = _refusal(path, type(error).__name__), False
        first_failure = first_failure or time.monotonic()
        if not may_pass or time.monotonic() - first_failure >= limits.retrying_s:
            raise failure
        pause(pause_s)
        pause_s = min(2 * pause_s, 2)


def pause(seconds: float) -> None:
    """For about that long, so that two jobs that have collided do not collide again."""
    time.sleep(seconds * random.SystemRandom().uniform(0.5, 1.5))


def require_bucket(path: str) -> None:
    """Give up soon on a server or a bucket that is not there. Each is asked once."""
    _require_bucket(path.partition("/")[0], circumstances())


def circumstances() -> object:
    """Whatever was learnt from a server holds while this stays the same."""
    names = [name for name in os.environ if re.match("AWS_|HOME$|.*_PROXY$", name.upper())]
    return os.getpid(), *((name, os.environ.get(name)) for name in sorted(names))


@functools.lru_cache(maxsize=8)
def _require_bucket(bucket: str, _valid_for: object) -> None:
    try:
        with suppress(RefusedError):  # Credentials may be good for a prefix only.
            request("head_bucket", bucket, FIRST_CONTACT)
    except FileNotFoundError:
        raise StorageError(f"s3://{bucket}: {_NO_BUCKET}.") from None


def _is_ending() -> bool:
    """Whether the job only tidies up now, which must not wait for a stalled server again."""
    causes = KeyboardInterrupt, SystemExit, UnreachableError
    return terminating.is_set() or isinstance(sys.exception(), causes)


class _Connection:
    """One session, which finds the credentials once, and renews them before they expire."""

    def __init__(self) -> None:
        import boto3
        import botocore.session

        core = botocore.session.get_session()
        core.set_default_client_config(_config(USUAL.silence_s))  # for assuming a role
        # botocore itself reads only AWS_DEFAULT_REGION.
        self._session = boto3.Session(
            botocore_session=core, region_name=os.environ.get("AWS_REGION") or None
        )
        self._clients: dict[float, Any] = {}
        self._lock = threading.Lock()

    def client(self, silence_s: float) -> Any:
        from botocore import UNSIGNED
        from botocore.config import Config

        with self._lock:  # Clients may be shared by threads, and a session may not.
            if silence_s not in self._clients:
                config = _config(silence_s)
                if self._session.get_credentials() is None:  # A public bucket needs none.
                    config = config.merge(Config(signature_version=UNSIGNED))
                try:
                    self._clients[silence_s] = self._session.client("s3", config=config)
                except ValueError:  # Its message would repeat any password in the address.
                    raise StorageError(
                        "Check AWS_REGION and AWS_ENDPOINT_URL, which is like https://HOST:PORT."
                    ) from None
            return self._clients[silence_s]


def _config(silence_s: float) -> Any:
    from botocore.config import Config

    return Config(
        connect_timeout=silence_s,
        read_timeout=silence_s,
        retries={"total_max_attempts": 1},
        max_pool_connections=MOST_CONNECTIONS,
        # Google's S3 interface, among others, rejects the checksums that boto3 adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )


_CONNECTING = threading.Lock()


def _connection() -> _Connection:
    with _CONNECTING:
        return _connection_for(circumstances())


@functools.lru_cache(maxsize=4)
def _connection_for(_valid_for: object) -> _Connection:
    return _Connection()


def _unreachable(path: str) -> UnreachableError:
    return UnreachableError(
        f"s3://{path}: the S3 server cannot be reached. Check the network and AWS_ENDPOINT_URL."
    )


def _refusal(path: str, code: str, status: int = 0) -> RefusedError:
    # Only the error's code is passed on: a server's own message can quote the access key.
    causes = (cause for codes, cause in _CAUSE_OF_CODE.items() if re.search(codes, code))
    refusal = RefusedError(f"s3://{path}: {next(causes, f'S3 answered {code or status}')}.")
    refusal.status = status
    return refusal
