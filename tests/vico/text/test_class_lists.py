import numpy as np
import pytest

import vico
from vico.text.class_lists import read_class_list

VECTORS = vico.Vectors(["cat", "dog"], np.eye(2))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "\ufeffwine\xa0glass\r\n\r\n tench, fish \r\n007"),
        ("classes.json", '["wine glass", "tench, fish", "007"]'),
        ("classes.csv", 'wine glass\n"tench, fish"\n007\n'),
        ("classes.csv", 'Class\nwine glass\n"tench, fish"\n007\n'),
        ("classes.csv", "id;Name\n0;wine glass\n1;tench, fish\n2;007\n"),
    ],
)
def test_a_list_is_read_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_class_list(tmp_path / name) == ["wine glass", "tench, fish", "007"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("classes.txt", "\n", "is empty"),
        ("classes.txt", "cat\ndog\ncat\n", "'cat' is listed twice"),
        ("classes.txt", "cat\nokapi\n", "1 of 2 labels have no vector, such as 'okapi'"),
        ("classes.txt", "1\tcat\n", "several cells"),
        ("classes.csv", "0,cat\n1,dog\n", "no header"),
        ("classes.csv", "Our classes\nlabel\ncat\n", "a heading or a label"),
        ("classes.json", '{"0": "cat"}', "must be a list"),
        ("data.yaml", "names: [cat]", "is YAML"),
    ],
)
def test_a_list_that_cannot_be_written_exactly_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(vico.VicoError, match=message):
        vico.export(VECTORS, tmp_path / "out.txt", labels=tmp_path / name)
    assert not (tmp_path / "out.txt").exists()


def test_the_list_is_never_written_over(tmp_path):
    (path := tmp_path / "classes.txt").write_text("cat\n")
    with pytest.raises(vico.VicoError, match="would replace the input"):
        vico.export(VECTORS, path, labels=path, overwrite=True)


def test_an_imagenet_id_needs_its_sense_even_with_an_encoder(encoder_folder, tmp_path):
    visual = vico.Vectors(["cat", "dog"], np.eye(2), senses={"n02084071": "dog"})
    joined = vico.join(encoder_folder, visual)
    with pytest.raises(vico.VicoError, match=r"1 of 2 labels are ImageNet ids .* 'n01440764'"):
        vico.export(joined, tmp_path / "out.npz", labels=["n02084071", "n01440764"])
