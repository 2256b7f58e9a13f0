"""The commands of the manual's first example, and what they leave in the bucket."""

import re

from tests.infra.hosts import ROOT
from vico.io import storage
from vico.io.s3 import objects

EXAMPLE = re.search(r"```sh\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)[1]
COUNT, TRAIN, SWEEP, EVAL = EXAMPLE.strip().split("\n\n")
RUNS = "s3://vico/runs"
SHORT_WAIT = {"VICO_CLUSTER_WAIT_S": "3"}
NO_ROOM = "error: For 3 s the cluster has lacked"


def into(out, command):
    """With that folder as its --out, emptied of what an earlier try of the test left."""
    for key in keys(out):
        storage.remove_file(key)
    return re.sub(r"--out \S+", f"--out {RUNS}/{out}", command)


def keys(out, pattern=""):
    pages = objects.pages(f"vico/runs/{out}")
    found = (one["Key"] for page in pages for one in page.get("Contents", ()))
    return [f"s3://vico/{key}" for key in found if re.search(pattern, key)]
