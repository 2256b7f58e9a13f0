"""Keeping Python's objects out of Arrow's threads.

Those threads may be the last to let go of what they read. Freeing a Python object takes the
interpreter's lock, and asking for it while the interpreter exits aborts the process. So Arrow gets
a copy of bytes, and reads a Python file only with `pre_buffer=False` and `use_threads=False`.
"""

import pyarrow as pa


def reader_of_copy(content: bytes) -> pa.NativeFile:
    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)  # noqa: TID251
