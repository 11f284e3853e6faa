"""The whole product with real clients, real DNS and real TLS, in a network with no way out."""

import json
import sys
import zipfile

import pytest

from tests.rig.sealed import OTHER_PUBLIC, PRIVATE, PUBLIC, PUBLIC_V6
from tests.rig.servers import PAGE, redirect, reply
from tests.rig.waiting import eventually

EXA_PROGRAM = """
import asyncio, json, sys
from exa_py import AsyncExa, Exa
base, key, *urls = sys.argv[1:]
for got in (Exa(key, base).get_contents(urls), asyncio.run(AsyncExa(key, base).get_contents(urls))):
    print(json.dumps({
        "results": [(each.url, each.title, each.text) for each in got.results],
        "statuses": [(each.status, each.error and each.error.tag) for each in got.statuses],
    }))
try:
    Exa("wrong", base).get_contents(urls)
except ValueError as error:
    print(json.dumps(str(error)))
"""


def curl(sealed, *arguments):
    gateway = sealed.gateway
    trust = gateway.settings["network"]["ca_file"]
    options = ["-sS", "--noproxy", "", "--cacert", trust, "-x", gateway.proxy_url()]
    return gateway.program("curl", *options, *arguments)


def publish(site, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            site.pages[f"/{path.relative_to(folder.parent)}"] = reply(path.read_bytes())


def test_there_is_no_route_out(sealed):
    routes = sealed.gateway.program("ip", "-json", "route", "show", "table", "all").stdout
    assert {route["dev"] for route in json.loads(routes)} == {"lo"}
    assert "default" not in routes


def test_a_first_start_serves_curl_git_pip_and_exa_and_records_it_all(sealed, authority, tmp_path):
    sealed.gateway.empty_database = None
    gateway = sealed.gateway.configure(clients=None).start()
    lines = (gateway.data / "first-keys.env").read_text().splitlines()
    printed = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"), str(authority.path))
    env = trust | dict.fromkeys(("http_proxy", "https_proxy"), printed["HTTPS_PROXY"])
    env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def through_proxy(*command):
        done = gateway.program(*command, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for url in ("http://site.test/", "https://site.test/"):
        assert through_proxy("curl", "-fsS", url) == PAGE.decode()
    assert "deliberate" in through_proxy("curl", "-sS", "http://127.0.0.1/")

    work = tmp_path / "work"
    through_proxy("git", "init", work)
    (work / "file").write_text("content")
    through_proxy("git", "-C", work, "add", "file")
    through_proxy(
        "git", "-C", work, "-c", "user.name=T", "-c", "user.email=t@site.test", "commit", "-m."
    )
    through_proxy("git", "clone", "--bare", work, "repo.git")
    through_proxy("git", "-C", "repo.git", "update-server-info")
    publish(sealed.https, tmp_path / "repo.git")
    through_proxy("git", "clone", "https://site.test/repo.git", "cloned")
    assert (tmp_path / "cloned" / "file").read_text() == "content"

    wheel = tmp_path / "simple" / "tiny-1.0-py3-none-any.whl"
    wheel.parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
        )
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    publish(sealed.https, wheel.parent)
    sealed.https.pages["/simple/tiny/"] = reply(f'<a href="../{wheel.name}">tiny</a>'.encode())
    index = ["--index-url", "https://site.test/simple"]
    through_proxy(sys.executable, "-m", "pip", "install", *index, "--target", "installed", "tiny")
    assert (tmp_path / "installed" / "tiny.py").exists()

    api = printed["EGRESSGATE_URL"], printed["EGRESSGATE_API_KEY"]
    exa = gateway.program(sys.executable, "-c", EXA_PROGRAM, *api, "site.test", "http://localhost/")
    blocking, awaited, wrong_key = map(json.loads, exa.stdout.splitlines())
    assert (
        blocking
        == awaited
        == {
            "results": [["https://site.test/", "A page", "# Hello\n\nSome **bold** text."]],
            "statuses": [["success", None], ["error", "BLOCKED_DESTINATION"]],
        }
    )
    assert "INVALID_API_KEY" in wrong_key

    decisions = gateway.json("audit", "list", "--event", "decision", "--client", "agent")
    assert {(each["via"], each["host"], each["port"], each["verdict"]) for each in decisions} == {
        ("proxy", "site.test", 80, "allow"),
        ("proxy", "site.test", 443, "allow"),
        ("proxy", "127.0.0.1", 80, "deny"),
        ("fetch", "site.test", 443, "allow"),
        ("cache", "site.test", 443, "allow"),
        ("fetch", "localhost", 80, "deny"),
    }
    allowed = [each for each in decisions if each["verdict"] == "allow"]
    assert len(allowed) >= sealed.http.connections + sealed.https.connections
    assert {tuple(each["addresses"]) for each in allowed} == {(PUBLIC,)}
    gateway.run("audit", "verify")


WAYS_TO_THE_CANARY = [
    "http://127.0.0.1/",
    "http://2130706433/",
    "http://[::ffff:127.0.0.1]/",
    "http://localhost/",
    "http://loopback.test/",
    "http://alias.test/",
    "http://in-hosts-file.test/",
    "http://site.test/bounce",
]


@pytest.mark.parametrize("guarded", [True, False], ids=["guard on", "guard off"])
def test_the_canary_is_reached_only_with_the_guard_off(sealed, guarded):
    """The second half shows that the rig can fail: each of these ways does lead to the canary."""
    sealed.names.zone |= {"loopback.test": ["127.0.0.1"], "alias.test": "loopback.test"}
    sealed.http.pages["/bounce"] = redirect("http://loopback.test/")
    policy = {"allow": ["*"], "allow_private_networks": not guarded}
    gateway, canary = (
        sealed.gateway.configure(policies={"default": policy}).start(),
        sealed.loopback_canary,
    )
    for url in WAYS_TO_THE_CANARY:
        canary.requests.clear()
        through_tunnel = curl(sealed, "-L", "--proxytunnel", url).stdout
        forwarded = curl(sealed, "-L", url).stdout
        [status] = gateway.contents(url, maxAgeHours=0)["statuses"]
        reached = ["Hello" in through_tunnel, "Hello" in forwarded, status["status"] == "success"]
        assert (reached, len(canary.requests)) == ([not guarded] * 3, 0 if guarded else 3), url
    assert (canary.connections == 0) == guarded
    canary.connections = 0


def test_dns_rebinding_and_mixed_answers_gain_nothing(sealed):
    sealed.gateway.start()
    sealed.names.ttls["site.test"] = 0
    assert curl(sealed, "http://site.test/").stdout == PAGE.decode()
    assert sorted(sealed.names.queries) == [("site.test", "A"), ("site.test", "AAAA")]
    for answers in (["127.0.0.1"], [PUBLIC, "127.0.0.1"], [PUBLIC, "::1"]):
        sealed.names.zone["site.test"] = answers
        assert "private network" in curl(sealed, "http://site.test/").stdout


def test_only_listed_names_are_queried_and_only_as_written(sealed):
    policy = {"allow": ["wiki", "public-in-hosts.test"]}
    sealed.gateway.configure(policies={"default": policy}).start()
    sealed.names.zone["wiki.corp.test"] = [PUBLIC]
    assert "not on the allow list" in curl(sealed, "http://data.evil.test/").stdout
    assert "could not be resolved" in curl(sealed, "http://wiki/").stdout
    assert curl(sealed, "http://public-in-hosts.test/").stdout == PAGE.decode()
    assert sealed.names.names_asked == {"wiki"}


def test_ipv6_is_used_and_ipv4_is_the_fallback(sealed):
    sealed.gateway.start()
    sealed.names.zone["site.test"] = [PUBLIC, PUBLIC_V6]
    over_ipv6 = sealed.site(PUBLIC_V6, 80)
    assert curl(sealed, "http://site.test/").stdout == curl(sealed, "https://site.test/").stdout
    assert (over_ipv6.connections, sealed.http.connections, sealed.https.connections) == (1, 0, 1)


def test_one_private_host_can_be_opened_and_no_more(sealed):
    wiki, database = sealed.site(PRIVATE, 80), sealed.canary(PRIVATE, 443)
    sealed.names.zone |= {"wiki.corp": [PRIVATE], "other.corp": [PRIVATE]}
    policy = {"allow": ["*"], "allow_private": ["wiki.corp:80"]}
    sealed.gateway.configure(policies={"default": policy}).start()
    for url in (
        "http://wiki.corp/",
        "https://wiki.corp/",
        "http://other.corp/",
        f"http://{PRIVATE}/",
    ):
        curl(sealed, url)
    assert (len(wiki.requests), database.connections) == (1, 0)


def test_a_tunnel_cannot_be_used_to_front_for_another_site(sealed):
    sealed.gateway.start()
    fronted = curl(sealed, "--connect-to", "other.test:443:site.test:443", "https://other.test/")
    assert "access denied" in fronted.stderr
    assert sealed.gateway.journal(reason="name_mismatch")[0]["host"] == "site.test"


def test_listeners_on_every_address_are_closed_at_every_address(sealed):
    server = {"proxy": "0.0.0.0:8090", "admin": "[::]:8091"}
    policy = {"allow": ["*"], "allow_private_networks": True, "ports": "any"}
    gateway = sealed.gateway.configure(server=server, policies={"default": policy}).start()
    for host in (PUBLIC, PRIVATE, "site.test", f"[{PUBLIC_V6}]"):
        for port in (8090, 8091):
            assert gateway.wire().connect(f"{host}:{port}").outcome == (403, "own_endpoint")


def test_a_corporate_proxy_carries_everything(sealed, namespace):
    def to_the_site():
        sock = namespace.socket()
        sock.connect((PUBLIC, 443))
        return sock

    corporate = sealed.corporate_proxy(PRIVATE, 3128)
    corporate.routes[f"{OTHER_PUBLIC}:443"] = to_the_site
    sealed.names.zone |= {"proxy.corp.test": [PRIVATE], "site.test": [OTHER_PUBLIC]}
    gateway = sealed.gateway.configure(network={"upstream_proxy": "env:CORP_PROXY"})
    gateway.env["CORP_PROXY"] = "http://user:p%40ss%20w0rd@proxy:3128"
    gateway.start()
    assert curl(sealed, "https://site.test/").stdout == PAGE.decode()
    assert gateway.wire().get("https://site.test/").body == PAGE
    assert gateway.contents("https://site.test/")["results"][0]["title"] == "A page"
    assert corporate.targets == [f"{OTHER_PUBLIC}:443"] * 3
    assert "w0rd" not in gateway.log_text + str(gateway.journal())


def test_a_full_disk_refuses_until_there_is_room_and_loses_no_record(sealed):
    gateway, folder = sealed.gateway, sealed.gateway.data / "audit"
    folder.mkdir(parents=True)
    assert (
        gateway.program("mount", "-t", "tmpfs", "-o", "size=256k", "none", folder).returncode == 0
    )
    gateway.start()
    open_tunnel = gateway.wire().tunnel("site.test:80")
    assert gateway.program("cp", "/dev/zero", folder / "ballast").returncode == 1

    wire = gateway.wire()
    served = next(count for count in range(100) if wire.get("http://site.test/").status != 200)
    assert wire.get("http://site.test/").outcome == (503, "audit_unavailable")
    assert (
        gateway.contents("http://site.test/")["statuses"][0]["error"]["reason"]
        == "audit_unavailable"
    )
    assert gateway.http("GET", "/readyz").status == 503
    assert len(sealed.http.requests) == served
    assert gateway.logged("the audit journal cannot be written")
    open_tunnel.close()

    gateway.program("rm", folder / "ballast")
    eventually(lambda: gateway.http("GET", "/readyz").status == 200)
    assert wire.get("http://site.test/").status == 200
    gateway.stop()
    assert len(gateway.json("audit", "list", "--event", "close")) == served + 2
    gateway.run("audit", "verify")
