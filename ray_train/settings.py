"""Everything that a user can set about training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeVar

from vico._runtime.settings import (
    EVERY_TYPE,
    PerType,
    Repeatable,
    ResultOrAddress,
    Settings,
    flag_of,
    setting,
)
from vico.errors import VicoError

T = TypeVar("T")

DEFAULT_DIM = 100
DEFAULT_TYPE_DIM = 50
MAX_DIM = 4096
MAX_TYPE_DIM = 1023  # A kernel keeps a whole projected row and its bias in one vector.


class Schedule(NamedTuple):
    steps: int
    learning_rate: float


SCHEDULES = {"default": Schedule(170, 0.14), "paper": Schedule(160_000, 0.01)}


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    """Training."""

    recipe: Literal["default", "paper"] = setting(
        "default", "A spectral start and a few large steps, or the paper's many small ones."
    )
    transform: Literal["linear", "select"] = setting(
        "linear", "Each type sees a learned projection of the vectors, or its own slice."
    )
    dim: int | None = setting(
        None,
        "Vector length: 100 for linear, the types' widths together for select.",
        at_least=1,
        at_most=MAX_DIM,
    )
    types: Repeatable[str] = setting(
        (), "Train on this co-occurrence type only. Repeatable.", metavar="TYPE"
    )
    type_dim: PerType[int] = setting(
        None,
        "Width of a type's space (50), or of all with a bare N.",
        metavar="TYPE=N",
        at_least=1,
        at_most=MAX_TYPE_DIM,
    )
    type_weight: PerType[float] = setting(
        None,
        "Weight of a type (1, or less for hypernyms of guessed senses).",
        metavar="TYPE=W",
        at_least=1e-9,
    )
    weighting: Literal["equal", "glove"] = setting(
        "equal", "Weigh pairs equally, or by GloVe's min(1, count/100)^0.75."
    )
    min_count: int = setting(1, "Leave out words whose counts sum to less.", at_least=1)
    max_words: int | None = setting(None, "Keep only the most frequent words.", at_least=2)
    held_out: float = setting(
        0.02,
        "Share of pairs hidden for scoring, up to about 2,000 a type.",
        at_least=0,
        at_most=0.5,
    )
    steps: int | None = setting(None, "Optimiser steps, if not the recipe's.", at_least=1)
    learning_rate: float | None = setting(None, "Peak rate, if not the recipe's.", at_least=0)
    warm_start: ResultOrAddress = setting(
        None, "Start from this model, matched by word.", metavar="MODEL"
    )
    seed: int = setting(0, "Seed of all random choices.", at_least=0, at_most=2**32 - 1)

    @property
    def schedule(self) -> Schedule:
        steps, rate = SCHEDULES[self.recipe]
        return Schedule(
            self.steps or steps, rate if self.learning_rate is None else self.learning_rate
        )

    def chosen_types(self, available_types: Sequence[str]) -> tuple[str, ...]:
        """Also refuses a per-type setting that names another type."""
        asked = [name.strip() for names in self.types for name in names.split(",")]
        _require_known("types", asked, available_types)
        types = tuple(name for name in available_types if name in asked or not asked)
        _require_known("type_dim", self.type_dim.keys() - {EVERY_TYPE}, types)
        _require_known("type_weight", self.type_weight.keys() - {EVERY_TYPE}, types)
        return types

    def resolved(self, available_types: Sequence[str]) -> Self:
        """These settings with every default spelt out, so that equal runs compare equal."""
        types = self.chosen_types(available_types)
        chosen = replace(self, types=types, **self.schedule._asdict())
        widths, weights = chosen.widths(), chosen.weights()
        dim = self.dim or (DEFAULT_DIM if self.transform == "linear" else sum(widths))
        if self.transform == "select" and dim != sum(widths):
            raise VicoError(
                f"--dim is {dim}, but with select the types' widths sum to {sum(widths)}."
            )
        return replace(
            chosen,
            dim=dim,
            type_dim=dict(zip(types, widths, strict=True)),
            type_weight=dict(zip(types, weights, strict=True)),
        )

    def widths(self) -> list[int]:
        defaults = [DEFAULT_TYPE_DIM] * len(self.types)
        if self.transform == "select" and self.dim:
            if self.dim < len(self.types):
                raise VicoError(f"--dim {self.dim} cannot be split among {len(self.types)} types.")
            defaults = [len(range(t, self.dim, len(self.types))) for t in range(len(self.types))]
        return self._per_type(self.type_dim, defaults)

    def weights(self) -> list[float]:
        return self._per_type(self.type_weight, [1.0] * len(self.types))

    def _per_type(self, given: Mapping[str, T], defaults: Sequence[T]) -> list[T]:
        return [
            given.get(name, given.get(EVERY_TYPE, default))
            for name, default in zip(self.types, defaults, strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class Resources(Settings):
    """Where training runs."""

    workers: int = setting(1, "More than one train together under Ray Train.", at_least=1)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto takes a GPU if there is one.")
    threads: int | None = setting(
        None, "CPU threads per worker, if not an equal share of all cores.", at_least=1
    )
    ray_address: str | None = setting(
        None, "Train on this Ray cluster. Inside a Ray job, that job's.", metavar="ADDRESS"
    )


def _require_known(field: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise VicoError(
                f"{flag_of(field)} names the type {name!r}, but there are pairs to train on "
                f"only for {', '.join(known)}."
            )
