import gzip
import json
import tracemalloc
import zipfile
from functools import partial

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors

import vico
from vico import VicoError
from vico.formats.vector_files import binary, text
from vico.io import storage

WORDS = ["null", "nan", "n/a", "true", "007", "<script>", "=1+1", '"', "猫", "a\xa0b", "hot dog"]
TOKENS = [*WORDS[:-1], "hot_dog"]
CLEAN = b"dog 0.5 -1 2e-3\ncat 1.5 0.25 3\n"
EXPORTS = [
    ("v.txt", None),
    ("v.txt.gz", "glove"),
    ("v.bin", None),
    ("v.bin.gz", None),
    ("v", "word2vec-binary"),
    ("v.npz", None),
    ("v.parquet", None),
    ("v", "authors"),
]


@pytest.fixture
def vectors():
    random = np.random.default_rng(0)
    scales = 10.0 ** random.integers(-12, 12, (len(WORDS), 5))
    return vico.Vectors(WORDS, random.normal(size=scales.shape) * scales)


@pytest.fixture
def load(tmp_path):
    def load_content(content, name="v.txt", words=None):
        (tmp_path / name).write_bytes(content)
        return vico.load(tmp_path / name, words)

    return load_content


@pytest.mark.parametrize(("name", "format"), EXPORTS)
def test_every_format_reads_back_exactly(vectors, tmp_path, name, format):
    vectors.parts, vectors.visual_words = {"text": 2, "visual": 3}, {"nan", "hot dog"}
    vico.export(vectors, tmp_path / name, format)
    back = vico.load(tmp_path / name)
    assert back.words in (WORDS, TOKENS)
    assert np.array_equal(back[WORDS], vectors.vectors)
    assert list(back.parts.items()) == [("text", 2), ("visual", 3)]
    assert back.visual_words == {"nan", back.words[-1]}
    few = vico.load(tmp_path / name, words=["Hot Dog", "007 true", "absent"])
    assert few.words == ["true", "007", back.words[-1]]
    assert np.array_equal(few["007 true"], vectors["007 true"])


@pytest.mark.parametrize(("name", "format"), [EXPORTS[1], *EXPORTS[-3:]])
def test_s3_works_like_a_local_folder(vectors, s3_bucket, name, format):
    vico.export(vectors, uri := f"{s3_bucket}/exports/{name}", format)
    assert np.array_equal(vico.load(uri)[WORDS], vectors.vectors)
    with pytest.raises(VicoError, match="already exists"):
        vico.export(vectors, uri, format)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(("name", "format"), EXPORTS[:4])
def test_gensim_reads_ours_and_we_read_gensims(vectors, tmp_path, name, format):
    path, is_binary = str(tmp_path / name), ".bin" in name
    vico.export(vectors, path, format)
    theirs = KeyedVectors.load_word2vec_format(path, binary=is_binary, no_header=format == "glove")
    assert theirs.index_to_key == TOKENS
    assert np.array_equal(theirs.vectors, vectors.vectors)
    theirs.save_word2vec_format(path, binary=is_binary)
    assert np.array_equal(vico.load(path)[WORDS], vectors.vectors)


def test_h5py_numpy_and_arrow_read_the_exports(vectors, tmp_path):
    vico.export(vectors, tmp_path, "authors")
    index = json.loads((tmp_path / "visual_word_vecs_idx.json").read_text())
    with h5py.File(tmp_path / "visual_word_vecs.h5py") as file:
        assert np.array_equal(file["embeddings"][index["hot dog"]], vectors["hot dog"])
    assert json.loads((tmp_path / "visual_words.json").read_text()) == WORDS
    vico.export(vectors, tmp_path / "v.npz")
    assert np.load(tmp_path / "v.npz")["words"].tolist() == WORDS
    vico.export(vectors, tmp_path / "v.parquet")
    expected = {"word": WORDS, "vector": vectors.vectors.tolist()}
    assert pq.read_table(tmp_path / "v.parquet").to_pydict() == expected


def test_files_as_the_authors_publish_them(tmp_path):
    with h5py.File(tmp_path / "visual_word_vecs.h5py", "w") as file:
        file.create_dataset("embeddings", data=np.eye(2, 400), chunks=(1, 400))
    with pytest.raises(VicoError, match=r"needs visual_word_vecs_idx\.json"):
        vico.load(tmp_path)
    (tmp_path / "visual_word_vecs_idx.json").write_text('{"dog": 1, "the": 0}')
    (tmp_path / "visual_words.json").write_text('["dog", "a lemma that GloVe lacks"]')
    loaded = vico.load(tmp_path)
    assert loaded["dog"].argmax() == 1
    assert (loaded.parts, loaded.visual_words) == ({"text": 300, "visual": 100}, {"dog"})
    (tmp_path / "visual_word_vecs_idx.json").write_text('{"dog": 1}')
    with pytest.raises(VicoError, match=r"1 words .* 2 rows"):
        vico.load(tmp_path)


def test_parquet_from_other_programs(tmp_path):
    path = tmp_path / "v.parquet"
    pq.write_table(pa.table({"vector": [[1.0, 2.0], [3.0, 4.0]], "word": ["a", "b"]}), path)
    assert vico.load(path)["b"].tolist() == [3, 4]
    pq.write_table(pa.table({"vector": [[1.0, 2.0], [3.0]], "word": ["a", "b"]}), path)
    with pytest.raises(VicoError, match="damaged"):
        vico.load(path)


@pytest.mark.parametrize("words", [None, ["dog", "cat"]])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        b"2 3\n" + CLEAN,
        b"2 3\n" + CLEAN.replace(b"\n", b" \n"),
        b"\xef\xbb\xbf2 3\r\n" + CLEAN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CLEAN,
        b"\n" + CLEAN.replace(b"\n", b"\n\n"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   "),
    ],
)
def test_text_as_programs_and_people_save_it(load, content, words):
    loaded = load(content, words=words)
    assert loaded.words == ["dog", "cat"]
    assert np.array_equal(loaded.vectors, np.float32([[0.5, -1, 0.002], [1.5, 0.25, 3]]))


def test_a_member_of_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1d.txt", "dog 1\n")
        archive.writestr("3d.txt", CLEAN)
    assert vico.load(tmp_path / "glove.zip/3d.txt").dim == 3
    with pytest.raises(VicoError, match=r"1d\.txt, 3d\.txt.*glove\.zip/NAME"):
        vico.load(tmp_path / "glove.zip")


def test_tokens_may_hold_spaces(load):
    tokens = [". . .", "at a@b.com", ".\xa0.", "route 66", "1.5", "\x85"]
    content = "".join(f"{token} 0.{row} 0.5\n" for row, token in enumerate(tokens)).encode()
    assert load(content).words == tokens
    assert load("1 2\n東 京 0.5 0.5\n".encode()).words == ["東 京"]
    assert load(content, words=["at a@b.com"]).vectors.tolist() == [[np.float32(0.1), 0.5]]


def test_the_first_of_two_lines_for_a_token_is_kept(load, caplog):
    assert load(b"dog 1 2\ncat 3 4\ndog 5 6\n").vectors.tolist() == [[1, 2], [3, 4]]
    assert "ignored 1 later" in caplog.text
    assert "'dog'" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no word vectors"),
        (b"0 3\n", "no word vectors"),
        (b"dog,1,2\ncat,3,4\n", "no word vectors"),
        (CLEAN + b"cow 1.5 2", "line 3: expected a word and 3 numbers, found 2"),
        (CLEAN + b"cow 1.5 2.5 3.5 4.5\n", "line 3: expected a word and 3 numbers, found 4"),
        (CLEAN.replace(b"\n", b"\r"), "line 1: lines must end in LF"),
        (CLEAN + CLEAN.replace(b"\n", b""), "line 3: expected"),
        (b"cow 1.5 2.5\n" + CLEAN, "line 1: expected"),
        (b"2 2\n" + CLEAN, "line 2: expected a word and 2 numbers, found 3"),
        (CLEAN + b"cow 1 2,5 3\n", "line 3: .*2,5"),
        (CLEAN + b"cow 1 nan 3\n", "'cow' holds NaN"),
        (CLEAN + b"cr\xe8me 1 2 3\n", "line 3: 'utf-8'"),
        (b"3 3\n" + CLEAN, "has 2 vectors, but its first line promises 3"),
        (b"2 1\ndog \0\0\x80?\ncat \0\0", "has 1 whole vectors"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN, mtime=0), r"end its name in \.gz"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"give its \.vec"),
        (b"PK\x03\x04", "damaged"),
        (b"PAR1\x15\0", "damaged"),
        (b"\x89HDF\r\n\x1a\n", "needs visual_word_vecs_idx"),
    ],
)
def test_bad_files_name_the_cause(load, content, cause):
    with pytest.raises(VicoError, match=cause):
        load(content)


@pytest.mark.parametrize(("name", "format"), EXPORTS)
def test_no_cut_off_export_is_read(vectors, tmp_path, name, format):
    vico.export(vectors, out := tmp_path / name, format)
    file = out / "visual_word_vecs.h5py" if format == "authors" else out
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(VicoError, match=name):
        vico.load(out, words=["null"])


@pytest.mark.parametrize("seed", range(10))
def test_the_fast_parser_equals_the_plain_one(seed):
    random = np.random.default_rng(seed)
    styles = ["{:.5g}", "{:.3e}", "{:+.4f}", "{:.0f}"]
    lines = [
        " ".join(
            [token, *(random.choice(styles).format(x) for x in random.normal(size=7))]
        ).encode()
        for token in random.permutation(TOKENS)
    ]
    fast, plain = text._parse_regular(lines, 7), text._parse_plainly(text.Lines(1, lines), "v", 7)
    assert fast[0] == plain[0]
    assert np.array_equal(fast[1], plain[1])


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_a_file_of_many_blocks_is_streamed(tmp_path, monkeypatch, name):
    matrix = np.random.default_rng(0).normal(size=(10_000, 200))
    vectors = vico.Vectors([f"w{row}" for row in range(10_000)], matrix)
    vico.export(vectors, tmp_path / name)
    for module in (text, binary):
        monkeypatch.setattr(module, "BYTES_PER_BLOCK", 100_000)
    monkeypatch.setattr(storage, "open_stream", partial(storage.open_stream, buffer_bytes=20_000))
    monkeypatch.setattr(pa, "cpu_count", lambda: 1)
    tracemalloc.start()
    few = vico.load(tmp_path / name, words=["w5", "w9000"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(few.vectors, vectors[["w5", "w9000"]])
    assert peak < vectors.vectors.nbytes / 2
    monkeypatch.undo()
    assert np.array_equal(vico.load(tmp_path / name).vectors, vectors.vectors)


def test_line_numbers_run_across_blocks(load, monkeypatch):
    monkeypatch.setattr(text, "BYTES_PER_BLOCK", 100)
    with pytest.raises(VicoError, match="line 101:"):
        load(CLEAN * 50 + b"cow 1\n" + CLEAN)


def test_a_collision_is_refused_and_the_old_file_stays(tmp_path):
    (out := tmp_path / "v.txt").write_text("old")
    vectors = vico.Vectors(["hot dog", "hot_dog"], np.eye(2))
    with pytest.raises(VicoError, match="--overwrite"):
        vico.export(vectors, out)
    with pytest.raises(VicoError, match="'hot dog' and 'hot_dog'"):
        vico.export(vectors, out, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_overwriting_joined_vectors_leaves_no_stale_record(vectors, tmp_path):
    joined = vico.Vectors(WORDS, vectors.vectors, parts={"text": 2, "visual": 3})
    vico.export(joined, tmp_path / "v.txt")
    vico.export(vectors, tmp_path / "v.txt", overwrite=True)
    assert vico.load(tmp_path / "v.txt").parts == {}
    for _ in range(2):  # nor does the record of deleted vectors stand in the way
        (tmp_path / "v.txt").unlink()
        vico.export(joined, tmp_path / "v.txt")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpy_archives_are_read_as_numpy_reads_them(tmp_path, save, order):
    matrix = np.arange(15_000, dtype=">f8").reshape(-1, 3).copy(order)
    save(tmp_path / "v.npz", vectors=matrix, words=np.arange(5000).astype("S"))
    loaded = vico.load(tmp_path / "v.npz")
    assert loaded.words == list(map(str, range(5000)))
    assert np.array_equal(loaded.vectors, matrix)
    save(tmp_path / "v.npz", vectors=matrix[:1], words=np.array(["dog"], object))
    with pytest.raises(VicoError, match="holds a pickle"):
        vico.load(tmp_path / "v.npz")


@pytest.mark.parametrize(
    ("name", "cause"), [("v.npy", "ending"), ("v.npz.gz", "ending"), ("", "folder")]
)
def test_misleading_output_names_are_refused(vectors, tmp_path, name, cause):
    with pytest.raises(VicoError, match=cause):
        vico.export(vectors, tmp_path / name)


def test_real_glove_equals_a_plain_reading(real_data):
    path = real_data / "glove/glove.6B.100d.subset.txt.gz"
    with gzip.open(path, "rt") as file:
        rows = [line.split() for line in file]
    glove = vico.load(path)
    assert glove.words == [row[0] for row in rows]
    assert np.array_equal(glove.vectors, np.array([row[1:] for row in rows], np.float32))


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(
    ("token", "read_as", "report"),
    [
        ("猫猫".encode()[:-1], ["猫\ufffd"], "half a UTF-8 character"),
        (b"\n", [], "1 vector(s) with no word"),
        (b"", [], "1 vector(s) with no word"),
    ],
)
def test_a_cut_or_blank_token_is_reported(tmp_path, caplog, is_binary, token, read_as, report):
    row = np.array([0.5, 0.25, -1.5], "<f4").tobytes() if is_binary else b"0.5 0.25 -1.5"
    (tmp_path / "v").write_bytes(b"2 3\n%s %s\ncup %s\n" % (token, row, row))
    vectors = vico.load(tmp_path / "v")
    assert (list(vectors.words), vectors["cup"].tolist()) == ([*read_as, "cup"], [0.5, 0.25, -1.5])
    assert report in caplog.text
