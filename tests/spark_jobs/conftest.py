import itertools
import json

import pytest

from spark_jobs.counting.plan import Partitioning
from spark_jobs.engines.session import spark_context
from spark_jobs.job import count
from spark_jobs.settings import CountSettings
from tests.spark_jobs.naive import TAXONOMY
from tests.tiny_wordnet import write_wordnet
from vico.counts import Counts


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    """These tests make hundreds of results. Those of tests/vico check that results are synced."""
    monkeypatch.setattr("vico.io.local_files.sync", lambda path: None)


@pytest.fixture(scope="module")
def spark():
    with spark_context(verbose=False) as context:
        yield context


@pytest.fixture(scope="session")
def wordnet(tmp_path_factory):
    return str(write_wordnet(tmp_path_factory.mktemp("wordnet")))


@pytest.fixture(scope="session")
def taxonomy(tmp_path_factory):
    path = tmp_path_factory.mktemp("taxonomy") / "taxonomy.csv"
    path.write_text("child,parent\n" + "".join(f"{child},{up}\n" for child, up in TAXONOMY))
    return str(path)


@pytest.fixture
def write(tmp_path):
    """Write bytes, text or a JSON value to a file, and return its path."""

    def write_file(name, content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture
def counted(tmp_path_factory):
    """Count, on Spark if it is running. WordNet is off unless it, or a taxonomy, is given."""
    folder, numbers = tmp_path_factory.mktemp("counts"), itertools.count()

    def run(*annotations, partitioning=None, **options):
        options.setdefault("no_wordnet", not options.keys() & {"wordnet", "taxonomy"})
        settings = CountSettings(annotations=tuple(map(str, annotations)), **options)
        out = folder / str(next(numbers))
        return Counts(count(settings, out, partitioning=partitioning or Partitioning()))

    return run
