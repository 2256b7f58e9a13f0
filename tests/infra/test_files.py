"""The files for clouds, checked offline."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from fnmatch import fnmatch
from importlib import metadata, resources
from pathlib import Path

import botocore.session
import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml
from botocore.validate import validate_parameters

from vico._runtime.extras import MODULES_OF_EXTRA
from vico_cli.__main__ import app

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"
KUBERNETES = "1.33"


def read(name):
    return yaml.safe_load((INFRA / name).read_text())


def check_request(service, operation, request):
    model = botocore.session.get_session().get_service_model(service)
    validate_parameters(request, model.operation_model(operation).input_shape)


def check_arguments(command, arguments):
    typer.main.get_command(app).commands[command].make_context(command, list(arguments))


@pytest.mark.parametrize(
    "linter, name", [("shellcheck", "loopback.sh"), ("hadolint", "Dockerfile")]
)
def test_linters_find_nothing(linter, name):
    if not (program := shutil.which(linter, path=Path(sys.executable).parent)):
        pytest.skip(f"needs {linter}")
    result = subprocess.run([program, INFRA / name], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_images_copy_files_that_exist():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (INFRA / "Dockerfile").read_text(), re.M)
    names = " ".join(copies).split()
    assert [name for name in names if not (ROOT / name).exists()] == []
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert packages - set(names) <= {"benchmarks", "vico_eval"}  # The last is a link to eval/.


def test_the_ray_image_has_the_libraries_of_every_task():
    extras = re.findall(r"/opt/vico\[(.+)\]", (INFRA / "Dockerfile").read_text())[-1].split(",")
    installed = " ".join(MODULES_OF_EXTRA[extra] for extra in extras).split()
    assert set(installed) == set(" ".join(MODULES_OF_EXTRA.values()).split())


def test_the_clusters_may_write_where_they_keep_image_features():
    statements = read("bucket-policy.json")["Statement"]
    (writable,) = next(one["Resource"] for one in statements if "s3:PutObject" in one["Action"])
    for name in "ray-aws.yaml", "rayjob.yaml":
        folder = re.search(r"VICO_FEATURES.*s3://([\w/-]+)", (INFRA / name).read_text())[1]
        assert fnmatch(f"arn:aws:s3:::{folder}/table", writable)


def test_counting_needs_nothing_that_only_the_train_extra_has():
    absent = ["numba", "optuna", "ray", "tensorboard", "torch"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); "
    code += "import spark_jobs.count, spark_jobs.job, spark_jobs.summary"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_the_aws_cluster_is_valid_and_closed():
    cluster = read("ray-aws.yaml")
    schema = resources.files("ray") / "autoscaler" / "ray-schema.json"
    jsonschema.validate(cluster, json.loads(schema.read_text()))
    for node_type in cluster["available_node_types"].values():
        request = dict(node_type["node_config"], MinCount=1, MaxCount=1)
        (request["SubnetId"],) = request.pop("SubnetIds")  # Ray's own key
        check_request("ec2", "RunInstances", request)
        assert request["SecurityGroupIds"] and request["ImageId"]
    assert cluster["provider"]["use_internal_ips"]
    head, worker = (cluster[f"{role}_start_ray_commands"][-1] for role in ("head", "worker"))
    assert "--dashboard-host=127.0.0.1" in head
    assert head.startswith("RAY_AUTH_MODE=token") and worker.startswith("RAY_AUTH_MODE=token")


def test_the_kubernetes_objects_are_valid_and_closed():
    job = read("rayjob.yaml")["spec"]
    cluster = job["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"]
        for group in groups
    ]
    for one in [*pods, *yaml.safe_load_all((INFRA / "kubernetes.yaml").read_text())]:
        kubernetes_validate.validate(one, KUBERNETES, strict=True)
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert cluster["rayVersion"] == metadata.version("ray")
    check_arguments("sweep", shlex.split(job["entrypoint"])[4:])


def test_the_ray_job_fits_kuberays_definition():
    if not (path := os.environ.get("VICO_TEST_RAYJOB_CRD")):
        pytest.skip("VICO_TEST_RAYJOB_CRD is not set")

    def closed(schema):  # Kubernetes drops unknown fields, which would hide a misspelt one.
        if not isinstance(schema, dict):
            return schema
        strict = {"additionalProperties": False} if "properties" in schema else {}
        return strict | {key: closed(value) for key, value in schema.items()}

    versions = yaml.load(Path(path).read_text(), yaml.CSafeLoader)["spec"]["versions"]
    (schema,) = (one["schema"]["openAPIV3Schema"] for one in versions if one["name"] == "v1")
    jsonschema.validate(read("rayjob.yaml"), closed(schema))


def test_spark_knows_every_property():
    known = b""
    for module in "core", "kubernetes":
        (jar,) = Path(resources.files("pyspark"), "jars").glob(f"spark-{module}_*.jar")
        with zipfile.ZipFile(jar) as archive:
            names = (name for name in archive.namelist() if "config" in name.lower())
            known += b"".join(map(archive.read, names))
    keys = re.findall(r"^spark\S+", (INFRA / "spark-kubernetes.conf").read_text(), re.M)
    keys += read("emr-job.json")["configurationOverrides"]["applicationConfiguration"][0][
        "properties"
    ]
    # Spark puts some keys together from these parts.
    stems = (key.rpartition("Env.")[0] or key for key in keys)
    stems = (re.sub(r"\.(driver|executor)\.serviceAccountName", "", stem) for stem in stems)
    assert [s for s in stems if s.encode() not in known and "emr-serverless" not in s] == []


def test_the_emr_requests_are_valid():
    token = {"clientToken": "added-by-the-client"}
    check_request("emr-serverless", "CreateApplication", read("emr-application.json") | token)
    job = read("emr-job.json")
    check_request("emr-serverless", "StartJobRun", job | token | {"applicationId": "0abc"})
    check_arguments("count", job["jobDriver"]["sparkSubmit"]["entryPointArguments"])
