"""Which engine counts."""

import os
import sys
from contextlib import AbstractContextManager

from spark_jobs.engines.engine import Engine
from spark_jobs.engines.local import on_this_machine


def engine_for(name: str, parses_in_python: bool, verbose: bool) -> AbstractContextManager[Engine]:
    """`auto` uses a Spark that is already there. On one machine, starting one never pays."""
    if name == "spark" or (name == "auto" and _has_spark()):
        from spark_jobs.engines.spark import on_spark

        return on_spark(verbose)
    return on_this_machine(parses_in_python)


def _has_spark() -> bool:
    pyspark = sys.modules.get("pyspark")
    is_running = pyspark and pyspark.SparkContext._active_spark_context
    return bool(is_running) or "PYSPARK_GATEWAY_PORT" in os.environ
