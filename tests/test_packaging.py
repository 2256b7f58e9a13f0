"""The built wheel, run from outside the checkout as a light install."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vico._runtime import extras

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]
PACKAGES = sorted(set(PACKAGES) - {"benchmarks", "eval"})  # The last is installed as vico_eval.
STORED = ROOT / "tests/fixtures/format-1"
WITHOUT_EXTRAS = """
import sys
from vico._runtime.extras import MODULES_OF_EXTRA

class Absent:
    def find_spec(self, name, *_):
        if name in " ".join(MODULES_OF_EXTRA.values()).split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
from vico_cli.__main__ import main
main()
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("unpacked")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=lambda *_: ["__pycache__"])
    (source / "vico_eval").rename(source / "eval")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(target)
    return target


@pytest.fixture
def light(unpacked, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(unpacked)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_the_wheel_holds_every_file_of_the_packages(unpacked):
    def files(root):
        found = (path.relative_to(root) for name in PACKAGES for path in (root / name).rglob("*.*"))
        return {path for path in found if "__pycache__" not in path.parts and path.name[0] != "."}

    assert files(unpacked) == files(ROOT)
    assert (unpacked / "vico/py.typed").exists()


def test_the_light_install_exports_and_scores(light, tmp_path):
    assert light("--version").stdout == f"vico {PROJECT['version']}\n"
    assert light("export", STORED / "model", "--out", "v.txt").returncode == 0
    (tmp_path / "labels.csv").write_text("word,category\nfork,a\nplate,a\nshiny,b\nmetallic,b\n")
    scored = light("eval", "v.txt", STORED / "model", "--labels", "labels.csv", "--out", ".")
    assert scored.returncode == 0, scored.stderr
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (["train", STORED / "counts"], "local"),
        (["count", "--annotations", "a.csv", "--no-wordnet", "--engine", "spark"], "train"),
        (["eval", STORED / "model", "--task", "hypernyms"], "local"),
        (["eval", STORED / "model", "--task", "zero-shot"], "vision"),
    ],
)
def test_a_missing_extra_names_its_libraries_and_never_vico(light, tmp_path, command, extra):
    (tmp_path / "a.csv").write_text("image,object\n1,dog\n")
    line = shlex.split(light(*command, "--out", "out").stderr.partition("Run: ")[2])
    assert sys.executable in line
    named = [word for word in line[line.index("install") + 1 :] if "=" in word]
    assert set(map(Requirement, named)) == set(
        map(Requirement, PROJECT["optional-dependencies"][extra])
    )
    assert not any(word.startswith("vico") for word in line)


def test_a_checkout_is_installed_by_its_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    assert shlex.split(extras.install_line("train"))[-1] == f"{ROOT.resolve()}[train]"


def test_every_library_of_an_extra_is_known_by_a_module():
    owners = packages_distributions()
    for extra, modules in extras.MODULES_OF_EXTRA.items():
        known = {canonicalize_name(name) for one in modules.split() for name in owners[one]}
        needed = {Requirement(line).name for line in PROJECT["optional-dependencies"][extra]}
        assert needed <= known
