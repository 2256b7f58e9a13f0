import boto3
import pytest

import vico
from tests.infra.commands import RUNS
from tests.infra.hosts import are_allowed
from vico.data.sample import write_sample


@pytest.fixture(scope="session")
def counts(s3_server):
    """In the hosts' bucket. They are counted by this process, and so undisturbed."""
    if not are_allowed():
        pytest.skip("needs the right to make namespaces, and iproute2")
    boto3.Session().client("s3").create_bucket(Bucket="vico")
    sample = write_sample("s3://vico/data/sample")
    return vico.count(sample.annotations, f"{RUNS}/counts", taxonomy=sample.taxonomy)
