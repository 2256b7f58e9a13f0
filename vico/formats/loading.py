"""`vico.load`: open whatever holds vectors."""

import os
from collections.abc import Iterable

from pyarrow import fs

from vico.formats.joined_files import JoinedManifest, is_joined
from vico.formats.manifest import is_finished, read_manifest, restarted_if_replaced
from vico.formats.model_files import ModelManifest
from vico.formats.vector_files import AUTHORS_MATRIX
from vico.io import storage
from vico.io.storage import Uri
from vico.model import Model
from vico.vectors import Vectors, entries_for, listed


@restarted_if_replaced
def load(uri: Uri, words: Iterable[str] | None = None) -> Vectors:
    """Open a model folder or a vector file. A zip's member is `glove.6B.zip/glove.6B.100d.txt`.

    With `words`, a file is streamed and only what those words and phrases need is kept.
    A model folder gives a `Model` or a `Joined`, and always the whole of it.
    """
    if is_finished(uri):
        if is_joined(uri):
            from vico.text.joined import Joined

            return Joined.stored(read_manifest(uri, JoinedManifest))
        return Model(read_manifest(uri, ModelManifest))
    if storage.file_info(uri).type == fs.FileType.Directory:
        if not storage.exists(matrix := storage.join(uri, AUTHORS_MATRIX)):
            return Model(read_manifest(uri, ModelManifest))  # which says what is missing
        uri = matrix

    from vico.formats.vector_files.reading import read_file

    return read_file(os.fspath(uri), None if words is None else entries_for(listed(words)))
