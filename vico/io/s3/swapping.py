"""Writing an object only if no other job has written it, on stores that differ in how."""

import functools
import logging
import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from vico.io.s3 import objects
from vico.io.s3.client import RefusedError, circumstances, pause, request

log = logging.getLogger("vico")

MOST_FALSE_CONFLICTS = 4
LOCK_LIFETIME = timedelta(minutes=5)  # longer than the requests under a lock can take
_CONDITION_FAILED = 412
_CONDITION_UNKNOWN = 400, 501


def swap(path: str, expected: bytes | None, content: bytes) -> None:
    """Write an object that is absent or holds `expected`. Else raise FileExistsError."""
    try:
        _swap(path, expected, content)
    except FileExistsError:
        if objects.read(path) != content:  # A retried request can collide with its own first try.
            raise


def _swap(path: str, expected: bytes | None, content: bytes) -> None:
    tries = MOST_FALSE_CONFLICTS if honours_conditions(posixpath.dirname(path)) else 0
    for attempt in range(tries):
        # A refusal proves nothing by itself: only what the object holds does.
        etag = _require_unchanged(path, expected) if expected is not None or attempt else None
        # AWS takes the ETag in quotes. Ceph and DigitalOcean Spaces answer 412 to that.
        spelling = etag if attempt % 2 else f'"{etag}"'
        condition = {"IfNoneMatch": "*"} if etag is None else {"IfMatch": str(spelling)}
        if _status_of_put(path, content, condition) == 200:
            return
    with _locked(path):
        _require_unchanged(path, expected)
        objects.put(path, content)


_verdicts: dict[object, bool] = {}


def honours_conditions(folder: str) -> bool:
    """Tried once for each bucket, since some stores accept a condition and ignore it."""
    key = folder.partition("/")[0], circumstances()
    if key not in _verdicts:
        objects.put(probe := f"{folder}/.vico-{uuid.uuid4().hex}", b"")
        try:
            unmet = {"IfNoneMatch": "*"}, {"IfMatch": f'"{"0" * 32}"'}
            statuses = map(functools.partial(_status_of_put, probe, b""), unmet)
            _verdicts[key] = all(status == _CONDITION_FAILED for status in statuses)
        finally:
            with suppress(OSError):  # Credentials may allow writing and not deleting.
                objects.delete(probe)
        if not _verdicts[key]:
            log.info(f"s3://{key[0]} has no conditional writes, so jobs commit under a lock.")
    return _verdicts[key]


def _status_of_put(path: str, content: bytes, condition: dict[str, str]) -> int:
    try:
        objects.put(path, content, **condition)
    except FileNotFoundError:  # to If-Match, when the object has just been deleted
        return _CONDITION_FAILED
    except RefusedError as error:
        if error.status not in (_CONDITION_FAILED, *_CONDITION_UNKNOWN):
            raise
        return error.status
    return 200


def _require_unchanged(path: str, expected: bytes | None) -> str | None:
    """The object's ETag, or None if it is absent."""
    try:
        current = request("get_object", path)
    except FileNotFoundError:
        return None
    if current["Body"] != expected:
        raise FileExistsError(f"s3://{path}")
    return objects.bare_etag(current)


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Each job writes a key and then lists the keys. Two jobs cannot both see only their own."""
    folder, name = posixpath.split(path)
    locks, own = f"{folder}/.{name}.lock", uuid.uuid4().hex
    pause_s = 0.05
    while True:
        try:
            objects.put(f"{locks}/{own}", b"")
            times = {
                posixpath.basename(one["Key"]): one["LastModified"]
                for page in objects.pages(locks)
                for one in page.get("Contents", ())
            }
            now = times.pop(own, None)  # by the server's clock
            if now and all(now - then > LOCK_LIFETIME for then in times.values()):
                yield
                return
        finally:
            with suppress(OSError):
                objects.delete(f"{locks}/{own}")
        if pause_s < 2 <= 2 * pause_s:
            log.info(f"Waiting for another job's lock in s3://{locks}. It lasts five minutes.")
        pause(pause_s := min(2 * pause_s, 2))
