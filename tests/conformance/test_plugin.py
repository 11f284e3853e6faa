"""What the plugin must do beyond the shared promises, because of how proxy.py works."""

import contextlib
import json
import re
import time

import pytest
from proxy import Proxy
from proxy.http.exception import HttpProtocolException
from proxy.http.parser import HttpParser

from policy.proxy.replies import TLS_ACCESS_DENIED
from policy.proxy_py import PolicyPlugin
from policy.proxy_py.judge import Judge
from tests.conformance import doors
from tests.rig.sealed import OTHER_PUBLIC
from tests.rig.wire import basic, client_hello, head


@pytest.mark.parametrize("mode", ["--threadless", "--threaded"])
def test_a_connection_serves_only_what_was_judged(mode, sealed, namespace, authority):
    rules = {"allow": ["*"], "allow_private": ["127.0.0.1:8899", "127.0.0.1:8900"]}
    options = mode, "--ports", "8900", "--basic-auth", "agent:secret"
    login = {"login": basic("agent", "secret")}
    other = sealed.canary(OTHER_PUBLIC, 80)
    with (
        doors.proxy_py(sealed, namespace, authority, rules, *options) as door,
        contextlib.ExitStack() as wires,
    ):

        def wire():
            return wires.enter_context(contextlib.closing(door.wire()))

        def used_wire():
            used = wire()
            assert used.get("http://site.test/", **login).headers["connection"] == "close"
            return used

        assert wire().get("http://unasked.test/", login=None).status == 407
        assert "unasked.test" not in sealed.names.names_asked
        for port in (8899, 8900):
            assert wire().connect(f"127.0.0.1:{port}", **login).outcome == (403, "own_endpoint")
        assert wire().get("https://site.test/", **login).outcome == (400, "bad_request")
        split_field = wire().get("http://site.test/", "X: 1\nHost: other.test", **login)
        assert split_field.outcome == (400, "bad_request")

        hello = client_hello("other.test")
        assert wire().tunnel("site.test:443", **login).send(hello).rest() == TLS_ACCESS_DENIED
        assert wire().tunnel("site.test:443", **login).get("/").outcome == (403, "tls_required")
        split, hello = wire().tunnel("site.test:443", **login), client_hello("site.test")
        split.send(hello[:20])
        time.sleep(0.1)
        assert split.send(hello[20:]).read(2) == b"\x16\x03"

        assert used_wire().send(head("GET", f"http://{OTHER_PUBLIC}/second")).rest() == b""
        # After half of an upgrade, proxy.py would pass on whatever came next.
        upgrade = head("POST", "http://site.test/", "Connection: upgrade", "Upgrade: websocket")
        assert used_wire().send(upgrade[:-2]).send(b"Content-Length: 9\r\n\r\n").rest() == b""
        assert ([each.target for each in sealed.http.requests], other.connections) == (["/"] * 2, 0)

        post = head("POST", "http://site.test/", "Content-Length: 2", **login) + b"hi"
        assert wire().send(post + head("GET", "http://other.test/second")).reply().status == 200
        chunked = "transfer-encoding: chunked"
        wire().request("POST", "http://site.test/", chunked, body=b"1\r\n!\r\n0\r\n\r\n", **login)
        assert [each.body for each in sealed.http.requests[2:]] == [b"hi", b"!"]

    records = [json.loads(each) for each in re.findall(r"egressgate (\{.*)", door.log.read_text())]
    assert [(each["destination"], each["reason"]) for each in records[:6]] == [
        ("127.0.0.1:8899", "own_endpoint"),
        ("127.0.0.1:8900", "own_endpoint"),
        (None, "bad_request"),
        (None, "bad_request"),
        ("site.test:443", "allowed"),
        ("site.test:443", "name_mismatch"),
    ]


def test_it_does_not_start_if_proxy_py_missed_its_flags(sealed):
    done = sealed.gateway.program(doors.PROXY_PY, f"--plugins={doors.PLUGIN}")
    assert done.returncode == 1
    assert "egressgate: write --plugins, a space" in done.stderr


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    """Makes a proxy.py in this process, and leaves the process as it was."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("proxy.common.flag.Logger.setup", lambda *_: None)
    monkeypatch.setattr("proxy.common.flag.set_open_file_limit", lambda _: None)
    return lambda arguments: Proxy([*arguments.split(), "--data-dir=.", "--cache-dir=."])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("$ --policy-allow a.test/path", "--policy-allow: 'a.test/path' is not a rule"),
        ("$ --policy-allow 10.0.0.1", "write it in allow_private"),
        ("$ --policy-deny-file rules", "rules, line 2: 'a*b' is not a rule"),
        ("$ --policy-deny-file missing", "cannot read missing"),
        ("$ --policy-deny-file wide", "wide is not UTF-8; save it as UTF-8"),
        ("$ --policy-dns-server dns.test", "is given by its address"),
        ("$ --policy-nat64-prefix 10.0.0.0/8", "a NAT64 prefix is"),
        ("$ --enable-conn-pool", "remove --enable-conn-pool"),
        ("$ --local-executor 0", "remove --local-executor 0"),
        ("$ --enable-reverse-proxy", "remove ReverseProxy"),
        ("$ --disable-http-proxy", "remove --disable-http-proxy"),
        ("$ --ca-key-file a --ca-cert-file b --ca-signing-key-file c", "intercepted"),
        ("proxy.plugin.ProxyPoolPlugin,$", "remove ProxyPoolPlugin"),
        ("proxy.plugin.CustomDnsResolverPlugin,$", "remove CustomDnsResolverPlugin"),
        ("$,proxy.plugin.RedirectToCustomServerPlugin", "list PolicyPlugin last"),
    ],
)
def test_it_does_not_start_unless_it_can_hold(arguments, message, embedded, tmp_path, capsys):
    (tmp_path / "rules").write_text("a.test\na*b\n")
    (tmp_path / "wide").write_text("a.test\r\n", encoding="utf-16")
    arguments = f"--plugins {arguments.replace('$', doors.PLUGIN)} --port 0"
    with pytest.raises(SystemExit) as stop, embedded(arguments):
        pass
    assert message in f"{stop.value}{capsys.readouterr().err}"


def test_an_error_while_judging_dials_nothing(embedded, monkeypatch, caplog):
    flags = embedded(f"--plugins {doors.PLUGIN}").flags
    flags.policy_own_ports = []
    monkeypatch.setattr(Judge, "admit", lambda *_: 1 / 0)
    plugin = PolicyPlugin("uid", flags, None, None)
    with pytest.raises(HttpProtocolException, match="could not be judged"):
        plugin.before_upstream_connection(HttpParser.request(head("GET", "http://site.test/")))
    with pytest.raises(HttpProtocolException, match="was not judged"):
        plugin.resolve_dns("site.test", 80)
    assert "ZeroDivisionError" in caplog.text
