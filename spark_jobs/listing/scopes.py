"""Keeping apart the images of exports that each start their names afresh.

train/labels/1.txt and val/labels/1.txt describe two images, as may two annotations.xml.
"""

import re
from collections import Counter

from spark_jobs.listing.documents import FEW_EXPORTS, Document, shared_parts

SUBSET = re.compile(r"(?<![a-z])(train(ing)?|val(id|idation)?|test|dev)(?![a-z])", re.IGNORECASE)
_BY_KIND = {"annotations", "labels", "label"}  # Folders that say nothing about which images.


def assign_scopes(documents: list[Document]) -> None:
    """Files whose names are equal, or differ only as train and val do, get their place as scope.

    So do the files beside them, which describe the same images.
    """
    places, names = [], []
    for document in documents:
        folder, _, name = document.path.rpartition("/")
        subset = SUBSET.search(name) if len(documents) <= FEW_EXPORTS else None
        places.append((folder, subset[0] if subset else ""))
        names.append(SUBSET.sub("", name) if subset else name)
    repeated = {name for name, times in Counter(names).items() if times > 1}
    scoped = {place for place, name in zip(places, names, strict=True) if name in repeated}
    shared = len(shared_parts(folder for folder, _ in scoped))
    scope_of = {
        (folder, subset): "".join(
            f"{part}/"
            for part in (*folder.split("/")[shared:], subset)
            if part and part.lower() not in _BY_KIND
        )
        for folder, subset in scoped
    }
    for document, place in zip(documents, places, strict=True) if scoped else ():
        document.scope = scope_of.get(place, "")
