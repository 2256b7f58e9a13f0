import shutil

import pytest

from tests.tiny_encoders import write_sentence_encoder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def pristine_encoder(tmp_path_factory):
    return write_sentence_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def encoder_folder(pristine_encoder, tmp_path):
    return shutil.copytree(pristine_encoder, tmp_path / "encoder")
