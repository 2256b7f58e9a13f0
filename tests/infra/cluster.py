"""Spark and Ray on hosts that share only a bucket, and the faults that befall those hosts."""

import http.client
import json
import os
import re
import secrets
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.infra.hosts import SWITCH_ADDRESS, Switch
from tests.s3_front import Front
from tests.workers import Job, wait_until

# Then Spark and Ray keep their own timeouts, every loss is a silent one, and cuts are long.
IS_SLOW = bool(os.environ.get("VICO_TEST_SLOW"))
CUT_S = 50 if IS_SLOW else 2
QUICK_TO_GIVE_UP = {"RAY_health_check_period_ms": "500", "RAY_health_check_timeout_ms": "2500"}
RAY_START = "ray start --block --object-store-memory 100000000 --include-log-monitor false"
SUBMIT = "ray job submit --working-dir . --"


def variables_of_hosts():
    dropped = "SPARK_", "PYSPARK_", "RAY_", "GLOO_", "VICO_", "PYTEST_", "PYTHONDONTWRITE"
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and not name.upper().endswith("_PROXY")
    }
    assert variables["AWS_EC2_METADATA_DISABLED"] == "true"
    variables |= {} if IS_SLOW else QUICK_TO_GIVE_UP
    return variables | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled://",
        "RAY_worker_register_timeout_seconds": "600",
        "RAY_worker_niceness": "0",  # Or other tests starve the workers.
        "RAY_idle_worker_killing_time_threshold_ms": "600000",
        "PYSPARK_PYTHON": sys.executable,
        # These only save time.
        "RAY_enable_metrics_collection": "0",
        "RAY_task_events_report_interval_ms": "0",
        "REPORTER_UPDATE_INTERVAL_MS": "600000",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
        "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Dspark.ui.enabled=false",
    }


class Cluster:
    """A head that only drives, and workers of one core. The bucket's front is at their switch."""

    def __init__(self, store, logs):
        self.switch, self.logs, self.workers = Switch(variables_of_hosts()), logs, {}
        self.front = Front(store, "vico", address=SWITCH_ADDRESS, network=self.switch.entered())
        self.head = self.switch.add_host()
        self.by_a_worker = rf"^(?!{re.escape(self.head.address)} )\S+"  # in the front's lines
        for host in self.switch, self.head:
            host.variables |= {
                "AWS_ENDPOINT_URL": self.front.url,
                "SPARK_MASTER": f"spark://{self.head.address}:7077",
                "RAY_ADDRESS": f"{self.head.address}:6379",
                "RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265",
            }

    def close(self):
        self.front.close()
        self.switch.destroy()

    def start(self, command, host=None, **variables):
        log = self.logs / f"{len(list(self.logs.iterdir())):02}.log"
        return Job((host or self.head).start(command, log, **variables), log)

    def add_workers(self, count):
        """New ones have other addresses and empty disks."""
        for _ in range(count):
            host = self.switch.add_host()
            self.serve(host, self.worker_command(host))
            self.workers[host.address] = host

    def serve(self, host, command):
        """On a very busy machine, Ray gives up starting a node after 30 s."""
        job = self.start(f"{command} || {command} || {command}", host)
        job.run_until(lambda: re.search(self.READY, job.output))

    def lose(self, address, silently=IS_SLOW):
        """Its peers see their connections close, unless it is lost silently."""
        host = self.workers.pop(address)
        if silently:
            self.switch.cut_off(host)
        host.destroy()

    def cut_off_for_a_while(self, address, hold):
        """The held answer is sent during the cut."""
        self.switch.cut_off(host := self.workers[address])
        hold.release()
        time.sleep(CUT_S)
        self.switch.reconnect(host)
        if IS_SLOW:  # It may have been given up.
            del self.workers[address]
            self.add_workers(1)


class SparkCluster(Cluster):
    READY = "Successfully registered|ALIVE"

    def start_head(self):
        self.serve(self.head, "spark-class org.apache.spark.deploy.master.Master")

    def worker_command(self, host):
        worker = "spark-class org.apache.spark.deploy.worker.Worker --cores 1 --work-dir /run/spark"
        return f"{worker} $SPARK_MASTER"


class RayCluster(Cluster):
    READY = "Ray runtime started"

    def start_head(self):
        options = f"--node-ip-address {self.head.address} --head --no-monitor --num-cpus 0"
        self.serve(self.head, f"{RAY_START} {options}")

    def worker_command(self, host):
        return f"{RAY_START} --node-ip-address {host.address} --address $RAY_ADDRESS --num-cpus 1"

    def resize(self, count):
        """To so many workers, and Ray knows of no others."""
        for host in self.switch.hosts[1:]:
            if host.address not in list(self.workers)[:count]:
                self.workers.pop(host.address, None)
                host.destroy()
        self.add_workers(count - len(self.workers))
        wait_until(lambda: self.live_nodes() == {self.head.address, *self.workers})

    def live_nodes(self):
        token = {"Authorization": f"Bearer {self.head.variables['RAY_AUTH_TOKEN']}"}
        with closing(http.client.HTTPConnection("127.0.0.1:8265")) as dashboard:
            with self.head.entered():
                dashboard.connect()
            dashboard.request("GET", "/api/v0/nodes", headers=token)
            nodes = json.load(dashboard.getresponse())["data"]["result"]["result"]
        return {node["node_ip"] for node in nodes if node["state"] == "ALIVE"}

    def join(self, command, **variables):
        """Run a job's command on the head. That saves a copy of the code and of its kernels."""
        return self.start(f"{command.removeprefix(SUBMIT)} --ray-address $RAY_ADDRESS", **variables)

    def end_jobs(self):
        """Those of a failed test would hold the next one's workers."""
        for job in self.head.started:
            if job.poll() is None and "vico_cli" in " ".join(map(str, job.args)):
                with suppress(psutil.NoSuchProcess):
                    for process in psutil.Process(job.pid).children(recursive=True):
                        process.kill()
