"""A tunnel's first bytes must name the host that was judged."""

import ssl
import time

import pytest

from fuzz.openings import hello, outcome, server_name, sized
from policy import Destination
from policy.proxy.opening import Opening
from tests.rig.lab import PUBLIC
from tests.rig.waiting import eventually
from tests.rig.wire import client_hello

OURS, THEIRS = server_name(b"site.test"), server_name(b"other.test")
PLACEHOLDER_ECH = b"\xfe\x0d" + sized(2, bytes(200))
PADDING = b"\0\x15" + sized(2, bytes(30_000))
MISMATCH, NOT_TLS = "name_mismatch", "tls_required"
BODY = hello(OURS)[9:]  # its ciphers start at 35, and its extensions at 41
MANY_CHOICES = sized(2, bytes(300)) + sized(1, b"\x40\0")


def framed(body, after=b""):
    return b"\x16\3\1" + sized(2, b"\1" + sized(3, body) + after)


def to_our_host(line):
    return line + b" HTTP/1.1\r\nHost: site.test\r\n\r\n"


# target, first bytes, the reason for refusing them
OPENINGS = {
    "openssl": ("site.test:443", client_hello("site.test"), None),
    "case and dot": ("site.test:443", hello(server_name(b"SITE.test.")), None),
    "placeholder ECH": ("site.test:443", hello(PLACEHOLDER_ECH, OURS), None),
    "tiny records": ("site.test:443", hello(OURS, record_bytes=1), None),
    "large": ("site.test:443", hello(PADDING, OURS), None),
    "address with no name": (f"{PUBLIC}:443", client_hello(None), None),
    "no extensions": (f"{PUBLIC}:443", framed(BODY[:41]), None),
    "many choices": ("site.test:443", framed(BODY[:35] + MANY_CHOICES + BODY[41:]), None),
    "early data": ("site.test:443", hello(OURS) + b"\x17\3\3" + sized(2, b"early"), None),
    "another name": ("site.test:443", client_hello("other.test"), MISMATCH),
    "a subdomain": ("site.test:443", client_hello("www.site.test"), MISMATCH),
    "another name, late": ("site.test:443", hello(PADDING, THEIRS, record_bytes=500), MISMATCH),
    "no name": ("site.test:443", client_hello(None), MISMATCH),
    "address with a name": (f"{PUBLIC}:443", client_hello("other.test"), MISMATCH),
    "NUL in the name": ("site.test:443", hello(server_name(b"site.test\0.x")), MISMATCH),
    "two names": ("site.test:443", hello(server_name(b"site.test", b"other.test")), NOT_TLS),
    "two extensions": ("site.test:443", hello(OURS, THEIRS), NOT_TLS),
    "too large": ("site.test:443", b"\x16\3\1" + sized(2, b"\1\1\0\1"), NOT_TLS),
    "empty records": ("site.test:443", b"\x16\3\1\0\0", NOT_TLS),
    "another record type": ("site.test:443", b"\x17" + hello(OURS)[1:], NOT_TLS),
    "another version": ("site.test:443", b"\x16\2" + hello(OURS)[2:], NOT_TLS),
    "another message": ("site.test:443", hello(OURS)[:5] + b"\2" + hello(OURS)[6:], NOT_TLS),
    "more in the record": ("site.test:443", framed(BODY, after=b"\1"), NOT_TLS),
    "name past the extensions": ("site.test:443", framed(BODY[:41] + b"\0\0" + OURS), NOT_TLS),
    "extension past the end": ("site.test:443", hello(OURS, b"\0\x15\0\x09"), NOT_TLS),
    "SSH on 443": ("site.test:443", b"SSH-2.0-x\r\n", NOT_TLS),
    "HTTP on 443": ("site.test:443", b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n", NOT_TLS),
    "TLS elsewhere": ("site.test:7", client_hello("site.test"), None),
    "another name elsewhere": ("site.test:7", client_hello("other.test"), MISMATCH),
    "alert first": ("site.test:7", b"\x15\3\1\0\2\1\x5a" + hello(THEIRS), NOT_TLS),
    "HTTP": ("site.test:7", b"POST / HTTP/1.1\r\nHost: Site.Test:7\r\n\r\nbody", None),
    "HTTP/1.0 to an address": (f"{PUBLIC}:7", b"GET / HTTP/1.0\r\n\r\n", None),
    "another Host": ("site.test:7", b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", MISMATCH),
    "blank lines first": (
        "site.test:7",
        b"\r\n\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
        MISMATCH,
    ),
    "two Hosts": ("site.test:7", b"GET / HTTP/1.1\r\nHost: site.test\r\nHost: x\r\n\r\n", MISMATCH),
    "absolute": (
        "site.test:7",
        b"GET http://other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n",
        MISMATCH,
    ),
    "absolute, ours": ("site.test:7", to_our_host(b"GET http://site.test/"), None),
    "user info": ("site.test:7", to_our_host(b"GET http://other.test@site.test/"), MISMATCH),
    "backslash": ("site.test:7", to_our_host(b"GET http://site.test/\\@other.test/"), MISMATCH),
    "CONNECT, ours": ("site.test:7", to_our_host(b"CONNECT site.test:7"), None),
    "CONNECT onward": ("site.test:7", to_our_host(b"CONNECT other.test:7"), MISMATCH),
    "another Host, late": (
        "site.test:7",
        b"GET /%b HTTP/1.1\r\nHost: other.test\r\n\r\n" % (b"a" * 2000),
        MISMATCH,
    ),
    "endless target": ("site.test:7", b"GET /" + b"a" * 70_000, "head_too_large"),
    "HTTP/2": ("site.test:7", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", None),
    "no version": ("site.test:7", b"GET http://other.test/\r\n", "bad_request"),
    "loose": ("site.test:7", b"get\t/  http/1.1\nHost: other.test\n\n", "bad_request"),
    "long line": (
        "site.test:7",
        b"GET /%b HTTP/1.1\r\nHost: x\r\n\r\n" % (b"a" * 70_000),
        "head_too_large",
    ),
    "long method": ("site.test:7", b"M" * 99 + b" / HTTP/1.1\r\nHost: x\r\n\r\n", "bad_request"),
    "SSH": ("site.test:7", b"SSH-2.0-OpenSSH_9.2 Debian\r\n", None),
    "Redis": ("site.test:7", b"GET key\r\n", None),
    "PostgreSQL": ("site.test:7", b"\0\0\0\x08\x04\xd2\x16\x2f", None),
    "no line end": ("site.test:7", b"hello there", None),
    "one endless word": ("site.test:7", b"x" * 100_000, None),
    "endless text": ("site.test:7", b"some words " * 10_000, None),
}


@pytest.mark.parametrize(("target", "data", "reason"), OPENINGS.values(), ids=OPENINGS)
def test_openings(lab, target, data, reason):
    echo = lab.echo(port=Destination.parse(target).port)
    wire = lab.wire().tunnel(target)
    if reason is None:
        assert wire.echoes(data)
        assert wire.echoes(b"and anything after")
        return
    wire.send(data).rest()
    assert lab.recorder.verdicts[-1][1:] == ("deny", reason)
    eventually(lambda: echo.finished)
    assert b"\n" not in echo.received
    assert echo.received == b"" or len(data) > 65_536


@pytest.mark.parametrize(("target", "data", "reason"), OPENINGS.values(), ids=OPENINGS)
def test_openings_byte_by_byte(target, data, reason):
    assert outcome(target, [data[at : at + 1] for at in range(len(data))]) == (reason or data)


@pytest.mark.parametrize(
    ("requires_tls", "data", "holding", "passed"),
    [
        (True, b"", True, False),
        (False, b"", False, False),
        (False, b"\x16", True, False),
        (False, b"hello", False, False),
        (False, b"\0\0\0\x08", False, True),
    ],
)
def test_only_an_opening_that_waits_for_more_holds_its_tunnel(requires_tls, data, holding, passed):
    opening = Opening(Destination.parse("site.test:7"), requires_tls=requires_tls)
    if data:
        opening.feed(data)
    assert (opening.holding, opening.passed) == (holding, passed)


def test_a_tls_client_is_told_that_access_is_denied(lab, authority):
    lab.site(port=443, tls=True)
    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        lab.wire().tunnel("site.test:443").secure(authority.client_context(), "other.test")


def test_nothing_comes_back_on_443_before_the_hello(lab):
    lab.server(lambda sock: sock.sendall(b"SSH-2.0-far\r\n") or time.sleep(5), port=443)
    lab.set_timeouts(head_timeout_seconds=0.1)
    assert lab.wire().tunnel("site.test:443").send(b"\x16\3").rest() == b""
    assert lab.recorder.verdicts[-1][2] == "request_timeout"


def test_an_unfinished_hello_is_not_sent_on_at_the_close(lab):
    echo = lab.echo(port=443)
    lab.wire().tunnel("site.test:443").send(hello(THEIRS)[:-1]).half_close().rest()
    eventually(lambda: echo.finished)
    assert echo.received == b""


def test_non_tls_lists_the_exceptions_and_can_be_taken_back(lab):
    lab.echo(port=443)
    refusal = lab.wire().tunnel("site.test:443").send(b"SSH-2.0-x\r\n").reply()
    assert b'add "site.test:443" to policies.default.non_tls' in refusal.body
    lab.set_policy(non_tls=["site.test:443"])
    ssh, tls = lab.wire().tunnel("site.test:443"), lab.wire().tunnel("site.test:443")
    assert ssh.echoes(b"SSH-2.0-x\r\n")
    assert tls.echoes(hello(OURS))
    assert not lab.wire().tunnel("site.test:443").echoes(hello(THEIRS))
    lab.set_policy()
    assert ssh.rest() == b""
    assert tls.echoes()
