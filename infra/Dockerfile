# From the repository's root:
#   docker build -f infra/Dockerfile -t vico .                           Ray, with or without GPUs
#   docker build -f infra/Dockerfile --target spark -t vico-spark .      Spark on Kubernetes
#   docker build -f infra/Dockerfile --target emr --output build/emr .   files for EMR Serverless
# Distributions withdraw old versions of their packages, so those are not pinned.
# hadolint global ignore=DL3008,DL3041

FROM scratch AS source
COPY pyproject.toml constraints.txt README.md /opt/vico/
COPY vico /opt/vico/vico
COPY vico_cli /opt/vico/vico_cli
COPY spark_jobs /opt/vico/spark_jobs
COPY ray_train /opt/vico/ray_train
COPY eval /opt/vico/eval
COPY examples /opt/vico/examples

FROM apache/spark:4.3.0-python3 AS apache-spark

# Spark's own image has too old a Python.
FROM python:3.11-slim-bookworm AS spark
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 185 --create-home spark
COPY --from=apache-spark --chown=spark /opt/spark /opt/spark
COPY --from=apache-spark /opt/entrypoint.sh /opt/entrypoint.sh
COPY --from=source /opt/vico /opt/vico
RUN pip install --no-cache-dir --constraint /opt/vico/constraints.txt "/opt/vico[count]"
ENV SPARK_HOME=/opt/spark
USER 185
WORKDIR /opt/spark/work-dir
ENTRYPOINT ["/opt/entrypoint.sh"]

# Built on EMR's own Linux, for its libraries and its Python.
FROM amazonlinux:2023 AS emr-environment
RUN dnf install --assumeyes python3.11 && dnf clean all
COPY --from=source /opt/vico /opt/vico
RUN python3.11 -m venv --copies /opt/environment \
    && /opt/environment/bin/pip install --no-cache-dir --constraint /opt/vico/constraints.txt \
        "/opt/vico[count]" venv-pack==0.2.0 \
    && /opt/environment/bin/venv-pack --prefix /opt/environment --output /opt/environment.tar.gz

FROM scratch AS emr
COPY --from=emr-environment /opt/environment.tar.gz /opt/vico/spark_jobs/count.py /

# torch's wheel brings CUDA. Triton needs a C compiler, Ray's launcher ssh and rsync, KubeRay wget.
FROM python:3.11-slim-bookworm AS ray
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --shell /bin/bash ray
COPY --from=source /opt/vico /opt/vico
RUN pip install --no-cache-dir --constraint /opt/vico/constraints.txt "/opt/vico[train,text,vision]"
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Keeps the processes that score a sweep's trials alive between one trial and the next.
ENV RAY_idle_worker_killing_time_threshold_ms=600000
# Or torch's idle threads spin, and slow down the other work on their cores.
ENV GOMP_SPINCOUNT=3000 KMP_BLOCKTIME=0
USER 1000
WORKDIR /home/ray
CMD ["vico", "--help"]
