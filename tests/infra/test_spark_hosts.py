"""The manual's Spark job across three hosts that share only the bucket, and lose one another."""

from contextlib import closing

import pytest

import vico
from tests.infra.cluster import SparkCluster
from tests.infra.commands import COUNT, NO_ROOM, RUNS, SHORT_WAIT, into, keys

# The job begins once its executor is there, and Spark tells at once that a task is running.
FOR_A_SHORT_WAIT = (
    "--conf spark.cores.max=1 --conf spark.scheduler.minRegisteredResourcesRatio=1 "
    "--conf spark.scheduler.maxRegisteredResourcesWaitingTime=600s "
    "--conf spark.ui.liveUpdate.period=0"
)


@pytest.fixture
def spark(counts, s3_server, tmp_path):
    with closing(SparkCluster(s3_server.url, tmp_path)) as cluster:
        cluster.start_head()
        yield cluster


def test_counting_ends_with_no_host_left_and_outlives_a_loss_and_a_cut(spark, counts):
    command, writing = into("counts-2", COUNT), rf"{spark.by_a_worker} PUT \S+\.parquet"
    spark.add_workers(1)
    loss = spark.front.hold(writing)
    job = spark.start(command.replace(" ", f" {FOR_A_SHORT_WAIT} ", 1), **SHORT_WAIT)
    job.run_until(lambda: loss.client or job.has_ended)  # A very busy machine may end it first.
    spark.lose(*spark.workers)
    assert f"{NO_ROOM} a free executor" in job.finish(status=1)
    assert not keys("counts-2", "" if loss.client else "manifest")

    spark.front.reset()
    spark.add_workers(2)
    loss = spark.front.hold(writing)
    job = spark.start(command)
    (survivor,) = spark.workers.keys() - {job.run_to(loss)}
    cut = spark.front.hold(rf"^{survivor} PUT")
    spark.lose(loss.client)
    spark.cut_off_for_a_while(job.run_to(cut), cut)
    job.finish()
    disturbed = vico.load_counts(f"{RUNS}/counts-2")
    assert disturbed.words == counts.words
    assert not any((disturbed.matrix(name) != counts.matrix(name)).nnz for name in counts.types)
