"""Small files modelled on real exports and bug reports. They lie beside the real data."""

import json
import os
from pathlib import Path

import pytest

import vico
from tests.spark_jobs.naive import naive_counts, stored_counts

FOLDER = Path(os.environ.get("VICO_TEST_DATA", "unset")).resolve().parent / "cases"
INDEX = FOLDER / "cases.json"
CASES = json.loads(INDEX.read_bytes()) if "VICO_TEST_DATA" in os.environ and INDEX.exists() else {}
if "joined-files" in CASES:  # The index leaves out its file's last row, "2,d".
    CASES["joined-files"]["images"] = [["a", "b"], ["c", "d"]]

pytestmark = pytest.mark.skipif(not CASES, reason="no cases/ beside VICO_TEST_DATA")


@pytest.fixture(scope="module", params=["local", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.mark.parametrize("name", CASES)
def test_counts_or_refusal(counted, engine, name):
    case = CASES[name]
    flags = case.get("flags", [])
    options = {
        flag[2:].replace("-", "_"): value
        for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    paths = [FOLDER / name / path for path in case["annotations"]]
    try:
        found = stored_counts(counted(*paths, engine=engine, **options))
    except vico.VicoError as error:
        # A folder's name must not pass for the advice.
        if case.get("refusal", "\0") not in str(error).replace(str(FOLDER / name), ""):
            raise
        return
    images = [[(objects, [])] for objects in case["images"]]
    assert found["context"] == naive_counts(images)["context"]
    described = [[([name], [attribute]) for name, attribute in case.get("attributes", [])]]
    assert found.get("object_attribute") == naive_counts(described).get("object_attribute")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("vectors-*/*")), ids=lambda path: path.name)
def test_vector_files(path, caplog):
    assert vico.load(path)["cup"].tolist() == [0.5, 0.25, -1.5]
    assert path.name in caplog.text
