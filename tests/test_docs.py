"""The manual's examples run as typed, its commands and flags exist, and its links lead somewhere.

A block that cannot run here has `<!-- not run: REASON -->` on the line before it. Benchmarks need
no mark, and never run.
"""

import os
import random
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
import xlsxwriter
from markdown_it import MarkdownIt

from spark_jobs.job import count
from spark_jobs.settings import CountSettings
from tests.tiny_wordnet import write_wordnet
from vico_cli.__main__ import app

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUN_ELSEWHERE = {"clusters.md"}  # by tests/infra/test_loopback.py
# What a page takes for granted, and the part of the shared folder that stands for it.
TAKEN_FOR_GRANTED = {
    "counting.md": {"counts": "out/labels"},
    "training.md": {"counts": "out/sample/counts", "counts-march": "out/march"},
    "vectors.md": {"MODEL": "out/sample/model", "out/model": "out/sample/model"},
}
BENCHMARK = re.compile(r"python (?:-m )?benchmarks[./](\w+)")
COMMAND = re.compile(r"(?:(?:^|[\s(])(?:vico|vico_cli) ([a-z][\w-]*)|spark_jobs/(count)\.py)(.*)")


class Block(NamedTuple):
    line: int
    language: str
    code: str
    runs: bool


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
    return found


def products(numbers):
    tags = {
        "Footwear": ["Running Shoes", "Boots", "Lace-Up", "Sale"],
        "Bags": ["Tote", "Backpack", "Zip Closure", "Sale"],
    }
    yield ["SKU", "Category", "Tags", "Colour"]
    for draw, number in zip(map(random.Random, numbers), numbers, strict=True):
        category = draw.choice(list(tags))
        chosen = ", ".join(draw.sample(tags[category], 2))
        yield [f"A-{number}", category, chosen, draw.choice(["Navy", "Red"])]


@pytest.fixture(scope="module")
def seeded(tmp_path_factory, vico_command):
    folder = tmp_path_factory.mktemp("seeded")
    vico_command("run", "--out", "out/sample", cwd=folder)
    (folder / "data").mkdir()
    (folder / "labels.csv").write_text("image,object\n1,dog\n1,bat\n2,dog\n2,mouse\n")
    (folder / "march.jsonl").write_text('{"image_id": "m", "regions": [{"names": ["dog", "yak"]}]}')
    rows = ('"' + '","'.join(row) + '"\n' for row in products(range(60)))
    (folder / "products.csv").write_text("".join(rows))
    with xlsxwriter.Workbook(folder / "april.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(products(range(50, 80))):
            sheet.write_row(number, 0, row)
    wordnet = write_wordnet(tmp_path_factory.mktemp("wordnet"))
    shutil.make_archive(folder / "cache/wordnet/wordnet", "zip", wordnet)
    for name, hypernyms in {
        "labels.csv": {"wordnet": str(wordnet)},
        "march.jsonl": {"taxonomy": str(folder / "out/sample/sample/taxonomy.csv")},
    }.items():
        settings = CountSettings(annotations=(str(folder / name),), **hypernyms)
        count(settings, folder / "out" / Path(name).stem)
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
        if name not in RUN_ELSEWHERE and any(block.runs for block in blocks(page))
    ],
)
def test_examples_run_from_top_to_bottom(name, seeded, offline, tmp_path, monkeypatch):
    shutil.copytree(seeded, tmp_path, dirs_exist_ok=True)
    for needed, source in TAKEN_FOR_GRANTED.get(name, {}).items():
        shutil.copytree(seeded / source, tmp_path / needed)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for line, language, code, runs in blocks(PAGES[name]):
        if runs and language == "python":
            exec(compile("\n" * line + code, PAGES[name], "exec"), names)
        elif runs:
            assert not re.search(r"\b(pip|make) ", code), f"{name}:{line} needs a mark"
            result = subprocess.run(["bash", "-euc", code], capture_output=True, timeout=120)
            assert result.returncode == 0, f"{name}:{line}\n{result.stderr.decode()}"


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
