"""Who gets in, what a refusal says, and what one client can do to the others."""

import contextlib
import time

import pytest

from policy.net.limits import Limits
from tests.rig.servers import reply
from tests.rig.waiting import eventually
from tests.rig.wire import KEY, basic, head

URL = "http://site.test/"


@pytest.mark.parametrize("login", [basic(), basic().replace("Basic", "basic"), f"Bearer {KEY}"])
def test_basic_and_bearer_are_accepted(lab, login):
    lab.site()
    assert lab.wire().get(URL, login=login).status == 200


@pytest.mark.parametrize(
    "login",
    [
        None,
        basic(key="wrong"),
        basic(key=""),
        basic("other"),
        "Basic !",
        "Basic a",
        "Bearer",
        f"Digest {KEY}",
    ],
)
def test_nothing_happens_before_authentication(lab, login):
    lab.site()
    lab.add_client("other", "other-key")
    for answer in (
        lab.wire().connect("site.test:80", login=login),
        lab.wire().get(URL, login=login),
    ):
        assert answer.outcome == (407, "bad_credentials" if login else "no_credentials")
        assert answer.headers["proxy-authenticate"].startswith("Basic realm=")
    assert lab.resolver.asked == lab.dialler.dialled == []
    assert len(lab.recorder.strangers) == 2


def test_credentials_may_follow_a_407_on_the_same_connection(lab):
    lab.echo()
    wire = lab.wire()
    assert wire.connect("site.test:7", login=None).status == 407
    assert wire.tunnel("site.test:7").echoes()


def test_no_header_changes_who_is_calling(lab):
    lab.site()
    lab.add_client("other", "other-key")
    lab.set_policy(allow=[])
    claims = [
        "X-Smokescreen-Role: other",
        "X-Api-Key: other-key",
        "Authorization: Bearer other-key",
    ]
    assert lab.wire().get(URL, *claims).status == 403
    assert lab.wire().get(URL, "Proxy-Authorization: Bearer other-key").status == 407


def test_a_key_without_the_proxy_scope_is_forbidden(lab):
    lab.agent.scopes = frozenset({"contents"})
    assert lab.wire().get(URL).outcome == (403, "missing_scope")


def test_expiry_is_checked_on_each_request(lab):
    lab.site()
    wire = lab.wire()
    assert wire.get(URL).status == 200
    lab.agent.expires = time.time()
    assert wire.get(URL).status == 407


def test_a_refusal_says_it_is_deliberate_and_leaks_nothing(lab):
    lab.resolver.zone["site.test"] = ["10.9.8.7"]
    for deny, reason in (([], "private_address"), (["10.9.8.7"], "deny_rule")):
        lab.set_policy(deny=deny)
        answer = lab.wire().get(f"{URL}?token=hunter2", "Cookie: hunter2")
        assert answer.outcome == (403, reason)
        assert b"deliberate" in answer.body
        assert answer.headers["x-request-id"].encode() in answer.body
        assert not any(secret in repr(answer) for secret in ("10.9.8.7", "hunter2", KEY))


def test_a_change_closes_only_the_tunnels_that_it_forbids(lab):
    echo = lab.echo()
    lab.place(echo, "other.test", 7)
    other = lab.add_client("other", "other-key")
    kept, denied = lab.wire().tunnel("other.test:7"), lab.wire().tunnel("site.test:7")
    theirs = lab.wire().tunnel("site.test:7", login="Bearer other-key")
    lab.set_policy(deny=["site.test"])
    assert (denied.rest(), kept.echoes(), theirs.echoes()) == (b"", True, True)
    other.revoked = True
    lab.call(lab.guard.review)
    assert (theirs.rest(), kept.echoes()) == (b"", True)
    assert [close.failure for close in lab.recorder.closes] == ["deny_rule", "revoked"]


@pytest.mark.parametrize(
    ("raw", "status", "words"),
    [
        (b"\x16\x03\x01\x02\x00\x01", 400, b"not valid HTTP"),
        (b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", 400, b"this is the proxy's port"),
        (b"GET http://site.test/ HTTP/1.1\nHost: x\n\n", 400, b"not valid HTTP"),
        (b"GET http://site.test/\r\n\r\n", 400, b"HTTP/1.1"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, b"not valid HTTP"),
        (head("GET", URL, f"X: {'x' * 70_000}"), 431, b"64 KiB"),
        (b"\r\n" * 40_000, 431, b"64 KiB"),
        (head("CONNECT", "site.test"), 403, b"host:port"),
        (head("CONNECT", "[site.test]:443"), 403, b"not valid"),
        (head("CONNECT", "site.test:7", "Content-Length: 1"), 400, b"no body"),
        (head("GET", "ftp://site.test/"), 403, b"http or https"),
        (head("GET", "http://site.test\\@10.0.0.1/"), 400, b"not valid"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_is_told_why(lab, raw, status, words):
    answer = lab.wire().send(raw).reply()
    assert answer.status == status
    assert words in answer.body
    assert lab.resolver.asked == []


def test_a_head_that_trickles_in_meets_a_deadline(lab):
    lab.set_timeouts(head_timeout_seconds=0.3)
    silent, slow = lab.wire(), lab.wire().send(b"GET http://site.test/ HTTP/1.1\r\n")
    for _ in range(10):
        slow.send(b"X: y\r\n")
        time.sleep(0.1)
    assert slow.reply().outcome == (408, "request_timeout")
    assert silent.rest() == b""


def test_strangers_with_unfinished_heads_are_pushed_out(lab):
    lab.site()
    strangers = [lab.wire().send(b"GET http") for _ in range(1100)]
    assert lab.wire().get(URL).status == 200
    with contextlib.suppress(ConnectionResetError):
        assert strangers[0].rest() == b""


def test_a_tunnel_counts_until_it_closes(lab):
    lab.echo()
    lab.add_client("other", "other-key")
    lab.agent.limits = Limits(max_connections=2)
    first, _ = lab.wire().tunnel("site.test:7"), lab.wire().tunnel("site.test:7")
    assert lab.wire().connect("site.test:7").outcome == (429, "too_many_connections")
    assert lab.wire().connect("site.test:7", login="Bearer other-key").status == 200
    first.close()
    eventually(lambda: lab.recorder.closes)
    assert lab.wire().connect("site.test:7").status == 200


@pytest.mark.parametrize("whose", ["client", "overall"])
@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        (Limits(max_connections=1), "too_many_connections"),
        (Limits(requests_per_second=0.01), "rate_limited"),
        (Limits(bytes_per_day=10), "byte_quota"),
    ],
)
def test_limits_hold_for_one_client_or_for_all(lab, whose, limits, reason):
    lab.echo()
    lab.add_client("other", "other-key")
    if whose == "client":
        lab.agent.limits = limits
    else:
        lab.guard.set_limits(limits)
    assert lab.wire().tunnel("site.test:7").echoes(b"\x001234")
    answer = lab.wire().connect("site.test:7")
    assert (answer.outcome, answer.headers["retry-after"]) == ((429, reason), "1")
    others = lab.wire().connect("site.test:7", login="Bearer other-key")
    assert others.status == (200 if whose == "client" else 429)


def test_the_rate_limit_lets_go_again(lab):
    lab.site()
    lab.agent.limits = Limits(requests_per_second=2)
    wire = lab.wire()
    eventually(lambda: wire.get(URL).status == 429)
    eventually(lambda: wire.get(URL).status == 200)


def test_a_tunnel_is_cut_when_the_days_bytes_are_spent(lab):
    lab.server(lambda sock: sock.sendall(bytes(5_000_000)))
    lab.agent.limits = Limits(bytes_per_day=1_000_000)
    assert 900_000 < len(lab.wire().tunnel("site.test:7").rest()) <= 1_000_000
    assert lab.recorder.closes[0].failure == "byte_quota"


def test_bytes_are_slowed_to_their_rate(lab):
    lab.site().pages["/"] = reply(bytes(2_000_000))
    lab.agent.limits = Limits(bytes_per_second=1_000_000)
    started = time.monotonic()
    assert len(lab.wire().get(URL).body) == 2_000_000
    assert time.monotonic() - started > 0.9  # the first second's worth passes at once


def test_many_short_connections_are_held_to_the_same_rate(lab):
    lab.site().pages["/"] = reply(bytes(50_000), Connection="close")
    lab.agent.limits = Limits(bytes_per_second=500_000)
    for get in (lambda: lab.wire().get(URL), lambda: lab.fetch(URL)):
        started = time.monotonic()
        assert sum(len(get().body) for _ in range(21)) == 1_050_000
        assert time.monotonic() - started > 0.9


def test_a_client_far_over_its_byte_rate_is_refused_and_not_kept_waiting(lab):
    lab.site().pages["/"] = reply(bytes(20_000))
    lab.agent.limits = Limits(bytes_per_second=1000)
    assert [lab.wire().get(URL).outcome for _ in range(2)] == [(200, None), (429, "rate_limited")]
