"""Which engine counts."""

import importlib.util
import os
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext

from spark_jobs.engines.engine import Engine, InProcess


def engine_for(name: str, is_small: bool, verbose: bool) -> AbstractContextManager[Engine]:
    """`auto` uses a Spark that is already there, and starts one only where it can and it pays."""
    if name == "spark" or (name == "auto" and (_has_spark() or (not is_small and _can_start()))):
        from spark_jobs.engines.spark import on_spark

        return on_spark(verbose)
    return nullcontext(InProcess())


def _has_spark() -> bool:
    pyspark = sys.modules.get("pyspark")
    is_running = pyspark and pyspark.SparkContext._active_spark_context
    return bool(is_running) or "PYSPARK_GATEWAY_PORT" in os.environ


def _can_start() -> bool:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    return bool(java and importlib.util.find_spec("pyspark"))
