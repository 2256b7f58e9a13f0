"""Writing CSV that a spreadsheet will open, where a cell such as `=1+1` would be run."""

import codecs
import os
import re
from typing import TYPE_CHECKING

from vico.io import outputs, storage
from vico.io.storage import Uri

if TYPE_CHECKING:
    import pyarrow as pa

_FORMULA = r"^( *[=+\-@\t\r]|'+[=+\-@])"  # or what a reader would take for a guarded one


def guarded(text: str) -> str:
    """With an apostrophe before it, if it looks like a formula."""
    return re.sub(_FORMULA, r"'\1", text)


def write_csv(table: "pa.Table", out: Uri, *, overwrite: bool) -> None:
    """All text is `guarded`. The mark tells Excel that it is UTF-8."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    def written(column: pa.Array) -> pa.Array:
        if pa.types.is_floating(column.type):
            return pc.round(column.cast(pa.float64()), 4)
        return pc.replace_substring_regex(column, _FORMULA, r"'\1")

    folder, name = os.path.split(storage.absolute(out))
    with (
        outputs.written_together(folder, overwrite=overwrite) as drafts,
        pa.output_stream(drafts / name) as file,
    ):
        file.write(codecs.BOM_UTF8 + ",".join(table.column_names).encode() + b"\n")
        for batch in table.to_batches(1 << 16):
            rows = pa.table(list(map(written, batch.columns)), table.column_names)
            csv.write_csv(rows, file, csv.WriteOptions(include_header=False))
