"""Images that are known by a key at once, and decoded only when their pixels are needed."""

import io
import logging
import posixpath
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyarrow.fs import FileType

from vico.errors import VicoError
from vico.io import storage
from vico.io.file_tree import file_at, files_under, key_of
from vico_eval.task import Skipped

log = logging.getLogger("vico")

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
MOST_UNREADABLE = 0.01  # of a set's images. More suggest a broken download, and would bias a score.


class Picture(NamedTuple):
    name: str  # for messages
    key: bytes  # changes when the image does
    read: Callable[[], bytes | Pixels]
    is_wide: bool | None = None  # according to its boxes or masks

    def annotated_at(self, width: float, height: float) -> "Picture":
        """Its EXIF orientation is then ignored if it would give the image the other shape."""
        is_wide = width > height
        return self._replace(key=key_of(self.key + bytes([is_wide])), is_wide=is_wide)


class Unreadable:
    """The images of one set that could not be decoded, and so are left out."""

    def __init__(self, total: int = 0) -> None:
        self.total = total
        self.causes: dict[bytes, str] = {}

    def add(self, picture: Picture, cause: str) -> None:
        self.causes[picture.key] = cause
        if len(self.causes) > MOST_UNREADABLE * self.total:
            limit = f"At most {MOST_UNREADABLE:.0%} of a set is skipped, so remove or replace them."
            raise VicoError(" ".join([*list(self.causes.values())[-5:], limit]))

    def __contains__(self, picture: Picture) -> bool:
        return picture.key in self.causes

    def others(self, pictures: Sequence[Picture]) -> list[Picture]:
        return [picture for picture in pictures if picture not in self]

    def skipped(self) -> list[Skipped]:
        causes = " ".join(self.causes.values()).removesuffix(".")
        return [Skipped(f"{len(self.causes):,} of {self.total:,} images", causes)] if causes else []


def from_pixels(name: str, pixels: Pixels) -> Picture:
    return Picture(name, key_of(repr(pixels.shape).encode() + pixels.tobytes()), lambda: pixels)


def from_file(uri: str) -> Picture:
    return Picture(*file_at(uri))


def pictures_at(uri: str) -> list[Picture]:
    """An image file, or those at any depth in a folder or a zip archive."""
    if storage.file_info(uri).type != FileType.Directory and not uri.lower().endswith(".zip"):
        return [from_file(uri)]
    files = files_under(uri)
    if not (pictures := [Picture(*file) for path, file in files.items() if is_image(path)]):
        raise VicoError(f"{uri} holds no images.")
    if others := [path for path in files if not is_image(path)]:
        log.info("Files left out as not images: %d, such as %s.", len(others), others[0])
    return pictures


def is_image(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in FORMAT_OF_SUFFIX


def read_pixels(
    pictures: Sequence[Picture],
    size: int,
    whole: bool = False,
    unreadable: Unreadable | None = None,
) -> Pixels:
    """Upright and `size` pixels a side: the largest central square, or the `whole` stretched.
    An image that joins `unreadable` has no row."""
    squares, unreadable = [], unreadable or Unreadable()
    with ThreadPoolExecutor() as threads:
        decoded = threads.map(partial(_square, size=size, whole=whole), pictures)
        for picture, square in zip(pictures, decoded, strict=True):
            if isinstance(square, str):
                unreadable.add(picture, square)
            else:
                squares.append(square)
    return np.array(squares, np.uint8).reshape(-1, size, size, 3)


def _square(picture: Picture, size: int, whole: bool) -> Pixels | str:
    """Or what is wrong with it. A failure of its disk or server is no fault of the image's."""
    content = picture.read()
    if not isinstance(content, bytes) and content.shape[:2] == (size, size):
        return content

    from PIL import Image, ImageOps

    image: Image.Image
    try:
        if isinstance(content, bytes):
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            image.draft("RGB", (2 * size, 2 * size))  # A JPEG decodes faster at a smaller scale.
            upright = ImageOps.exif_transpose(image)
            if upright.size == image.size or picture.is_wide != (image.width > image.height):
                image = upright
        else:
            image = Image.fromarray(content)
        if image.mode.startswith("I;16"):  # Pillow would clip it to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        resize: Any = Image.Image.resize if whole else ImageOps.fit
        square = resize(image.convert("RGB"), (size, size), Image.Resampling.BICUBIC)
    except Image.UnidentifiedImageError:
        return f"{picture.name} is not an image in {', '.join(FORMATS)}."
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return f"{picture.name} cannot be read: {str(error).removesuffix('.')}."
    return np.asarray(square)
