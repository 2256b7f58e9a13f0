"""Each AWS setting holds for every kind of request. All services are mocks on loopback."""

import json
import re
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import vico
from vico import VicoError
from vico.io import storage

MODEL = Path(__file__).parents[2] / "fixtures/format-1/model"
ROLE = "arn:aws:iam::111122223333:role/vico-job"


def use_every_request(folder):
    model = vico.load(MODEL)
    for _ in range(2):
        model.save(f"{folder}/model", overwrite=True)
    vico.export(vico.load(f"{folder}/model"), f"{folder}/vectors.txt")
    assert len(vico.load(f"{folder}/vectors.txt").words) == len(model.words)


def signer(exchange):
    """The access key and the region."""
    found = re.search(r"Credential=(\w+)/\d+/([\w-]+)", exchange.headers.get("Authorization", ""))
    return found and found.groups()


def new_keys(issued):
    """The first have only minutes left, so they are due for renewal at once."""
    issued.append(f"issued{len(issued)}")
    expiry = datetime.now(UTC) + timedelta(minutes=5 if len(issued) == 1 else 60)
    return {
        "AccessKeyId": issued[-1],
        "SecretAccessKey": "secret",
        "Expiration": f"{expiry:%Y-%m-%dT%H:%M:%SZ}",
    }


@pytest.fixture
def no_keys(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def test_a_profiles_role_and_region_are_used_and_renewed(front, no_keys, monkeypatch, tmp_path):
    def with_sts(exchange):
        if b"Action=AssumeRole" not in exchange.body:
            return signers.add(signer(exchange))
        assert signer(exchange)[0] == "base"
        keys = new_keys(issued) | {"SessionToken": "token"}
        xml = "".join(f"<{name}>{text}</{name}>" for name, text in keys.items())
        for tag in "Credentials", "AssumeRoleResult", "AssumeRoleResponse":
            xml = f"<{tag}>{xml}</{tag}>"
        return exchange.answer(200, xml.encode())

    issued, signers, front.behaviour = [], set(), with_sts
    (tmp_path / "config").write_text(
        f"[profile job]\nrole_arn = {ROLE}\nsource_profile = base\nregion = eu-west-3\n"
        "[profile base]\naws_access_key_id = base\naws_secret_access_key = secret\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "job")
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    use_every_request(front.folder)
    assert issued == ["issued0", "issued1"]
    assert signers - {("issued0", "eu-west-3")} == {("issued1", "eu-west-3")}


def test_an_instances_role_is_used_with_an_endpoint(front, no_keys, monkeypatch):
    def with_metadata(exchange):
        if exchange.path.endswith("/security-credentials/job"):
            exchange.answer(200, json.dumps(new_keys(issued) | {"Token": "token"}).encode())
        elif exchange.path.startswith("/latest/"):
            exchange.answer(200, b"job")
        else:
            signers.add(signer(exchange)[0])

    issued, signers, front.behaviour = [], set(), with_metadata
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", front.url)
    monkeypatch.setenv("AWS_METADATA_SERVICE_TIMEOUT", "60")
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")  # Only now, when it would ask the mock.
    use_every_request(front.folder)
    assert signers == {"issued1"}


def test_a_public_bucket_needs_no_credentials(s3_server, open_bucket, request):
    vico.load(MODEL).save(f"s3://{open_bucket}/public")
    request.getfixturevalue("no_keys")
    assert vico.load(f"s3a://{open_bucket}/public").words == vico.load(MODEL).words


def test_a_wrong_region_is_corrected(front):
    def in_paris(exchange):
        if signer(exchange)[1] != "eu-west-3":
            redirected.append(exchange.path)
            exchange.refuse(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-3"})

    redirected, front.behaviour = [], in_paris
    use_every_request(front.folder)
    assert 0 < len(redirected) <= 2


def test_a_private_authority_is_trusted_once_it_is_named(start_front, monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out authority"
    command += " -addext subjectAltName=IP:127.0.0.1 && cat key authority > both"
    subprocess.run(command, shell=True, cwd=tmp_path, check=True, capture_output=True)
    front = start_front(tmp_path / "both")
    with pytest.raises(VicoError, match=r"not trusted.*AWS_CA_BUNDLE"):
        storage.exists(front.folder)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "authority"))
    use_every_request(front.folder)


def test_a_proxy_carries_every_request(front, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for name in "NO_PROXY", "no_proxy", "http_proxy":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTP_PROXY", front.url)
        use_every_request(front.folder)


@pytest.mark.parametrize(
    "name, value, advice",
    [("AWS_PROFILE", "absent", "AWS_PROFILE"), ("AWS_ENDPOINT_URL", "127.0.0.1:1", "HOST:PORT")],
)
def test_a_wrong_setting_is_named(front, monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(VicoError, match=advice):
        storage.exists(front.folder)
