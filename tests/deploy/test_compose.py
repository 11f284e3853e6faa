"""What the Compose file and the images promise."""

import itertools
import shutil
import sys
import zipfile
from pathlib import Path
from typing import get_args

import pytest
import yaml

from gateway.settings.services import Engine
from tests.deploy import files
from tests.deploy.files import ROOT, SECRETS, instructions, output, run


@pytest.fixture(scope="module")
def project():
    return files.compose()


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    done = files.compose_config({name: SECRETS[name] for name in SECRETS.keys() - {secret}})
    assert done.returncode != 0
    assert f"required variable {secret} is missing" in done.stderr


def test_each_service_is_given_only_its_own_secrets(project):
    given = {
        name: {secret for secret, value in SECRETS.items() if value in str(service)}
        for name, service in project["services"].items()
    }
    assert given == {
        "egressgate": SECRETS.keys() - {"SEARXNG_SECRET"},
        "postgres": {"POSTGRES_PASSWORD"},
        "searxng": {"SEARXNG_SECRET"},
        "chrome": set(),
        "agent": {"AGENT_KEY"},
    }


def test_only_the_api_is_published_and_only_on_loopback(project):
    published = [
        (name, port.get("host_ip"), port["target"])
        for name, service in project["services"].items()
        for port in service.get("ports", [])
    ]
    assert published == [("egressgate", "127.0.0.1", 8080)]


def test_a_service_shares_a_network_with_the_gateway_and_no_other(project):
    networks = {name: set(service["networks"]) for name, service in project["services"].items()}
    gateways = networks.pop("egressgate")
    assert all(each & gateways for each in networks.values())
    assert not any(one & other for one, other in itertools.combinations(networks.values(), 2))


def test_only_the_gateway_and_searxng_have_a_way_out(project):
    def is_closed(network):
        mode = network.get("driver_opts", {}).get("com.docker.network.bridge.gateway_mode_ipv4")
        return (network.get("internal"), mode, network.get("enable_ipv6")) == (
            True,
            "isolated",
            False,
        )

    closed = {name for name, network in project["networks"].items() if is_closed(network)}
    leaving = {name for name, each in project["services"].items() if set(each["networks"]) - closed}
    assert leaving == {"egressgate", "searxng"}


def test_every_service_is_confined(project):
    for service in project["services"].values():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert not service.keys() & {"privileged", "cap_add", "network_mode", "pid"}
        if build := service.get("build"):
            dockerfile = Path(build["context"], build["dockerfile"])
            assert instructions(dockerfile, "HEALTHCHECK")
            user = instructions(dockerfile, "USER")[-1]
        else:
            user = service["user"]
        assert user.partition(":")[0] not in ("0", "root")


def test_searxng_is_pinned_and_answers_as_the_gateway_needs(project):
    searxng = project["services"]["searxng"]
    assert searxng["image"] == "searxng/searxng:2025.12.7-9d3ec9a2a"
    settings = yaml.safe_load(Path(searxng["volumes"][0]["source"]).read_text())
    assert "json" in settings["search"]["formats"]
    assert settings["server"]["limiter"] is False
    enabled = {each["name"] for each in settings["engines"] if not each["disabled"]}
    kept = set(settings["use_default_settings"]["engines"]["keep_only"])
    assert enabled == kept == set(get_args(Engine))


def test_the_files_that_the_image_is_given_make_a_whole_wheel(tmp_path):
    lines = (line for line in instructions("Dockerfile", "COPY") if "--from" not in line)
    copied = {name for line in lines for name in line.split()[:-1]}
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in ignored
    assert copied == {line[1:] for line in ignored if line.startswith("!")}
    for name in copied:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(ROOT / name, tmp_path)
    output(run(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=tmp_path))
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {"gateway/browser/snapshot.js", "policy/engine.py"} <= set(wheel.namelist())
