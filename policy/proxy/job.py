"""What a tunnel and a forwarded request have in common: admission, the dial, and the end."""

import math
import socket
import time
from typing import Protocol

from policy import Decision, Reason
from policy.net.dialler import Dial
from policy.net.errors import EgressError, Unreachable
from policy.net.passage import Passage
from policy.proxy.heads import RequestHead
from policy.proxy.link import READ_BYTES, UNMETERED, Link
from policy.proxy.replies import error_reply
from policy.proxy.shared import Shared


class ClientSide(Protocol):
    link: Link

    def next_request(self, data: bytes) -> None: ...

    def hang_up(self) -> None: ...


class Job:
    """Owns the client's link from the end of a request's head until it hands the link back."""

    __slots__ = (
        "_dial",
        "_moved",
        "_side",
        "client",
        "deadline",
        "held",
        "origin",
        "over",
        "passage",
        "request",
        "shared",
    )

    def __init__(
        self, shared: Shared, side: ClientSide, request: RequestHead, passage: Passage
    ) -> None:
        self.shared, self._side, self.passage = shared, side, passage
        self.client = side.link
        self.request: RequestHead | None = request
        """Kept until the client has had a reply, after which an error can only hang up."""
        self.origin: Link | None = None
        self.held, self.over = b"", False
        self._dial: Dial | None = None
        self._moved = -1
        self.deadline = time.monotonic() + shared.timeouts.connect_timeout_seconds

    def start(self, early: bytes) -> None:
        self.shared.busy.add(self)
        if errand := self.passage.caller.errand:
            errand.under_way.add(self)
        self.held = early
        self.client.owner = self
        self.client.read_into(self.hold)
        self.shared.guard.admit(self.passage, self)

    def hold(self, data: bytes) -> None:
        """Keep bytes that came before their time. Most clients send none, so none is paused."""
        self.held += data
        if len(self.held) >= READ_BYTES:
            self.client.pause()

    def take_held(self) -> bytes:
        held, self.held = self.held, b""
        return held

    def admitted(self) -> None:
        self.dial()

    def dial(self, *, tls: bool = False) -> None:
        self.shared.reactor.then(self.client, self._start_dialling, tls)

    def _start_dialling(self, tls: bool) -> None:
        if not self.over:
            self._dial = self.shared.guard.dialler.dial(self.passage, self, tls=tls)
            self._dial.start()

    def connected(self, sock: socket.socket) -> None:
        self._dial = None
        self.shared.reactor.then(self.client, self._adopt, sock)

    def _adopt(self, sock: socket.socket) -> None:
        if self.over:
            sock.close()
        else:
            self.attach(Link(sock, self.shared.reactor))

    def attach(self, origin: Link) -> None:
        client, meter = self.client, self.passage.meter
        self.origin, origin.owner = origin, self
        origin.peer, client.peer = client, origin
        origin.meter = client.meter = meter
        self._moved = -1  # so the next tick sets the deadline
        if not meter.counts_bytes or self.charge(len(self.held)):
            self.begin(origin)

    def charge(self, size: int) -> bool:
        """Count bytes that were read before the links had their meter."""
        if self.passage.meter.charge(size) == math.inf:
            self.link_over_quota(self.client)
        return not self.over

    def begin(self, origin: Link) -> None:
        raise NotImplementedError

    def stopped(self, error: EgressError) -> None:
        if errand := self.passage.caller.errand:
            errand.errors[self.passage.destination] = error
        self.end(error.reason)
        keep_alive = False
        if self.request:
            request_id = self.passage.caller.request_id
            reply, keep_alive = error_reply(error, request_id, self.request, self.held)
            self.client.write(reply)
        self.hand_back(keep_alive)

    def refuse(self, decision: Decision) -> None:
        self.shared.guard.stop(self.passage, decision)

    def fail(self, reason: Reason, detail: str | None = None) -> None:
        self.stopped(Unreachable(reason, self.passage.destination, detail))

    def end(self, failure: Reason | None = None, *, close_origin: bool = True) -> None:
        self.over = True
        self.shared.busy.discard(self)
        if errand := self.passage.caller.errand:
            errand.under_way.discard(self)
        if self._dial:
            self._dial.cancel()
            self._dial = None
        origin, self.origin = self.origin, None
        sent, received = (origin.sent, origin.received) if origin else (0, 0)
        self.shared.guard.release(self.passage, sent, received, failure)
        if origin and close_origin:
            origin.close()
        self.client.peer, self.client.meter = None, UNMETERED

    def hand_back(self, keep_alive: bool) -> None:
        if keep_alive:
            self._side.next_request(self.take_held())
        else:
            self._side.hang_up()

    def close(self, failure: Reason | None = None) -> None:
        self.end(failure)
        self.client.close()

    def tick(self, now: float) -> None:
        if origin := self.origin:
            moved = origin.received + origin.sent + self.client.sent + self.client.ended
            if moved != self._moved:
                self._moved = moved
                self.deadline = now + self.patience(origin)
        if now >= self.deadline:
            self.fail(Reason.TIMEOUT)

    def patience(self, origin: Link) -> float:
        """How long nothing may move."""
        timeouts = self.shared.timeouts
        if origin.ended or self.client.ended:
            return min(timeouts.half_closed_timeout_seconds, timeouts.idle_timeout_seconds)
        return timeouts.idle_timeout_seconds

    def relay(self, origin: Link) -> None:
        """From here on, bytes pass unseen in both directions."""
        self.client.relay_to(origin, self.shared.pipes)
        origin.relay_to(self.client, self.shared.pipes)
        if self.client.ended:
            self.pass_on_end(self.client)

    def pass_on_end(self, link: Link) -> None:
        """Half-close the other side once all that this one sent has gone; close after both."""
        peer = link.peer
        if not link.ended or peer is None or peer.blocked:
            return
        if peer.ended and not link.blocked:
            self.close()
        else:
            peer.end_writing()

    def link_broke(self, link: Link) -> None:
        """A reset is passed on as a reset, or what came before it could be taken for the whole."""
        if link is self.client:
            origin = self.origin
            self.end(close_origin=False)
            link.close()
            if origin:
                origin.close(reset=True)
        else:
            if self.request is None:
                self.cut_off_client()
            self.fail(Reason.BAD_RESPONSE, "the connection was reset")

    def cut_off_client(self) -> None:
        self.client.close(reset=True)

    def link_over_quota(self, link: Link) -> None:
        self.refuse(Decision.refusal(Reason.BYTE_QUOTA))

    def link_ended(self, link: Link) -> None:
        self.pass_on_end(link)

    def link_drained(self, link: Link) -> None:
        if link.peer:
            self.pass_on_end(link.peer)
