"""Images that are known by a key at once, and decoded only when their pixels are needed."""

import hashlib
import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyarrow import fs

from vico import memory, storage
from vico.errors import VicoError

Pixels = NDArray[np.uint8]  # red, green and blue along the last axis

FORMAT_OF_SUFFIX = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".ppm": "PPM",
}
FORMATS = tuple(dict.fromkeys(FORMAT_OF_SUFFIX.values()))
KEY_BYTES = 16
MEMORY_PER_BYTE = 5  # of a file that is read whole, and then decoded or parsed


class Picture(NamedTuple):
    name: str  # for messages
    key: bytes  # changes when the image does
    read: Callable[[], bytes | Pixels]


def from_pixels(name: str, pixels: Pixels) -> Picture:
    return Picture(name, _key(repr(pixels.shape).encode() + pixels.tobytes()), lambda: pixels)


def from_file(uri: str) -> Picture:
    info = storage.file_info(uri)
    if not info.is_file:
        cause = "does not exist" if info.type == fs.FileType.NotFound else "is not a file"
        raise VicoError(f"{uri} {cause}.")
    return _from_info(uri, info)


def is_image(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in FORMAT_OF_SUFFIX


def files_under(uri: str) -> dict[str, Picture]:
    """Every file in a folder or a zip archive that is not hidden, by its path within."""
    kind = storage.file_info(uri).type
    if kind == fs.FileType.NotFound:
        raise VicoError(f"{uri} does not exist.")
    files = _in_folder(uri) if kind == fs.FileType.Directory else _in_zip(uri)
    return {
        path: files[path]
        for path in sorted(files)
        if not any(part.startswith((".", "__MACOSX")) for part in path.split("/"))
    }


def require_room(name: str, size: int) -> None:
    memory.require(MEMORY_PER_BYTE * size, f"Reading {name}", "Is it the right file?")


def read_pixels(pictures: Sequence[Picture], size: int, whole: bool = False) -> Pixels:
    """Upright and `size` pixels a side: the largest central square, or the `whole` stretched."""
    with ThreadPoolExecutor() as threads:
        return np.stack(list(threads.map(partial(_square, size=size, whole=whole), pictures)))


def _square(picture: Picture, size: int, whole: bool) -> Pixels:
    content = picture.read()
    if not isinstance(content, bytes) and content.shape[:2] == (size, size):
        return content

    from PIL import Image, ImageOps

    image: Image.Image
    try:
        if isinstance(content, bytes):
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            image.draft("RGB", (2 * size, 2 * size))  # A JPEG decodes faster at a smaller scale.
            image = ImageOps.exif_transpose(image)
        else:
            image = Image.fromarray(content)
        if image.mode.startswith("I;16"):  # Pillow would clip it to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        resize: Any = Image.Image.resize if whole else ImageOps.fit
        square = resize(image.convert("RGB"), (size, size), Image.Resampling.BICUBIC)
    except Image.UnidentifiedImageError as error:
        raise VicoError(f"{picture.name} is not an image in {', '.join(FORMATS)}.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise VicoError(f"The image {picture.name} cannot be read: {error}") from error
    return np.asarray(square)


def _in_folder(uri: str) -> dict[str, Picture]:
    with storage.located(uri) as (filesystem, root):
        entries = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
    infos = {posixpath.relpath(info.path, root): info for info in entries if info.is_file}
    return {path: _from_info(storage.join(uri, path), info) for path, info in infos.items()}


def _from_info(uri: str, info: fs.FileInfo) -> Picture:
    def read() -> bytes:
        require_room(uri, info.size)
        return storage.read_bytes(uri)

    key = _key(repr((storage.absolute(uri), info.size, info.mtime_ns)).encode())
    return Picture(uri, key, read)


def _in_zip(uri: str) -> dict[str, Picture]:
    def read(member: zipfile.ZipInfo) -> bytes:
        require_room(f"{uri}/{member.filename}", member.file_size)
        try:
            return archive.read(member)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise VicoError(f"{uri}/{member.filename} cannot be unpacked: {error}") from error

    try:
        with storage.located(uri) as (filesystem, path):
            archive = zipfile.ZipFile(filesystem.open_input_file(path))
    except zipfile.BadZipFile as error:
        raise VicoError(f"{uri} is neither a folder nor a whole zip archive.") from error
    return {
        member.filename: Picture(
            f"{uri}/{member.filename}",
            _key(repr((member.filename, member.file_size, member.CRC)).encode()),
            partial(read, member),
        )
        for member in archive.infolist()
        if not member.is_dir()
    }


def _key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]
