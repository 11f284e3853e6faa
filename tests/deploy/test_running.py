"""The real gateway and Chromium, on the settings that the files in deploy/ produce."""

import contextlib
import errno
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from tests.browser.conftest import SHELL, SHOW, SHOWN, app
from tests.deploy import files
from tests.deploy.files import DEPLOY, FULL, SECRETS, containers, of_kind, output, pods, run
from tests.deploy.neighbour import Neighbour
from tests.rig import postgres as postgresql
from tests.rig.gateway import COMMAND
from tests.rig.providers.searxng import FakeSearxng
from tests.rig.sealed import PUBLIC
from tests.rig.servers import Hosts
from tests.rig.waiting import eventually
from tests.rig.wire import basic

KEY, PASSWORD = SECRETS["AGENT_KEY"], SECRETS["POSTGRES_PASSWORD"]
LOGIN = basic("agent", KEY)
KEY_FILES = {
    "agent-key": KEY,
    "audit-key": SECRETS["AUDIT_KEY"],
    "master-key": SECRETS["MASTER_KEY"],
}
READ_ONLY_BUT = (
    'mount --bind "$0" "$0" && mount -o remount,bind,ro / && ! test -w /tmp && exec "$@"'
)
OPEN_WITHOUT_THE_GATEWAY = """
import sys
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    playwright.chromium.connect_over_cdp(sys.argv[1]).new_page().goto(sys.argv[2])
"""


class PostgresWithPassword(postgresql.Postgres):
    def __init__(self):
        super().__init__()
        rules = "local all gate trust\nhost all egressgate 127.0.0.1/32 scram-sha-256\n"
        (self._folder / "data/pg_hba.conf").write_text(rules)
        self.ask(f"CREATE USER egressgate PASSWORD '{PASSWORD}'", "SELECT pg_reload_conf()")

    def ask(self, *statements):
        place = [f"--host={self._folder}", f"--port={self.port}", "--username=gate", "postgres"]
        self._run("psql", *place, *(f"--command={each}" for each in statements))

    def relay(self, near):
        with socket.create_connection(("127.0.0.1", self.port)) as far:
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)


@pytest.fixture(scope="module")
def database():
    if not postgresql.programs():
        pytest.skip("PostgreSQL is not installed")
    with contextlib.closing(PostgresWithPassword()) as server:
        yield server


@pytest.fixture
def services(namespace, database):
    """PostgreSQL and SearXNG, on their usual ports at an address of their own."""
    database.ask(
        "DROP DATABASE IF EXISTS egressgate WITH (FORCE)",
        "CREATE DATABASE egressgate OWNER egressgate",
    )
    with (
        contextlib.closing(Neighbour(namespace, 1)) as place,
        contextlib.closing(Hosts(place.socket)) as hosts,
    ):
        place.postgres = hosts.server(database.relay, place.address, 5432)
        place.searxng = FakeSearxng(hosts.site(place.address, 8080))
        yield place


@pytest.fixture
def browser(namespace):
    files.tool("socat")
    if not shutil.which(SHELL):
        pytest.skip(f"{SHELL} is not installed")
    with contextlib.closing(Neighbour(namespace, 2)) as place:
        yield place


def on_a_read_only_root(but):
    return ["unshare", "--mount", "sh", "-c", READ_ONLY_BUT, str(but)]


@contextlib.contextmanager
def chrome_image(place, folder, arguments, environment):
    [entry] = json.loads(files.instructions("chrome/Dockerfile", "ENTRYPOINT")[0])
    command = [*on_a_read_only_root(folder), DEPLOY / "chrome" / entry, *arguments]
    process = subprocess.Popen(
        [*place.prefix("/"), *command],
        env=environment | {"PATH": files.PATH, "TMPDIR": str(folder)},
        start_new_session=True,
    )
    try:
        eventually(
            lambda: not (place.connect("127.0.0.1", 9223) or place.connect(place.address, 9222)), 30
        )
        check = files.instructions("chrome/Dockerfile", "HEALTHCHECK")[0].partition(" CMD ")[2]
        output(place.run("sh", "-c", check, env={"PATH": files.PATH}))
        yield
        process.terminate()
        assert process.wait(10) == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def start_with(gateway, environment, mounts):
    """Each path of the container moves into the test's folder, which alone can be written."""

    def moved(text):
        for top in ("/etc/egressgate", "/var/lib/egressgate"):
            text = text.replace(top, f"{gateway.folder}{top}")
        return text

    for path, contents in ({"/tmp": {}} | mounts).items():
        (folder := Path(f"{gateway.folder}{path}")).mkdir(parents=True)
        for name, text in contents.items():
            (folder / name).write_text(moved(text))
    gateway.env = {name: moved(value) for name, value in environment.items()}
    gateway.env |= {"PATH": os.environ["PATH"], "TMPDIR": f"{gateway.folder}/tmp"}
    gateway.empty_database = None
    gateway.data = Path(
        moved(environment.get("EGRESSGATE_SERVER__DATA_DIR", "/var/lib/egressgate"))
    )
    gateway.start(*on_a_read_only_root(gateway.folder))
    assert gateway.urls["admin"] == "http://127.0.0.1:8091"


def check_everything_works(sealed, services, browser, api_name):
    gateway = sealed.gateway
    health_check = files.instructions("Dockerfile", "HEALTHCHECK")[0].partition(" CMD ")[2]
    output(gateway.program("sh", "-c", health_check))
    assert services.postgres.connections
    assert not list(gateway.data.glob("*.db"))

    sealed.http.pages["/"] = app(SHOW)
    [page] = gateway.contents("http://site.test/", key=KEY)["results"]
    assert (page["text"], page["rendered"]) == (SHOWN, True)
    assert gateway.journal(via="browser", host="site.test", verdict="allow")

    services.searxng.hits = [{"url": "http://site.test/tides", "title": "Tides"}]
    found = gateway.post("/search", key=KEY, query="tides", numResults=1)
    assert [each["url"] for each in found["results"]] == ["http://site.test/tides"]
    assert set(services.searxng.asked["engines"].split(",")) == services.searxng.engines

    def through_the_proxy(url):
        return gateway.wire().get(url, login=LOGIN).outcome

    assert through_the_proxy("http://site.test/")[0] == 200
    assert through_the_proxy(f"http://{api_name}:8080/healthz")[0] == 200
    assert through_the_proxy(f"http://{browser.address}:9222/json") == (403, "own_endpoint")
    assert through_the_proxy(f"http://{services.address}:5432/") == (403, "own_endpoint")
    assert through_the_proxy(f"http://{services.address}:8080/search")[0] == 403

    assert browser.connect(PUBLIC, 80) == errno.ENETUNREACH
    # Were the network ever to let it out, its flags would still hold it.
    browser.ip(f"route add default via {browser.gateway_address}")
    before = sealed.http.connections
    control = f"http://{browser.address}:9222"
    done = gateway.program(
        sys.executable, "-c", OPEN_WITHOUT_THE_GATEWAY, control, f"http://{PUBLIC}/"
    )
    assert "net::ERR_PROXY_CONNECTION_FAILED" in done.stderr
    assert sealed.http.connections == before
    assert browser.connect(PUBLIC, 80) == 0


def test_the_compose_project(sealed, services, browser, tmp_path_factory):
    declared = files.compose()["services"]
    gateway, chrome = declared["egressgate"], declared["chrome"]
    for name, place in {"postgres": services, "searxng": services, "chrome": browser}.items():
        assert name in declared
        sealed.names.zone[name] = [place.address]
    folder = tmp_path_factory.mktemp("chrome")
    (folder / "hosts").write_text(f"{browser.gateway_address} egressgate\n")
    output(browser.run("mount", "--bind", folder / "hosts", "/etc/hosts"))
    mounts = {
        volume["target"]: {path.name: path.read_text() for path in Path(volume["source"]).iterdir()}
        for volume in gateway["volumes"]
        if volume["type"] == "bind"
    }
    with chrome_image(browser, folder, chrome["command"], chrome["environment"]):
        start_with(sealed.gateway, files.image_environment() | gateway["environment"], mounts)
        agent = declared["agent"]["environment"]
        check_everything_works(
            sealed, services, browser, urlsplit(agent["EGRESSGATE_URL"]).hostname
        )
        curl = ["curl", "--fail", "http://site.test/"]
        assert SHOW in output(browser.run(*curl, env=agent | {"PATH": files.PATH}))


def test_the_chart(sealed, services, browser, tmp_path_factory):
    objects = files.chart(FULL)
    pod, chrome_pod = pods(objects)["egressgate"], pods(objects)["egressgate-chrome"]
    [container], [chrome] = containers(pod), containers(chrome_pod)
    chrome_service = of_kind(objects, "StatefulSet")["egressgate-chrome"]["spec"]["serviceName"]
    assert {chrome_service, "egressgate-searxng"} <= of_kind(objects, "Service").keys()
    # As in a cluster, these are found only by the search domain.
    sealed.names.zone |= {
        f"egressgate-chrome-1.{chrome_service}.corp.test": [browser.address],
        "egressgate-searxng.corp.test": [services.address],
        "db.corp.test": [services.address],
    }
    url = f"postgresql://egressgate:{quote(PASSWORD, safe='')}@db/egressgate"
    secrets = {"keys": KEY_FILES, "database": {"url": url}}
    fields = {
        "status.podIP": browser.gateway_address,
        "metadata.labels['apps.kubernetes.io/pod-index']": "1",
    }
    with chrome_image(
        browser,
        tmp_path_factory.mktemp("chrome"),
        chrome["args"],
        files.container_environment(chrome, {}, secrets),
    ):
        start_with(
            sealed.gateway,
            files.image_environment() | files.container_environment(container, fields, secrets),
            files.mounted_files(objects, pod, container, secrets),
        )
        for each, address in ((container, browser.gateway_address), (chrome, browser.address)):
            ports = {port["name"]: port["containerPort"] for port in each["ports"]}
            for probe in (each[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe")):
                url = f"http://{address}:{ports[probe['port']]}{probe['path']}"
                output(sealed.gateway.program("curl", "--fail", url))
        check_everything_works(sealed, services, browser, "egressgate.gate.svc")


def test_the_sidecar(sealed):
    objects, secrets = files.sidecar(), {"egressgate": KEY_FILES}
    pod = pods(objects)["agent"]
    container, agent = containers(pod)
    start_with(
        sealed.gateway,
        files.image_environment() | files.container_environment(container, {}, secrets),
        files.mounted_files(objects, pod, container, secrets),
    )
    output(sealed.gateway.program(*container["startupProbe"]["exec"]["command"]))
    sealed.names.zone["example.com"] = [PUBLIC]
    for host in ("example.com", "site.test"):
        env = files.container_environment(agent, {}, secrets)
        sealed.gateway.program("curl", f"http://{host}/", env=env)
    eventually(lambda: sealed.gateway.journal(verdict="deny"))
    decisions = [
        (each["host"], each["verdict"]) for each in sealed.gateway.journal(event="decision")
    ]
    assert decisions == [("example.com", "allow"), ("site.test", "deny")]


def test_the_systemd_unit(sealed, tmp_path):
    unit = (DEPLOY / "systemd/egressgate.service").read_text()
    command = next(line for line in unit.splitlines() if line.startswith("ExecStart="))
    program, *_, settings = shlex.split(command.removeprefix("ExecStart="))
    contents = {"audit.key": SECRETS["AUDIT_KEY"], "master.key": SECRETS["MASTER_KEY"]}
    contents[Path(settings).name] = (DEPLOY / "systemd/egressgate.toml").read_text()
    environment = {"HOME": "/nonexistent", "EGRESSGATE_CONFIG": settings}
    start_with(sealed.gateway, environment, {str(Path(settings).parent): contents})
    assert (sealed.gateway.data / "first-keys.env").exists()

    if shutil.which("systemd-analyze"):
        (here := tmp_path / "egressgate.service").write_text(unit.replace(program, COMMAND))
        verified = run("systemd-analyze", "verify", here)
        assert (verified.returncode, here.name in verified.stderr) == (0, False), verified.stderr
        output(run("systemd-analyze", "security", "--offline=true", "--threshold=25", here))
