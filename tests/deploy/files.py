"""The files in deploy/, as their own tools render them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART, COMPOSE = DEPLOY / "helm/egressgate", DEPLOY / "compose/compose.yaml"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PATH = f"{os.environ['PATH']}:{_CACHE}/egressgate-tests/deploy-tools/bin"

SECRETS = {
    "AGENT_KEY": "the-agents-key-0123456789",
    "AUDIT_KEY": "the-audit-key-0123456789",
    "MASTER_KEY": "the-master-key-0123456789",
    "POSTGRES_PASSWORD": "not/safe@in#a?url",
    "SEARXNG_SECRET": "the-searxng-secret-0123456789",
}
LEAST = {"image": "gateway:1", "secretName": "keys"}
FULL = LEAST | {
    "replicas": 2,
    "database": {"secretName": "database"},
    "searxng": {"enabled": True},
    "chrome": {"enabled": True, "image": "chrome:1"},
}


def tool(name):
    found = shutil.which(name, path=PATH)
    return found or pytest.skip(f"{name} is not installed; .ci/fetch-deploy-tools fetches it")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_config(secrets):
    options = ["--file", COMPOSE, "--env-file", os.devnull, "--profile", "example"]
    return run(tool("docker-compose"), *options, "config", "--format=json", env=secrets)


def compose():
    return json.loads(output(compose_config(SECRETS)))


def helm(*arguments, values):
    options = ["--namespace=gate", "--kube-version=1.33.0", "--values=-"]
    return run(tool("helm"), *arguments, CHART, *options, input=json.dumps(values), env={})


def chart(values):
    return list(yaml.safe_load_all(output(helm("template", "egressgate", values=values))))


def sidecar():
    return list(yaml.safe_load_all((DEPLOY / "sidecar.yaml").read_text()))


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def pods(objects):
    workloads = of_kind(objects, "StatefulSet", "Deployment")
    return {name: each["spec"]["template"] for name, each in workloads.items()}


def containers(pod):
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def instructions(dockerfile, name):
    lines = (DEPLOY / dockerfile).read_text().replace("\\\n", "").splitlines()
    return [line.removeprefix(name).strip() for line in lines if line.startswith(f"{name} ")]


def image_environment():
    pairs = (pair for line in instructions("Dockerfile", "ENV") for pair in shlex.split(line))
    return dict(pair.split("=", 1) for pair in pairs if not pair.startswith("PATH="))


def container_environment(container, fields, secrets):
    """As the kubelet makes it: `$(NAME)` stands for a variable that came earlier."""
    made = {}
    for entry in container.get("env", []):
        match entry:
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                value = fields[path]
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = secrets[name][key]
            case _:
                value = re.sub(r"\$\((\w+)\)", lambda found: made[found[1]], entry["value"])
        made[entry["name"]] = value
    return made


def mounted_files(objects, pod, container, secrets):
    """Each mount's path, and the files in it."""
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}

    def files(volume):
        if "configMap" in volume:
            return of_kind(objects, "ConfigMap")[volume["configMap"]["name"]]["data"]
        return secrets[volume["secret"]["secretName"]] if "secret" in volume else {}

    return {
        mount["mountPath"]: files(volumes.get(mount["name"], {}))
        for mount in container["volumeMounts"]
    }
