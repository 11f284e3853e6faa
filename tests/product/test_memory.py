"""Work that is over leaves nothing large behind. The collector would not see to it in time."""

import gzip
import json

import psutil
import pytest

from gateway.settings.model import ServerSettings
from gateway.store.database import open_database
from tests.rig.servers import reply

MIB, CALLS = 1 << 20, 40
TEXT = b"<html><p>" + b"Some words. " * (MIB // 12)
LONG_JSON = json.dumps({"error": "x" * MIB}).encode()
FAILURES = {
    "missing": (reply(TEXT, 404), "CRAWL_NOT_FOUND"),
    "cut short": (reply(TEXT)[:-10], "CRAWL_UNKNOWN_ERROR"),
    "wrongly coded": (reply(TEXT, Content_Encoding="gzip"), "CRAWL_UNKNOWN_ERROR"),
    "a bomb": (reply(gzip.compress(TEXT * 3), Content_Encoding="gzip"), "CONTENT_TOO_LARGE"),
    "empty": (reply(b"<html><!--" + TEXT), "CRAWL_EMPTY_CONTENT"),
}


def growth(gateway, call):
    def after(numbers):
        for number in numbers:
            call(number)
        return psutil.Process(gateway.process.pid).memory_info().rss

    settled = after(range(-5, 0))
    return after(range(CALLS)) - settled


def test_failed_pages_are_let_go(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).configure(fetch={"max_bytes": 2 * MIB}).start()
    for kind, (raw, tag) in FAILURES.items():
        site.pages["*"] = lambda request, sock, raw=raw: sock.sendall(raw)

        def read(number, tag=tag):
            [status] = gateway.contents(f"http://{site.authority}/{number}")["statuses"]
            assert status["error"]["tag"] == tag

        assert growth(gateway, read) < CALLS * MIB / 3, kind


@pytest.mark.parametrize("ending", ["}", ""], ids=["a wrong field", "no JSON"])
def test_refused_requests_are_let_go(gateway, ending):
    body = json.dumps({"urls": 1, "summary": {"query": "x" * (MIB - 100)}})[:-1] + ending

    def ask(number):
        assert gateway.http("POST", "/contents", body).status == 400
        gateway.hang_up()  # an open connection keeps its last request

    assert growth(gateway.start(), ask) < CALLS * MIB / 3


@pytest.mark.parametrize(
    "raw",
    [reply(LONG_JSON, 400), reply(LONG_JSON)[:-10], reply(LONG_JSON), reply(TEXT)],
    ids=["refused", "cut short", "wrongly shaped", "no JSON"],
)
def test_a_providers_failures_are_let_go(gateway, hosts, raw):
    site = hosts.site()
    site.pages["*"] = lambda request, sock: sock.sendall(raw)
    gateway.configure(
        clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["search"]}},
        providers={"home": {"kind": "searxng", "endpoint": f"http://{site.authority}"}},
        roles={"search": ["home"]},
    )

    def search(number):
        assert gateway.http("POST", "/search", json.dumps({"query": f"q{number}"})).status != 200

    assert growth(gateway.start(), search) < CALLS * MIB / 3
    assert len(site.requests) > CALLS


async def test_the_values_of_past_statements_are_let_go(tmp_path):
    """Each size of batch is a statement of its own."""
    value, sizes = bytes(4 * MIB), []
    async with open_database(ServerSettings(data_dir=tmp_path)) as database:
        for number in range(CALLS):
            async with database.reading() as connection:
                await connection.exec_driver_sql(f"SELECT length(?), {number}", (value,))
            sizes.append(psutil.Process().memory_info().rss)
    assert sizes[-1] - sizes[4] < CALLS * MIB
