"""The sweep file. The settings that it may name, and their types, are those of TrainSettings."""

import math
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from ray_train.settings import Resources, TrainSettings
from ray_train.sweep.settings import SweepSettings
from vico._runtime.settings import EVERY_TYPE, flag_of
from vico.errors import VicoError
from vico.io.storage import Uri
from vico.io.tables import open_text
from vico_eval.registry import QUICK_TASKS
from vico_eval.settings import BenchmarkSettings

MOST_TRIALS = 10_000
DEFAULT_TASKS = ("clustering", "similarity", "discriminative-attributes", "held-out")
# Trials that differ in one of these have other words, and hide other pairs.
DATA_SETTINGS = ("types", "min_count", "max_words", "held_out")

Point = dict[str, Any]  # A value for each swept setting. `type_weight.context` sets one type's.

_DECLARED = {declared.name: declared for declared in fields(TrainSettings)}
_FLAGS = {
    one.name for group in (Resources, BenchmarkSettings, SweepSettings) for one in fields(group)
}
_SEARCHES = ("grid", "random", "optuna")


class Range(msgspec.Struct, forbid_unknown_fields=True):
    min: int | float
    max: int | float
    log: bool = False


class _File(msgspec.Struct):
    counts: str | None = None
    trials: Annotated[int, msgspec.Meta(ge=1, le=MOST_TRIALS)] | None = None
    seeds: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1
    asha: bool = False
    tasks: tuple[str, ...] = DEFAULT_TASKS
    train: dict[str, Any] = {}
    grid: dict[str, Any] | list[dict[str, Any]] | None = None
    random: dict[str, Any] | None = None
    optuna: dict[str, Any] | None = None


Space = Mapping[str, list[Any] | Range]


@dataclass(frozen=True)
class Definition:
    counts: str
    search: Literal["grid", "random", "optuna"]
    spaces: Sequence[Space]  # Only a grid search can have several.
    fixed: Point
    trials: int
    seeds: int
    asha: bool
    tasks: tuple[str, ...]

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys(name for space in self.spaces for name in space))

    @property
    def has_one_vocabulary(self) -> bool:
        # A warm start is not scored on the pairs that its earlier model knew.
        return not set(self.swept) & {*DATA_SETTINGS, "warm_start"}

    def corners(self) -> Iterator[Point]:
        """All points of a grid. Of another search, enough to show each choice and range's end."""
        for space in self.spaces:
            axes = {name: _extremes(axis) for name, axis in space.items()}
            if self.search == "grid":
                yield from (dict(zip(axes, row, strict=True)) for row in product(*axes.values()))
            else:
                first = {name: values[0] for name, values in axes.items()}
                yield from (first | {name: value} for name in axes for value in axes[name])

    def settings_at(self, point: Point) -> TrainSettings:
        given: dict[str, Any] = {}
        for key, value in (self.fixed | point).items():
            name, _, type_name = key.partition(".")
            if _is_per_type(name):
                by_type = value if isinstance(value, dict) else {type_name or EVERY_TYPE: value}
                value = given.get(name, {}) | by_type
            given[name] = value
        return TrainSettings(**given)


def read_definition(source: Uri | Mapping[str, Any], counts: str | None = None) -> Definition:
    if isinstance(source, Mapping):
        name, read = "The sweep", partial(dict[str, Any], source)
    else:
        with open_text(source) as file:
            name, read = str(source), partial(tomllib.loads, file.read())
    try:
        return _parse(read(), counts)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, VicoError) as error:
        raise VicoError(f"{name}: {str(error).replace('`$.', '`')}") from error


def _parse(document: Mapping[str, Any], counts: str | None) -> Definition:
    for key in document:
        if key in _DECLARED and key != "seed":
            raise VicoError(f"{key} belongs under [train] or [grid].")
        _require_known(key, _File.__struct_fields__, "at the top")
    file = msgspec.convert(document, _File)
    if not (counts := counts or file.counts):
        raise VicoError('it needs a first line such as counts = "out/run/counts", or --counts.')
    searches: list[Any] = [name for name in _SEARCHES if getattr(file, name)]
    if len(searches) != 1:
        raise VicoError("it needs settings under exactly one of [grid], [random] and [optuna].")
    search, tables = searches[0], getattr(file, searches[0])
    if (search == "grid") == bool(file.trials):
        raise VicoError("[random] and [optuna] need a line such as trials = 20; [grid] takes none.")
    for task in file.tasks:
        _require_known(task, QUICK_TASKS, "among a sweep's tasks")

    spaces: list[Space] = [
        {key: _axis(key, value, search) for key, value in _entries(table, search)}
        for table in (tables if isinstance(tables, list) else [tables])
    ]
    fixed = dict(_entries(file.train, "train"))
    if both := [key for space in spaces for key in space if key in fixed]:
        raise VicoError(f"{both[0]} is under both [train] and [{search}].")
    sizes = (math.prod(len(_extremes(axis)) for axis in space.values()) for space in spaces)
    if (trials := file.trials or sum(sizes)) > MOST_TRIALS:
        raise VicoError(f"the grid has {trials:,} points, and the limit is {MOST_TRIALS:,}.")
    found = Definition(counts, search, spaces, fixed, trials, file.seeds, file.asha, file.tasks)
    for point in found.corners():
        found.settings_at(point)
    return found


def _entries(table: Mapping[str, Any], heading: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if name in _File.__struct_fields__:
            raise VicoError(f"{name} belongs at the top of the file, above [{heading}].")
        setting = name.partition(".")[0]  # A quoted "type_dim.context" arrives as one key.
        is_per_type = setting in _DECLARED and _is_per_type(setting)
        _require_known(setting if is_per_type else name, _DECLARED, f"under [{heading}]")
        if is_per_type and isinstance(value, dict) and "min" not in value:
            yield from ((f"{name}.{type_name}", its) for type_name, its in value.items())
        else:
            yield name, value


def _axis(key: str, value: Any, search: str) -> list[Any] | Range:
    if not isinstance(value, dict):
        if value == []:
            raise VicoError(f"{key} has no values to try.")
        return value if isinstance(value, list) else [value]
    if search == "grid":
        raise VicoError(f"{key} needs a list of values: a range suits [random] and [optuna].")
    for part in value:
        _require_known(part, Range.__struct_fields__, f"in the range of {key}")
    try:
        span = msgspec.convert(value, Range)
    except msgspec.ValidationError as error:
        raise VicoError(f"the range of {key}: {error}") from error
    if not (span.min < span.max < math.inf and (span.min > 0 or not span.log)):
        raise VicoError(f"the range of {key} needs min below max, and with log, above zero.")
    name = key.partition(".")[0]
    is_whole = int in (_DECLARED[name].type, *get_args(_DECLARED[name].type))
    return span if is_whole else Range(float(span.min), float(span.max), span.log)


def _extremes(axis: list[Any] | Range) -> list[Any]:
    return [axis.min, axis.max] if isinstance(axis, Range) else axis


def _is_per_type(name: str) -> bool:
    return get_origin(_DECLARED[name].type) is dict


def _require_known(key: str, known: Collection[str], where: str) -> None:
    if key in known:
        return
    if key in _FLAGS:
        raise VicoError(f"{key} is given on the command line, as {flag_of(key)}.")
    hint = "".join(f" Did you mean {near}?" for near in get_close_matches(key.lower(), known, 1))
    raise VicoError(f"there is no {key!r} {where}.{hint} Known: {', '.join(known)}.")
