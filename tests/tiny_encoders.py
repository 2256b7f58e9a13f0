"""Text encoders of a few thousand random weights, saved as their real counterparts are."""

import json
import string

LETTERS = [*string.ascii_lowercase, "(", ")"]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 16}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_modules(folder, *kinds):
    modules = [
        {"path": f"{at}_{kind}" if at else "", "type": f"sentence_transformers.models.{kind}"}
        for at, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)


def write_sentence_encoder(folder, seed=0):
    from transformers import BertConfig, BertModel

    config = BertConfig(**SIZES, vocab_size=len(TOKENS), initializer_range=0.2)
    _write_network(folder, BertModel, config, seed)
    write_modules(folder, "Transformer", "Pooling")
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_mean_tokens": True})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 32})
    return folder


def write_tower(folder, family):
    import transformers

    text = SIZES | {"vocab_size": len(TOKENS), "max_position_embeddings": 24}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    vision = SIZES | {"image_size": 8, "patch_size": 4}
    config = getattr(transformers, f"{family}Config")(text_config=text, vision_config=vision)
    _write_network(folder, getattr(transformers, f"{family}Model"), config, seed=0)
    return folder


def _write_network(folder, architecture, config, seed):
    import torch
    from transformers import BertTokenizer

    torch.manual_seed(seed)
    architecture(config).save_pretrained(folder)
    BertTokenizer({token: at for at, token in enumerate(TOKENS)}).save_pretrained(folder)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    write_json(folder / "tokenizer_config.json", settings | {"tokenizer_class": "BertTokenizer"})
