"""What each column of a label table is for, judged by its heading unless a flag says.

Each use takes the columns of the first of its ranks that has any. A flag settles its own use alone.
"""

import re
from collections.abc import Callable, Sequence
from itertools import product

from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError
from vico.io.tables import columns_called, plain_heading

Uses = dict[str, list[int]]  # positions of the columns, by use

ADVICE = "Name its columns with --image-column and --object-column."


def _headings(names: str) -> set[str]:
    return set(map(plain_heading, names.split()))


# A heading that ends in any number is looked up as if it ended in 1.
_HANDLES = _headings("handle url_handle")  # Shopify gives a product's variants their own SKUs
_PRODUCTS = _HANDLES | _headings("sku product_id item_id asin")
_PICTURES = _headings("image_file image_path image_url file_path photo photo_id")
_NAMES = _headings("name names")
_LABELS = _headings("objects label labels label_name class class_name object_name")
_TAG_LISTS = _headings("tags product_tags keywords tag1 keyword1")
_TAGS_AND_CATEGORIES = _TAG_LISTS | _headings(
    "tag keyword category category1 categories subcategory product_category product_type"
)
CLASS_NAMES = _headings("class_names label_names category_name category_names label_text")
# Such as `det_conf` or `Score (%)`, but not `aesthetic_score`, which is about the picture.
_WHOSE = "det detection detector pred predicted prediction model label tag class cls object box max"
_SURENESS = "confidence conf score prob probability certainty likelihood"
_UNITS = "s level score value pct percent % (%)"
_SCORES = product(["", *_WHOSE.split()], _SURENESS.split(), ["", *_UNITS.split()])
_PREDICTIONS = _headings("pred prediction predicted pred_label predicted_label predicted_class")
RANKS = {
    "image": [
        _headings("image_id"),
        _headings("image img_id img image_name file_name fname file path"),
        _PRODUCTS | _PICTURES,
    ],
    "object": [
        _headings("object"),
        _LABELS | _TAGS_AND_CATEGORIES | _NAMES,
        _headings("classes label1") | CLASS_NAMES,
        _headings("category_id category_ids class_id class_ids label_id label_ids"),
    ],
    "attribute": [
        _headings(
            "attribute attributes attribute1 color colors color1 colour colours colour1 "
            "material materials material1 fabric pattern texture finish"
        )
    ],
    "region": [_headings("region_id"), _headings("region object_id")],
    "confidence": [
        _headings("confidence"),
        _headings("confidences confidence_score conf score scores prob probability"),
        set(map("".join, _SCORES)),
    ],
    "presence": [
        _headings("estimated_yes_no yes_no present is_present presence"),
        _headings("yes_or_no label_present is_positive exists answer"),
    ],
    "caption": [
        _headings("caption captions caption1 alt_text"),
        _headings("alt text sentence sentences"),
    ],
}
# These may as well number the rows, so the cells decide.
ROW_IDS = {"", *_headings("id index unnamed:1 __index_level_1__ url")}
_READ_TOGETHER = _TAGS_AND_CATEGORIES | RANKS["attribute"][0] | {"label1", "caption1"}


def key_of(heading: str) -> str:
    return re.sub(r"#?\d+$", "1", plain_heading(heading))


def is_known(heading: str) -> bool:
    """Whether it says what kind of thing its cells are, as `class` does and `smiling` does not."""
    plain = plain_heading(heading)
    kinds = (*RANKS["object"], *RANKS["attribute"])
    return not plain.endswith("1") and (
        plain.endswith("id") or any(plain in kind for kind in kinds)
    )


def is_plural(heading: str) -> bool:
    return bool(re.search(r"[^su]s$|\(s\)$|list$", plain_heading(heading)))


def named_columns(settings: ReadingSettings) -> dict[str, Sequence[str]]:
    """The headings that flags give, for each use that has any."""
    named = {
        "image": [settings.image_column] if settings.image_column else [],
        "object": settings.object_column,
        "attribute": settings.attribute_column,
        "region": [settings.region_column] if settings.region_column else [],
        "confidence": [settings.confidence_column] if settings.confidence_column else [],
        "caption": settings.caption_column,
    }
    return {use: names for use, names in named.items() if names}


def column_uses(
    header: Sequence[str],
    settings: ReadingSettings,
    fits: Callable[[str, int], bool] = lambda use, at: True,
    headings: Sequence[str] | None = None,
) -> Uses | None:
    """None if a column that a flag names is missing. `fits` says whether cells suit a use.

    `headings` are judged in place of the header, where that holds the paths of nested columns.
    """
    named: Uses = {}
    for use, names in named_columns(settings).items():
        matches = [columns_called(header, [name]) for name in names if name != NONE]
        if not all(matches):
            return None
        named[use] = sorted(set().union(*matches))
    keys = [key_of(heading) for heading in headings or header]
    free = unread_columns(header, named)

    def ranked(use: str, ranks: list[set[str]], ignored: set[str]) -> list[int]:
        if use in named:
            return named[use]
        found = (
            [at for at in free if keys[at] in rank - ignored and fits(use, at)] for rank in ranks
        )
        return next(filter(None, found), [])

    is_priced = any(key.endswith("price") for key in keys)
    first, *others = RANKS["image"]
    products = [_HANDLES, _PRODUCTS] if is_priced else []
    image = ranked("image", [first, *products, *others], set())
    ignored = {"finish"} if "start" in keys else set()
    if is_priced or any(keys[at] in _PRODUCTS for at in image):  # in a catalogue, it is a market
        ignored.add("region")
    if "region" in ignored or any(keys[at] in _TAG_LISTS for at in free):  # then it is a title
        ignored |= _NAMES
    if any(keys[at] in _PREDICTIONS for at in free):  # then those score it, not the labels
        ignored |= RANKS["confidence"][-1]
    uses = {use: ranked(use, ranks, ignored) for use, ranks in RANKS.items()} | {"image": image}
    if uses["object"] and "caption" not in named:
        uses["caption"] = []
    if not uses["object"]:  # Then a `score` rates a picture or its caption, or is a class.
        uses |= {"confidence": ranked("confidence", RANKS["confidence"][:1], set()), "presence": []}
    return {use: positions for use, positions in uses.items() if positions}


def require_no_rivals(
    header: Sequence[str], headings: Sequence[str], uses: Uses, settings: ReadingSettings, name: str
) -> None:
    for use, rivals in uses.items():
        are_named = use in named_columns(settings) and use in ("object", "attribute", "caption")
        go_together = all(key_of(headings[at]) in _READ_TOGETHER for at in rivals)
        if len(rivals) > 1 and not (are_named or go_together):
            listed = " and ".join(repr(header[at].strip()) for at in rivals)
            are_alike = len({plain_heading(header[at]) for at in rivals}) < len(rivals)
            can_choose = use != "presence" and not are_alike
            remedy = f"Choose with --{use}-column." if can_choose else "Rename one."
            raise VicoError(
                f"{name}: the columns {listed} could each be the {use} column. {remedy}"
            )


def unread_columns(header: Sequence[str], uses: Uses) -> list[int]:
    read = set().union(*uses.values())
    return [at for at, cell in enumerate(header) if at not in read and cell.strip()]
