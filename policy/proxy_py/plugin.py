"""The hooks. A connection is judged once, dialled at a judged address, and used for nothing else.

proxy.py would send a second plain request to the first one's origin, whatever host it names. So
a connection carries one, and both ends are told that it then closes.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from proxy.http.exception import HttpProtocolException
from proxy.http.parser import HttpParser
from proxy.http.proxy import HttpProxyBasePlugin

from policy import Decision, Destination, InvalidDestination
from policy.net.errors import EgressError, Refused
from policy.net.passage import Passage
from policy.net.standalone import Ruling, new_caller
from policy.proxy.heads import Malformed, RequestHead
from policy.proxy.opening import BadOpening, Opening
from policy.proxy.replies import error_reply
from policy.proxy.tunnel import opening_refusal
from policy.proxy_py import messages
from policy.proxy_py.judge import Judge, log_ruling

_log = logging.getLogger("policy.proxy_py")


class _HangUp(HttpProtocolException):
    """Ends the connection, after these last bytes."""

    def __init__(self, why: str, reply: bytes = b"") -> None:
        super().__init__(f"egressgate: {why}")
        self.reply = reply

    def response(self, request: HttpParser) -> memoryview:
        return memoryview(self.reply)


class PolicyPlugin(HttpProxyBasePlugin):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._judge = Judge.of_this_worker(self.flags)
        self._caller = new_caller(self._judge.policy, "proxy.py")
        self._passage: Passage | None = None
        self._must_announce_close = False

    def name(self) -> str:
        """proxy.py keeps one plugin for each name, and another may be a `PolicyPlugin` too."""
        return __name__

    def before_upstream_connection(self, request: HttpParser) -> HttpParser:
        with self._failing_closed():
            destination = messages.destination_of(request)
            messages.strict_head(request)
            self._passage = passage = self._admit(destination)
        request.host, request.port = destination.url_host.encode(), destination.port
        if request.is_https_tunnel:
            self._screen_client(self._opening_check(passage))
        else:
            self._screen_client(self._further_request_check())
            self._must_announce_close = True
        return request

    def resolve_dns(self, host: str, port: int) -> tuple[str, None]:
        """Never returns nothing, on which proxy.py would look the name up for itself."""
        passage = self._passage
        if not passage or (host, port) != (passage.destination.url_host, passage.destination.port):
            raise _HangUp("this destination was not judged")
        # proxy.py tries one address, and IPv4 is the likelier to have a route.
        return min(passage.decision.addresses, key=lambda each: not each.is_ipv4).text, None

    def handle_client_request(self, request: HttpParser) -> HttpParser:
        if self._passage is None or request.is_https_tunnel:
            return request  # with no passage, another plugin has answered and nothing is dialled
        with self._failing_closed():
            return messages.rebuilt(request, self._passage.destination)

    def handle_upstream_chunk(self, chunk: memoryview) -> memoryview:
        if not self._must_announce_close or b"\n" not in (start := bytes(chunk)):
            return chunk
        self._must_announce_close = False
        return memoryview(start.replace(b"\n", b"\nConnection: close\r\n", 1))

    def _admit(self, destination: Destination) -> Passage:
        passage = Passage(self._caller, destination)
        self._judge.admit(passage)
        return passage

    def _screen_client(self, check: Callable[[bytes], bytes]) -> None:
        """No hook sees all that a client sends after its first request, so this wraps the read."""
        receive = self.client.recv

        def screened(*size: int) -> memoryview | None:
            if (data := receive(*size)) is None:
                return None
            try:
                with self._failing_closed():
                    return memoryview(check(bytes(data)))
            except _HangUp as end:
                self.client.queue(memoryview(end.reply))
                return None  # as if the client had closed: proxy.py sends what is queued, and stops

        self.client.recv = screened  # type: ignore[method-assign,assignment]

    def _opening_check(self, passage: Passage) -> Callable[[bytes], bytes]:
        destination = passage.destination
        opening = Opening(destination, requires_tls=self._judge.policy.requires_tls(destination))

        def check(data: bytes) -> bytes:
            try:
                return data if opening.passed else opening.feed(data)
            except BadOpening as problem:
                decision, reply = opening_refusal(passage, opening, problem.reason)
                log_ruling(Ruling(self._caller.request_id, destination, decision))
                raise _HangUp(decision.reason, reply) from None

        return check

    def _further_request_check(self) -> Callable[[bytes], bytes]:
        head = RequestHead()

        def check(data: bytes) -> bytes:
            head.feed(data)
            if not head.done:
                return b""
            self._caller = new_caller(self._judge.policy, "proxy.py")
            self._admit(messages.destination_of_head(head))
            raise _HangUp("an allowed request needs a connection of its own")

        return check

    @contextlib.contextmanager
    def _failing_closed(self) -> Iterator[None]:
        try:
            yield
        except _HangUp:
            raise
        except InvalidDestination as error:
            raise self._refuse_unread(error.decision) from None
        except Malformed as error:
            raise self._refuse_unread(Decision.refusal(error.reason, remedy=str(error))) from None
        except EgressError as error:
            raise self._answer(error) from None
        except Exception as error:
            _log.exception("egressgate could not judge a request")  # proxy.py would say nothing
            raise _HangUp("the request could not be judged") from error

    def _refuse_unread(self, decision: Decision) -> _HangUp:
        log_ruling(Ruling(self._caller.request_id, None, decision))
        return self._answer(Refused(decision))

    def _answer(self, error: EgressError) -> _HangUp:
        reply, _ = error_reply(error, self._caller.request_id)
        return _HangUp(error.reason, reply)
