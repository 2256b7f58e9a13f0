import json
import uuid
from contextlib import ExitStack

import boto3
import pytest

from tests.s3_front import Front


@pytest.fixture(scope="session")
def open_bucket(s3_server):
    name = f"open-{uuid.uuid4().hex[:8]}"
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket=name)
    grant = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
    grant["Resource"] = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
    policy = {"Version": "2012-10-17", "Statement": [grant]}
    client.put_bucket_policy(Bucket=name, Policy=json.dumps(policy))
    return name


@pytest.fixture
def start_front(s3_server, open_bucket, monkeypatch):
    """Each becomes the endpoint of every AWS service."""

    def start(certificate=None):
        front = Front(s3_server.url, open_bucket, certificate)
        front.strip_signatures()
        stack.callback(front.close)
        monkeypatch.setenv("AWS_ENDPOINT_URL", front.url)
        monkeypatch.setenv("AWS_SDK_UA_APP_ID", uuid.uuid4().hex)  # A port may come twice.
        return front

    with ExitStack() as stack:
        yield start


@pytest.fixture
def front(start_front):
    return start_front()
