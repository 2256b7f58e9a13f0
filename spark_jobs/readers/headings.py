"""What each column of a label table is for, judged by its heading unless a flag says."""

from collections.abc import Sequence

from spark_jobs.settings import NONE, CountSettings
from vico.errors import VicoError
from vico.tables import plain_heading

Uses = dict[str, list[int]]  # positions of the columns, by use

USES = ("image", "object", "attribute", "region", "confidence")
ADVICE = "Name its columns with --image-column and --object-column."

_IMAGE = {"image", "imgid", "img", "imagename", "filename", "file", "path"}
_PRODUCT = {"sku", "productid", "itemid", "handle", "asin"}
_PICTURE = {"imagefile", "imagepath", "imageurl", "filepath", "photo", "photoid"}
_TAGS = {"tag", "tags", "producttags", "keyword", "keywords"}
_LABELS = {"objects", "labelname", "label", "labels", "class", "classname", "objectname", *_TAGS}
_CATEGORIES = {"category", "categories", "subcategory", "productcategory", "producttype"}
_NAMES = {"name", "names"}
_ATTRIBUTES = {"attribute", "attributes", "color", "colors", "colour", "colours", "material",
               "materials", "fabric", "pattern", "texture", "finish"}  # fmt: skip


def named_columns(settings: CountSettings) -> dict[str, Sequence[str]]:
    """The headings that flags give, for each use that has any."""
    named = {
        "image": [settings.image_column] if settings.image_column else [],
        "object": settings.object_column,
        "attribute": settings.attribute_column,
        "region": [settings.region_column] if settings.region_column else [],
    }
    return {use: names for use, names in named.items() if names}


def column_uses(header: Sequence[str], settings: CountSettings, file_name: str) -> Uses | None:
    """None unless this is a header: with an image, an object, and each column that is named."""
    headings = [plain_heading(cell) for cell in header]
    uses: Uses = {}
    for use, names in named_columns(settings).items():
        wanted = {plain_heading(name) for name in names if name != NONE}
        if not wanted <= set(headings):
            return None
        uses[use] = [at for at, heading in enumerate(headings) if heading in wanted]
    free = {at: text for at, text in enumerate(headings) if all(at not in u for u in uses.values())}
    stems = {at: heading.rstrip("0123456789#") for at, heading in free.items()}  # tag1, tag2

    def first_of(among: dict[int, str], *choices: set[str]) -> list[int]:
        matches = ([at for at in among if among[at] in choice] for choice in choices)
        return next(filter(None, matches), [])

    uses.setdefault("image", first_of(free, {"imageid"}, _IMAGE, _PRODUCT, _PICTURE))
    uses.setdefault("attribute", first_of(stems, _ATTRIBUTES))
    uses.setdefault("region", first_of(free, {"regionid"}, {"region", "objectid"}))
    uses["confidence"] = first_of(free, {"confidence"})
    rivals = {use: uses[use] for use in ("image", "region", "confidence")}
    if "object" not in uses:
        labels = first_of(free, {"object"}) or first_of(stems, {"object", *_LABELS})
        is_plain = any(free[at] == "object" for at in labels)
        categories = [] if is_plain else first_of(stems, _CATEGORIES)
        # Beside tags or a product's id, a name is a title. Elsewhere it may be the label.
        is_catalogue = {headings[at] for at in uses["image"]} & _PRODUCT or first_of(stems, _TAGS)
        is_title = is_plain or (is_catalogue and (labels or categories))
        names_at = [] if is_title else first_of(free, _NAMES)
        uses["object"] = sorted(labels + categories + names_at)
        if len({stems[at] for at in labels}) > 1 or (names_at and len(uses["object"]) > 1):
            rivals["object"] = uses["object"]
    unread = unread_columns(header, uses)
    if not uses["image"] and [headings[at] for at in unread] == ["id"]:
        uses["image"] = unread  # beside any other column, it may only number the rows
    if not (uses["image"] and uses["object"]):
        return None
    for use, found in rivals.items():
        if len(found) > 1:
            listed = " and ".join(repr(header[at]) for at in found)
            remedy = "Rename one." if use == "confidence" else f"Choose with --{use}-column."
            raise VicoError(
                f"{file_name}: the columns {listed} could each be the {use} column. {remedy}"
            )
    return {use: uses[use] for use in USES if uses[use]}


def unread_columns(header: Sequence[str], uses: Uses) -> list[int]:
    read = set().union(*uses.values())
    return [at for at, cell in enumerate(header) if at not in read and cell.strip()]
