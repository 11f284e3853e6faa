"""Events that the proxy finds all at once, and serves in steps."""

import contextlib
import errno
import queue
import socket
import struct
import threading

import pytest

from policy.net import reactor
from tests.rig.lab import OTHER_PUBLIC
from tests.rig.servers import reply
from tests.rig.waiting import eventually
from tests.rig.wire import Wire, basic, head


@contextlib.contextmanager
def all_at_once(lab):
    """The loop stands still meanwhile."""
    stopped, go_on = threading.Event(), threading.Event()
    lab.loop.call_soon_threadsafe(lambda: (stopped.set(), go_on.wait(10)))
    stopped.wait(10)
    try:
        yield
    finally:
        go_on.set()


def origin_by_hand(lab, port):
    """Gives each connection's socket to the test."""
    accepted = queue.Queue()
    lab.server(lambda sock: accepted.put(sock.dup()), port=port)
    return lambda: accepted.get(timeout=10)


def test_every_client_of_a_crowd_gets_its_own_reply(lab):
    lab.site().pages["*"] = lambda request, sock: reply(request.target.encode() + request.body)
    wires = [lab.wire() for _ in range(40)]
    for _ in range(3):
        with all_at_once(lab):
            for number, wire in enumerate(wires):
                url = f"http://{'10.0.0.1' if number % 5 == 4 else 'site.test'}/{number}"
                post = head("POST", url, "Content-Length: 0")
                wire.send(post if number % 2 else head("GET", url))
        for number, wire in enumerate(wires):
            answer = wire.reply()
            assert answer.status == 403 if number % 5 == 4 else answer.body == b"/%d" % number
    eventually(lambda: len(lab.recorder.closes) == 3 * 32)


def test_bytes_that_arrive_as_a_reply_ends_stay_in_the_next_request(lab):
    lab.site("other.test", at=OTHER_PUBLIC).pages["/second"] = reply(b"two")
    accept, wire = origin_by_hand(lab, 80), lab.wire()
    second = head("GET", "http://other.test/second")
    wire.send(head("GET", "http://site.test/") + second[:20])
    with accept() as origin:
        origin.recv(1000)
        origin.sendall(b"HTTP/1.1 200 OK\r\n\r\none")
        assert wire.sock.recv(1, socket.MSG_PEEK)
        with all_at_once(lab):
            wire.send(second[20:])
            origin.shutdown(socket.SHUT_WR)
        assert [wire.reply().body, wire.reply().body] == [b"one", b"two"]


@pytest.mark.parametrize("moment", ["before the dial", "during the dial"])
def test_a_key_revoked_between_steps_leaves_no_connection(lab, moment):
    site, dial = lab.site(), lab.guard.dialler.dial

    def revoke():
        lab.agent.revoked = True
        lab.guard.review()

    def allowed(passage, written):
        written(True)
        revoke()

    def dial_and_revoke(*arguments, **options):
        lab.reactor.then(None, lambda _: revoke(), None)
        return dial(*arguments, **options)

    if moment == "before the dial":
        lab.recorder.allowed = allowed
    else:
        lab.guard.dialler.dial = dial_and_revoke
    assert lab.wire().get("http://site.test/").outcome[1] == "revoked"
    assert len(lab.dialler.dialled) == (moment == "during the dial")
    eventually(lambda: site.finished == len(lab.dialler.dialled), seconds=2)
    assert site.requests == []


def test_bytes_read_as_the_client_resets_are_on_record(lab):
    accept, wire = origin_by_hand(lab, 80), lab.wire().send(head("GET", "http://site.test/"))
    with accept() as origin:
        origin.recv(1000)
        with all_at_once(lab):
            origin.sendall(answer := reply(bytes(1000)))
            wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            wire.close()
        assert eventually(lambda: lab.recorder.closes)[0].bytes_in == len(answer)


def test_a_closed_sockets_event_does_not_disturb_the_next_on_its_descriptor(lab):
    lab.site()
    accept = origin_by_hand(lab, 7)
    leaver = lab.wire().tunnel("site.test:7").send(b"\0")
    newcomers = [Wire(socket.socket()) for _ in range(40)]  # enough to use every free descriptor
    with accept() as origin, contextlib.ExitStack() as stack:
        origin.recv(1)
        with all_at_once(lab):
            leaver.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            leaver.close()
            for wire in newcomers:
                stack.callback(wire.close)
                wire.sock.connect(("127.0.0.1", lab.port))
                wire.send(head("GET", "http://site.test/")).half_close()
            origin.sendall(b"too late")
        assert [wire.reply().status for wire in newcomers] == [200] * 40


def refuse_to_watch_once(lab, monkeypatch, code):
    def refuse(fd, events, handler):
        if not events:
            return watch(fd, events, handler)
        monkeypatch.undo()
        raise OSError(code, "as epoll_ctl may")

    watch = lab.reactor.watch
    monkeypatch.setattr(lab.reactor, "watch", refuse)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.ENOMEM])
def test_a_connection_that_cannot_be_watched_ends_alone(lab, monkeypatch, code):
    lab.site()
    bystander = lab.wire()
    assert bystander.get("http://10.0.0.1/").status == 403
    refuse_to_watch_once(lab, monkeypatch, code)
    with contextlib.suppress(ConnectionResetError):
        assert lab.wire().send(head("GET", "http://site.test/")).rest() == b""
    assert [wire.get("http://site.test/").status for wire in (bystander, lab.wire())] == [200, 200]
    assert lab.faults.pop()["exception"].errno == code


def test_a_listener_outlasts_a_shortage_of_memory(lab, monkeypatch):
    class Listener(socket.socket):
        def _accept(self):
            del Listener._accept
            raise OSError(errno.ENOMEM, "as accept may")

    lab.site()
    listener = Listener()
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    lab.call(lab.proxy.listen, listener)
    refuse_to_watch_once(lab, monkeypatch, errno.ENOMEM)
    assert lab.wire(listener.getsockname()[1]).get("http://site.test/").status == 200


def test_a_step_that_raises_ends_its_connection_alone(lab):
    site, unlucky = lab.site(), lab.add_client("agent", "unlucky-key")
    unlucky.scopes = None
    wires = [lab.wire(), lab.wire()]
    assert [wire.get("http://site.test/").status for wire in wires] == [200, 200]
    with all_at_once(lab):
        wires[0].send(head("GET", "http://site.test/", login=basic(key="unlucky-key")))
        wires[1].send(head("GET", "http://site.test/"))
    assert (wires[0].rest(), wires[1].reply().status) == (b"", 200)
    assert len(site.requests) == 3
    assert isinstance(lab.faults.pop()["exception"], TypeError)


@pytest.mark.parametrize(("flows", "gathers"), [(4, False), (24, True)])
def test_only_a_crowd_of_flows_waits_for_packets_to_gather(lab, monkeypatch, flows, gathers):
    class Clock:
        monotonic = staticmethod(lambda: 0)
        sleep = (waits := []).append

    lab.echo()
    wires = [lab.wire().tunnel("site.test:7") for _ in range(flows)]
    assert all(wire.echoes() for wire in wires)
    monkeypatch.setattr(reactor, "time", Clock)
    for _ in range(3):
        with all_at_once(lab):
            for wire in wires:
                wire.send(b"ping")
        assert [wire.read(4) for wire in wires] == [b"ping"] * flows
    assert bool(Clock.waits) == gathers
