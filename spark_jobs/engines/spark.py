"""Running the stages on Spark, with their progress and their failures shown in plain words."""

import json
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from py4j.protocol import Py4JError
from pyspark import RDD, Broadcast, SparkContext, StorageLevel
from pyspark.errors import PySparkException

from spark_jobs.engines.engine import Deal, Gather, T
from spark_jobs.engines.session import spark_context
from vico._runtime.garbage import collector_paused
from vico._runtime.progress import progress
from vico._runtime.shortage import Shortage
from vico.errors import VicoError

_TASKS_PER_CORE = 64  # many small files share a task
# Spark hands the driver a failed task's error as text, in which this marks a user's mistake.
_MISTAKE_MARK = "ViCo stopped: "


class OnSpark:
    def __init__(self, spark: SparkContext, cleanup: ExitStack) -> None:
        self.spark, self.cores, self.cleanup = spark, spark.defaultParallelism, cleanup

    def spread(self, items: list[Any], rdds: list[RDD[Any]]) -> RDD[Any]:
        tasks = min(len(items), _TASKS_PER_CORE * self.cores) or 1
        return self.spark.union([self.spark.parallelize(items, tasks), *rdds])

    def shuffle(self, data: RDD[Any], deal: Deal, parts: int, gather: Gather) -> RDD[Any]:
        # Broadcast, because the functions carry tables as large as the vocabulary.
        stages = self.spark.broadcast((deal, gather))
        shuffled = (
            data.flatMap(partial(_deal, stages))
            .partitionBy(max(1, parts), int)
            .mapPartitionsWithIndex(partial(_gather, stages))
            .persist(StorageLevel.DISK_ONLY)
        )
        self.cleanup.callback(stages.destroy)
        self.cleanup.callback(shuffled.unpersist)
        return shuffled

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T:
        with _tracked(self.spark, step):
            return data.map(value_of).treeAggregate(zero, add, add)


@contextmanager
def on_spark(verbose: bool) -> Iterator[OnSpark]:
    # In this order, since the text of a Java error is fetched from Java.
    with spark_context(verbose) as spark, _failures_explained(verbose), ExitStack() as cleanup:
        # The session may be the caller's, which keeps nothing of ours.
        description: Any = spark.getLocalProperty("spark.job.description")
        cleanup.callback(spark.setJobDescription, description)
        yield OnSpark(spark, cleanup)


def _deal(stages: Broadcast[tuple[Deal, Gather]], item: Any) -> Iterator[tuple[int, Any]]:
    with _task():
        yield from stages.value[0](item)


def _gather(
    stages: Broadcast[tuple[Deal, Gather]], part: int, received: Iterable[tuple[int, Any]]
) -> Iterator[Any]:
    with _task():
        yield from stages.value[1](part, (piece for _, piece in received))


@contextmanager
def _task() -> Iterator[None]:
    try:
        with collector_paused():
            yield
    except (VicoError, OSError) as error:
        raise RuntimeError(_MISTAKE_MARK + json.dumps(str(error))) from None


@contextmanager
def _failures_explained(verbose: bool) -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:  # the second, in a SQL session
        if marked := re.search(f'{_MISTAKE_MARK}(".*")', str(error)):
            raise VicoError(json.loads(marked[1])) from None
        if "No space left on device" in str(error):
            raise VicoError(
                f"Spark's scratch disk is full. It is {tempfile.gettempdir()}, which TMPDIR moves, "
                "or on a cluster spark.local.dir."
            ) from error
        if verbose or isinstance(error, VicoError):
            raise
        causes = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", str(error), re.MULTILINE)
        cause = causes[0] if causes else "it stopped, perhaps for lack of memory"
        raise VicoError(f"Spark failed: {cause}. Add --verbose to see its log.") from error


@contextmanager
def _tracked(spark: SparkContext, description: str) -> Iterator[None]:
    """Show the share of tasks done in the block's Spark job, and end it if nothing can run it."""
    spark.setJobDescription(description)
    finished, tracker, tag = threading.Event(), spark.statusTracker(), f"vico-{uuid.uuid4().hex}"
    shortage, given_up = Shortage("a free executor", quiet_s=30), list[VicoError]()

    def follow(report: Callable[[float], None]) -> None:
        with suppress(Py4JError, OSError):
            while not finished.wait(0.25):
                jobs = filter(None, map(tracker.getJobInfo, tracker.getActiveJobsIds()))
                infos = [tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds]
                if stages := [info for info in infos if info]:
                    done = sum(stage.numCompletedTasks for stage in stages)
                    report(done / max(1, sum(stage.numTasks for stage in stages)))
                try:
                    shortage.observe(bool(stages) and not any(one.numActiveTasks for one in stages))
                except VicoError as error:
                    given_up.append(error)
                    spark.cancelJobsWithTag(tag)

    with progress(description, 1) as report:
        spark.addJobTag(tag)
        (follower := threading.Thread(target=follow, args=[report], daemon=True)).start()
        try:
            yield
        except (Py4JError, PySparkException):
            if given_up:
                raise given_up[0] from None
            raise
        finally:
            finished.set()
            follower.join()
            with suppress(Py4JError, OSError):  # Java may have died.
                spark.removeJobTag(tag)
