"""Pascal VOC: an XML file for each image."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from spark_jobs.listing.documents import Document
from spark_jobs.readers.exports.regions import Attributes, Regions, attribute_of
from vico.errors import VicoError


def read(document: Document, elements: Iterable[Element], regions: Regions) -> None:
    """The image is known by this file's name: <filename> is often stale, or the same in all."""
    labels: list[str] = []
    attributes: dict[int, Attributes] = {}
    confidences = {}
    for one in elements:
        if one.tag != "object" or one.findtext("deleted") == "1":  # MIT's LabelMe keeps those.
            continue
        if (listed := one.find("attributes")) is not None:  # CVAT adds them.
            found: Attributes = ()
            for its in listed:
                found += attribute_of(its.findtext("name"), its.findtext("value"))
            attributes[len(labels)] = found
        if score := one.findtext("confidence") or one.findtext("score"):
            try:
                confidences[len(labels)] = float(score)
            except ValueError:
                raise VicoError(f"{document.path}: the score {score!r} is no number.") from None
        labels.append(one.findtext("name") or "")
    regions.add(document.scoped(document.stem), labels, attributes, confidences)
