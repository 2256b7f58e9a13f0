"""Everything that a user can set about training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from vico._runtime.settings import Settings, flag_of, setting
from vico.errors import VicoError

DEFAULT_DIM = 100
DEFAULT_TYPE_DIM = 50
MAX_DIM = 4096
MAX_TYPE_DIM = 1023  # A kernel keeps a whole projected row and its bias in one vector.


class Schedule(NamedTuple):
    steps: int
    learning_rate: float


SCHEDULES = {"default": Schedule(170, 0.14), "paper": Schedule(160_000, 0.01)}


@dataclass(frozen=True)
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
    types: tuple[str, ...] = setting(
        (), "Train on this co-occurrence type only. Repeatable.", metavar="TYPE"
    )
    type_dim: tuple[str, ...] = setting(
        (), "Width of a type's space (50), or of all with a bare N.", metavar="TYPE=N"
    )
    type_weight: tuple[str, ...] = setting(
        (), "Weight of a type (1, or 0.05 for guessed hypernyms).", metavar="TYPE=W"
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
    warm_start: str | None = setting(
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
        """Also refuses a per-type setting that is malformed or names another type."""
        asked = [name.strip() for names in self.types for name in names.split(",")]
        _require_known("types", asked, available_types)
        types = tuple(name for name in available_types if name in asked or not asked)
        for field in ("type_dim", "type_weight"):
            replace(self, types=types)._per_type(field, [1] * len(types))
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
            type_dim=tuple(f"{name}={width}" for name, width in zip(types, widths, strict=True)),
            type_weight=tuple(f"{name}={w}" for name, w in zip(types, weights, strict=True)),
        )

    def widths(self) -> list[int]:
        defaults = [DEFAULT_TYPE_DIM] * len(self.types)
        if self.transform == "select" and self.dim:
            if self.dim < len(self.types):
                raise VicoError(f"--dim {self.dim} cannot be split among {len(self.types)} types.")
            defaults = [len(range(t, self.dim, len(self.types))) for t in range(len(self.types))]
        widths = self._per_type("type_dim", defaults)
        if not all(width == int(width) and 1 <= width <= MAX_TYPE_DIM for width in widths):
            shown = ", ".join(f"{width:g}" for width in widths)
            raise VicoError(f"A type's width is a whole number from 1 to {MAX_TYPE_DIM}: {shown}.")
        return [int(width) for width in widths]

    def weights(self) -> list[float]:
        return self._per_type("type_weight", [1.0] * len(self.types))

    def _per_type(self, field: str, defaults: Sequence[float]) -> list[float]:
        given: dict[str, float] = {}
        for item in (item for items in getattr(self, field) for item in items.split(",")):
            name, _, text = item.rpartition("=")
            try:
                value = float(text)
            except ValueError:
                value = math.nan
            if not 0 < value < math.inf:
                raise VicoError(f"{flag_of(field)} takes TYPE=NUMBER above zero, not {item!r}.")
            given[name.strip()] = value
        _require_known(field, [name for name in given if name], self.types)
        return [
            given.get(name, given.get("", default))
            for name, default in zip(self.types, defaults, strict=True)
        ]


@dataclass(frozen=True)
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


def _require_known(field: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise VicoError(
                f"{flag_of(field)} names the type {name!r}, but there are pairs to train on "
                f"only for {', '.join(known)}."
            )
