import pytest

from spark_jobs.readers.headings import column_uses
from spark_jobs.settings import CountSettings
from vico import VicoError


def read(header, **flags):
    """The image, object, attribute and region columns, or None if this is no header."""
    cells = header.split(",")
    uses = column_uses(cells, CountSettings(**flags), "a.csv")
    return uses and " / ".join(" ".join(cells[at] for at in found) for found in uses.values())


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        # The basic headings suffice, so no other is read.
        ("image_id,name,keywords", "image_id / name"),
        ("image_id,class,class_1,class_2", "image_id / class"),
        ("image_id,label,label2", "image_id / label"),
        ("image_id,label,subcategory", "image_id / label"),
        ("image_id,category,keywords", "image_id / category"),
        ("image_id,category,category_#", "image_id / category"),
        ("image_id,object,attribute,attributes", "image_id / object / attribute"),
        ("image_id,object,start,finish,colour", "image_id / object"),
        ("image,sku,tags,colour,region", "image / tags / region"),
        # Catalogues.
        ("SKU,Tags,Colour,Region", "SKU / Tags / Colour"),
        ("SKU,Name,Category,Category_#,Tags,Finish", "SKU / Category Tags / Finish"),
        ("image,Name,Category,Colour,Price,Tags", "image / Category Tags / Colour"),
        ("SKU,Image URL,Price,Tags", "SKU / Tags"),
        ("Handle,Product Category,Tags,Variant SKU,Image Src", "Handle / Product Category Tags"),
        # Other tables with one reading.
        ("image,tag1,Tag #2,color", "image / tag1 Tag #2 / color"),
        ("photo,object,start,finish", "photo / object"),
        ("id,tags", "id / tags"),
        # Look-up tables and scores.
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
        ("image_id,category,tags", "'category' and 'tags'", "object"),
        ("image_id,name,tags", "'name' and 'tags'", "object"),
        ("image_id,tag,tags", "'tag' and 'tags'", "object"),
        ("sku,label,category", "'label' and 'category'", "object"),
        ("image_url,item_id,label", "'image_url' and 'item_id'", "image"),
        ("photo_id,product_id,label", "'photo_id' and 'product_id'", "image"),
    ],
)
def test_rivals_are_named_with_the_flag_that_settles_it(header, rivals, use):
    with pytest.raises(VicoError, match=f"{rivals} could each be .* --{use}-column"):
        read(header)


def test_flags_count_as_basic_headings():
    assert read("SKU,Tags,Colour", image_column="SKU") == "SKU / Tags"
    assert read("SKU,Tags,Colour", object_column="Tags") == "SKU / Tags / Colour"
    assert read("image,label,category", attribute_column="category") == "image / label / category"
