"""Lists, confidences and flags, as tools write them into a table's cells."""

import csv
import io
import shlex

import pytest

from spark_jobs.merge import merge_counts
from spark_jobs.summary import summary
from tests.spark_jobs.naive import naive_counts, stored_counts
from vico import VicoError
from vico.io.tables import delimited

SCENES = [["cup", "fork"], ["cup", "floor lamp"], ["sofa"]]


def counts_of(scenes):
    return naive_counts([[(scene, [])] for scene in scenes])


def column(heading, *cells):
    text = io.StringIO()
    csv.writer(text).writerows([["image", heading], *enumerate(cells)])
    return text.getvalue()


TABLES = {
    "commas": column("tags", "cup, fork", "cup,floor lamp", "sofa,"),
    "singular": column("label", "cup, fork", "floor lamp, cup", "sofa"),
    "bars": column("label", "cup|fork", "cup | floor lamp", "sofa"),
    "lines": column("tags", "cup\nfork", "cup\r\nfloor lamp", "sofa"),
    "full width": column("tags", "cup\uff0cfork", "cup\u3001floor lamp", "sofa"),
    "spaces": column("tags", "cup fork", "cup floor_lamp", "sofa"),
    "JSON": column("label", '["c\\u0075p", "fork", null]', '["cup","floor lamp"]', "sofa", "[]"),
    "Python": column("label", "('cup', \"fork\")", "{'cup', 'floor lamp'}", "['sofa', None, nan]"),
    "NumPy": column("label", "['cup' None 'fork']", "['cup'\n 'floor lamp']", "[np.str_('sofa')]"),
    "repr": column(
        "label", "array(['cup', 'fork'], dtype='<U4')", "[u'cup', u'floor lamp']", "('sofa',)"
    ),
    "Postgres": column("label", "{cup,fork,NULL}", '{cup,"floor lamp"}', "{sofa}", "{}"),
    "Spark": column("label", "[cup, fork]", "[cup, floor lamp]", "[sofa]"),
    "records": column(
        "label",
        '{"choices": ["cup", "fork"]}',
        "[{'name': 'cup', 'score': 0.9}, {'name': 'floor lamp'}, {'name': 'x', 'score': 0.1}]",
        '{"sofa": true, "cat": false}',
    ),
    "direction marks": column("tags", "\u200ecup,fork", "\u202bcup\u202c,floor lamp", "sofa"),
    "confidence": "image;label;confidence\n1;cup;1.000000e+00\n1;fork;0,5\n1;cat;0.00E+00\n"
    "2;cup;\n2;floor lamp;91%\n2;cat;0.07\n3;sofa;TRUE\n3;cat;no\n3;cow;-1",
    "percent": "image,label,score\n1,cup,99.1\n1,fork,50\n1,cat,7\n2,cup,80\n2,floor lamp,80\n"
    "3,sofa,80",
    "stars are no confidence": "image,tags,score\n1,cup;fork,0\n2,cup;floor lamp,5\n3,sofa,3",
    "lists of scores": "image,labels,scores\n1,cup;cat;fork,.9;.1;.8\n"
    '2,cup;floor lamp,"[1, 0.6]"\n3,sofa,1',
    "Open Images' points": "ImageId,Label,EstimatedYesNo,TextLabel\n1,/m/1,yes,Cup\n1,,yes,fork\n"
    "1,/m/2,no,cat\n2,/m/1,yes,Cup\n2,/m/3,unsure,cow\n2,/m/4,yes,floor lamp\n3,/m/5,yes,sofa",
    "one-hot": "filename, cup, fork, floor lamp, sofa, width, fold\n"
    "a, 1, 1, 0, 0, 640, 2\nb, 1, 0, 1, 0, 640, 0\nc, 0, 0, 0, 1, 640, 1",
    "signs": "image_id,Cup,Fork,Floor_Lamp,Sofa\na,1,1,-1,-1\nb,1,-1,1,-1\nc,-1,-1,-1,1\n"
    "Total,1,-1,-1,-1",
    "ticks": "Scenes\n\nid,cup,fork,floor lamp,sofa,split\na,x,TRUE,,,val\n"
    "b,x,FALSE,1.0,,val\nc,,,,yes,val",
    "probabilities": "image,cup,fork,floor lamp,sofa\na,.9,.8,.1,0\nb,.7,.2,.6,0\nc,0,0,.3,1",
    "no ids": 'tags\n"cup,fork"\n"cup,floor lamp"\nsofa\n',
    "WooCommerce": "ID,SKU,Name,Regular price,Categories,Tags\n1,2,A,3,Cup,fork\n"
    '2,,B,3,,"cup, floor lamp"\n3,,C,3,Sofa,',
    "Magento": 'sku,product_type,categories\na,simple,"cup,fork"\nb,bundle,"cup,floor lamp"\n'
    "c,simple,sofa",
    "joined": '\ufeffimage,tags\n1,cup;fork\n\ufeff"Image","Tags"\n2,cup;floor lamp\n'
    "image,tags\n3,sofa",
}


@pytest.mark.parametrize("name", TABLES)
def test_no_flag_is_needed(counted, write, name):
    assert stored_counts(counted(write("a.csv", TABLES[name]))) == counts_of(SCENES)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (column("tags", r"Cups\, Mugs, sale", '"a, b", c'), ["a, b", "c", "cups, mugs", "sale"]),
        (column("category", r"Cups\, Mugs"), ["cups, mugs"]),
        (column("tags", "1,000 pieces, toy"), ["1,000 pieces", "toy"]),
        (column("tags", "a &amp; b, c"), ["a &amp; b", "c"]),
        (column("tags", "man, old; hill", "hill; sea, rough"), ["hill", "man, old", "sea, rough"]),
        (column("tags", "['a, b', \"it's\", 'c\\'d']"), ["a, b", "c'd", "it's"]),
        (column("tags", "#red #hat"), ["#hat", "#red"]),
        (column("tags", "hot dog", "stop sign"), ["hot dog", "stop sign"]),
        (column("label", "[unknown]", "cup", "fork"), ["[unknown]", "cup", "fork"]),
        (column("label", "0", "1"), ["0", "1"]),
        (column("labels", "[ 3 17]", "[4]"), ["17", "3", "4"]),
        (column("labels", "3 17", "4"), ["17", "3", "4"]),
        (column("labels", "3,170", "4"), ["170", "3", "4"]),
        (
            'image,object\n1,"man, old"\n1,man\n2,"cat, old"\n2,cat',
            ["cat", "cat, old", "man", "man, old"],
        ),
        ("image,object,color\n1,cup,#ff0000\n", ["cup"]),
    ],
)
def test_labels_are_parsed_not_cut(counted, write, content, words):
    assert counted(write("a.csv", content)).words == words


@pytest.mark.parametrize("classes", [["cup", "fabric", "text"], ["path", "label", *"abcdefgi"]])
def test_a_class_of_a_one_hot_table_may_be_called_like_a_column(counted, write, classes):
    rows = [["filename", *classes], ["a.jpg", *"1" * len(classes)], ["b.jpg", *"0" * len(classes)]]
    counts = counted(write("a.csv", "\n".join(map(",".join, rows))))
    assert stored_counts(counts) == counts_of([classes])


def test_stray_quotes_swallow_no_rows(counted, write):
    rows = ['"open', "door", 'pizza 12"', '"stop" sign', '"quoted"', '"a ""b"""', '"last']
    counts = counted(write("a.tsv", "image\tobject\n" + "".join(f"1\t{row}\n" for row in rows)))
    assert counts.words == sorted([*rows[:4], "quoted", 'a "b"', '"last'])


def test_an_absent_object_takes_its_attributes_along(counted, write):
    path = write(
        "a.csv", "image,object,attribute,confidence\n1,dog,red,.4\n1,dog,tan,.9\n1,cat,old,0"
    )
    assert stored_counts(counted(path)) == naive_counts([[(["dog"], ["tan"])]])
    assert stored_counts(counted(path, min_confidence=0)) == naive_counts(
        [[(["dog"], ["red", "tan"])]]
    )


def test_named_columns_of_flags_are_read_by_their_headings(counted, write):
    path = write("a.csv", "image,class,occluded,shiny\n1,cup,0,1\n2,fork,1,1\n")
    counts = counted(path, attribute_column=("occluded", "shiny"))
    assert stored_counts(counts) == naive_counts(
        [[(["cup"], ["shiny"])], [(["fork"], ["occluded", "shiny"])]]
    )
    assert "'occluded', 'shiny' as attributes, present or not" in summary(counts.manifest)


SENTENCES = ["A cup is beside a fork.", "A cup, and a lamp.", "The sofa is in view."]
NOUNS = [["cup", "fork"], ["cup", "lamp"], ["sofa", "view"]]
PAIRS = ["cup, fork", "lamp, sofa"]
LATE = [*["sofa"] * 40, "cup;fork"]


# A table, the flags given, the flags that its error advises, and what then is counted.
@pytest.mark.parametrize(
    ("content", "flags", "advice", "scenes"),
    [
        (column("label", *PAIRS), "", "--separator ','", [["cup", "fork"], ["lamp", "sofa"]]),
        (column("label", *PAIRS), "", "--separator none", [[pair] for pair in PAIRS]),
        (
            column("tags", "cup fork", "fork", "cup"),
            "",
            "--separator ' '",
            [["cup", "fork"], ["fork"], ["cup"]],
        ),
        (column("label", *LATE), "", "--separator ';'", [cell.split(";") for cell in LATE]),
        (column("tags", *LATE), "", "--separator none", [[cell] for cell in LATE]),
        (
            'sku,category,tags\n1,"a, b","c, d"\n2,"e, f",c',
            "",
            "--separator 'category=none'",
            [["a, b", "c", "d"], ["e, f", "c"]],
        ),
        (column("label", *SENTENCES), "", "--caption-column 'label'", NOUNS),
        (column("about", *SENTENCES), "--object-column about", "--caption-column 'about'", NOUNS),
        (column("label", *SENTENCES), "", "--separator none", [[s.lower()] for s in SENTENCES]),
        (
            column("kind", *[1] * 40, 2),
            "--object-column kind",
            "--separator none",
            [["1"]] * 40 + [["2"]],
        ),
        ("image,label,confidence\n1,cup,high", "", "--confidence-column none", [["cup"]]),
        ("image,label,confidence\n1,cup,3", "", "--confidence-column none", [["cup"]]),
        ("image,label,score,prob\n1,cup,1,0\n1,cat,0,1", "", "--confidence-column prob", [["cat"]]),
        ("image,label,class,colour\n1,7,cup,\n", "", "--object-column class", [["cup"]]),
        ("file,path,label\n1,a,cup\n1,b,cat", "", "--image-column path", [["cup"], ["cat"]]),
        ("image,label,region,object_id\n1,cup,1,1", "", "--region-column region", [["cup"]]),
        (
            'shot,what\n1,"cup,fork"',
            "",
            "--image-column shot --object-column what",
            [["cup", "fork"]],
        ),
        ("image,label\n1,crème".encode("cp1252"), "", "--encoding cp1252", [["crème"]]),
        ("image\tlabel\r\n1\t猫".encode("utf-16"), "", "--encoding utf-16", [["猫"]]),
    ],
)
def test_following_an_errors_advice_gives_the_right_counts(
    counted, write, monkeypatch, content, flags, advice, scenes
):
    def options(line):
        words = shlex.split(line)
        return {
            key[2:].replace("-", "_"): value
            for key, value in zip(words[::2], words[1::2], strict=True)
        }

    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 200)
    path = write("a.csv", content)
    with pytest.raises(VicoError) as refusal:
        counted(path, **options(flags))
    said = str(refusal.value)
    assert advice in said or all(flag in said for flag in advice.split()[::2] if "column" in flag)
    kept = {} if "in place of" in said else options(flags)
    assert stored_counts(counted(path, **kept, **options(advice))) == counts_of(scenes)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (column("tags", "['cup', 'fo"), {}, "is cut off"),
        (column("tags", "['a' 'b' ... 'z']"), {}, "shortened"),
        (column("tags", '{"type": "cup"}'), {}, "has no key"),
        (column("labels", "[0, 1, 1]", "[1, 0, 0]"), {}, "3 flags in each cell"),
        (column("tags", '["a", "b"] c'), {}, "has more after it"),
        ("image,a,b,c\n1,1,0,#REF!\n2,0,1,1", {}, "'c' holds flags, but also '#REF!'"),
        ("image,labels,scores\n1,a;b;c,.1;.9", {}, "one score for each label"),
        ("image,label\n1,cup\nlabel,image\ncat,2", {}, "second header"),
        ("ImageID,Title,License,Rotation\n1,Home,,0\n2,Sea,,90\n3,Sky,,0", {}, "has no header"),
        ("p0.jpg,1,2,cup\np0.jpg,3,4,fork", {}, "add a header"),
        (b"image,label\n1,\x81", {"encoding": "cp1252"}, "is not cp1252 text"),
        ("image,label\n1,cup", {"encoding": "rot13"}, "no text encoding"),
    ],
)
def test_what_cannot_be_counted_rightly_is_refused(counted, write, content, options, message):
    with pytest.raises(VicoError, match=message):
        counted(write("a.csv", content), **options)


@pytest.mark.parametrize("setting", ["aliases", "exclude", "min_confidence"])
def test_counts_that_were_screened_differently_do_not_merge(counted, write, tmp_path, setting):
    value = {"aliases": write("b.csv", "alias,label\na,b"), "exclude": "x", "min_confidence": 0}
    plain = counted(write("plain.csv", "image,label\n1,cup")).manifest.uri
    screened = counted(
        write("c.csv", "image,label\n2,cup"), **{setting: value[setting]}
    ).manifest.uri
    for uris in ([plain, screened], [screened, plain]):
        with pytest.raises(VicoError, match=f"different --{setting.replace('_', '-')}"):
            merge_counts(uris, tmp_path / "merged")


def test_real_exports_need_no_flags(counted, real_data):
    shop = counted(real_data / "labels/shopify-fashion-export.csv.gz")
    assert shop.manifest.statistics["sources"]["annotations"]["images"] > 990
    assert "gift guide" in shop.words
    assert not any("," in word for word in shop.words)
    tate = counted(real_data / "labels/tate-subjects.tsv.gz")
    assert "townscape, distant" in tate.words
    assert "Kept the commas in 'object'" in summary(tate.manifest)
