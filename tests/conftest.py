import contextlib
import resource
import signal

import pytest

from gateway.memory import settle_in
from tests.rig import postgres as postgresql
from tests.rig import sealed as sealing
from tests.rig.gateway import Gateway
from tests.rig.lab import Lab
from tests.rig.servers import Authority, Hosts


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="treat a skipped test as a failure")


def pytest_configure(config):
    # A shell's background job ignores SIGINT, and every command that we start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))


def pytest_collection_finish(session):
    settle_in()  # or every full collection would look through all the SDKs


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrating is a quarter of a first start, so tests of other things begin with a copy."""
    gateway = Gateway(tmp_path_factory.mktemp("empty"))
    gateway.run("keys", "list")
    return gateway.data / "egressgate.db"


@pytest.fixture
def hosts():
    with contextlib.closing(Hosts()) as hosts:
        yield hosts


@pytest.fixture
def dns(hosts):
    return hosts.dns()


@pytest.fixture
def lab(hosts, authority):
    with contextlib.closing(Lab(hosts, authority)) as lab:
        yield lab


@pytest.fixture
def gateway(tmp_path, dns):
    """On the machine's own loopback, so aim it only at servers that the test started."""
    with contextlib.closing(Gateway(tmp_path, dns)) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def postgres():
    if not postgresql.programs():
        pytest.skip("PostgreSQL is not installed")
    with contextlib.closing(postgresql.Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def storage(request):
    """The `[server]` settings of an empty database of each kind."""
    if request.param == "sqlite":
        return {}
    return {"database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def stored(gateway, storage):
    return gateway.configure(server=storage)


@pytest.fixture
def namespace(tmp_path_factory):
    if reason := sealing.why_unavailable():
        pytest.skip(reason)
    with contextlib.closing(sealing.Namespace(tmp_path_factory.mktemp("etc"))) as namespace:
        yield namespace


@pytest.fixture
def sealed(namespace, tmp_path, authority, empty_database):
    """A small internet with no way out, and a gateway in it that is not yet started."""
    with (
        contextlib.closing(Hosts(namespace.socket)) as hosts,
        contextlib.closing(Gateway(tmp_path, namespace=namespace)) as gateway,
    ):
        gateway.empty_database = empty_database
        hosts.gateway = gateway.configure(network={"ca_file": str(authority.path)})
        hosts.names = hosts.dns(sealing.DNS, 53)
        hosts.names.zone["site.test"] = [sealing.PUBLIC]
        hosts.http = hosts.site(sealing.PUBLIC, 80)
        hosts.https = hosts.site(sealing.PUBLIC, 443, tls=authority.server_context("site.test"))
        hosts.loopback_canary = hosts.canary("127.0.0.1", 80)
        yield hosts
        assert hosts.loopback_canary.connections == 0
