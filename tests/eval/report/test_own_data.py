"""The report of a real run on a user's table."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import vico

SCENES = [
    ["giraffe", "zebra", "tree", "grass", "acacia", "mouse", "dog"],
    ["traffic", "light", "car", "road", "bus", "dogsled", "sign"],
    ["gift guide", "sale", "shoes", "townscape, distant", "<b>scarf</b>", "hat", "coat"],
    ["stove", "sink", "faucet", "oven", "kettle", "pan", "fridge"],
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    lines = ["image\tlabel\tnotes", *(f"{image}\tspam\t" for image in range(3))]
    for image in range(600):
        for label in random.choice(SCENES[image % 4], 4, replace=False):
            alias = "hotplate" if label == "stove" and random.random() < 0.4 else label
            lines.append(f"{image}\t{alias}\tx")
    (folder / "photos.tsv").write_text("\n".join(lines))
    options = {"no_wordnet": True, "exclude": "spam", "separator": "none", "dim": 8, "steps": 30}
    return folder, vico.run(folder / "photos.tsv", out=folder, **options)


@pytest.fixture
def page(run, open_report):
    return open_report(run[0])


def test_it_says_what_was_read_and_dropped(page):
    expect(page.locator("#summary h2")).to_have_text("photos.tsv")
    facts = page.locator(".facts")
    for text in (
        "600 images from photos.tsv",
        "“image” (image)",
        "notes",
        "3 (most often “spam”)",
    ):
        expect(facts).to_contain_text(text)
    expect(page.locator("#scores")).not_to_contain_text(re.compile("Table 6|vico fetch"))


def test_it_leads_with_the_score_of_suggestions(run, page):
    row = run[1].results.rows[0]
    recall = row.scores["model"].value
    assert (row.task, list(row.references)) == ("suggestions", ["plain counts", "most popular"])
    assert [one.value for one in row.differences] == pytest.approx(
        [recall - one for one in row.references.values()]
    )
    assert 0 < row.differences[1].margin < row.differences[1].value
    expect(page.locator(".verdict .bars b")).to_have_text(
        [f"{one:.0%}" for one in (recall, *row.references.values())]
    )
    expect(page.locator("#comparison td").first).to_contain_text("over plain counts")
    expect(page.locator("#duplicates tbody th").first).to_have_text("hotplate → stove")


def test_typed_labels_get_the_librarys_suggestions(run, page):
    page.locator("#given button").click()  # the example
    for typed in "Hats, coat", "townscape, distant", "sael":
        page.fill("#label", typed)
        page.keyboard.press("Enter")
    given = ["hat", "coat", "townscape, distant", "sale"]
    expect(page.locator("#given button")).to_have_text(
        [f"{label} \N{MULTIPLICATION SIGN}" for label in given]
    )
    expected = run[1].model.explain_suggestions(given, topn=3)
    lines = [" ".join(line.split()) for line in page.locator("#suggested li").all_inner_texts()]
    for line, (label, score, because) in zip(lines, expected, strict=False):
        words, _, shown = line.rpartition(" ")
        assert (words, float(shown)) == (f"{label} from {because}", pytest.approx(score, abs=0.01))
    page.locator("#given button").first.click()
    expect(page.locator("#suggested")).to_contain_text("hat")


def test_search_forgives_as_the_command_line_does(page):
    match, alike = page.locator("#search-match"), page.locator("#alike button")
    for typed, meant in {
        "Zebras": "zebra",
        "dogs": "dog",
        "shoe": "shoes",
        "mice": "mouse",
        "hot-plate": "hotplate",
    }.items():
        page.fill("#word", typed)
        expect(match).to_have_text(f"Showing “{meant}” for “{typed}”.")
        expect(alike).to_have_count(0)
    page.fill("#word", "traffic light")
    expect(match).to_contain_text("the mean of traffic and light")
    assert page.locator("#neighbours .lists button").first.inner_text() in SCENES[1][2:]
    for typed, offered in {"guide": "gift guide", "zebar": "zebra", "girafe": "giraffe"}.items():
        page.fill("#word", typed)
        expect(alike).to_have_text([offered])
    page.keyboard.press("Enter")
    expect(page.locator("#word")).to_have_value("giraffe")

    page.keyboard.press("Tab")
    first = page.locator("#neighbours .lists button").first
    expect(first).to_be_focused()
    word = first.inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("#word:focus")).to_have_value(word)


def test_images_that_are_all_alike_get_a_warning_and_no_map(tmp_path):
    vico.run([SCENES[0]] * 30, out=tmp_path, no_wordnet=True, steps=5)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert vico.load(tmp_path / "model").why_no_neighbors[:30] in report
    assert 'id="maps"' not in report and "Good:" not in report


def test_the_map_names_its_groups_and_marks_a_searched_word(page):
    names = page.locator("#maps .legend li").all_inner_texts()
    assert len(names) > 1 and all(set(name.split(" · ")) & set().union(*SCENES) for name in names)
    expect(page.locator("#maps text.group")).not_to_have_count(0)
    page.get_by_label("Zoom in").click(click_count=3)
    for typed, marked in {
        "zebras": "zebra",
        "ketle": "kettle",
        "<b>scarf</b>": "<b>scarf</b>",
    }.items():
        page.fill("#map-word", typed)
        expect(page.locator("#maps text.marked")).to_have_text(marked)
        expect(page.locator("#maps .ring")).to_be_visible()
    page.fill("#word", "traffic light")
    expect(page.locator("#map-match")).to_contain_text("The ring is on the nearest")
