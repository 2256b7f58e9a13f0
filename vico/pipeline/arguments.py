"""The arguments of each public call: its own, and a keyword for every setting of its stages."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ParamSpec, TypeVar

from ray_train.settings import Resources, TrainSettings
from ray_train.sweep.settings import SweepSettings
from spark_jobs.in_memory import as_annotations
from spark_jobs.settings import Annotations, CountSettings
from vico._runtime.host import left_as_found
from vico._runtime.settings import Address, Settings, setting
from vico.counts import Counts
from vico.errors import explanation
from vico.io.storage import Uri
from vico.vectors import Vectors
from vico_eval.registry import EvalSettings
from vico_eval.settings import BenchmarkSettings

Arguments = TypeVar("Arguments")
Keywords = ParamSpec("Keywords")
Result = TypeVar("Result")


def taking(
    arguments: Callable[Keywords, Arguments],
) -> Callable[[Callable[[Arguments], Result]], Callable[Keywords, Result]]:
    """Make a function of one dataclass a public call, with that class's fields as parameters."""

    def decorate(function: Callable[[Arguments], Result]) -> Callable[Keywords, Result]:
        @functools.wraps(function)
        def call(*values: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            try:
                # First, since a user's generator may draw random numbers that must stay drawn.
                given = arguments(*values, **keywords)
                with left_as_found():
                    return function(given)
            except ModuleNotFoundError as error:
                if advice := explanation(error):
                    error.add_note(advice)
                raise

        # So that Python's own message for a wrong keyword names the call.
        arguments.__init__.__qualname__ = f"vico.{function.__name__}"
        result = function.__annotations__["return"]
        call.__signature__ = inspect.signature(arguments).replace(return_annotation=result)  # type: ignore[attr-defined]
        return call

    return decorate


@dataclass(frozen=True, kw_only=True)
class Output(Settings):
    overwrite: bool = setting(False, "Replace an existing result.")
    verbose: bool = setting(False, "Show Spark's and Ray's own logs.")


@dataclass(frozen=True)
class CountArguments(Output, CountSettings):
    annotations: Annotations = setting((), "What to count.", convert=as_annotations)
    out: Address = setting(None, "The result's folder. Default: a temporary one.")


@dataclass(frozen=True)
class TrainArguments(Output, Resources, TrainSettings):
    counts: Counts | Uri
    out: Address = setting(None, "The model's folder. Default: a temporary one.")


@dataclass(frozen=True)
class FitArguments(Resources, TrainSettings, CountArguments):
    pass


@dataclass(frozen=True, kw_only=True)
class RunArguments(BenchmarkSettings, FitArguments):
    paper: bool = setting(False, "Download the paper's data and run on it.")


@dataclass(frozen=True)
class EvaluateArguments(Output, EvalSettings):
    vectors: Vectors | Uri | Sequence[Vectors | Uri] | Mapping[str, Vectors | Uri]
    out: Address = setting(None, "A folder for the results and the report. Default: none.")
    _: KW_ONLY
    with_text: Any = None  # as `vectors`, but only one
    ray_address: str | None = setting(None, "Score on this Ray cluster.")


@dataclass(frozen=True)
class SweepArguments(Output, BenchmarkSettings, Resources, SweepSettings):
    definition: Uri | Mapping[str, Any]
    out: Address = setting(None, "A folder for the trials. Default: a temporary one.")
