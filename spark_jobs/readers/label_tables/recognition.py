"""Recognising a label table: which columns are read, by their headings and first cells."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.listing.choosing import IMAGE_SUFFIXES
from spark_jobs.listing.scopes import SUBSET
from spark_jobs.readers.label_tables import headings
from spark_jobs.readers.label_tables.cells import separators
from spark_jobs.readers.label_tables.cells.labels import Reading, are_printed, holds
from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.label_tables.confidence import scores_in, with_confidence
from spark_jobs.readers.label_tables.headings import Uses, key_of
from spark_jobs.readers.label_tables.layout import Sample, TableLayout
from spark_jobs.readers.label_tables.readings import reading_of
from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError

_MANY_CLASSES = 10
_RECORD_TYPE = "simple|configurable|bundle|grouped|virtual|downloadable|giftcard|variable|variation"
# Numeric columns that are no class: a box, an id, a split, and Roboflow's mark of a bare image.
_NO_CLASS = re.compile(
    r"(?i:|[xy][_ ]?(min|max|center|\d)?|[wh]|width|height|unlabeled|.*[_ ]id"
    r"|k?fold|split|partition|is[_ ]?(train(ing)?|val(id)?|test))"
)
_IMAGE_FILE = rf".+\.({'|'.join(IMAGE_SUFFIXES)})"
_NAMES_OF_IDS = {*headings.CLASS_NAMES, "labelname", "classname"}


def may_be_header(header: Sequence[str], settings: ReadingSettings, *, of_flags: bool) -> bool:
    """By the headings alone. A table of flags has any headings but that of its ids."""
    if (uses := headings.column_uses(header, settings)) is None:
        return False
    has_ids = "image" in uses or any(key_of(cell) in headings.ROW_IDS for cell in header)
    if of_flags:
        return (has_ids or settings.image_column == NONE) and sum(map(bool, header)) > 1
    return bool(uses.keys() & {"object", "caption"})


def find_layout(sample: Sample, settings: ReadingSettings) -> TableLayout | None:
    """None unless this is a table of labels."""
    header, names = sample.header, sample.headings or sample.header
    keys = [key_of(name) for name in names]
    classes = _plain_classes(sample, keys)

    def fits(use: str, at: int) -> bool:
        if use == "object" and _is_named_beside(sample, keys, at):
            return False
        return at not in classes and _fits(sample, keys[at], use, at)

    uses = headings.column_uses(header, settings, fits, names)
    if uses is None:
        return None
    spare = [at for at in range(len(header)) if all(at not in read for read in uses.values())]
    row_ids = [at for at in spare if at in sample.index or keys[at] in headings.ROW_IDS]
    row_ids = [at for at in row_ids if keys[at] or at == 0]  # pandas writes its index first
    row_ids.sort(key=lambda at: (keys[at] != "id", at not in sample.index))
    flags = []
    if not uses.keys() & {"object", "caption"}:
        flags = _flag_columns(sample, [at for at in spare if at not in row_ids])
        if len(flags) < 2:
            return None
    if "image" not in uses and settings.image_column != NONE:
        if (image := _unnamed_ids(sample, uses, row_ids, flags)) is None:
            return None
        uses["image"] = image
    headings.require_no_rivals(header, names, uses, settings, sample.name)
    if [keys[at] for at in uses.get("image", [])] == ["sku"]:  # which a shop may leave blank
        uses["spare id"] = [at for at in spare if keys[at] == "id"]
    subsets = [at for at in spare if _names_subsets(sample, keys[at], at, uses)][:1]
    if subsets and not settings.same_images:
        uses["subset" if _restarts_ids(sample, subsets[0], uses) else "checked subset"] = subsets
    uses["display name"] = [at for at in spare if keys[at] == "textlabel"]
    uses["object"] = flags or uses.get("object", [])
    layout = TableLayout(
        header, {use: positions for use, positions in uses.items() if positions}, {}
    )
    for use in ("object", "attribute"):
        for at in uses.get(use, []):
            is_flag = at in flags or _is_flag_column(sample, at, len(uses[use]))
            layout.readings[at] = reading_of(sample, layout, settings, at, is_flag)
    return with_confidence(sample, layout, settings) if "confidence" in uses else layout


def _plain_classes(sample: Sample, keys: list[str]) -> list[int]:
    """The flags of a table that is plainly one-hot, where a class may be called `tag` or `file`."""
    others = [*range(1, len(keys))]
    if len(keys) > _MANY_CLASSES:
        classes = _flag_columns(sample, others)
        return classes if len(classes) >= max(_MANY_CLASSES, 0.8 * len(keys)) else []
    known = set().union(*(rank for ranks in headings.RANKS.values() for rank in ranks))
    if sum(keys[at] not in known for at in others) < 2:
        return []
    are_flags = all(_all_match(r"0|-?1", sample.distinct(at)) for at in others)
    classes = _flag_columns(sample, others) if are_flags else []
    has_ids = pa.types.is_string(sample.cells(0).type)
    return classes if classes == others and has_ids and not sample.repeats(0) else []


def _is_named_beside(sample: Sample, keys: list[str], at: int) -> bool:
    """Whether the column holds class ids, and another their names."""
    names = _NAMES_OF_IDS | ({"name"} if keys[at] == "class" else set())  # as Ultralytics writes
    others = [other for other, key in enumerate(keys) if key in names and other != at]
    return (
        bool(others)
        and _all_match(r"\d+(\.0)?", sample.distinct(at))
        and any(sample.numbers(other) is None for other in others)
    )


def _names_subsets(sample: Sample, key: str, at: int, uses: Uses) -> bool:
    """Whether the column says train or test, beside image ids."""
    if key not in ("split", "subset", "set") or not uses.get("image"):
        return False
    subsets, ids = sample.cells(at), sample.cells(uses["image"][0])
    if subsets.type != pa.string() or ids.type != pa.string():
        return False
    return bool(names := sample.distinct(at)) and all(map(SUBSET.search, names))


def _restarts_ids(sample: Sample, at: int, uses: Uses) -> bool:
    subsets, ids = sample.cells(at), sample.cells(uses["image"][0])
    pairs = {pair for pair in zip(ids.to_pylist(), subsets.to_pylist(), strict=True) if all(pair)}
    return len(pairs) > len({image for image, _ in pairs})


def _fits(sample: Sample, key: str, use: str, at: int) -> bool:
    """Headings that often mean something else are taken only if their cells bear them out."""
    if key == "producttype":  # in Magento's export, how the product is sold
        return not _all_match(_RECORD_TYPE, sample.distinct(at))
    if use in ("attribute", "caption") and _all_match(r"0|-?1", sample.distinct(at)):
        return False
    if use == "object" and key == "name":
        return not _all_match(_IMAGE_FILE, sample.distinct(at))
    if key.startswith("colo"):  # a drawing tool's, for its boxes
        return not _all_match(r"#[\da-f]{3,8}", sample.distinct(at))
    if use == "presence":
        return (said := sample.numbers(at)) is not None and bool((said <= 1).all())
    if use == "confidence" and key != "confidence":
        try:
            values = scores_in(sample, at, Reading(tuple(";|,"), is_bracketed=True))[0]
        except (ValueError, VicoError):
            return False
        most = values.max(initial=0)
        are_signs = bool(np.isin(values, (-1, 1)).all())
        return are_signs or (values.min(initial=0) >= 0 and (most <= 1 or 10 < most <= 100))
    if use == "image" and sample.is_typed:  # `image` may hold pixels, or objects that became blanks
        return pa.types.is_string(sample.cells(at).type) and bool(sample.distinct(at))
    return True


def _all_match(pattern: str, cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(pattern, cell.strip().lower()) for cell in cells)


def _unnamed_ids(
    sample: Sample, uses: Uses, row_ids: list[int], flags: list[int]
) -> list[int] | None:
    """Where no heading plainly names the image: its column, [] if each row is one, else None."""
    header, objects = sample.header, uses.get("object", [])
    plural = [
        at for at in objects if headings.is_plural(header[at]) or key_of(header[at]) == "tag1"
    ]
    has_lists = any(
        pa.types.is_list((cells := sample.cells(at)).type)
        or are_printed(cells, Reading()).any()
        or (at in plural and holds(cells, *separators.MARKS, " "))
        for at in objects
    )
    is_row_whole = bool(has_lists or flags or "caption" in uses or sample.has_row_per_image)
    unread = [at for at in headings.unread_columns(header, uses) if at not in flags]
    for at in row_ids:
        key = key_of(header[at])
        is_named_index = at in sample.index and key not in headings.ROW_IDS
        if is_row_whole and key != "id" and not is_named_index and sample.numbers(at) is not None:
            return []  # row numbers, which start again in each file
        if is_row_whole or is_named_index or sample.repeats(at) or (plural and unread == [at]):
            return [at]
    for at in unread:  # A heading that is itself a file's name is no heading.
        is_data = _all_match(_IMAGE_FILE, [header[at]])
        if not is_data and _all_match(_IMAGE_FILE, sample.distinct(at)):
            return [at]
    if unread and not (is_row_whole and sample.is_typed):  # one of those may hold the ids
        return None
    return [] if is_row_whole or plural else None


def _flag_columns(sample: Sample, spare: list[int]) -> list[int]:
    """Those of a one-hot table: yes or no, mostly-zero counts, or all of them probabilities."""
    cells = {
        at: sample.cells(at) for at in spare if not _NO_CLASS.fullmatch(sample.header[at].strip())
    }
    values = {at: sample.numbers(at) for at in cells if pa.types.is_string(cells[at].type)}
    numeric = {at: found for at, found in values.items() if found is not None}
    if not any(map(len, numeric.values())):
        return []
    are_probabilities = all(((found >= 0) & (found <= 1)).all() for found in numeric.values())

    def holds_flags(at: int) -> bool:
        if at not in numeric or np.isinf(numeric[at]).any():  # Reading it names the stray cell.
            is_flag = pc.match_substring_regex(cells[at], r"^\s*(0|-?1)(\.0)?\s*$")
            return bool(2 * is_flag.true_count >= len(is_flag))
        if are_probabilities or np.isin(numeric[at], (-1, 0, 1)).all():
            return True
        return not (numeric[at] % 1).any() and bool(np.mean(numbers_in(cells[at]) == 0) > 0.5)

    flags = list(filter(holds_flags, values))
    # Blank columns may be rare classes, but among columns of text they are no sign of flags.
    filled = sum(bool(sample.distinct(at)) for at in flags)
    return flags if filled > 1 or len(flags) == len(cells) else []


def _is_flag_column(sample: Sample, at: int, columns_of_use: int) -> bool:
    if pa.types.is_list(sample.cells(at).type) or (values := sample.numbers(at)) is None:
        return False
    is_series = columns_of_use > 1 and key_of(sample.header[at]).endswith("1")
    may_be_label = is_series or not headings.is_known(sample.header[at])
    return may_be_label and bool(len(values)) and bool(np.isin(values, (-1, 0, 1)).all())
