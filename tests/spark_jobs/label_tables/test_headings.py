import pyarrow as pa
import pytest

from spark_jobs.readers.label_tables.layout import Sample
from spark_jobs.readers.label_tables.recognition import find_layout
from spark_jobs.settings import CountSettings
from vico import VicoError


def read(header, **flags):
    """The image, object, attribute and region columns, or None if this is no header."""
    cells = header.split(",")
    sample = Sample("a.csv", cells, lambda at: pa.array(["a", "b"]))
    layout = find_layout(sample, CountSettings(**flags))
    return layout and " / ".join(
        " ".join(cells[at] for at in layout.uses[use])
        for use in ("image", "object", "attribute", "region", "caption")
        if use in layout.uses
    )


@pytest.mark.parametrize("image", ["image_id", "image", "photo", "sku"])
@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("tags,colour", "tags / colour"),
        ("Name,Category,Category_#,Tags,Finish", "Category Tags / Finish"),
        ("tag1,Tag #2,color,Material 2", "tag1 Tag #2 / color Material 2"),
        ("class,class_1,class_2", "class"),
        ("label,label_id", "label"),
        ("category_id,width", "category_id"),
        ("object,tags,attribute,attributes", "object / attribute attributes"),
        ("object,start,finish,colour", "object / colour"),
        ("label,caption", "label"),
        ("alt text", "alt text"),
    ],
)
def test_one_rule_whatever_the_image_column_is_called_or_a_flag_says(image, header, columns):
    assert read(f"{image},{header}") == f"{image} / {columns}"
    assert read(f"{image},{header}", image_column=image) == f"{image} / {columns}"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("image,sku,label,region", "image / label / region"),
        # A catalogue's name is a title, and its region a market.
        ("SKU,Name,Category,Region", "SKU / Category"),
        ("SKU,Image,Regular price,Tags", "SKU / Tags"),
        ("Handle,Product Category,Tags,Variant SKU,Image Src", "Handle / Product Category Tags"),
        ("id,tags", "id / tags"),
        # Look-up tables.
        ("id,name", None),
        ("id,label", None),
        ("id,tag", None),
        ("product_id,name", None),
        ("image_id,class_1,class_2", None),
    ],
)
def test_the_columns_that_are_read(header, columns):
    assert read(header) == columns


@pytest.mark.parametrize(
    ("header", "rivals", "use"),
    [
        ("image_id,label,category", "'label' and 'category'", "object"),
        ("image_id,label,keywords", "'label' and 'keywords'", "object"),
        ("image_id,name,category", "'name' and 'category'", "object"),
        ("sku,label,category", "'label' and 'category'", "object"),
        ("image_url,item_id,label", "'image_url' and 'item_id'", "image"),
        ("photo_id,product_id,label", "'photo_id' and 'product_id'", "image"),
    ],
)
def test_rivals_are_named_with_the_flag_that_settles_it(header, rivals, use):
    with pytest.raises(VicoError, match=f"{rivals} could each be .* --{use}-column"):
        read(header)


def test_a_flag_settles_its_own_use_alone():
    assert read("image,Tags,Colour", object_column="Tags") == "image / Tags / Colour"
    assert read("image,label,category", attribute_column="category") == "image / label / category"
    assert read("image,label,about", caption_column="about") == "image / label / about"
