import hashlib
import io
import os
import random
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from vico import VicoError
from vico.data import datasets, downloads
from vico.data.datasets import Dataset, Download
from vico_cli.fetching import fetch as fetch_command

CONTENT = random.Random(0).randbytes(500_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        site.starts.append(start)
        if status := site.statuses.pop(0) if site.statuses else None:
            return self.send_error(status)
        start = start if site.honours_ranges else 0
        if start >= len(site.content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(site.content) - start))
        self.end_headers()
        self.wfile.write(site.content[start:][: site.hangs_up_after])
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server, and a table that holds only its data set, `toy`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.starts, server.statuses = [], []
    server.honours_ranges, server.hangs_up_after = True, None
    server.file = tmp_path / "cache/toys/deep/toy.bin"
    server.partial = server.file.with_name(".toy.bin.part")

    def offer(content, **fields):
        server.content = content
        file = Download("deep/toy.bin", f"http://127.0.0.1:{server.server_port}/toy", **fields)
        monkeypatch.setattr(datasets, "DATASETS", {"toy": Dataset("A toy", "toys", [file])})

    server.offer = offer
    offer(CONTENT, sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "RETRY_PAUSES_SECONDS", (0, 0))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "{}")
    return buffer.getvalue()


def test_a_file_is_downloaded_once(site, tmp_path):
    assert downloads.find("toy") is None
    assert site.starts == []
    assert downloads.fetch("toy") == downloads.fetch("toy") == tmp_path / "cache/toys"
    assert site.file.read_bytes() == CONTENT
    assert site.starts == [0]
    assert downloads.find("toy") == str(tmp_path / "cache/toys")


def test_two_fetches_at_once_share_one_download(site):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(downloads.fetch, ["toy", "toy"]))
    assert site.file.read_bytes() == CONTENT
    assert site.starts == [0]


def test_a_connection_that_keeps_dropping_is_resumed(site):
    site.hangs_up_after = 100_000
    downloads.fetch("toy")
    assert site.file.read_bytes() == CONTENT
    assert site.starts == sorted(set(site.starts))
    assert len(site.starts) >= 5


def test_a_failed_download_is_not_found_and_the_next_resumes(site):
    site.hangs_up_after, site.statuses = 200_000, [None, 503, 503, 503]
    with pytest.raises(VicoError, match=r"503.*again to resume"):
        downloads.fetch("toy")
    assert downloads.find("toy") is None
    site.hangs_up_after, site.starts = None, []
    downloads.fetch("toy")
    assert site.file.read_bytes() == CONTENT
    assert len(site.starts) == 1
    assert site.starts[0] > 100_000


@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.parametrize(
    "left", [CONTENT[:999], CONTENT, CONTENT * 2, b"junk"], ids=["start", "all", "more", "junk"]
)
def test_whatever_an_earlier_run_left_the_result_is_right(site, left, honours_ranges):
    site.honours_ranges = honours_ranges
    site.partial.parent.mkdir(parents=True)
    site.partial.write_bytes(left)
    downloads.fetch("toy")
    assert site.file.read_bytes() == CONTENT
    assert not site.partial.exists()


def test_a_server_that_always_restarts_and_drops_is_given_up(site):
    site.honours_ranges, site.hangs_up_after = False, 100_000
    with pytest.raises(VicoError, match="Could not download"):
        downloads.fetch("toy")
    assert len(site.starts) <= 4


def test_a_file_too_large_for_the_disk_is_not_started(site, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100_000))
    with pytest.raises(VicoError, match=r"needs 0.5 MB.*0.1 MB free.*VICO_CACHE"):
        downloads.fetch("toy")
    assert not site.partial.exists()


def test_a_wrong_checksum_keeps_nothing(site):
    site.content = b"something else"
    with pytest.raises(VicoError, match=hashlib.sha256(CONTENT).hexdigest()):
        downloads.fetch("toy")
    assert not site.file.exists()
    assert not site.partial.exists()


def test_a_missing_file_is_not_retried_and_says_where_to_put_a_copy(site):
    site.statuses = [404]
    with pytest.raises(VicoError, match=f"404.*{site.file}"):
        downloads.fetch("toy")
    assert site.starts == [0]


def test_a_server_that_is_down_gives_the_plain_cause(site):
    site.shutdown()
    site.server_close()
    with pytest.raises(VicoError, match=r"toy: \[Errno \d+\] Connection refused\."):
        downloads.fetch("toy")


def test_without_a_hash_the_shape_is_checked(site):
    for content, cause in [(b"<html>Moved</html>", "not a whole zip"), (zipped("b"), "no a.json")]:
        site.offer(content, member="a.json")
        with pytest.raises(VicoError, match=cause):
            downloads.fetch("toy")
    site.offer(zipped("inner/a.json"), member="a.json")
    downloads.fetch("toy")
    assert site.file.read_bytes() == site.content


def test_the_authors_categories_are_parsed_and_never_run(site):
    source = b"FOOD_MEAT = {'pork', 'hen'}\nCONSTRUCTION_X = {'hen', 'barn'}\nraise SystemExit\n"
    digest = hashlib.sha256(source).hexdigest()
    site.offer(source, sha256=digest, convert=datasets.categories_as_table)
    downloads.fetch("toy")
    assert site.file.read_text().splitlines() == [
        "word\tfine\tcoarse",
        "barn\tconstruction_x\tbuildings",
        "hen\tfood_meat\tfood",
        "pork\tfood_meat\tfood",
    ]


def test_the_command_checks_all_names_before_it_downloads(site, capsys):
    with pytest.raises(VicoError, match=r"no data set 'tyo'.*toy"):
        fetch_command(["toy", "tyo"])
    assert site.starts == []
    fetch_command(["toy"])
    assert capsys.readouterr().out == f"{site.file.parents[1]}\n"


def test_the_command_lists_what_is_cached(vico_command, tmp_path):
    (tmp_path / "wordnet").mkdir()
    (tmp_path / "wordnet/wordnet.zip").touch()
    listing = vico_command("fetch", env=os.environ | {"VICO_CACHE": str(tmp_path)}).stdout
    assert [line.split()[0] for line in listing.splitlines() if " cached " in line] == ["wordnet"]


def test_find_needs_every_file_and_a_folder_that_exists(tmp_path):
    folder = tmp_path / "visual-genome"
    folder.mkdir()
    for name in ("objects", "attributes", "object_synsets", "attribute_synsets"):
        assert downloads.find("visual-genome", tmp_path) is None
        (folder / f"{name}.json").touch()
    assert downloads.find("visual-genome", tmp_path) == str(folder)
    with pytest.raises(VicoError, match="does not exist"):
        downloads.find("ap", tmp_path / "typo")


def test_every_download_is_checked():
    for dataset in datasets.DATASETS.values():
        for file in dataset.files:
            assert file.url.startswith("https://")
            assert len(file.sha256 or "") == 64 or file.member


@pytest.mark.parametrize(
    "name", ["imagenet", "ap", "battig", "simlex", "men", "wordsim", "semeval"]
)
def test_hashes_are_those_of_the_real_files(real_data, name):
    folder = real_data / downloads.find(name, real_data)
    for file in datasets.DATASETS[name].files:
        assert hashlib.sha256((folder / file.name).read_bytes()).hexdigest() == file.sha256
