"""`vico.load`: open whatever holds vectors."""

from vico.manifest import read_manifest
from vico.model import Model
from vico.storage import Uri


def load(uri: Uri) -> Model:
    return Model(read_manifest(uri, "model"))
