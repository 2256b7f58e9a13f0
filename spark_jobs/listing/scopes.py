"""Keeping apart the images of exports that each start their names afresh.

train/labels/1.txt and val/labels/1.txt describe two images, as may two annotations.xml.
"""

import re
from collections import Counter

from spark_jobs.listing.documents import FEW_EXPORTS, Document, shared_parts

SUBSET = re.compile(r"(?<![a-z])(train(ing)?|val(id|idation)?|test|dev)(?![a-z])", re.IGNORECASE)
_BY_KIND = {"annotations", "labels", "label"}  # Folders that say nothing about which images.
# What is left of `train.json` without these is what is left of `all.json` or `annotations.json`.
_WHOLE_SET = re.compile(
    r"trainval|all|full|merged|combined|annotations|instances|[\W_]", re.IGNORECASE
)
_ABOUT_A_DATASET = ("dataset_info", "state.json")  # Hugging Face's


def assign_subsets(tables: list[Document], exports: list[Document]) -> None:
    """If each table is part of a train, val or test set, that is its scope.

    Any other file could describe the images of all the sets, and needs their ids as they are.
    """
    if not all(one.name.startswith(_ABOUT_A_DATASET) for one in exports):
        return
    shared = len(shared_parts(one.path.rpartition("/")[0] for one in tables))
    subsets = [_subsets_in(one.path.split("/", shared)[-1]) for one in tables]
    if all(len(found) == 1 for found in subsets) and len(set().union(*subsets)) > 1:
        for table, (subset,) in zip(tables, subsets, strict=True):
            table.scope = f"{subset}/"


def _subsets_in(path: str) -> set[str]:
    return {re.sub("ing$|id(ation)?$", "", found[0].lower()) for found in SUBSET.finditer(path)}


def assign_scopes(documents: list[Document]) -> None:
    """Files whose names are equal, or differ only as train and val do, get their place as scope.

    So do the files beside them, which describe the same images.
    """
    few = documents if len(documents) <= FEW_EXPORTS else []
    _assign_videos(few)
    wholes = {_less_its_set(one) for one in few if len(_subsets_in(one.name)) != 1}
    places, names = [], []
    for document in documents:
        folder, _, name = document.path.rpartition("/")
        subset = SUBSET.search(name) if few and _less_its_set(document) not in wholes else None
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


def _less_its_set(document: Document) -> tuple[str, str]:
    """Beside a file of the whole set, its parts must name their images as it does."""
    return document.path.rpartition("/")[0], _WHOLE_SET.sub("", SUBSET.sub("", document.name))


def _assign_videos(documents: list[Document]) -> None:
    """CVAT calls every video's frames alike. Its files of one task all end in `_default`."""
    kinds = [(one.path.rpartition("/")[0], one.name.rpartition(".")[2]) for one in documents]
    for document, kind in zip(documents, kinds, strict=True):
        if kinds.count(kind) > 1 and not document.stem.endswith("_default"):
            document.video = f"{document.stem}/"
