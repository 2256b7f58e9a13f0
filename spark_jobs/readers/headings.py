"""What each column of a label table is for, judged by its heading unless a flag says.

Where the basic headings give an image and an object column, nothing else is read. Only other
tables are tried with the wider headings.
"""

import re
from collections.abc import Sequence

from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError
from vico.io.tables import columns_called, plain_heading

Uses = dict[str, list[int]]  # positions of the columns, by use

ADVICE = "Name its columns with --image-column and --object-column."

_BASIC = {
    "image": ["image_id", "image", "img_id", "img", "image_name", "file_name", "file", "path"],
    "object": ["object", "objects", "label_name", "label", "labels", "tag", "tags", "class",
               "class_name", "category", "object_name", "name", "names"],
    "attribute": ["attribute", "attributes"],
    "region": ["region_id", "region", "object_id"],
    "confidence": ["confidence"],
}  # fmt: skip
_PRODUCT = {"sku", "productid", "itemid", "handle", "asin"}
_PICTURE = {"imagefile", "imagepath", "imageurl", "filepath", "photo", "photoid"}
# A heading that ends in any number is looked up as if it ended in 1.
_TAG_LISTS = {"tags", "producttags", "keywords", "tag1", "keyword1"}
_TAGS = {"tag", "keyword", *_TAG_LISTS}
_CATEGORIES = {"category", "categories", "subcategory", "productcategory", "producttype"}
_QUALITIES = {"color", "colors", "colour", "colours", "material", "materials", "fabric", "pattern",
              "texture", "finish", "attribute1", "color1", "colour1", "material1"}  # fmt: skip


def named_columns(settings: ReadingSettings) -> dict[str, Sequence[str]]:
    """The headings that flags give, for each use that has any."""
    named = {
        "image": [settings.image_column] if settings.image_column else [],
        "object": settings.object_column,
        "attribute": settings.attribute_column,
        "region": [settings.region_column] if settings.region_column else [],
    }
    return {use: names for use, names in named.items() if names}


def column_uses(header: Sequence[str], settings: ReadingSettings, file_name: str) -> Uses | None:
    """None unless this is a header: with an image, an object, and each column that is named."""
    named: Uses = {}
    for use, names in named_columns(settings).items():
        matches = [columns_called(header, [name]) for name in names if name != NONE]
        if not all(matches):
            return None
        named[use] = sorted(set().union(*matches))
    free = unread_columns(header, named)
    found = {use: columns_called(header, names) for use, names in _BASIC.items()}
    # Of several that fit, one that a flag has taken is no rival.
    uses = {use: [at for at in fit if at in free or not fit[1:]] for use, fit in found.items()}
    uses |= named
    together = {"object", "attribute"} & named.keys()
    if not (uses["image"] and (len(uses["object"]) == 1 or "object" in named)):
        uses, together = _wider_uses(header, uses, named, together)
    if not (uses["image"] and uses["object"]):
        return None
    for use, rivals in uses.items():
        if len(rivals) > 1 and use not in together:
            listed = " and ".join(repr(header[at]) for at in rivals)
            remedy = "Rename one." if use == "confidence" else f"Choose with --{use}-column."
            raise VicoError(
                f"{file_name}: the columns {listed} could each be the {use} column. {remedy}"
            )
    return {use: positions for use, positions in uses.items() if positions}


def unread_columns(header: Sequence[str], uses: Uses) -> list[int]:
    read = set().union(*uses.values())
    return [at for at, cell in enumerate(header) if at not in read and cell.strip()]


def _wider_uses(
    header: Sequence[str], basic: Uses, named: Uses, together: set[str]
) -> tuple[Uses, set[str]]:
    """The uses, and those of them whose columns are read together instead of being rivals."""
    headings = [re.sub(r"#?\d+$", "1", plain_heading(cell)) for cell in header]
    free = unread_columns(header, named)

    def among(choices: set[str]) -> list[int]:
        return [at for at in free if headings[at] in choices]

    tags, categories = among(_TAGS), among({*_CATEGORIES, "category1"})
    is_priced = "price" in headings and bool(tags or categories or "object" in named)
    products = among(_PRODUCT)
    image = basic["image"] or (products if products and is_priced else among(_PRODUCT | _PICTURE))
    is_catalogue = is_priced or any(headings[at] in _PRODUCT for at in image)
    # In a catalogue, a name is a title and a region is a market.
    ignored = {"name", "names", "region"} if is_catalogue else set()
    uses = {
        use: [at for at in positions if at in free and headings[at] not in ignored]
        for use, positions in (basic | {"image": image}).items()
    } | named

    if "object" not in named and "object" not in headings:
        uses["object"] = objects = sorted({*uses["object"], *tags, *categories})
        is_series = len(basic["object"]) < 2 and objects == tags
        if is_series or (is_catalogue and len(objects) == len(tags + categories)):
            together = together | {"object"}
    if "attribute" not in named and len(uses["attribute"]) < 2:
        qualities = among(_QUALITIES - {"finish"} if "start" in headings else _QUALITIES)
        uses["attribute"] = sorted(uses["attribute"] + qualities)
        together = together | {"attribute"}
    # Beside one label, an id makes a look-up table. Beside other columns, it may number the rows.
    unread = unread_columns(header, uses)
    has_lists = any(headings[at] in _TAG_LISTS for at in uses["object"])
    if not image and has_lists and [headings[at] for at in unread] == ["id"]:
        uses["image"] = unread
    return uses, together
