"""CONNECT, once it is allowed."""

import contextlib
import hashlib
import os
import socket
import threading
import time

import pytest

from policy.net.reactor import LoopReactor, new_reactor
from tests.rig.fakes import Closed
from tests.rig.lab import PUBLIC, Lab
from tests.rig.servers import PAGE, reset_after
from tests.rig.waiting import eventually
from tests.rig.wire import client_hello, head


@pytest.fixture(params=[new_reactor, LoopReactor], ids=["native", "portable"])
def lab(request, hosts, authority):
    with contextlib.closing(Lab(hosts, authority, request.param)) as lab:
        yield lab


def test_tls_passes_end_to_end(lab, authority):
    lab.site(port=443, tls=True)
    wire = lab.wire().tunnel("Site.Test.:443").secure(authority.client_context(), "site.test")
    assert wire.get("/", "Host: site.test", login=None).body == PAGE


def test_the_close_is_recorded_with_its_bytes(lab):
    lab.server(lambda sock: sock.sendall(sock.recv(100) * 3))
    wire = lab.wire().tunnel("site.test:7")
    assert wire.send(b"\0abc").rest() == b"\0abc" * 3
    wire.close()
    assert eventually(lambda: lab.recorder.closes) == [Closed("site.test", 4, 12, None)]


def test_bytes_and_a_half_close_sent_with_the_connect_arrive(lab):
    lab.echo()
    wire = lab.wire().send(head("CONNECT", "site.test:7") + b"\0early").half_close()
    assert wire.reply("CONNECT").status == 200
    assert wire.rest() == b"\0early"


def test_the_client_can_half_close_and_go_on_reading(lab):
    def count_then_answer(sock):
        size = sum(map(len, iter(lambda: sock.recv(1 << 16), b"")))
        sock.sendall(b"%d" % size * 100_000)

    lab.server(count_then_answer)
    wire = lab.wire().tunnel("site.test:7").send(bytes(3_000_000)).half_close()
    assert wire.rest() == b"3000000" * 100_000


def test_the_server_can_half_close_and_go_on_reading(lab):
    heard = []

    def speak_then_listen(sock):
        sock.sendall(b"bye")
        sock.shutdown(socket.SHUT_WR)
        heard.append(b"".join(iter(lambda: sock.recv(1 << 16), b"")))

    lab.server(speak_then_listen)
    wire = lab.wire().tunnel("site.test:7")
    assert wire.rest() == b"bye"
    wire.send(b"\0still here").close()
    assert eventually(lambda: heard) == [b"\0still here"]


def test_a_server_may_speak_first(lab):
    lab.server(lambda sock: (sock.sendall(b"220 mail\r\n"), sock.sendall(sock.recv(100))), port=25)
    wire = lab.wire().tunnel("site.test:25")
    assert wire.read(10) == b"220 mail\r\n"
    assert wire.echoes(b"EHLO other.test\r\n")


def test_heavy_flows_arrive_whole_in_both_directions_and_never_mix(lab):
    lab.place(lab.hosts.server(_mirror), "site.test", 7)
    whole = []

    def flow(pause):
        data, wire = b"\0" + os.urandom(24_000_000), lab.wire().tunnel("site.test:7")
        threading.Thread(target=lambda: wire.send(data).half_close()).start()
        time.sleep(pause)
        whole.append(hashlib.sha256(wire.rest()).digest() == hashlib.sha256(data).digest())

    flows = [threading.Thread(target=flow, args=[pause]) for pause in (0, 0.1, 0.3)]
    for step in ("start", "join"):
        for thread in flows:
            getattr(thread, step)()
    assert whole == [True] * 3


def _mirror(sock):
    while data := sock.recv(1 << 20):
        sock.sendall(data)


def _flood(sent, block):
    def handler(sock):
        for _ in range(500):
            sock.sendall(block)
            sent.append(len(block))

    return handler


def _stalled(sent):
    before = len(sent)
    time.sleep(0.3)
    return 0 < before == len(sent)


def test_a_client_that_does_not_read_slows_the_server_down(lab):
    sent = []
    lab.server(_flood(sent, bytes(1 << 20)))
    wire = lab.wire().tunnel("site.test:7")
    eventually(lambda: _stalled(sent))
    assert len(sent) < 100  # the kernel's buffers, and no more
    assert len(wire.read(110 << 20)) == 110 << 20


def test_what_a_vanished_client_left_unread_reaches_no_other(lab):
    sent = []
    lab.server(_flood(sent, b"secret.." * (1 << 17)))
    lab.server(_flood([], bytes(1 << 20)), port=8)
    vanishing = lab.wire().tunnel("site.test:7")
    eventually(lambda: _stalled(sent))
    vanishing.close()
    eventually(lambda: lab.recorder.closes)
    assert lab.wire().tunnel("site.test:8").read(20 << 20) == bytes(20 << 20)


def test_a_reset_by_the_server_is_passed_on_as_one(lab):
    lab.server(lambda sock: reset_after(b"half")(None, sock))
    wire = lab.wire().tunnel("site.test:7")
    assert wire.read(4) == b"half"
    with pytest.raises(ConnectionResetError):
        wire.rest()
    assert eventually(lambda: lab.recorder.closes)[0].failure == "bad_response"


def test_a_reload_that_closes_half_of_localhost_closes_its_tunnels(lab):
    lab.dialler.routes["127.0.0.1", 7] = lab.hosts.echo().port
    lab.set_policy(allow_private=["127.0.0.1:7"])
    wire = lab.wire().tunnel("localhost:7")
    lab.set_policy(allow_private=["[::1]:7"])
    assert wire.rest() == b""


def test_a_slow_stream_outlives_the_idle_limit_and_silence_does_not(lab):
    lab.echo()
    lab.set_timeouts(idle_timeout_seconds=1, head_timeout_seconds=0.2)
    wire = lab.wire().tunnel("site.test:7")
    for _ in range(8):
        time.sleep(0.3)
        assert wire.echoes()
    assert wire.rest() == b""
    assert lab.recorder.closes[0].failure == "timeout"


def test_a_half_closed_tunnel_is_not_kept_for_ever(lab):
    lab.server(lambda sock: time.sleep(20))
    lab.set_timeouts(half_closed_timeout_seconds=0.1)
    lab.wire().tunnel("site.test:7").close()
    eventually(lambda: lab.recorder.closes)


def test_a_silent_address_is_a_timeout(lab):
    lab.dialler.black_hole(PUBLIC, 7)
    lab.set_timeouts(connect_timeout_seconds=0.1)
    assert lab.wire().connect(f"{PUBLIC}:7").outcome == (504, "timeout")


def test_the_proxy_itself_can_be_reached_over_tls(lab, authority):
    lab.echo(port=443)
    port = lab.call(lab.listen, authority.server_context("localhost"))
    wire = lab.wire(port).secure(authority.client_context(), "localhost").tunnel("site.test:443")
    data = client_hello("site.test") + os.urandom(3_000_000)
    assert all(wire.echoes(data[start : start + 100_000]) for start in range(0, len(data), 100_000))
    with contextlib.suppress(ConnectionResetError):
        assert b"HTTP" not in lab.wire(port).send(head("CONNECT", "site.test:443")).rest()
    assert wire.echoes()
