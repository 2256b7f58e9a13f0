import http.server
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.tiny_encoders import write_json, write_modules, write_sentence_encoder, write_tower
from vico import VicoError
from vico.text.encoder import Encoder, names_encoder

TEXTS = ["wine glass", "ox", "cat", "ox", "", "a very long name " * 9]


def assert_alike(found, expected):
    """To within bfloat16."""
    errors = (torch.from_numpy(found) - expected).norm(dim=1) / expected.norm(dim=1)
    assert errors.max() < 0.03


def padded_states(folder, texts=TEXTS):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=32, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state
    return states, inputs["attention_mask"][..., None]


PLAIN_POOLING = {
    "cls": lambda states, mask: states[:, 0],
    "mean": lambda states, mask: (states * mask).sum(1) / mask.sum(1),
    "max": lambda states, mask: states.masked_fill(mask == 0, -1e9).amax(1),
    "mean_sqrt_len_tokens": lambda states, mask: (states * mask).sum(1) / mask.sum(1).sqrt(),
    "weightedmean": lambda states, mask: PLAIN_POOLING["mean"](states, mask * mask.cumsum(1)),
    "lasttoken": lambda states, mask: states[range(len(states)), mask.sum((1, 2)) - 1],
}


@pytest.mark.parametrize("mode", PLAIN_POOLING)
def test_a_sentence_encoder_is_pooled_as_it_says(encoder_folder, mode):
    write_json(encoder_folder / "1_Pooling/config.json", {"pooling_mode": mode})
    expected = PLAIN_POOLING[mode](*padded_states(encoder_folder))
    assert_alike(Encoder(encoder_folder).encode(TEXTS), expected)


def test_its_prompt_and_later_layers_apply(encoder_folder):
    write_modules(encoder_folder, "Transformer", "Pooling", "Dense", "Normalize")
    dense = {"in_features": 16, "out_features": 5, "bias": False, "activation_function": "nn.Tanh"}
    write_json(encoder_folder / "2_Dense/config.json", dense)
    weight = torch.arange(80.0).square().sin().reshape(5, 16) / 3
    save_file({"linear.weight": weight}, encoder_folder / "2_Dense/model.safetensors")
    prompts = {"prompts": {"query": "find "}, "default_prompt_name": "query"}
    write_json(encoder_folder / "config_sentence_transformers.json", prompts)

    pooled = PLAIN_POOLING["mean"](*padded_states(encoder_folder, ["find ox", "find cat"]))
    expected = torch.nn.functional.normalize((pooled @ weight.T).tanh())
    assert_alike(Encoder(encoder_folder).encode(["ox", "cat"]), expected)


@pytest.mark.parametrize(("family", "padding"), [("Siglip", "max_length"), ("CLIP", False)])
def test_a_tower_reads_a_caption_padded_as_in_its_training(tmp_path, family, padding):
    folder = write_tower(tmp_path / "tower", family)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer("a photo of ox", padding=padding, max_length=24, return_tensors="pt").input_ids
    expected = transformers.AutoModel.from_pretrained(folder).get_text_features(input_ids=ids)
    assert_alike(Encoder(folder).encode(["zebra", "ox"])[1:], expected.pooler_output)


def test_cached_texts_need_neither_torch_nor_transformers(encoder_folder):
    first = Encoder(encoder_folder).encode(["ox", "\udc80"])
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "from vico.text.encoder import Encoder\n"
        "print(Encoder(sys.argv[1]).encode(['ox']).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, encoder_folder], text=True)
    assert printed.strip() == str(first[:1].tolist())


def test_other_weights_in_the_same_folder_are_encoded_anew(encoder_folder):
    before = Encoder(encoder_folder).encode(["ox"])
    write_sentence_encoder(encoder_folder, seed=1)
    assert not np.allclose(Encoder(encoder_folder).encode(["ox"]), before, atol=0.1)


def test_a_damaged_cache_costs_only_time(encoder_folder, cache, caplog):
    before = Encoder(encoder_folder).encode(["ox"])
    (path,) = cache.glob("encodings/*")
    path.write_bytes(b"damaged" * 1000)
    assert np.array_equal(Encoder(encoder_folder).encode(["ox"]), before)
    assert caplog.text.count(str(path)) == 1


def test_loading_leaves_the_host_as_it_was(encoder_folder):
    def host():
        return torch.get_rng_state().tolist(), transformers.logging.get_verbosity()

    before = host()
    Encoder(encoder_folder).encode(["ox"])
    assert host() == before


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, folder / "model.safetensors")


def ask_for_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    write_json(folder / "config.json", {"model_type": "own", "auto_map": classes})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "modules.json").unlink(), "not a text encoder: it is a bert"),
        (lambda folder: write_modules(folder, "Transformer", "LSTM"), "made of Transformer, LSTM"),
        (lambda folder: (folder / "config.json").write_text("{"), "settings of .* are damaged"),
        (
            lambda folder: (folder / "model.safetensors").rename(folder / "a.bin"),
            "pickles are not opened",
        ),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "cannot be loaded"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
        (drop_a_weight, "lack embeddings.word_embeddings"),
        (ask_for_own_code, "cannot be loaded: .*custom code"),
    ],
)
def test_an_unfit_model_gives_one_message(encoder_folder, spoil, message):
    spoil(encoder_folder)
    with pytest.raises(VicoError, match=message) as raised:
        Encoder(encoder_folder).encode(["ox"])
    assert "\n" not in str(raised.value)
    assert not (encoder_folder / "ran").exists()


def test_a_missing_model_and_a_missing_network_are_told_apart(monkeypatch):
    from huggingface_hub import constants

    class Empty(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Empty) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(VicoError, match=r"nobody/nothing .* hub did not give it: .*404"):
            Encoder("nobody/nothing")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(VicoError, match=r"nobody/nothing .* hub cannot be reached"):
            Encoder("nobody/nothing")
        server.shutdown()


def test_encoders_are_told_from_stored_vectors(encoder_folder, tmp_path):
    assert names_encoder(encoder_folder)
    assert names_encoder("google/siglip-base-patch16-224")
    for vectors in (tmp_path, "data/glove.6B.100d.txt", "s3://bucket/glove", "a/b/c", "glove"):
        assert not names_encoder(vectors)


def test_a_real_model_comes_from_the_hub(real_data):
    encoder = Encoder("sentence-transformers/all-MiniLM-L6-v2")
    pooled = PLAIN_POOLING["mean"](*padded_states(encoder.folder, TEXTS[:4]))
    assert_alike(encoder.encode(TEXTS[:4]), torch.nn.functional.normalize(pooled))
