"""The guarded client."""

import contextlib
import gzip
import subprocess
import threading
import time
import tracemalloc
import zlib
from compression import zstd

import brotli
import pytest
import trustme

from policy.net.errors import EgressError, Refused, Unreachable
from policy.net.limits import Limits
from tests.rig.lab import OTHER_PUBLIC, PUBLIC, Lab
from tests.rig.servers import PAGE, Authority, redirect, reply, reset_after
from tests.rig.waiting import eventually

LIMIT = 20 * 1024 * 1024
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=2),
    "zstd": zstd.compress,
}


def failure(lab, url, kind=Unreachable, **options):
    with pytest.raises(kind) as caught:
        lab.fetch(url, **options)
    return caught.value.reason


def endless(start, piece, pause=0):
    def page(request, sock):
        sock.sendall(start)
        for _ in range(5000):
            sock.sendall(piece)
            time.sleep(pause)

    return page


def test_the_origin_sees_the_canonical_url(lab):
    site = lab.site()
    response = lab.fetch("HTTP://Site.Test.:80/a/..?q=%2F ä#part")
    assert (response.status, response.body) == (200, PAGE)
    assert site.requests[0].target == "/?q=%2F%20%C3%A4"
    assert site.requests[0].headers["host"] == "site.test"
    assert lab.dialler.dialled == [(PUBLIC, 80)]


def test_tls_is_verified_against_the_name(lab, hosts, tmp_path):
    site = lab.site(port=443, tls=True)
    assert lab.fetch("https://site.test/").body == PAGE
    lab.place(site, "other.test", 443)
    assert failure(lab, "https://other.test/") == "tls_failure"
    lab.place(
        hosts.site(tls=Authority(tmp_path).server_context("stranger.test")), "stranger.test", 443
    )
    with pytest.raises(Unreachable, match=r"network\.ca_file"):
        lab.fetch("https://stranger.test/")
    assert len(site.requests) == 1


def test_a_private_ca_as_openssl_makes_it_is_trusted(hosts, tmp_path):
    """It has no key usage, which curl and browsers do not ask for."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Home"
    authority, key = Authority(tmp_path), tmp_path / "ca.key"
    subprocess.run([*make.split(), "-keyout", key, "-out", authority.path], check=True)
    authority.ca = trustme.CA.from_pem(authority.path.read_bytes(), key.read_bytes())
    with contextlib.closing(Lab(hosts, authority)) as lab:
        lab.site(port=443, tls=True)
        assert lab.fetch("https://site.test/").body == PAGE


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("http://10.0.0.1/", "private_address"),
        ("//0x7f.1/", "private_address"),
        ("http://inside.test/", "private_address"),
        ("http://[::ffff:169.254.169.254]/", "metadata"),
        ("file:///etc/passwd", "unsupported_scheme"),
        ("gopher://site.test/", "unsupported_scheme"),
        ("http://[bad/", "invalid_url"),
    ],
)
def test_every_redirect_is_decided_and_recorded(lab, location, reason):
    lab.resolver.zone["inside.test"] = ["192.168.0.1"]
    lab.site().pages["/"] = redirect(location)
    assert failure(lab, "http://site.test/", Refused) == reason
    assert [verdict[1:] for verdict in lab.recorder.verdicts] == [
        ("allow", "allowed"),
        ("deny", reason),
    ]
    assert lab.dialler.dialled == [(PUBLIC, 80)]


def test_ten_redirects_are_followed_and_eleven_are_not(lab):
    site = lab.site()
    site.pages |= {f"/{n}": redirect(f"/{n - 1 or ''}") for n in range(1, 12)}
    response = lab.fetch("http://site.test/10")
    assert (response.body, len(response.hops), str(response.url)) == (PAGE, 11, "http://site.test/")
    assert len(lab.recorder.decisions) == len(lab.recorder.closes) == 11
    assert failure(lab, "http://site.test/11") == "too_many_redirects"


def test_a_location_in_another_charset_is_sent_back_as_it_came(lab):
    site = lab.site()
    site.pages["/"] = (
        b"HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: /caf\xe9 \xc3\xa9\r\n\r\n"
    )
    lab.fetch("http://site.test/")
    assert site.requests[1].target == "/caf%E9%20%C3%A9"


@pytest.mark.parametrize(
    "elsewhere", ["http://other.test/", "http://site.test:81/", "https://site.test/"]
)
def test_credentials_stay_with_their_origin(lab, elsewhere):
    site = lab.site()
    others = [
        lab.site("other.test", at=OTHER_PUBLIC),
        lab.site(port=81),
        lab.site(port=443, tls=True),
    ]
    site.pages |= {"/a": redirect("/b"), "/b": redirect(elsewhere)}
    headers = {"X-Api-Key": "secret", "Cookie": "a=secret", "User-Agent": "ours"}
    lab.fetch("http://me:secret@site.test/a", headers=headers)
    assert site.requests[1].headers["x-api-key"] == "secret"
    assert site.requests[1].headers["authorization"] == "Basic bWU6c2VjcmV0"
    [request] = [request for other in others for request in other.requests]
    assert request.headers.keys() == {"host", "user-agent", "accept", "accept-encoding"}


def test_credentials_do_not_follow_a_step_down_to_http_on_the_same_port(lab):
    secure, plain = lab.site(port=443, tls=True), lab.hosts.site()

    def step_down(*_):
        lab.place(plain, "site.test", 443)
        return redirect("http://site.test:443/")

    secure.pages["/"] = step_down
    lab.fetch("https://site.test/", headers={"X-Api-Key": "secret"})
    assert "x-api-key" not in plain.requests[0].headers


def test_a_post_follows_no_redirect(lab):
    site = lab.site()
    site.pages["/"] = redirect("/elsewhere", 307)
    assert lab.fetch("http://site.test/", body=b"secret").status == 307
    assert [(request.method, request.body) for request in site.requests] == [("POST", b"secret")]


def test_cookies_live_for_one_fetch_and_one_site(lab):
    site, other = lab.site(), lab.site("other.test", at=OTHER_PUBLIC)
    site.pages["/login"] = redirect("/next", Set_Cookie="session=a/b=; Path=/")
    site.pages["/next"] = redirect("http://other.test/")
    lab.fetch("http://site.test/login")
    lab.fetch("http://site.test/")
    assert [request.headers.get("cookie") for request in site.requests] == [
        None,
        "session=a/b=",
        None,
    ]
    assert "cookie" not in other.requests[0].headers


def test_a_connection_is_reused_only_by_its_client_and_is_judged_each_time(lab):
    site = lab.site()
    lab.fetch("http://site.test/")
    lab.fetch("http://site.test/")
    assert (site.connections, len(lab.recorder.decisions)) == (1, 2)
    lab.fetch("http://site.test/", identity=lab.add_client("other", "other-key"))
    assert site.connections == 2
    lab.set_policy(deny=["site.test"])
    assert failure(lab, "http://site.test/", Refused) == "deny_rule"
    lab.call(lab.client.drain)
    eventually(lambda: site.finished == 2)


def test_idle_connections_are_kept_for_only_so_many_origins(lab):
    site = lab.site()
    for number in range(130):
        lab.resolver.zone[f"site{number}.test"] = [PUBLIC]
        lab.fetch(f"http://site{number}.test/")
    eventually(lambda: site.finished == 2)


def test_a_connection_is_not_reused_once_the_name_has_moved(lab):
    lab.site()
    lab.fetch("http://site.test/")
    lab.site(at=OTHER_PUBLIC)
    lab.fetch("http://site.test/")
    assert lab.dialler.dialled == [(PUBLIC, 80), (OTHER_PUBLIC, 80)]


def test_only_a_get_is_sent_again_when_a_reused_connection_closes(lab):
    site, answers = lab.site(), iter([reply(PAGE), None, reply(PAGE), None])
    site.pages["/"] = lambda *_: next(answers)
    assert [lab.fetch("http://site.test/").body for _ in range(2)] == [PAGE, PAGE]
    assert failure(lab, "http://site.test/", body=b"once") == "bad_response"
    assert [request.method for request in site.requests] == ["GET", "GET", "GET", "POST"]


def test_interim_replies_are_passed_over(lab):
    lab.site().pages["/"] = b"HTTP/1.1 103 Early Hints\r\n\r\n" + reply(PAGE)
    assert lab.fetch("http://site.test/").body == PAGE


def test_a_reply_that_nobody_asked_for_answers_no_later_request(lab):
    site = lab.site()
    site.pages["/twice"] = reply(b"first") + reply(b"planted")
    assert lab.fetch("http://site.test/twice").body == b"first"
    assert lab.fetch("http://site.test/").body == PAGE
    assert site.connections == 2


@pytest.mark.parametrize("headers", [{"A": "b\r\nHost: c"}, {"A\r\nHost": "c"}])
def test_a_line_break_in_a_header_is_not_sent(lab, headers):
    site = lab.site()
    failure(lab, "http://site.test/", headers=headers)
    assert site.requests == []


def test_closing_the_client_does_not_end_a_page_early(lab):
    site = lab.site()
    site.pages["/"] = endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.01)
    fetching = lab.fetching("http://site.test/")
    eventually(lambda: site.requests)
    lab.run(lab.client.aclose())
    assert isinstance(fetching.exception(5), Unreachable)


def test_the_environment_picks_no_proxy_and_no_password(lab, hosts, monkeypatch, tmp_path):
    site, canary = lab.site(), hosts.canary()
    (tmp_path / "netrc").write_text("machine site.test login me password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://{canary.authority}")
    assert lab.fetch("http://site.test/").body == PAGE
    assert "authorization" not in site.requests[0].headers
    assert canary.connections == 0


@pytest.mark.parametrize("option", ["proxy", "ssl", "server_hostname", "middlewares", "auth"])
def test_a_caller_has_no_option_that_goes_round_the_guard(lab, option):
    with pytest.raises(TypeError):
        lab.client.fetch("http://site.test/", None, **{option: None})


def test_a_caller_cannot_choose_the_host_header(lab):
    site = lab.site()
    lab.fetch("http://site.test/", headers={"host": "other.test", "Content-Length": "5"})
    assert site.requests[0].headers["host"] == "site.test"


@pytest.mark.parametrize("coding", PACKERS)
def test_compressed_bodies_are_bounded_at_the_limit(lab, coding):
    site, pack = lab.site(), PACKERS[coding]
    site.pages["/fits"] = reply(pack(bytes(LIMIT)), Content_Encoding=coding)
    site.pages["/over"] = reply(pack(bytes(LIMIT + 1)), Content_Encoding=coding)
    site.pages["/cut"] = reply(pack(PAGE * 50)[:-9], Content_Encoding=coding)
    site.pages["/plain"] = reply(PAGE, Content_Encoding=coding)
    assert lab.fetch("http://site.test/fits").body == bytes(LIMIT)
    assert failure(lab, "http://site.test/over") == "too_large"
    assert failure(lab, "http://site.test/cut") == "bad_response"
    assert failure(lab, "http://site.test/plain") == "bad_response"


@pytest.mark.parametrize("coding", PACKERS)
def test_a_bomb_is_not_inflated_past_the_limit(lab, coding):
    lab.site().pages["/"] = reply(PACKERS[coding](bytes(100_000_000)), Content_Encoding=coding)
    tracemalloc.start()
    try:
        assert failure(lab, "http://site.test/", max_bytes=1_000_000) == "too_large"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_stacked_codings_and_members_are_undone(lab):
    body = brotli.compress(gzip.compress(b"one ") + gzip.compress(b"two"))
    lab.site().pages["/"] = reply(body, Content_Encoding="GZIP, br")
    assert lab.fetch("http://site.test/").body == b"one two"


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    "page",
    [
        reply(Content_Length=10**12),
        endless(b"HTTP/1.1 200 OK\r\n\r\n", bytes(10_000)),
        endless(CHUNKED, b"1;%b\r\nx\r\n" % (b"e" * 1000)),
        endless(b"", b"HTTP/1.1 103 Early Hints\r\nLink: %b\r\n\r\n" % (b"x" * 1000)),
    ],
    ids=["declared", "until close", "chunk extensions", "interim replies"],
)
def test_bytes_on_the_wire_are_bounded(lab, page):
    lab.site().pages["/"] = page
    assert failure(lab, "http://site.test/", max_bytes=100_000) == "too_large"


@pytest.mark.parametrize(
    "raw", [reply(b"half", Content_Length=8), CHUNKED + b"4\r\nhalf\r\n", b"SSH-2.0\r\n\r\n", b""]
)
def test_a_broken_reply_is_not_a_page(lab, raw):
    lab.site().pages["/"] = lambda request, sock: sock.sendall(raw)
    assert failure(lab, "http://site.test/") == "bad_response"


@pytest.mark.parametrize("stage", ["lookup", "dial", "handshake", "body", "redirects"])
def test_one_deadline_covers_everything(lab, stage):
    site, url = lab.site(), "http://site.test/"
    match stage:
        case "lookup":
            lab.resolver.delay = 0.6
        case "dial":
            lab.dialler.black_hole(PUBLIC, 80)
        case "handshake":
            lab.server(lambda sock: time.sleep(5), port=443)
            url = "https://site.test/"
        case "body":
            site.pages["/"] = endless(CHUNKED, b"1\r\nx\r\n", 0.01)
        case "redirects":
            site.pages["/"] = lambda request, sock: time.sleep(0.15) or redirect("/")
    assert failure(lab, url, timeout_seconds=0.4) == "timeout"
    eventually(lambda: len(lab.recorder.closes) == len(lab.recorder.decisions) > 0)


@pytest.mark.parametrize("change", ["revoked", "deny_rule"])
def test_a_fetch_under_way_ends_when_it_is_no_longer_allowed(lab, change):
    site, release = lab.site(), threading.Event()
    site.pages["/"] = lambda request, sock: release.wait(10) and reply(PAGE)
    fetching = lab.fetching("http://site.test/")
    eventually(lambda: site.requests)
    lab.agent.revoked = change == "revoked"
    lab.set_policy(deny=["site.test"])
    assert fetching.exception(5).reason == change
    release.set()


def test_a_cancelled_fetch_gives_back_its_connection(lab):
    site = lab.site()
    site.pages["/"] = endless(CHUNKED, b"1\r\nx\r\n", 0.01)
    fetching = lab.fetching("http://site.test/")
    eventually(lambda: site.requests)
    fetching.cancel()
    eventually(lambda: site.finished == 1 and lab.recorder.closes)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_reset_is_not_the_end_of_a_page(lab, scheme):
    for site in (lab.site(), lab.site(port=443, tls=True)):
        site.pages["/"] = reset_after(b"HTTP/1.1 200 OK\r\n\r\nhalf")
        site.pages["/whole"] = lambda request, sock: sock.sendall(b"HTTP/1.1 200 OK\r\n\r\nwhole")
    assert lab.fetch(f"{scheme}://site.test/whole").body == b"whole"
    assert failure(lab, f"{scheme}://site.test/") == "bad_response"


@pytest.mark.parametrize(("count", "size"), [(1100, 1), (1, 70_000)])
def test_a_head_past_its_limits_names_them(lab, count, size):
    pages = lab.site().pages
    pages["/many"] = reply(PAGE, **{f"X{n}": "a" for n in range(500)})
    pages["/"] = reply(PAGE, **{f"X{n}": "a" * size for n in range(count)})
    assert lab.fetch("http://site.test/many").body == PAGE
    with pytest.raises(Unreachable, match="the limit is 1024 headers"):
        lab.fetch("http://site.test/")


def test_an_absurd_length_is_the_far_sides_failure(lab):
    lab.site().pages["/"] = reply(b"hi", Content_Length="0" * 5000 + "2")
    assert failure(lab, "http://site.test/") == "bad_response"


@pytest.mark.parametrize("quota", [700_000, 900_000, 1_000_000, 1_100_000])
def test_fetches_count_against_the_clients_bytes(lab, quota):
    lab.site().pages["/"] = reply(bytes(600_000))
    lab.agent.limits = Limits(bytes_per_day=quota)
    assert len(lab.fetch("http://site.test/").body) == 600_000
    assert failure(lab, "http://site.test/", Refused) == "byte_quota"


def test_errors_name_no_resolved_address(lab):
    lab.resolver.zone |= {"inside.test": ["10.9.8.7"], "down.test": [PUBLIC]}
    for host in ("inside.test", "down.test"):
        with pytest.raises(EgressError, match=host) as caught:
            lab.fetch(f"http://{host}/")
        assert "10.9.8.7" not in str(caught.value)
        assert PUBLIC not in str(caught.value)
