"""Two real gateways on one real PostgreSQL."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.rig.waiting import eventually
from tests.rig.wire import basic
from tests.state.conftest import at_once, page, read, statuses
from tests.state.test_wallets import standing


def start_together(replicas):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda gateway: gateway.start(), replicas))


def test_500_requests_against_a_wallet_that_covers_100(replicas, site):
    site.pages["*"] = page("paid for")
    one, other = start_together(replicas)  # on an empty database, so both migrate
    one.run("wallet", "add", "default", "0.1")
    answers = at_once([(replicas[n % 2], {"urls": [f"{site.url}/{n}"]}) for n in range(500)])
    assert statuses(answers) == {200: 100, 402: 400}
    assert sum(len(body.get("results", ())) for _, body in answers) == len(site.requests) == 100
    assert standing(other) == (0, 0)


def test_they_share_keys_the_cache_and_the_audit_index(replicas, site, hosts):
    echo = hosts.echo()
    one, other = start_together([each.allow(site, echo) for each in replicas])
    one.run("wallet", "add", "default", "1")
    site.pages["/"] = lambda *_: page(f"v{len(site.requests)}")
    assert [read(each, site.url) for each in replicas] == [("v1", "crawled"), ("v1", "cached")]
    read(one, site.url, maxAgeHours=0)
    eventually(lambda: read(other, site.url) == ("v2", "cached"), 2)
    one.run("cache", "purge", "--all")
    assert read(other, site.url) == ("v3", "crawled")

    [made] = one.json("keys", "create", "builder")
    tunnel = other.wire().tunnel(echo.authority, login=basic("builder", made["key"]))
    one.run("keys", "revoke", "builder")
    assert tunnel.rest() == b""
    other.contents(site.url, key=made["key"], status=401)

    [revoked] = one.json("keys", "list")
    [closed] = eventually(
        lambda: one.json("audit", "list", "--client", "builder", "--event", "close")
    )
    assert seconds_between(revoked["revoked"], closed["time"]) < 1
    assert "other data folders" in one.run("audit", "verify").stderr


def test_a_check_of_one_page_does_not_hide_a_change_to_another(replicas, site):
    one, other = start_together([each.configure(billing={"enabled": False}) for each in replicas])
    site.pages["*"] = lambda *_: page(f"v{len(site.requests)}")
    busy, rare = f"{site.url}/busy", f"{site.url}/rare"

    def after_a_check():
        time.sleep(0.6)
        assert read(other, busy) == ("v1", "cached")
        return read(other, rare)

    for url in (busy, rare):
        read(one, url)
    assert after_a_check() == ("v2", "cached")
    read(one, rare, maxAgeHours=0)
    assert after_a_check() == ("v3", "cached")
    one.run("cache", "purge", rare)
    assert after_a_check() == ("v4", "crawled")


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def test_a_database_crash_under_load_loses_no_record_and_no_money(replicas, site, postgres):
    site.pages["*"] = lambda *_: time.sleep(0.05) or page("paid for")
    one, other = start_together(replicas)
    one.run("wallet", "add", "default", "100")
    key = one.json("keys", "create", "builder")[0]["key"]
    answers, proxied, enough = [], Counter(), threading.Event()

    def call(gateway):
        while not enough.is_set():
            body = json.dumps({"urls": [f"{site.url}/{time.monotonic_ns()}"]})
            answer = gateway.http("POST", "/contents", body)
            answers.append((answer.status, json.loads(answer.body)))
            proxied[gateway.wire().get(f"{site.url}/", login=basic("builder", key)).status] += 1
            time.sleep(0.02)

    def served(count):
        goal = statuses(answers)[200] + count
        eventually(lambda: statuses(answers)[200] >= goal, 30)

    with ThreadPoolExecutor(12) as pool:
        callers = [pool.submit(call, gateway) for gateway in replicas * 6]
        try:
            for _ in range(2):
                served(40)
                postgres.crash()
                time.sleep(1)
                postgres.start()
            served(40)
        finally:
            enough.set()
    assert [caller.result() for caller in callers] == [None] * 12
    assert (statuses(answers).keys(), proxied.keys()) == ({200, 503}, {200})

    paid = sorted(body["requestId"] for status, body in answers if status == 200)
    eventually(lambda: standing(other) == ((100_000 - len(paid)) / 1000, 0))
    entries = one.json("wallet", "ledger", "default", "--limit", "100000")[1:]
    assert sorted(each["request_id"] for each in entries) == paid
    assert [each.stop() for each in replicas] == [0, 0]
    indexed = Counter((each["chain"], each["seq"]) for each in one.json("audit", "list"))
    assert indexed == Counter(
        (each["chain"], each["seq"]) for each in one.journal() + other.journal()
    )


def test_with_the_database_down_all_that_needs_none_goes_on(gateway, site, hosts, postgres):
    gateway.allow(site).configure(server={"database_url": postgres.new_database()})
    login = basic("builder", gateway.json("keys", "create", "builder")[0]["key"])
    gateway.start()
    postgres.crash()
    assert read(gateway, site.url)[1] == "crawled"
    refusal = gateway.contents(f"{site.url}/other", maxAgeHours=-1, status=503)
    assert refusal["tag"] == "SERVICE_OVERLOADED"
    later = hosts.site()
    assert gateway.allow(later).reload()["event"] == "reloaded"
    assert gateway.wire().get(f"http://{later.authority}/", login=login).status == 200
    assert "server.database_url" in gateway.run("keys", "list", status=1).stderr


def test_no_client_reaches_the_database(gateway, postgres, dns):
    dns.zone["db.test"] = ["127.0.0.1"]
    policy = {"allow": ["*"], "allow_private_networks": True, "ports": "any"}
    gateway.env["DATABASE_URL"] = postgres.new_database().replace("127.0.0.1", "localhost")
    gateway.configure(server={"database_url": "env:DATABASE_URL"}, policies={"default": policy})
    gateway.start()
    for host in ("127.0.0.1", "localhost", "db.test"):
        assert gateway.wire().connect(f"{host}:{postgres.port}").outcome == (403, "own_endpoint")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://gate:s3cret@127.0.0.1:1/gate", "never written in the settings"),
        ("postgresql://127.0.0.1:1/gate?password=s3cret", "never written in the settings"),
        ("env:MYSQL", "must start with postgresql://"),
        ("env:UNESCAPED", "percent-encode"),
    ],
)
def test_a_bad_database_url_is_named_and_never_shown(gateway, url, words):
    gateway.env["MYSQL"] = "mysql://gate:s3cret@127.0.0.1:1/gate"
    gateway.env["UNESCAPED"] = "postgresql://gate:s3cret/x@127.0.0.1:1/gate"
    problem = gateway.configure(server={"database_url": url}).run("serve", status=2).stderr
    assert ("server.database_url" in problem, words in problem, "s3cret" in problem) == (
        True,
        True,
        False,
    )


def test_connections_that_go_silent_are_replaced(replicas, site, postgres):
    gateway = replicas[0]
    gateway.run("wallet", "add", "default", "1")
    gateway.start().contents(site.url)
    with postgres.frozen(new_connections=True):
        body = json.dumps({"urls": [site.url]})
        eventually(lambda: gateway.http("POST", "/contents", body).status == 200, 30)
    eventually(lambda: standing(gateway) == (0.998, 0))


def test_a_frozen_database_holds_up_neither_pages_nor_the_stop(gateway, site, postgres):
    site.pages["/"] = lambda *_: page(f"v{len(site.requests)}")
    gateway.allow(site).configure(server={"database_url": postgres.new_database()}).start()
    assert read(gateway, site.url) == ("v1", "crawled")
    with postgres.frozen():
        assert read(gateway, site.url, maxAgeHours=0, livecrawlTimeout=1000) == ("v2", "crawled")
    gateway.run("keys", "create", "late")
    assert read(gateway, site.url)[0] != "v1"  # the database's copy is older than one we have seen
    with postgres.frozen():
        assert gateway.stop() == 0
