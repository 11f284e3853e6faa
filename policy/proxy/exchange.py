"""One absolute-form request and its response, both written afresh from what was parsed."""

import time

from policy import Decision, Reason, Url
from policy.net.errors import EgressError
from policy.net.passage import Passage
from policy.proxy.bodies import CHUNKED_FIELD, Body, Chunked, Sized, UntilClose
from policy.proxy.heads import Malformed, RequestHead, ResponseHead
from policy.proxy.job import ClientSide, Job
from policy.proxy.link import Link
from policy.proxy.shared import Shared

_WEBSOCKET_FIELDS = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"
_LENGTH_FIELD = b"Content-Length: %d\r\n"
_IDEMPOTENT = frozenset({b"GET", b"HEAD", b"OPTIONS", b"PUT", b"DELETE"})
_MAX_INTERIM_REPLIES = 32
_NO_BODY = Sized(0)


class Exchange(Job):
    __slots__ = (
        "_asked",
        "_download",
        "_interim_replies",
        "_keep_alive",
        "_may_retry",
        "_pool_key",
        "_repeatable",
        "_response",
        "_unframed",
        "_upgraded",
        "_upload",
        "_url",
    )

    def __init__(
        self, shared: Shared, side: ClientSide, request: RequestHead, passage: Passage, url: Url
    ) -> None:
        super().__init__(shared, side, request, passage)
        self._asked, self._url = request, url
        length = request.content_length
        self._upload: Body = (
            Chunked(rechunk=True) if request.chunked else Sized(length) if length else _NO_BODY
        )
        # An origin may close an idle connection just as we use it, so only a request that can be
        # sent again is trusted to one.
        self._repeatable = self._upload.done and request.method in _IDEMPOTENT
        self._response: ResponseHead | None = None
        self._download: Body | None = None
        self._interim_replies = 0
        self._keep_alive = self._may_retry = self._upgraded = self._unframed = False

    def admitted(self) -> None:
        self._pool_key = self._url.scheme, self.passage.pool_key
        if self._repeatable and (idle := self.shared.pool.take(self._pool_key)):
            self._may_retry = True
            self.attach(idle)
        else:
            self.dial(tls=self._url.scheme == "https")

    def begin(self, origin: Link) -> None:
        head = self._request_head()
        if self.passage.meter.counts_bytes and not self.charge(len(head)):
            return
        origin.read_into(self._from_origin)
        if self._upload.done:
            origin.write(head)
        else:
            self.client.read_into(self._from_client)
            self._from_client(self.take_held(), head)
        if self.client.ended and not self.over:
            self.link_ended(self.client)

    def _request_head(self) -> bytes:
        request, url = self._asked, self._url
        if request.chunked:
            framing = CHUNKED_FIELD
        else:
            length = request.content_length
            framing = b"" if length is None else _LENGTH_FIELD % length
        # Any other upgrade, h2c above all, would carry requests that we could not judge.
        if request.options and request.upgrades_to_websocket and not request.has_body:
            framing += _WEBSOCKET_FIELDS
        return b"%b %b HTTP/1.1\r\nHost: %b\r\n%b%b\r\n" % (
            request.method,
            url.target.encode("latin-1"),
            url.destination.authority(url.scheme).encode(),
            request.forwarded_fields(),
            framing,
        )

    def _from_client(self, data: bytes, head: bytes = b"") -> None:
        try:
            content, self.held = self._upload.take(data)
        except Malformed as problem:
            return self.refuse(Decision.refusal(problem.reason, remedy=str(problem)))
        if self._upload.done:
            self.client.read_into(self.hold)
        if self.origin:
            self.origin.write(head + content)
        return None

    def _from_origin(self, data: bytes) -> None:
        self._may_retry = False
        reply = b""
        try:
            while self._download is None:
                response = self._response = self._response or ResponseHead()
                data = response.feed(data)
                if not response.done:
                    return self.client.write(reply)
                if response.status == 101:
                    return self._switch_protocols(response, reply, data)
                reply += self._interim(response) if response.status < 200 else self._final(response)
            content, surplus = self._download.take(data)
        except Malformed as problem:
            return self.fail(Reason.BAD_RESPONSE, str(problem))
        return self.shared.reactor.then(self.client, self._pass_down, (reply + content, surplus))

    def _pass_down(self, taken: tuple[bytes, bytes]) -> None:
        if not self.over:
            reply, surplus = taken
            self.request = None
            self.client.write(reply)
            if self._download and self._download.done:
                self.shared.reactor.then(self.client, self._complete, surplus)

    def _interim(self, response: ResponseHead) -> bytes:
        self._response = None
        self._interim_replies += 1
        if self._interim_replies > _MAX_INTERIM_REPLIES:
            raise Malformed("too many interim replies")
        return _response_head(response, b"") if self._asked.version == "1.1" else b""

    def _final(self, response: ResponseHead) -> bytes:
        if response.status == 407:
            raise Malformed("the origin asked for proxy credentials")
        request, length = self._asked, response.content_length
        self._keep_alive = request.keep_alive and self._upload.done and not self.shared.draining
        framing = b"" if length is None else _LENGTH_FIELD % length
        if request.method == b"HEAD" or response.status in (204, 304):
            self._download = _NO_BODY
        elif length is not None:
            self._download = Sized(length)
        else:
            rechunk = request.version == "1.1"
            self._download = (Chunked if response.chunked else UntilClose)(rechunk=rechunk)
            framing = CHUNKED_FIELD if rechunk else b""
            self._keep_alive &= rechunk
            self._unframed = not rechunk
        if not self._keep_alive:
            framing += b"Connection: close\r\n"
        elif request.version == "1.0":
            framing += b"Connection: keep-alive\r\n"
        return _response_head(response, framing)

    def _switch_protocols(self, response: ResponseHead, interim: bytes, early: bytes) -> None:
        asked = self._asked.upgrades_to_websocket and not self._asked.has_body
        if not (asked and response.upgrades_to_websocket and (origin := self.origin)):
            raise Malformed("the origin switched protocols unasked")
        self.request, self._upgraded = None, True
        self.client.write(interim + _response_head(response, _WEBSOCKET_FIELDS) + early)
        origin.write(self.take_held())
        if not self.over:
            self.relay(origin)

    def _complete(self, surplus: bytes = b"") -> None:
        origin, response = self.origin, self._response
        if not (origin and response):
            return
        reusable = response.keep_alive and self._upload.done
        reusable &= not (surplus or origin.ended or origin.deaf or origin.blocked)
        # Requests that never take one would fill the pool.
        reusable &= self._repeatable or not self.shared.pool.has(self._pool_key)
        self.end(close_origin=not reusable)
        if reusable:
            self.shared.pool.keep(self._pool_key, origin)
        self.hand_back(self._keep_alive)

    def link_ended(self, link: Link) -> None:
        if self._upgraded:
            self.pass_on_end(link)
        elif link is self.client:
            if self.origin and not self._upload.done:
                self.close(Reason.BAD_REQUEST)
        elif self._download and (ending := self._download.at_eof()) is not None:
            self.client.write(ending)
            self._complete()
        elif not self._retry(link):
            self.fail(Reason.BAD_RESPONSE, "the connection was closed early")

    def link_broke(self, link: Link) -> None:
        if link is self.client or not self._retry(link):
            super().link_broke(link)

    def cut_off_client(self) -> None:
        """A reply with its own framing shows that it is cut, and what it had is still delivered."""
        if self._upgraded or self._unframed:
            super().cut_off_client()

    def stopped(self, error: EgressError) -> None:
        if self._unframed and self.request is None:
            self.cut_off_client()
        super().stopped(error)

    def link_drained(self, link: Link) -> None:
        if self._upgraded:
            super().link_drained(link)

    def _retry(self, stale: Link) -> bool:
        if not self._may_retry:
            return False
        self._may_retry = False
        stale.close()
        self.origin = self.client.peer = None
        self.deadline = time.monotonic() + self.shared.timeouts.connect_timeout_seconds
        self.dial(tls=self._url.scheme == "https")
        return True


def _response_head(response: ResponseHead, framing: bytes) -> bytes:
    fields = response.forwarded_fields()
    return b"HTTP/1.1 %d %b\r\n%b%b\r\n" % (response.status, response.phrase, fields, framing)
