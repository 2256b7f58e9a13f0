#!/usr/bin/env bash
# An S3 server, a Spark cluster and a Ray cluster on 127.0.0.1, until Ctrl-C.
#   infra/loopback.sh [DIR]      then, in another terminal:  source DIR/env
# DIR (out/cluster) holds the bucket's objects, the logs and this run's secrets.
set -euo pipefail
umask 077

root=$(cd "$(dirname "$0")/.." && pwd)
bin=${VICO_BIN:-$root/.venv/bin}
PATH=$bin:$bin/../tools/bin:$PATH
for program in minio java ray spark-class; do
  command -v $program >/dev/null || { echo "error: $program is missing; see docs/clusters.md." >&2; exit 1; }
done
mkdir -p "${1:-out/cluster}"/{s3,logs,spark,home}
dir=$(cd "${1:-out/cluster}" && pwd)
if kill -0 "$(cat "$dir/pid" 2>/dev/null)" 2>/dev/null; then
  echo "error: a cluster is already running in $dir." >&2
  exit 1
fi
echo $$ >"$dir/pid"
rm -f "$dir/env"
ray_temp=$(mktemp -d /tmp/vico-ray.XXXXXX) # short, since it holds Unix sockets

stop() {
  trap '' INT TERM
  rm -f "$dir/env" "$dir/pid"
  for group in $(jobs -p); do kill -- "-$group" 2>/dev/null || true; done
  wait
  rm -rf "$ray_temp"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

secret() { python -c 'import secrets; print(secrets.token_hex(16))'; }
read -r cpus s3_port spark_port ray_port job_port agent_port client_port < <(python -c '
import os, socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(6)]
cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
print(max(2, cpus), *(one.getsockname()[1] for one in sockets))')

cat >"$dir/env.new" <<END
export PATH=$(printf %q "$bin"):\$PATH PYSPARK_PYTHON=$(printf %q "$bin/python")
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
export AWS_ENDPOINT_URL=http://127.0.0.1:$s3_port AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export AWS_ACCESS_KEY_ID=vico AWS_SECRET_ACCESS_KEY=$(secret)
export SPARK_MASTER=spark://127.0.0.1:$spark_port SPARK_CONF_DIR=$(printf %q "$dir/spark")
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1
export RAY_ADDRESS=127.0.0.1:$ray_port RAY_API_SERVER_ADDRESS=http://127.0.0.1:$job_port
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(secret)
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
export GOMP_SPINCOUNT=3000 KMP_BLOCKTIME=0
export GLOO_SOCKET_IFNAME=$([ "$(uname)" = Darwin ] && echo lo0 || echo lo)
END
cat >"$dir/spark/spark-defaults.conf" <<END
spark.authenticate true
spark.authenticate.secret $(secret)
spark.master.rest.enabled false
spark.ui.enabled false
spark.ui.killEnabled false
spark.executor.cores 1
END
# Without this file, Ray's dashboard asks cloud metadata addresses.
echo '{}' >"$dir/home/ray_bootstrap_config.yaml"
# shellcheck source=/dev/null
source "$dir/env.new"

set -m # Each server gets a process group, so that its children end with it.
serve() { "${@:2}" </dev/null >"$dir/logs/$1.log" 2>&1 & }
MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
  HOME=$dir/home MINIO_UPDATE=off MINIO_BROWSER=off \
  serve s3 minio server "$dir/s3" --address "127.0.0.1:$s3_port" --quiet
export SPARK_DAEMON_JAVA_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
serve spark-master spark-class org.apache.spark.deploy.master.Master \
  --host 127.0.0.1 --port "$spark_port" --webui-port 0
cache=$(python -c 'from vico.data.downloads import cache_folder; print(cache_folder())')
HOME=$dir/home VICO_CACHE=$cache PYTHONUNBUFFERED=1 RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 \
  RAY_idle_worker_killing_time_threshold_ms=600000 RAY_worker_niceness=0 \
  serve ray ray start --head --block --num-cpus "$cpus" --temp-dir "$ray_temp" --disable-usage-stats \
  --node-ip-address 127.0.0.1 --port "$ray_port" --min-worker-port 0 --max-worker-port 0 \
  --dashboard-host 127.0.0.1 --dashboard-port "$job_port" \
  --dashboard-agent-listen-port "$agent_port" --ray-client-server-port "$client_port"

await() { # NAME COMMAND...
  for _ in $(seq 1500); do
    "${@:2}" >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "error: $1 did not start; see $dir/logs/$1.log." >&2
  exit 1
}
await spark-master grep -q "ALIVE" "$dir/logs/spark-master.log"
serve spark-worker spark-class org.apache.spark.deploy.worker.Worker \
  --host 127.0.0.1 --webui-port 0 --cores "$cpus" --work-dir "$dir/spark/work" "$SPARK_MASTER"
set +m
await s3 python -c '
import boto3, vico.data.sample
s3 = boto3.client("s3")
if not s3.list_buckets()["Buckets"]:
    s3.create_bucket(Bucket="vico")
vico.data.sample.write_sample("s3://vico/data/sample")'
await spark-worker grep -q "Successfully registered" "$dir/logs/spark-worker.log"
await ray grep -q "Ray runtime started" "$dir/logs/ray.log"

mv "$dir/env.new" "$dir/env"
echo "Ready. In another terminal: source $dir/env"
wait
