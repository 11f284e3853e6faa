"""A client's connection between requests: read a head, authenticate it, start its job."""

import asyncio
import binascii
import re
import socket
import time

from policy import Decision, Destination, InvalidDestination, Reason, Url
from policy.destination import DEFAULT_PORTS
from policy.net.errors import Refused
from policy.net.identity import Caller, new_request_id
from policy.net.passage import Passage
from policy.proxy.exchange import Exchange
from policy.proxy.heads import Malformed, RequestHead, whole_connect
from policy.proxy.link import Link, discard
from policy.proxy.replies import error_reply
from policy.proxy.shared import Shared
from policy.proxy.tunnel import Tunnel

_MAX_UNFINISHED_HEADS = 1024
_LINGER_SECONDS = 5
_USUAL_HEAD_BYTES = 512
_ABSOLUTE_FORM = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*)://(?:[^/?#\\]*@)?([^/?#]*)([^#]*)")
_HOW_TO_LOG_IN = "give the proxy URL as http://NAME:KEY@HOST:PORT"
_NOT_A_WEB_SERVER = "this is the proxy's port: send CONNECT, or a request with an absolute URL"


class Connection:
    __slots__ = ("_closing", "_deadline", "_head", "_peer", "_queued", "_shared", "link")

    def __init__(self, shared: Shared, sock: socket.socket, peer: str) -> None:
        self._shared, self._peer = shared, peer
        self.link = Link(sock, shared.reactor)
        self._head: RequestHead | None = None
        self._queued = b""
        self._closing = False
        self._wait(shared.timeouts.head_timeout_seconds)
        # The kernel may refuse to watch it. In a step, that ends this connection alone.
        shared.reactor.then(self.link, self.link.read_into, self._read)

    def next_request(self, data: bytes) -> None:
        if self._shared.draining:
            return self.hang_up()
        link = self.link
        self._queued, link.on_data = data, self._queue
        if not self._wait(self._shared.timeouts.keep_alive_timeout_seconds):
            return None
        if link.blocked:
            link.pause()  # a client that reads no replies is sent no more
        elif data or link.ended:
            # In a later turn: pipelined requests must neither recurse nor hold up other clients.
            link.pause()
            asyncio.get_running_loop().call_soon(self.link_drained, link)
        else:
            link.read_into(self._read)
        return None

    def hang_up(self) -> None:
        """Send what is left, then close gently: closing on unread bytes would discard the reply."""
        self._closing = True
        if self._wait(self._shared.timeouts.keep_alive_timeout_seconds):
            self.link.read_into(discard)
            if not self.link.blocked:
                self.link_drained(self.link)

    def close(self) -> None:
        self._stop_waiting()
        self.link.close()

    def close_if_idle(self) -> None:
        if not (self._closing or self.link.blocked):
            self.close()

    def tick(self, now: float) -> None:
        if now < self._deadline:
            return
        if self._head and not self._closing:
            self._turn_away(Reason.REQUEST_TIMEOUT)
        else:
            self.close()

    def link_drained(self, link: Link) -> None:
        if link.owner is not self:
            return
        if not self._closing:
            self._shared.reactor.then(self.link, self._resume, link)
        elif link.ended:
            self.close()
        else:
            link.end_writing()
            self._deadline = time.monotonic() + _LINGER_SECONDS

    def link_ended(self, link: Link) -> None:
        self._closing = True
        if not link.blocked:
            self.close()

    def link_broke(self, link: Link) -> None:
        self.close()

    link_over_quota = link_broke

    def _resume(self, link: Link) -> None:
        if link.owner is not self:
            return
        self._deadline = time.monotonic() + self._shared.timeouts.keep_alive_timeout_seconds
        queued, self._queued = self._queued, b""
        link.read_into(self._read)
        if queued:
            self._read(queued)
        has_request = self not in self._shared.waiting
        if link.ended and not (has_request or self._queued):
            self.link_ended(link)

    def _queue(self, data: bytes) -> None:
        """For a read that was under way when the link was paused."""
        self._queued += data

    def _wait(self, seconds: float) -> bool:
        if self.link.deaf:
            self.close()
            return False
        self.link.owner = self
        if self.link.blocked:  # the reply is still on its way to a slow reader
            seconds = self._shared.timeouts.idle_timeout_seconds
        self._deadline = time.monotonic() + seconds
        self._shared.waiting[self] = None
        return True

    def _stop_waiting(self) -> None:
        self._shared.waiting.pop(self, None)
        if self._head:
            self._shared.unfinished.pop(self, None)
            self._head = None

    def _read(self, data: bytes) -> None:
        try:
            usual = (
                not self._head and len(data) <= _USUAL_HEAD_BYTES and data.startswith(b"CONNECT ")
            )
            head = (whole_connect(data.decode("latin-1")) if usual else self._head) or RequestHead()
            rest = b"" if head.done else head.feed(data)
        except Malformed as problem:
            return self._turn_away(problem.reason, str(problem))
        if head.done:
            self._stop_waiting()
            # The link is not read again until these steps have given it to a job.
            self._shared.reactor.then(self.link, self._dispatch, (head, rest))
        elif self._head is None:
            self._head = head
            self._deadline = time.monotonic() + self._shared.timeouts.head_timeout_seconds
            unfinished = self._shared.unfinished
            unfinished[self] = None
            if len(unfinished) > _MAX_UNFINISHED_HEADS:
                next(iter(unfinished)).close()
        return None

    def _dispatch(self, request: tuple[RequestHead, bytes]) -> None:
        head, rest = request
        target = head.target.decode("latin-1")
        if target.startswith(("/", "*")):
            return self._turn_away(Reason.BAD_REQUEST, _NOT_A_WEB_SERVER)
        credentials = head.own.get(b"proxy-authorization")
        login = credentials and _read_login(credentials)
        if not (caller := login and self._shared.authenticate(*login)):
            reason = Reason.BAD_CREDENTIALS if credentials else Reason.NO_CREDENTIALS
            return self._turn_away(reason, _HOW_TO_LOG_IN, head, rest)

        try:
            job = self._job(caller, head, target)
        except InvalidDestination as error:
            decision = error.decision
            self._shared.guard.recorder.refused(caller, decision, None, target)
            return self._reply(decision, caller.request_id, head, rest)
        return self._shared.reactor.then(self.link, job.start, rest)

    def _job(self, caller: Caller, head: RequestHead, target: str) -> Tunnel | Exchange:
        if head.method != b"CONNECT":
            url = _read_absolute_form(target)
            passage = Passage(caller, url.destination, str(url))
            return Exchange(self._shared, self, head, passage, url)
        if head.has_body:
            raise InvalidDestination("CONNECT takes no body", Reason.BAD_REQUEST)
        return Tunnel(self._shared, self, head, Passage(caller, Destination.parse(target)))

    def _turn_away(
        self,
        reason: Reason,
        remedy: str | None = None,
        head: RequestHead | None = None,
        rest: bytes = b"",
    ) -> None:
        request_id = new_request_id()
        self._stop_waiting()
        shared = self._shared
        if not (shared.expects_challenges and reason is Reason.NO_CREDENTIALS):
            shared.guard.recorder.turned_away(shared.via, reason, request_id, self._peer)
        self._reply(Decision.refusal(reason, remedy=remedy), request_id, head, rest)

    def _reply(
        self, decision: Decision, request_id: str, head: RequestHead | None, rest: bytes
    ) -> None:
        reply, keep_alive = error_reply(Refused(decision), request_id, head, rest)
        self.link.write(reply)
        # Stay open after a 407: git sends its credentials on the same connection.
        if keep_alive:
            self.next_request(rest)
        else:
            self.hang_up()


def _read_login(credentials: bytes) -> tuple[bytes | None, bytes] | None:
    """The name, if one was sent, and the key."""
    scheme, _, token = credentials.partition(b" ")
    scheme, name = scheme.lower(), None
    if scheme == b"basic":
        try:
            name, _, token = binascii.a2b_base64(token).partition(b":")
        except binascii.Error:
            return None
    elif scheme != b"bearer":
        return None
    return name, token.strip()


def _read_absolute_form(target: str) -> Url:
    """The path and query go on untouched (RFC 9110 section 7.7): a signature may cover them."""
    parts = _ABSOLUTE_FORM.match(target)
    if not parts:
        raise InvalidDestination("the request's target must be an absolute URL")
    scheme, authority, path = parts.groups()
    if (scheme := scheme.lower()) not in DEFAULT_PORTS:
        raise InvalidDestination("use an http or https URL", Reason.UNSUPPORTED_SCHEME)
    destination = Destination.parse(authority, DEFAULT_PORTS[scheme])
    return Url(scheme, destination, path if path.startswith("/") else f"/{path}")
