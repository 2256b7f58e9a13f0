"""Getting a Spark context: the caller's, the submitted one, or an embedded one."""

import importlib.util
import logging
import os
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.java_gateway import launch_gateway

from spark_jobs.engines.engine import local_cores
from vico._runtime import memory
from vico._runtime.host import environment, signals_kept
from vico._runtime.progress import progress
from vico.errors import VicoError

_CODE_ROOT = Path(__file__).resolve().parents[2]
_SHIPPED_PACKAGES = ("vico", "spark_jobs")
# Java only moves bytes here, so starting quickly matters most.
_JAVA_OPTIONS = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"


@contextmanager
def spark_context(verbose: bool) -> Iterator[SparkContext]:
    """A context that was started here is stopped here."""
    if running := SparkContext._active_spark_context:
        if not running.parallelize(["spark_jobs"], 1).map(importlib.util.find_spec).map(bool).sum():
            _ship_code(running)
        yield running
        return
    with ExitStack() as stack:
        _mute_py4j(stack)
        stack.callback(setattr, sys, "path", sys.path.copy())  # Spark adds a temporary folder.
        start = _submitted if "PYSPARK_GATEWAY_PORT" in os.environ else _embedded
        with signals_kept(), progress("Starting Spark"):
            spark = start(stack, verbose)
        # We use no accumulators, but their server prints a traceback if Java hangs up first.
        spark._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
        yield spark


def _mute_py4j(stack: ExitStack) -> None:
    """It logs tracebacks for Ctrl-C, both to the root logger and to its own."""

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return "py4j" not in record.pathname

    logging.root.addFilter(is_from_elsewhere)
    stack.callback(logging.root.removeFilter, is_from_elsewhere)
    own = logging.getLogger("py4j")
    stack.callback(setattr, own, "propagate", own.propagate)
    own.propagate = False


def _submitted(stack: ExitStack, verbose: bool) -> SparkContext:
    gateway, conf = launch_gateway(), SparkConf()  # It joins the Java that spark-submit started.
    if not (verbose or gateway.jvm.System.getProperty("spark.log.level")):
        conf.set("spark.log.level", "FATAL")
    spark = stack.enter_context(SparkContext(conf=conf, gateway=gateway))
    _ship_code(spark)
    return spark


def _ship_code(spark: SparkContext) -> None:
    folder = tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())  # It lasts as long as the context.
    with zipfile.ZipFile(Path(folder, "vico-code.zip"), "w") as archive:
        for package in _SHIPPED_PACKAGES:
            for path in (_CODE_ROOT / package).rglob("*.py"):
                archive.writestr(path.relative_to(_CODE_ROOT).as_posix(), path.read_bytes())
    spark.addPyFile(str(archive.filename))


def _embedded(stack: ExitStack, verbose: bool) -> SparkContext:
    temporary = tempfile.TemporaryDirectory(prefix="vico-spark-", ignore_cleanup_errors=True)
    scratch = Path(stack.enter_context(temporary))
    log = stack.enter_context((scratch / "java.log").open("w+"))
    # PySpark keeps one Java for good, so the caller's own sessions would inherit our settings.
    for name in ("_gateway", "_jvm"):
        stack.callback(setattr, SparkContext, name, getattr(SparkContext, name))
        setattr(SparkContext, name, None)
    conf = _embedded_settings(scratch, verbose)
    import_paths = map(os.path.abspath, [str(_CODE_ROOT), *filter(None, sys.path)])
    with environment({"PYTHONPATH": os.pathsep.join(import_paths)}):
        for name in [name for name in os.environ if name.startswith(("SPARK_", "PYSPARK_"))]:
            del os.environ[name]  # They may describe another Spark, or a cluster.
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
        os.environ.update(PYSPARK_PYTHON=sys.executable, PYSPARK_DRIVER_PYTHON=sys.executable)
        streams = {"stdout": 2} if verbose else {"stdout": log, "stderr": log}
        try:  # In a session of its own, since Ctrl-C is the driver's to handle.
            gateway = launch_gateway(conf, {"cwd": scratch, "start_new_session": True, **streams})
        except RuntimeError as error:
            log.seek(0)
            raise VicoError(
                "Spark did not start; it needs Java 17 or later. Without Java, use --engine local. "
                + " ".join(log.read().split())[:300]
            ) from error
        stack.enter_context(gateway.proc)  # Java exits as its standard input closes.
        stack.callback(gateway.close)
        spark = SparkContext(conf=conf, gateway=gateway)
    stack.callback(_stop, spark)
    return spark


def _stop(spark: SparkContext) -> None:
    with warnings.catch_warnings(action="ignore"):  # of a Java that has died
        try:
            spark.stop()
        except ConnectionError:
            spark.stop()  # This time it skips Java, and frees the process for another context.


def _embedded_settings(scratch: Path, verbose: bool) -> SparkConf:
    megabytes = memory.total_bytes() >> 20
    java_options = f'{_JAVA_OPTIONS} "-Djava.io.tmpdir={scratch.as_posix()}"'
    settings = {
        "spark.master": f"local[{local_cores()},2]",
        "spark.app.name": "vico count",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(512, megabytes // 2)}m",  # a ceiling, which few jobs reach
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": java_options,
        "spark.log.level": "INFO" if verbose else "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkConf().setAll(list(settings.items()))
