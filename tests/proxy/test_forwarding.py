"""Absolute-form requests."""

import os
import time

import aiohttp
import h11
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.proxy.bodies import Chunked
from tests.rig.lab import OTHER_PUBLIC, PUBLIC
from tests.rig.servers import PAGE, Request, reply, reset_after
from tests.rig.waiting import eventually
from tests.rig.wire import KEY, basic, head

URL = "http://site.test/"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def once(raw):
    return lambda request, sock: sock.sendall(raw)


def test_the_request_is_rebuilt_from_what_was_judged(lab):
    site = lab.site()
    lab.wire().get(
        "http://user:pw@SITE.test.:80/a/../b?it's=%2f#part",
        *("Host: other.test", "X-Kept: yes", "Authorization: for-the-origin"),
        *("Connection: x-hop, host", "X-Hop: no", "Keep-Alive: 5", "Proxy-Connection: keep-alive"),
        *("TE: trailers", "Upgrade: h2c"),
    )
    kept = {"host": "site.test", "x-kept": "yes", "authorization": "for-the-origin"}
    assert site.requests == [Request("GET", "/a/../b?it's=%2f", kept, b"", {})]


def test_the_reply_loses_its_hop_by_hop_fields_and_cannot_pose_as_ours(lab):
    fields = {"Connection": "x-hop", "X_Hop": 1, "X_Egressgate_Reason": "deny_rule", "X_Kept": 1}
    lab.site().pages["/"] = reply(b"no", 403, **fields)
    answer = lab.wire().get(URL)
    assert answer.headers == {"content-type": "text/html", "x-kept": "1", "content-length": "2"}


def test_every_request_on_a_connection_is_decided(lab):
    site, other = lab.site(), lab.site("other.test", at=OTHER_PUBLIC)
    wire = lab.wire()
    urls = [URL, "http://10.0.0.1/", "http://other.test/", URL]
    assert [wire.get(url).status for url in urls] == [200, 403, 200, 200]
    assert wire.get(URL, login=None).status == 407
    assert (len(site.requests), len(other.requests), len(lab.recorder.decisions)) == (2, 1, 4)


def test_pipelined_requests_are_answered_in_order(lab):
    lab.site().pages["*"] = lambda request, sock: reply(request.target.encode() + request.body)
    batch = head("POST", f"{URL}a", "Content-Length: 2") + b"12" + head("GET", "http://10.0.0.1/")
    batch += head("POST", f"{URL}b", "Transfer-Encoding: chunked") + b"4\r\n\r\n\r\n\r\n0\r\n\r\n"
    wire = lab.wire().send(batch * 100).half_close()
    for _ in range(100):
        assert [wire.reply().body, wire.reply().status, wire.reply().body] == [
            b"/a12",
            403,
            b"/b\r\n\r\n",
        ]
    assert wire.rest() == b""


def test_a_request_may_arrive_byte_by_byte(lab):
    site, wire = lab.site(), lab.wire()
    body = b"3;ext=1\r\nabc\r\n0\r\nX-Sum: 7\r\nHost: other.test\r\n\r\n"
    for byte in head("POST", URL, "Transfer-Encoding: Chunked") + body + head("GET", URL):
        wire.send(bytes([byte]))
        time.sleep(0.001)
    assert [wire.reply().status, wire.reply().status] == [200, 200]
    assert (site.requests[0].body, site.requests[0].trailers) == (b"abc", {"x-sum": "7"})


def test_idle_connections_are_reused_only_by_their_client(lab):
    site = lab.site()
    lab.add_client("other", "other-key")
    assert [lab.wire().get(URL).status for _ in range(3)] == [200] * 3
    assert site.connections == 1
    lab.wire().get(URL, login=basic("other", "other-key"))
    assert site.connections == 2
    lab.set_timeouts()  # as a reload does
    eventually(lambda: site.finished == 2)


def test_posts_leave_one_idle_connection_and_no_more(lab):
    site, wire = lab.site(), lab.wire()
    assert [wire.request("POST", URL, "Content-Length: 0").status for _ in range(5)] == [200] * 5
    eventually(lambda: site.finished == 4, seconds=2)  # before they would expire
    assert wire.get(URL).status == 200
    assert site.connections == 5


def test_a_namesake_in_another_organisation_gets_a_connection_of_its_own(lab):
    site = lab.site()
    lab.add_client("agent", "other-key").org = "rival"
    lab.wire().get(URL)
    lab.wire().get(URL, login=basic("agent", "other-key"))
    assert site.connections == 2


def test_an_https_request_never_takes_an_idle_plain_connection(lab):
    plain = lab.site(port=443)
    assert lab.wire().get("http://site.test:443/").status == 200
    secure = lab.site(port=443, tls=True)
    assert lab.wire().get("https://site.test/").status == 200
    assert (len(plain.requests), len(secure.requests)) == (1, 1)


def test_a_request_is_sent_again_if_the_idle_connection_had_died(lab):
    site, answers = lab.site(), iter([reply(b"one"), None, reply(b"two"), None, None])
    site.pages["/"] = lambda request, sock: next(answers)
    wire = lab.wire()
    assert [wire.get(URL).body, wire.get(URL).body] == [b"one", b"two"]
    assert wire.request("POST", URL, "Content-Length: 0").outcome == (502, "bad_response")
    assert [request.method for request in site.requests] == ["GET", "GET", "GET", "POST"]


def test_surplus_bytes_from_the_origin_are_not_the_next_reply(lab):
    lab.site().pages["/poison"] = reply(b"one") + reply(b"poison")
    wire = lab.wire()
    assert [wire.get(f"{URL}poison").body, wire.get(URL).body] == [b"one", PAGE]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_large_bodies_pass_both_ways(lab, scheme):
    site = lab.site(port=80 if scheme == "http" else 443, tls=scheme == "https")
    site.pages["/"] = lambda request, sock: reply(request.body)
    body, wire = os.urandom(20_000_000), lab.wire()
    url = f"{scheme}://site.test/"
    assert wire.request("PUT", url, f"Content-Length: {len(body)}", body=body).body == body
    assert wire.get(url).status == 200
    assert site.connections == 1


def test_https_in_absolute_form_verifies_the_certificate(lab):
    site = lab.place(lab.site(port=443, tls=True), "other.test", 443)
    assert lab.wire().get("https://other.test/").outcome == (502, "tls_failure")
    assert site.requests == []


def test_bodies_are_streamed_in_both_directions_at_once(lab):
    def duplex(sock):
        with sock.makefile("rb") as lines:
            while lines.readline().strip():
                pass
            sock.sendall(CHUNKED)
            for line in lines:
                sock.sendall(line)

    lab.server(duplex, port=80)
    wire = lab.wire().send(head("POST", URL, "Transfer-Encoding: chunked"))
    wire.read_until(b"\r\n\r\n")
    assert wire.echoes(b"3\r\none\r\n")
    assert wire.echoes(b"3\r\ntwo\r\n")


def test_expect_100_continue(lab):
    site = lab.site()
    wire = lab.wire().send(head("PUT", URL, "Expect: 100-continue", "Content-Length: 4"))
    assert wire.reply().status == 100
    assert wire.send(b"body").reply().status == 200
    assert site.requests[0].body == b"body"


def test_an_early_refusal_of_an_upload_reaches_the_client(lab):
    lab.server(lambda sock: sock.recv(100) and sock.sendall(reply(b"too big", 413)), port=80)
    body = bytes(5_000_000)
    for url, status in ((URL, 413), ("http://10.0.0.1/", 403)):
        answer = lab.wire().request("PUT", url, f"Content-Length: {len(body)}", body=body)
        assert (answer.status, answer.headers["connection"]) == (status, "close")


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 304), ("GET", 204)])
def test_replies_that_have_no_body(lab, method, status):
    lab.site().pages["/empty"] = reply(status=status, Content_Length=99)
    wire = lab.wire()
    assert wire.request(method, f"{URL}empty").status == status
    assert wire.request("HEAD", "http://10.0.0.1/").status == 403
    assert wire.get(URL).body == PAGE


def test_a_reply_that_ends_at_the_close_keeps_the_client_connected(lab):
    lab.site().pages["/old"] = once(b"HTTP/1.0 200 OK\r\n\r\nold style")
    wire = lab.wire()
    assert [wire.get(f"{URL}old").body, wire.get(URL).body] == [b"old style", PAGE]


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_reply(lab):
    lab.site().pages["/"] = b"HTTP/1.1 103 Hints\r\n\r\n" + CHUNKED + b"2\r\nhi\r\n0\r\n\r\n"
    raw = lab.wire().send(head("GET", URL, version="1.0")).rest()
    assert raw == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhi"


@pytest.mark.parametrize("url", [URL, "https://site.test/"])
@pytest.mark.parametrize("version", ["1.1", "1.0"])
@pytest.mark.parametrize(
    "page",
    [
        once(reply(b"half", Content_Length=8)),
        once(CHUNKED + b"4\r\nhalf\r\n"),
        reset_after(b"HTTP/1.1 200 OK\r\n\r\nhalf"),
    ],
)
def test_a_cut_reply_never_looks_whole(lab, page, version, url):
    for site in (lab.site(), lab.site(port=443, tls=True)):
        site.pages["/"], site.pages["/whole"] = page, once(b"HTTP/1.1 200 OK\r\n\r\nwhole")
    assert lab.wire().get(f"{url}whole", version=version).body == b"whole"
    with pytest.raises((h11.RemoteProtocolError, ConnectionResetError)):
        lab.wire().get(url, version=version)


def test_a_slow_reader_gets_the_end_of_its_reply(lab):
    lab.set_timeouts(keep_alive_timeout_seconds=0.1)
    site, wire = lab.site(), lab.wire()
    site.pages["/"] = reply(bytes(50_000))
    wire.send(head("GET", URL) * 400)  # more than the kernel will hold, so one reply's end waits
    time.sleep(1.5)
    assert {len(wire.reply().body) for _ in range(400)} == {50_000}


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.text("\r\n0x", min_size=1, max_size=12), max_size=4), st.integers(1, 40))
def test_a_chunked_body_ends_where_it_ends_however_it_is_split(chunks, step):
    framed = "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in chunks)
    raw = f"{framed}00\r\n\r\n\r\nNEXT\r\n\r\n".encode()
    body, content, rest = Chunked(rechunk=False), b"", b""
    for at in range(0, len(raw), step):
        piece = raw[at : at + step]
        taken, left = (b"", piece) if body.done else body.take(piece)
        content, rest = content + taken, rest + left
    assert (content.decode(), rest) == ("".join(chunks), b"\r\nNEXT\r\n\r\n")


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"SSH-2.0-x\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: %b\r\n\r\n" % (b"x" * 70_000),
        b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        reply(status=407, Proxy_Authenticate="Basic"),
    ],
    ids=lambda raw: raw[:60],
)
def test_a_bad_reply_is_a_502(lab, raw):
    lab.site().pages["/"] = once(raw)
    assert lab.wire().get(URL).outcome == (502, "bad_response")


def test_a_silent_origin_is_a_504(lab):
    lab.site().pages["/"] = lambda request, sock: time.sleep(5)
    lab.set_timeouts(idle_timeout_seconds=0.1)
    assert lab.wire().get(URL).outcome == (504, "timeout")


def test_a_client_that_leaves_mid_stream_frees_the_origin(lab):
    site, wire = lab.site(), lab.wire()

    def events(request, sock):
        sock.sendall(CHUNKED)
        for _ in range(1000):
            sock.sendall(b"5\r\nevent\r\n")
            time.sleep(0.01)

    site.pages["/"] = events
    wire.send(head("GET", URL)).read_until(b"event")
    wire.close()
    eventually(lambda: site.finished and lab.recorder.closes, 5)


@pytest.mark.parametrize(
    ("fields", "body"),
    [
        (["Content-Length: 1", "Content-Length: 2"], b"xx"),
        (["Content-Length: 1, 1"], b"x"),
        (["Content-Length: +1"], b"x"),
        (["Content-Length: 5", "Transfer-Encoding: chunked"], b"0\r\n\r\n"),
        (["Transfer-Encoding: chunked", "Content-Length: 5"], b"0\r\n\r\n"),
        (["Transfer-Encoding: gzip, chunked"], b"0\r\n\r\n"),
        (["Transfer-Encoding: xchunked"], b"0\r\n\r\n"),
        (["Transfer-Encoding : chunked"], b"0\r\n\r\n"),
        (["Transfer-Encoding: chunked"], b"1\r\nxYY0\r\n\r\n"),
        (["Transfer-Encoding: chunked"], b"1\nx\n0\n\n"),
        (["Transfer-Encoding: chunked"], b"1;a\nb\r\nx\r\n0\r\n\r\n"),
        (["Transfer-Encoding: chunked"], b"0x1\r\nx\r\n0\r\n\r\n"),
        (["X: a\nContent-Length: 1"], b"x"),
        (["X: a\rb"], b""),
        (["X: a", " folded"], b""),
        (["X: a\0b"], b""),
    ],
    ids=ascii,
)
def test_ambiguous_framing_is_refused(lab, fields, body):
    site, wire = lab.site(), lab.wire()
    answer = wire.request("POST", URL, *fields, body=body + head("GET", f"{URL}smuggled"))
    assert answer.outcome == (400, "bad_request")
    assert wire.rest() == b""
    assert site.requests == []


def test_the_body_of_an_upgrade_request_is_not_read_as_a_request(lab):
    site, inner = lab.site(), head("GET", f"{URL}smuggled")
    fields = [
        "Connection: upgrade, content-length",
        "Upgrade: h2c",
        f"Content-Length: {len(inner)}",
    ]
    assert lab.wire().request("POST", URL, *fields, body=inner).status == 200
    assert [request.body for request in site.requests] == [inner]


def test_bytes_after_a_declined_upgrade_are_decided_again(lab):
    site, wire = lab.site(), lab.wire()
    upgrade = head("GET", URL, "Connection: Upgrade", "Upgrade: websocket")
    wire.send(upgrade + b"GET /raw HTTP/1.1\r\nHost: other.test\r\n\r\n")
    assert [wire.reply().status, wire.reply().status] == [200, 400]
    assert len(site.requests) == 1


async def test_websocket(lab, hosts):
    async def shout(request):
        await (ws := web.WebSocketResponse()).prepare(request)
        await ws.send_str("welcome")
        async for message in ws:
            await ws.send_str(message.data.upper())
        return ws

    runner, listener = web.ServerRunner(web.Server(shout)), hosts.bound()
    await runner.setup()
    await web.SockSite(runner, listener).start()
    lab.dialler.routes[PUBLIC, 80] = listener.getsockname()[1]
    proxy = f"http://agent:{KEY}@127.0.0.1:{lab.port}"
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"http://{PUBLIC}/", proxy=proxy) as ws,
    ):
        await ws.send_str("x" * 500_000)
        assert [await ws.receive_str(), await ws.receive_str()] == ["welcome", "X" * 500_000]
    await runner.cleanup()
