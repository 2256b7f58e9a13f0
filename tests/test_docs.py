"""The manual's examples run as typed and print what it shows, its commands and flags exist, and
its links lead somewhere.

A block that cannot run here has `<!-- not run: REASON -->` on the line before it. Benchmarks need
no mark, and never run. A `text` block shows some lines of what the block before it prints.
"""

import gzip
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import nbclient
import nbformat
import pytest
import typer
from huggingface_hub.constants import HF_HOME
from markdown_it import MarkdownIt

import vico
from tests.tiny_wordnet import write_wordnet
from vico_cli.__main__ import app

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
RECIPES = {"own-data.md", "cleaning.md", "paper.md", "class-list.md"}  # These need real data.
RUN_ELSEWHERE = {"clusters.md"}  # by tests/infra
# What a page takes for granted, and the part of the shared folder that stands for it.
TAKEN_FOR_GRANTED = {
    "README.md": {"out/sample": "sample"},
    "counting.md": {".": "tables"},
    "python.md": {"out/sample": "sample"},
    "training.md": {"counts": "sample/counts", "counts-march": "march"},
    "vectors.md": {"MODEL": "sample/model", "out/model": "sample/model"},
}
BENCHMARK = re.compile(r"python (?:-m )?benchmarks[./](\w+)")
COMMAND = re.compile(r"(?:(?:^|[\s(])(?:vico|vico_cli) ([a-z][\w-]*)|spark_jobs/(count)\.py)(.*)")
FIGURE = re.compile(r"[+-]?\d+\.\d+|\d{1,3}(?:,\d{3})+")
# Another CPU rounds otherwise. That, or even another seed, moves the scores by about 0.01.
SCORE_TOLERANCE, COUNT_TOLERANCE = 0.05, 0.02


class Block(NamedTuple):
    line: int
    language: str
    code: str
    runs: bool
    shown: str = ""


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or () if span.type in kinds]


def blocks(page):
    lines = ["", *page.read_text().splitlines()]
    found = []
    for token in tokens(page):
        if token.type == "fence" and token.info in ("sh", "python"):
            is_left = "<!-- not run:" in lines[token.map[0]] or BENCHMARK.search(token.content)
            found.append(Block(token.map[0] + 1, token.info, token.content, not is_left))
        elif token.type == "fence" and token.info == "text":
            found[-1] = found[-1]._replace(shown=token.content)
    return found


def is_same_line(shown, printed):
    """The words are equal, and the scores and large counts are close."""
    if FIGURE.sub("#", shown).split() != FIGURE.sub("#", printed).split():
        return False
    return all(
        float(actual) == pytest.approx(float(expected), abs=SCORE_TOLERANCE)
        if "." in expected + actual
        else int(actual) == pytest.approx(int(expected), rel=COUNT_TOLERANCE)
        for expected, actual in zip(figures(shown), figures(printed), strict=True)
    )


def figures(line):
    return [figure.replace(",", "") for figure in FIGURE.findall(line)]


def not_printed(shown, printed):
    """Order is not checked, since rounding can swap the rows of a ranked list."""
    return [
        line
        for line in shown.splitlines()
        if line.strip() not in ("", "...")
        and not any(is_same_line(line, other) for other in printed.splitlines())
    ]


def test_output_may_differ_from_the_page_by_rounding_only():
    printed = " 0.61  cup\n 0.62  spoon\nmisfits: 20,101 of 7"
    assert not_printed("0.63 spoon\n0.60 cup\n...\nmisfits: 20,100 of 7", printed) == []
    wrong = ["0.31 cup", "0.61 mug", "misfits: 10,100 of 7", "misfits: 20,101 of 8"]
    assert not_printed("\n".join(wrong), printed) == wrong


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a page's blocks from top to bottom, in a folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "200")

    def run(name):
        names = {}
        for line, language, code, runs, shown in blocks(PAGES[name]):
            if runs and language == "python":
                exec(compile("\n" * line + code, PAGES[name], "exec"), names)
            elif runs:
                assert not re.search(r"\b(pip|make|curl) ", code), f"{name}:{line} needs a mark"
                result = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
                printed = result.stderr + result.stdout
                assert result.returncode == 0, f"{name}:{line}\n{printed}"
                assert not_printed(shown, printed) == [], f"{name}:{line}\n{printed}"
        return names

    return run


@pytest.fixture
def downloaded(real_data, tmp_path):
    """What the recipes download, from our copies of it."""
    cache = tmp_path / "cache"
    shutil.copytree(real_data / "visual-genome-subset", cache / "visual-genome")
    for name in ("imagenet", "wordnet"):
        shutil.copytree(real_data / name, cache / name)
    catalogue = real_data / "labels/shopify-fashion-export.csv.gz"
    (tmp_path / "fashion.csv").write_bytes(gzip.decompress(catalogue.read_bytes()))
    return cache


def write_coco(table, path):
    """COCO's own layout, from a table with each image's labels."""
    images, annotations, categories = [], [], {}
    for row in gzip.decompress(table.read_bytes()).decode().splitlines()[1:]:
        image, labels = row.split("\t")
        images.append({"id": int(image), "file_name": f"{image:0>12}.jpg"})
        for label in dict.fromkeys(labels.split(",")):
            category = categories.setdefault(label, len(categories) + 1)
            annotations.append({"image_id": int(image), "category_id": category})
    named = [{"id": number, "name": name} for name, number in categories.items()]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": named}))


def test_the_recipes_for_a_users_labels(follow, downloaded, real_data, tmp_path):
    write_coco(real_data / "labels/coco2017-train.tsv.gz", tmp_path / "instances_train2017.json")
    assert follow("own-data.md")["layer"].weight.shape == (3, 100)
    follow("cleaning.md")


def test_the_recipes_on_the_papers_data(follow, downloaded, real_data, monkeypatch):
    monkeypatch.setenv("HF_HOME", HF_HOME)  # One download of the encoder serves all tests.
    for folder in ("glove", "word-benchmarks"):
        (downloaded / folder).mkdir()
    shutil.copy(real_data / "word-benchmarks/vico-categories.tsv", downloaded / "word-benchmarks")
    glove = gzip.decompress((real_data / "glove/glove.6B.100d.subset.txt.gz").read_bytes())
    with zipfile.ZipFile(downloaded / "glove/glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.100d.txt", glove)
    follow("paper.md")
    assert follow("class-list.md")["weights"].shape == (6, 484)

    scored = json.loads(Path("out/paper/results.json").read_text())["rows"]
    assert (
        min(row["scores"]["model"]["value"] for row in scored if row["metric"] == "V-measure") > 0.6
    )
    model = vico.load("out/paper/model")
    assert {"traffic light", "wetsuit"} <= set(model)
    first_screen = PAGES["README.md"].read_text().partition("In a clone")[0]
    # This leaves out the row that is marked as weak, whose list is mostly noise.
    rows = re.findall(r"^\| `(.+)` \| (.+) \|$", first_screen, re.M)
    assert rows
    for word, shown in rows:
        nearest = dict(model.most_similar(word, topn=30))
        assert len(nearest.keys() & shown.split(", ")) >= 3, nearest


def test_the_notebook_shows_progress_and_tables_and_no_noise(downloaded, tmp_path):
    path = ROOT / "examples/shop.ipynb"
    saved, notebook = (nbformat.read(path, as_version=4) for _ in range(2))
    messages = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            messages.append(message)
            return super().process_message(message, *rest)

    Client(notebook, timeout=600, startup_timeout=600).execute(cwd=tmp_path)
    shown = [message["content"].get("data", {}).get("text/html", "") for message in messages]
    assert any("<progress" in html and "Training" in html for html in shown)
    assert "<table" in notebook.cells[-1].outputs[-1].data["text/html"]
    assert not [message for message in messages if message["msg_type"] == "stream"]
    for before, now in zip(saved.cells, notebook.cells, strict=True):
        if "exact" in before.metadata.get("tags", ()):  # Rounding can reorder the others.
            assert before.outputs[-1].data["text/plain"] == now.outputs[-1].data["text/plain"]


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """The built-in sample's results, and small inputs for the reference pages."""
    folder = tmp_path_factory.mktemp("made-up")
    vico.run(out=folder / "sample")
    (tables := folder / "tables").mkdir()
    (tables / "labels.csv").write_text("image,object\n1,dog\n1,bat\n2,dog\n2,mouse\n")
    (tables / "march.jsonl").write_text('{"image_id": "m", "regions": [{"names": ["dog", "yak"]}]}')
    wordnet = write_wordnet(tmp_path_factory.mktemp("wordnet"))
    shutil.make_archive(tables / "cache/wordnet/wordnet", "zip", wordnet)
    taxonomy = folder / "sample/sample/taxonomy.csv"
    vico.count(tables / "march.jsonl", taxonomy=taxonomy, out=folder / "march")
    return folder


@pytest.fixture
def offline(monkeypatch):
    """A block that downloads fails at a proxy that refuses it, even where there is a network."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, page in PAGES.items()
        if name not in RECIPES | RUN_ELSEWHERE and any(block.runs for block in blocks(page))
    ],
)
def test_examples_run_from_top_to_bottom(name, made_up, follow, offline, tmp_path):
    for needed, source in TAKEN_FOR_GRANTED.get(name, {}).items():
        shutil.copytree(made_up / source, tmp_path / needed, dirs_exist_ok=True)
    follow(name)


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_flags_exist(name):
    commands = typer.main.get_command(app).commands
    scripts = [block.code for block in blocks(PAGES[name]) if block.language == "sh"]
    scripts += [token.content for token in tokens(PAGES[name]) if token.type == "code_block"]
    scripts += [span.content for span in spans(PAGES[name], "code_inline")]
    text = re.sub(r"\s#.*", "", "\n".join(scripts)).replace("\\\n", " ")
    for subcommand, submitted, arguments in COMMAND.findall(text):
        assert (subcommand or submitted) in commands
        parameters = commands[subcommand or submitted].params
        known = {"--help", *(flag for parameter in parameters for flag in parameter.opts)}
        assert set(re.findall(r"(?<=\s)--?[a-z][\w-]*", arguments)) <= known, arguments
    for script in BENCHMARK.findall(text):
        assert (ROOT / "benchmarks" / f"{script}.py").exists()
    for block in blocks(PAGES[name]):
        if block.language == "python":
            compile(block.code, name, "exec")


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[at + 1] for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page, broken = PAGES[name], []
    for span in spans(page, "link_open", "image"):
        address = span.attrs.get("href") or span.attrs["src"]
        path, _, anchor = address.partition("#")
        target = page.parent / path if path else page
        if "://" not in address and not (
            target.exists() and (not anchor or anchor in anchors(target))
        ):
            broken.append(address)
    assert broken == []


def test_the_readme_lists_every_page():
    linked = {Path(span.attrs["href"]).name for span in spans(ROOT / "README.md", "link_open")}
    assert PAGES.keys() - linked == {"README.md"}
