"""A shop's catalogue, in the shapes in which such sheets are kept."""

import io

import pytest
import xlsxwriter

from spark_jobs.summary import summary
from tests.spark_jobs.naive import naive_counts, stored_counts
from vico import VicoError

PRODUCTS = [
    [(["shoes"], ["red", "suede"]), (["slim fit"], ["red", "suede"]), (["sale"], ["red", "suede"])],
    [(["bags"], ["navy"]), (["sale"], ["navy"])],
]
HEADER = ["SKU", "Name", "Category", "Tags", "Colour", "Material", "Price"]
ROWS = [
    [4006381333931, "Aria", "Shoes", "Slim Fit, SALE", "Red", "Suede", 9.5],
    [4006381333932, "Nova", "Bags", "sale", "Navy", "", 20],
]
CATALOGUE = "".join(";".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])


def workbook(prepare=lambda book: None, **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        prepare(book)
    return buffer.getvalue()


SHAPES = {
    "catalogue.csv": CATALOGUE,
    "wide.csv": "id,Tag 1,Tag 2,Tag 3,color1,color2\n"
    "1,shoes,slim fit,sale,red,suede\n2,bags,,sale,navy",
    "mixed.tsv": "Handle\tKeywords\tColours\na\tshoes|slim fit,sale\tred|suede\nb\tbags|sale\tnavy",
    "lines.csv": 'photo,tags,color\na,"shoes\nslim fit\r\nsale","red,suede"\nb,"bags\nsale",navy',
    "catalogue.xlsx": workbook(Products=[["Spring"], [], HEADER, *ROWS]),
    "sheets.xlsx": workbook(
        lambda book: book.get_worksheet_by_name("Old").hide(),
        Notes=[["Ask Sam"]],
        March=[HEADER, ROWS[0]],
        April=[HEADER[::-1], ROWS[1][::-1]],
        Old=[HEADER, [1, "Rex", "Hats"]],
    ),
    "merged.xlsx": workbook(
        lambda book: book.worksheets()[0].merge_range("A2:A3", "a"),
        Tags=[
            ["sku", "tag", "color"],
            ["", "shoes", "red,suede"],
            ["", "slim fit,sale", "red,suede"],
            ["b", "bags,sale", "navy"],
        ],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_counts(counted, write, name):
    counts = counted(write(name, SHAPES[name]), separator=(",", "|", r"\n"))
    assert stored_counts(counts) == naive_counts(PRODUCTS)


def test_the_summary_says_what_became_of_each_column(counted, write):
    said = summary(counted(write("a.csv", CATALOGUE), separator=",").manifest)
    assert "'SKU' as image ids; 'Category', 'Tags' as objects; 'Colour', 'Material' as attr" in said
    assert "Not read: 'Name', 'Price'." in said
    assert "No image has two objects" not in said
    assert "Split 'Tags' at ','." in said
    slashed = counted(write("b.csv", "sku,tags\n1,red/shoes\n"))
    assert "No image has two objects" in summary(slashed.manifest)


def test_a_look_up_sheet_is_passed_over_and_recorded(counted, write):
    path = write("a.xlsx", workbook(Products=[HEADER, *ROWS], Key=[["id", "name"], [1, "car"]]))
    counts = counted(path, separator=",")
    assert stored_counts(counts) == naive_counts(PRODUCTS)
    assert counts.manifest.statistics["dropped"] == {
        "sheets that lack the columns": {"count": 1, "examples": {f"Key in {path}": 1}}
    }


def test_flags_replace_the_columns_of_their_use(counted, write):
    counts = counted(
        write("a.csv", CATALOGUE), object_column=("name", "Colour"), attribute_column="none"
    )
    assert stored_counts(counts) == naive_counts(
        [[(["aria", "red"], [])], [(["nova", "navy"], [])]]
    )


def test_a_product_in_two_batches_counts_once(counted, write, tmp_path):
    write("in/march.csv", CATALOGUE)
    write("in/april.xlsx", workbook(Products=[HEADER, ROWS[1]]))
    write("in/~$april.xlsx", "Excel's lock")
    assert stored_counts(counted(tmp_path / "in", separator=",")) == naive_counts(PRODUCTS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "image,name,category\n1,dog,animal\n", "'name' and 'category' could each be"),
        ("a.csv", "image,label,class_name\n1,pet,dog\n", "Choose with --object-column"),
        ("a.csv", "sku,product_id,tags\n1,2,dog\n", "Choose with --image-column"),
        ("a.csv", "id,shot,tags\n1,a,dog\n", "no header.*--image-column"),
        ("a.csv", "sku,tags\n1,décor\n".encode("cp1252"), "CSV UTF-8"),
        ("a.xlsx", workbook(A=[["sku", "tags"], [12345678901234567, "dog"]]), "was rounded"),
        ("a.xlsx", workbook(A=[["what", "how"]]), "no header.*it starts 'what,how'"),
        ("a.xlsx", workbook(A=[]), "is empty"),
        ("a.xlsx", SHAPES["catalogue.xlsx"][:-40], "cannot be read as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_doubtful_sheet_is_refused_with_the_remedy(counted, write, name, content, message):
    with pytest.raises(VicoError, match=message):
        counted(write(name, content), separator=",")
