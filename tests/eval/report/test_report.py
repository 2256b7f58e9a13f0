import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import vico
from tests.tiny_images import write_backbone, write_cifar
from tests.tiny_scenes import settings_for, write_scenes
from vico.formats.counts_files import WORDS_FILE, CountsManifest
from vico.formats.manifest import Attempt
from vico_eval.evaluation import evaluate
from vico_eval.registry import EvalSettings
from vico_eval.report import search

NAME = "<img src=x onerror=alert(1)>"
STATISTICS = {
    "words": 40,
    "sources": {},
    "dropped": {},
    "notes": {},
    "types": {"context": {"words": 40, "entries": 360, "sum": 1234567, "files": []}},
}


@pytest.fixture(scope="module")
def report(world, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with Attempt(out / "counts", CountsManifest) as attempt:
        as_attribute = 9 * (world.category == 3)
        words = {"word": world.words, "as_object": [5] * 40, "as_attribute": as_attribute}
        pq.write_table(pa.table(words), attempt.file(WORDS_FILE))
        attempt.commit({}, [], STATISTICS)
    model = world.write_model("reported", counts=out / "counts")
    os.rename(model, out / NAME)
    settings = EvalSettings(labels=str(world.labels), with_text=world.text)
    return out, evaluate([str(out / NAME)], out, settings)


def test_the_table_follows_its_controls(report, open_report):
    page, row = open_report(report[0]), report[1].rows[0]
    cells = page.locator("#comparison tbody td")
    for baseline in ("GloVe", "random(8)"):
        page.select_option("#baseline", label=baseline)
        expected = f"{row.scores[NAME]} {row.difference(NAME, baseline)}"
        expect(cells.nth(1)).to_have_text(expected, use_inner_text=True)
    page.select_option("#baseline", label=NAME)
    expect(cells.first.locator("small:visible")).to_have_class("worse")

    expect(page.get_by_text("Clustering: ARI")).to_be_hidden()
    page.check("#all-metrics")
    expect(page.get_by_text("Clustering: ARI")).to_be_visible()
    expect(page.locator("#clustering .scatterlayer .trace")).to_have_count(6)
    expect(page.locator("#losses .scatterlayer .trace")).to_have_count(4)
    expect(page.locator("#counts")).to_contain_text("1,234,567")


def test_search_agrees_with_the_library(report, world, open_report):
    page, model = open_report(report[0]), vico.load(world.model)
    page.fill("#word", " CAFÉ")
    for space, card in zip(
        [None, *model.types], page.locator(".lists .card:not(#alike)").all(), strict=True
    ):
        words = card.locator("button").all_inner_texts()
        shown = list(map(float, card.locator("li span").all_inner_texts()))
        best = [cosine for _, cosine in model.most_similar("café", space=space)]
        assert shown == pytest.approx(best, abs=0.015)
        own = [model.similarity("café", word, space) for word in words]
        assert shown == pytest.approx(own, abs=0.015)

    page.fill("#word", "dog")
    expect(page.locator(".lists .card").last).to_contain_text("Absent")
    page.locator(".lists").get_by_role("button", name=world.words[0]).first.click()
    expect(page.locator("#word")).to_have_value(world.words[0])
    page.fill("#word", "do")
    expect(page.locator(".lists button")).to_have_text(["dog"])


def test_search_offers_a_common_label_no_rare_one(open_report, tmp_path):
    common = [[f"thing {n}", f"thing {n + 1}", "room"] for n in range(120)] * 3
    rare = [[f"thing {n}", f"oddity {n}"] for n in range(120)]
    model = vico.fit(common + rare, no_wordnet=True, dim=4, steps=20)
    vico.evaluate(model, tmp_path)
    page = open_report(tmp_path)
    for word, offers_rare in ("room", False), ("oddity 7", True):
        page.fill("#word", word)
        shown = page.locator(".lists .card").first.locator("button").all_inner_texts()
        assert any(one.startswith("oddity") for one in shown) == offers_rare


def test_maps_show_words_as_text_on_hover(report, world, open_report):
    page = open_report(report[0])
    expect(page.locator("#maps .point")).to_have_count(3 * 36)
    expect(page.locator("#maps .legend")).to_contain_text("<b>colour</b>")
    page.select_option("#colouring", "roles")
    expect(page.locator("#maps .legend li")).to_have_text(["attribute", "object"])
    first = page.locator("#maps .point").first
    expect(first).to_have_text(f"{world.words[0]} animal · object")
    first.click(force=True)
    expect(page.locator("#word")).to_have_value(world.words[0])


def test_it_opens_with_a_verdict_and_explains_each_heading(report, open_report):
    page = open_report(report[0])
    expect(page.locator("main > section").first).to_have_id("summary")
    expect(page.locator(".verdict.good h3")).to_have_text(f"Good: {NAME} beats GloVe.")
    expect(page.locator("#comparison thead")).to_contain_text("GloVe+random(8)")
    page.check("#all-metrics")
    lines = page.locator("th[scope=rowgroup] small").all_inner_texts()
    assert len(set(lines)) == len(lines) == 6
    assert all("? " in line for line in lines)  # the task's question, then how to read the metric


def test_after_back_the_page_matches_its_controls(report, open_report):
    page, row = open_report(report[0]), report[1].rows[0]
    page.select_option("#baseline", label="random(8)")
    page.check("#all-metrics")
    page.select_option("#colouring", "roles")
    page.fill("#word", "dog")
    page.click("nav a[href='#maps']")
    page.wait_for_function("() => location.hash && history.state")  # A link's event comes late.
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#baseline")).to_have_value("random(8)")
    difference = page.locator("#comparison tbody td").nth(1).locator("small:visible")
    expect(difference).to_have_text(str(row.difference(NAME, "random(8)")))
    expect(page.get_by_text("Clustering: ARI")).to_be_visible()
    expect(page.locator("#maps .legend li")).to_have_text(["attribute", "object"])
    expect(page.locator("#maps .marked").first).to_have_text("dog")


@pytest.mark.parametrize("width", [390, 1280])
def test_every_score_is_on_the_screen_under_its_headings(report, open_report, width):
    page = open_report(report[0], width)
    page.set_viewport_size({"width": width, "height": 400})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cells = page.locator("#comparison td:visible")
    edges = cells.evaluate_all("all => all.map(cell => cell.getBoundingClientRect().right)")
    assert len(edges) > 10 and max(edges) <= width

    if width == 390:  # Each cell names its vectors, and the task's heading stays in view.
        name = cells.nth(2).evaluate("cell => getComputedStyle(cell, '::before').content")
        assert name == f'"GloVe+{NAME}"'
        cell, heading = cells.nth(4), page.locator("th[scope=rowgroup]").first
    else:
        cell, heading = cells.last, page.locator("#comparison thead")
    cell.evaluate("cell => cell.scrollIntoView()")
    expect(heading).to_be_in_viewport(ratio=0.4)


def test_the_map_zooms_by_touch_and_keeps_its_view_when_recoloured(report, open_report):
    page = open_report(report[0], 390)
    chart = page.locator("#maps svg").first
    chart.scroll_into_view_if_needed()
    expect(chart.locator("text.group")).not_to_have_count(0)

    def view():
        return chart.locator(".point").evaluate_all("all => all.map(one => one.getAttribute('d'))")

    def named_share():
        return chart.locator("text:not(.group)").count() / len(view())

    whole, share_before = view(), named_share()
    box = chart.locator(".point").nth(5).bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, gap in ("touchStart", 3), ("touchMove", 10), ("touchMove", 24), ("touchEnd", 0):
        fingers = [{"x": box["x"] + side * gap, "y": box["y"], "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers * bool(gap)})
    expect(chart).to_have_class("zoomed")
    zoomed = view()
    assert len(zoomed) < len(whole) and named_share() > share_before

    page.select_option("#colouring", "roles")
    assert view() == zoomed
    page.get_by_label("Show all").first.click()
    assert view() == whole


def test_a_large_model_without_labels_or_counts(world, tmp_path, open_report, monkeypatch):
    monkeypatch.setattr(search, "MOST_NUMBERS", 8 * 20)
    evaluate([world.model], tmp_path)
    page = open_report(tmp_path)
    sections = ["Summary", "Scores", "Neighbours", "Map", "Training", "Counts"]
    expect(page.locator("nav a")).to_have_text(sections)
    expect(page.locator("#comparison thead th")).to_have_count(2)  # The control has no score.
    expect(page.locator("#maps .point")).to_have_count(40)
    expect(page.locator("#summary")).to_contain_text("what was read is unknown")
    expect(page.locator("#word")).to_have_value(world.words[-1])  # the most frequent
    page.locator(".chips button").nth(1).click()
    expect(page.locator("#word")).to_have_value(world.words[-2])
    expect(page.locator("#search-scope")).to_contain_text("20 most frequent of 40")


def test_a_small_model_opens_on_its_commonest_object(world, tmp_path, open_report):
    uses = {"as_object": [1, 0, 7, *[2] * 37], "as_attribute": [0, 99, *[0] * 38]}
    with Attempt(tmp_path / "counts", CountsManifest) as attempt:
        pq.write_table(pa.table({"word": world.words, **uses}), attempt.file(WORDS_FILE))
        attempt.commit({}, [], STATISTICS)
    model = world.write_model("small", hidden=slice(0), counts=tmp_path / "counts")
    evaluate([model], tmp_path)
    page = open_report(tmp_path)
    expect(page.locator("#scores table, #scores .better")).to_have_count(0)
    expect(page.locator("#word")).to_have_value(world.words[2])
    expect(page.locator(".chips button").nth(1)).to_have_text(world.words[1])
    expect(page.locator("#maps")).to_contain_text("Diamonds")


def test_other_counts_at_the_models_address_are_not_used(world, tmp_path):
    with Attempt(tmp_path / "counts", CountsManifest) as attempt:
        uses = {"word": world.words, "as_object": [0] * 40, "as_attribute": [9] * 40}
        pq.write_table(pa.table(uses), attempt.file(WORDS_FILE))
        attempt.commit({}, [], STATISTICS | {"types": {"context": {"sum": 1}}})
    evaluate(world.write_model("recounted", counts=tmp_path / "counts"), tmp_path)
    assert "Diamonds" not in (tmp_path / "report.html").read_text("utf-8")


def test_zero_shot_has_a_bar_for_each_split_and_set_of_vectors(world, tmp_path, open_report):
    write_cifar(tmp_path, per_class=1)
    vectors = world.write_vectors("classes.txt", "abcdefghij", world.vectors[:10])
    settings = EvalSettings(
        backbone="none", epochs=1, seen=(20, 40), task="zero-shot", seeds=1, data=tmp_path
    )
    results = evaluate([vectors], tmp_path, settings)
    chart = open_report(tmp_path).locator("#zero-shot .chart")
    expect(chart.locator(".bars .point")).to_have_count(4)
    rows = [row for row in results.rows if row.metric == "zero-shot accuracy"][:2]
    assert chart.evaluate("chart => chart.data[0].y") == [
        row.scores["classes"].value for row in rows
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_grounding_shows_each_mask_and_keeps_text_as_text(tmp_path, open_report):
    folder = write_scenes(tmp_path / "scenes", 12)
    path = folder / "instances_val2014.json"
    path.write_text(path.read_text().replace('"name": "', f'"name": "\\">{NAME}'))
    vectors = shutil.copy(folder / "vectors.txt", tmp_path / NAME)
    backbone = str(write_backbone(tmp_path / "backbone"))
    images = settings_for(
        folder, backbone=backbone, image_size=16, epochs=1, task="grounding", seeds=1
    )
    evaluate([str(vectors)], tmp_path, images)
    page = open_report(tmp_path, 360)
    expect(page.locator("#grounding th")).to_have_text(["Phrase", NAME, "random(32)"])
    expect(page.locator("#grounding td").first).to_contain_text(f'">{NAME}')
    widths = page.locator("#grounding img").evaluate_all("all => all.map(one => one.naturalWidth)")
    assert widths == [160] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == 360
