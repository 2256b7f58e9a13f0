import pytest

from vico import VicoError
from vico.io.tables import read_columns

CLEAN = {"image": ["007", "2"], "label": ["null", "a, b"], "note": ["n/a", ""]}


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    required = {"image": ["image_id", "image"], "label": ["label", "tag", "name"]}
    (batch,) = read_columns(path, required, {"note": ["note"]}, **options)
    return batch


@pytest.mark.parametrize(
    "content",
    [
        'image,label,note\n007,null,n/a\n2,"a, b",\n',
        "\ufeffImage ID;LABEL;Note\r\n007;null;n/a\r\n;;\r\n\r\n2;a, b;\r\n",
        "Labels, as of May\t\t\n\nnote\tlabel\timage\nn/a\tnull\t007\n\ta, b\t2",
        'image, label, note\r007, null, n/a\r2, "a, b"\r',
        'image,label,note\n007,null,n/a,,\nimage,label,note\n2,"a, b",\n',
        'image,name,label,note\n007,x,null,n/a\n2,y,"a, b",\n',
    ],
)
def test_spreadsheet_forms_read_as_the_clean_table(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


def test_a_table_without_a_header(tmp_path):
    found = read(tmp_path, "title,row\n1,dog\n", is_data=lambda row: row[0].isdigit())
    assert found == {"image": ["1"], "label": ["dog"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no header with the columns 'image_id' and 'label'; it starts 'a,b'"),
        ("image,tag,name\n1,a,b\n", "'tag' and 'name' could each be the label column"),
        ("image,label\n1,dog\n2", "line 3: 1 cells"),
        ("image,label\n1,dog,cat\n", "line 2: 3 cells"),
        ('image,label\n1,dog\n2,"cat\n3,cow\n', "line 3: a quote is left open"),
        pytest.param("image,label\n1," + "x" * 140_000, "line 2: a cell is past", id="long cell"),
        ("image,label\n1,café\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(VicoError, match=message):
        read(tmp_path, content)
