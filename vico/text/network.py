"""Running a text encoder's network. Only texts that the cache lacks get this far."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from vico._runtime.devices import cpu_has_bfloat16, usable_gpus
from vico.data import hub
from vico.errors import VicoError
from vico.text.layout import EncoderLayout, settings_in
from vico.vectors import Floats

TOKENS_PER_BATCH = 1024
ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}


class TextNetwork:
    def __init__(self, name: str, folder: Path, layout: EncoderLayout) -> None:
        self.layout = layout
        self.device = torch.device("cuda" if usable_gpus("auto") else "cpu")
        if (folder / "spiece.model").exists():
            # Left to transformers, its absence would look like a broken model.
            import sentencepiece  # noqa: F401
        with hub.loading(name):
            self.model = _load_model(name, folder).to(self.device).eval()
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, trust_remote_code=False
            )
            self.layers = nn.Sequential(*(_layer(*layer) for layer in layout.layers))
        self.layers.to(self.device)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens):
            raise VicoError(f"{name} cannot be loaded: its tokenizer's files are missing.")
        positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", 512)
        self.max_tokens = layout.max_tokens or min(positions, self.tokenizer.model_max_length)

    def encode(self, texts: Sequence[str]) -> Iterator[tuple[list[str], Floats]]:
        """In batches of one length each, so that no padding is computed or needs a mask."""
        rows = self._token_ids(texts)
        by_length = sorted(range(len(texts)), key=lambda at: len(rows[at]))
        for length, group in groupby(by_length, key=lambda at: len(rows[at])):
            members, step = list(group), max(1, TOKENS_PER_BATCH // length)
            for start in range(0, len(members), step):
                batch = members[start : start + step]
                ids = torch.tensor([rows[at] for at in batch], device=self.device)
                yield [texts[at] for at in batch], self._forward(ids).cpu().numpy()

    def _token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        inputs = [self.layout.prompt + text for text in texts]
        # SigLIP reads its result at the last position, and learned with the padding in view.
        padding = "max_length" if self.layout.model_type.startswith("siglip") else False
        return self.tokenizer(
            [text.lower() for text in inputs] if self.layout.lower_case else inputs,
            padding=padding,
            truncation=True,
            max_length=self.max_tokens,
        )["input_ids"]

    @torch.inference_mode()
    def _forward(self, ids: Tensor) -> Tensor:
        # Where the processor has it, bfloat16 is several times as fast, at a cosine of 0.9998.
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            if self.layout.is_tower:
                return self.model.get_text_features(input_ids=ids).pooler_output.float()
            states = self.model(input_ids=ids).last_hidden_state.float()
        return self.layers(torch.cat([_pool(states, mode) for mode in self.layout.pooling], dim=1))


def _load_model(name: str, folder: Path) -> Any:
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    # Missing weights would be drawn at random. BERT's pooler is one that is never used.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise VicoError(f"{name} cannot be loaded: its weights lack {missing[0]}.")
    return model


def _pool(states: Tensor, mode: str) -> Tensor:
    """`states` is (text, token, width), with no padding."""
    length = states.shape[1]
    match mode:
        case "cls":
            return states[:, 0]
        case "lasttoken":
            return states[:, -1]
        case "max":
            return states.amax(dim=1)
        case "mean_sqrt_len_tokens":
            return states.sum(dim=1) / length**0.5
        case "weightedmean":
            weights = torch.arange(1.0, length + 1, device=states.device)
            return weights / weights.sum() @ states
    return states.mean(dim=1)


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def _layer(kind: str, folder: Path) -> nn.Module:
    if kind == "Normalize":
        return _Normalize()
    settings, weights = settings_in(folder / "config.json"), load_file(folder / "model.safetensors")
    linear = nn.Linear(settings["in_features"], settings["out_features"], settings["bias"])
    linear.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
    return nn.Sequential(linear, ACTIVATIONS[settings["activation_function"].rpartition(".")[2]]())
