"""Unmodified clients, and what the user is told of their refusals."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile

import pytest

from tests.product.test_sealed import publish
from tests.rig.sealed import PRIVATE
from tests.rig.servers import PAGE, reply

CLIENTS = """
set -e
curl -fsS http://site.test/ https://site.test/
git clone -q https://site.test/repo.git cloned
"$0" -m pip install -q --index-url https://site.test/simple --target installed tiny
npm install --silent --no-audit --no-update-notifier --registry https://site.test/ --prefix . tiny
"$0" -c '
import httpx, requests
for client in (requests, httpx):
    print(client.get("https://site.test/").text, end="")
'
"""
OWN_SERVER = """
import http.server, subprocess, sys, threading
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
own = [f"http://{host}:{server.server_port}/own" for host in sys.argv[2:]]
subprocess.run(["curl", "-sS", *own, sys.argv[1]])
"""


def publish_repository(site, gateway):
    made = gateway.program(
        "sh",
        "-ec",
        "git init work; echo content > work/file; git -C work add file;"
        "git -C work -c user.name=T -c user.email=t@site.test commit -m.;"
        "git clone --bare work repo.git; git -C repo.git update-server-info",
    )
    assert made.returncode == 0, made.stderr
    publish(site, gateway.folder / "repo.git")


def publish_wheel(site):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"tiny-1.0.dist-info/{name}", text)
    site.pages["/tiny-1.0-py3-none-any.whl"] = reply(wheel.getvalue())
    site.pages["/simple/tiny/"] = reply(b'<a href="/tiny-1.0-py3-none-any.whl">tiny</a>')


def publish_npm_package(site):
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
        entry, content = tarfile.TarInfo("package/package.json"), json.dumps(manifest).encode()
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    digest = base64.b64encode(hashlib.sha512(tarball.getvalue()).digest()).decode()
    dist = {"tarball": "https://site.test/tiny.tgz", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": manifest | {"dist": dist}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    site.pages["/tiny"] = reply(json.dumps(listing).encode(), Content_Type="application/json")
    site.pages["/tiny.tgz"] = reply(tarball.getvalue())


def test_curl_git_pip_npm_requests_and_httpx_work_and_are_audited(sealed, authority, tmp_path):
    gateway = sealed.gateway
    publish_repository(sealed.https, gateway)
    publish_wheel(sealed.https)
    publish_npm_package(sealed.https)
    trust = ("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
    env = dict.fromkeys(trust, str(authority.path))
    env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    env |= {"NO_PROXY": "*", "https_proxy": "http://stale.test"}  # the user's own are replaced

    done = gateway.run("run", "--client", "agent", "sh", "-c", CLIENTS, sys.executable, env=env)

    assert done.stdout == PAGE.decode() * 4
    assert "egressgate" not in done.stderr
    for made in ("cloned/file", "installed/tiny.py", "node_modules/tiny/package.json"):
        assert (tmp_path / made).exists()
    decisions = gateway.journal(event="decision")
    assert {(each["client"], each["host"], each["verdict"]) for each in decisions} == {
        ("agent", "site.test", "allow")
    }
    assert gateway.journal(action="run_started", client="agent", program="sh", confined=True)
    assert gateway.journal(action="run_ended", exit_status=0, refused=0)


def test_refusals_are_listed_with_what_would_allow_them(sealed):
    policy = {"allow": ["site.test"], "deny": [".bad.test"]}
    gateway = sealed.gateway.configure(policies={"default": policy})
    urls = ["https://other.test/"] * 3 + ["http://www.bad.test/"] * 2
    urls += [f"http://{PRIVATE}/", "ftp://site.test/"]
    assert gateway.run("run", "--", "curl", "-s", *urls).stderr.splitlines() == [
        "egressgate: refused 7 requests:",
        "     3  other.test:443: the host is not on the allow list",
        '        to allow it, add "other.test:443" to policies.default.allow',
        "     2  www.bad.test:80: a deny rule matches it",
        '        to allow it, remove ".bad.test" from policies.default.deny',
        f"     1  {PRIVATE}:80: it is on a private network",
        f'        to allow it, add "{PRIVATE}:80" to policies.default.allow_private',
        "     1  (no destination): only http and https URLs can be reached",
        "        no rule can allow it",
    ]


def test_the_list_is_short_and_holds_nothing_that_drives_a_terminal(sealed):
    gateway = sealed.gateway.configure(policies={"default": {"allow": ["site.test"]}})
    odd = "curl -s --request-target 'http://a%1b[2J.test/' http://site.test/"
    told = gateway.run("run", "--", "sh", "-c", f"{odd}; curl -s 'http://host[1-60].test/'").stderr
    assert told.replace("\n", "").isprintable()
    assert "refused 61 requests" in told
    assert told.endswith("11  others: see `egressgate audit list --verdict deny`\n")


@pytest.mark.parametrize(
    ("hosts_name", "own_name"), [("127.0.0.1", "localhost"), ("localhost", "127.0.0.1")]
)
def test_a_rule_opens_the_hosts_loopback_as_it_spells_it(gateway, hosts, hosts_name, own_name):
    place = f"{hosts_name}:{hosts.site().port}"
    gateway.configure(policies={"default": {"allow_private": [place]}})
    (gateway.folder / "own").write_text("own ")
    done = gateway.run("run", "--", sys.executable, "-c", OWN_SERVER, f"http://{place}/", own_name)
    assert done.stdout == f"own {PAGE.decode()}"


def test_otherwise_loopback_is_the_commands_own(sealed):
    (sealed.gateway.folder / "own").write_text("own ")
    program = [sys.executable, "-c", OWN_SERVER, "http://site.test/", "localhost", "127.0.0.1"]
    assert sealed.gateway.run("run", "--", *program).stdout == f"own own {PAGE.decode()}"


def test_report_mode_lists_what_it_let_through(sealed):
    gateway = sealed.gateway.configure(policies={"default": {"mode": "report"}})
    done = gateway.run("run", "--", "curl", "-s", "http://site.test/")
    assert done.stdout == PAGE.decode()
    assert done.stderr.startswith("egressgate: report mode let through 1 request:\n")
    assert 'add "site.test:80" to policies.default.allow' in done.stderr


def test_the_variables_come_in_both_cases_with_a_new_credential_each_time(gateway):
    first, second = (
        dict(line.split("=", 1) for line in gateway.run("run", "env").stdout.splitlines())
        for _ in range(2)
    )
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "npm_config_proxy"):
        assert first[name] == first[name.upper()]
    assert first["NODE_USE_ENV_PROXY"] == "1"
    assert first["http_proxy"].partition("@")[0] != second["http_proxy"].partition("@")[0]
