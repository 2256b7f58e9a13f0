"""What a training run will be made from. Needs no torch, so mistakes and reuse show at once."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ray_train.settings import TrainSettings
from vico.errors import VicoError
from vico.formats.counts_files import SENSES_FILE, CountsManifest
from vico.formats.manifest import read_manifest
from vico.formats.model_files import ModelManifest
from vico.io.storage import Uri

# Raise it when the same counts and settings come to give another model, so that none is reused.
METHOD_VERSION = 4
# Senses that were chosen by company deserve more trust than those of the paper's words.
HYPERNYM_WEIGHT_IF_CHOSEN, HYPERNYM_WEIGHT_IF_GUESSED = 0.35, 0.05


@dataclass(frozen=True)
class Plan:
    counts: CountsManifest
    settings: TrainSettings  # with every default spelt out
    earlier_model: ModelManifest | None

    @property
    def stored_settings(self) -> dict[str, Any]:
        return _as_stored(self.settings)

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """A folder's data name is new each time that it is written, so it is the fingerprint."""
        read = filter(None, [self.counts, self.earlier_model])
        return [{"kind": manifest.kind, "fingerprint": manifest.data} for manifest in read]

    @property
    def identity(self) -> object:
        """All that decides the result. Counts that were made again, alike, keep it."""
        read = filter(None, [self.counts, self.earlier_model])
        return self.stored_settings, [manifest.checksums or manifest.data for manifest in read]

    def made(self, model: ModelManifest) -> bool:
        return model.settings == self.stored_settings and model.inputs == self.inputs


def make_plan(counts: Uri | CountsManifest, settings: TrainSettings) -> Plan:
    if not isinstance(counts, CountsManifest):
        counts = read_manifest(counts, CountsManifest)
    types = settings.chosen_types(list(counts.statistics["types"]))
    if _images_outrank_hypernyms(counts, types):
        is_chosen = SENSES_FILE in counts.checksums
        weight = HYPERNYM_WEIGHT_IF_CHOSEN if is_chosen else HYPERNYM_WEIGHT_IF_GUESSED
        settings = replace(
            settings, type_weight={"object_hypernym": weight, **settings.type_weight}
        )
    settings = settings.resolved(types)
    if settings.warm_start is None:
        return Plan(counts, settings, None)
    earlier = read_manifest(settings.warm_start, ModelManifest)
    # Under select, a column means something only within the same types and widths.
    for name in ("transform", "dim", *(["type_dim"] if settings.transform == "select" else [])):
        theirs, ours = earlier.settings[name], _as_stored(settings)[name]
        if theirs != ours:
            raise VicoError(
                f"A warm start needs the same {name}: {settings.warm_start} has {theirs}, "
                f"and this run has {ours}."
            )
    return Plan(counts, replace(settings, warm_start=earlier.uri), earlier)


def _as_stored(settings: TrainSettings) -> dict[str, Any]:
    stored: dict[str, Any] = asdict(settings)
    stored |= {"types": list(settings.types), "method_version": METHOD_VERSION}
    for name in ("type_dim", "type_weight"):
        stored[name] = [f"{type_name}={number}" for type_name, number in stored[name].items()]
    return stored


def _images_outrank_hypernyms(counts: CountsManifest, types: tuple[str, ...]) -> bool:
    """Whether hypernyms rest on WordNet senses guessed from bare labels, and labels also meet.

    At full weight a wrong guess decides the vector, and a computer mouse joins the rodents.
    """
    counted = counts.statistics
    is_guessed = "imagenet" not in counted["sources"] and not counted["lexicon"]["taxonomy"]
    context = counted["types"].get("context")
    labels_meet = "object_attribute" in types or (
        "context" in types and context is not None and context["entries"] > context["words"]
    )
    return "object_hypernym" in types and is_guessed and labels_meet
