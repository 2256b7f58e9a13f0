"""What a pretrained model's own files say about turning a text into one vector."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vico.errors import VicoError

TOWERS = ("clip", "siglip", "siglip2")
# Towers learn from captions, so a bare word is unlike anything that they have seen.
TOWER_PROMPT = "a photo of "

# Older sentence encoders have a switch for each mode. Their results are joined in this order.
POOLING_OF_SWITCH = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass(frozen=True)
class EncoderLayout:
    model_type: str
    prompt: str
    pooling: tuple[str, ...] = ()  # A tower pools by itself.
    layers: tuple[tuple[str, Path], ...] = ()  # after pooling: "Dense" or "Normalize", and where
    max_tokens: int | None = None
    lower_case: bool = False

    @property
    def is_tower(self) -> bool:
        return self.model_type in TOWERS


def read_layout(name: str, folder: Path) -> EncoderLayout:
    try:
        model_type = settings_in(folder / "config.json").get("model_type")
        is_encoder = model_type in TOWERS or (model_type and (folder / "modules.json").exists())
        if is_encoder and not any(folder.glob("tokenizer*.json")):
            raise VicoError(f"{name} cannot be loaded: its tokenizer's files are missing.")
        if model_type in TOWERS:
            return EncoderLayout(model_type, TOWER_PROMPT, lower_case=model_type == "siglip2")
        if is_encoder:
            return _sentence_layout(name, folder, model_type)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise VicoError(f"The settings of {name} are damaged: {error!r}") from error
    what = f"is a {model_type} model that does not say how to pool a text" if model_type else None
    raise VicoError(
        f"{name} is not a text encoder: it {what or 'has no config.json with a model_type'}. "
        "Give a sentence-transformers model, such as sentence-transformers/all-MiniLM-L6-v2, "
        "or a CLIP or SigLIP model."
    )


def settings_in(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _sentence_layout(name: str, folder: Path, model_type: str) -> EncoderLayout:
    modules = [
        (module["type"].rpartition(".")[2], folder / module["path"])
        for module in settings_in(folder / "modules.json")
    ]
    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense", "Normalize"}:
        raise VicoError(
            f"{name} is made of {', '.join(kinds)}. A text encoder is a Transformer and its "
            "Pooling, then any Dense and Normalize layers."
        )
    pooling = settings_in(modules[1][1] / "config.json")
    stated = pooling.get("pooling_mode") or [
        mode for switch, mode in POOLING_OF_SWITCH.items() if pooling.get(switch)
    ]
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if not modes or set(modes) - set(POOLING_OF_SWITCH.values()):
        raise VicoError(f"{name} states no pooling that ViCo knows in its Pooling's config.json.")

    prompts = settings_in(folder / "config_sentence_transformers.json")
    prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
    if prompt and not pooling.get("include_prompt", True):
        raise VicoError(f"{name} leaves its prompt out of the pooling, which ViCo cannot do.")
    inputs = settings_in(folder / "sentence_bert_config.json")
    return EncoderLayout(
        model_type,
        prompt,
        modes,
        tuple(modules[2:]),
        inputs.get("max_seq_length"),
        inputs.get("do_lower_case", False),
    )
