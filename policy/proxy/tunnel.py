"""CONNECT: check how the tunnel opens, then relay."""

from policy import Decision, Reason
from policy.net.errors import Refused
from policy.net.passage import Passage
from policy.proxy.job import Job
from policy.proxy.link import Link
from policy.proxy.opening import BadOpening, Opening
from policy.proxy.replies import ESTABLISHED, TLS_ACCESS_DENIED, error_reply


class Tunnel(Job):
    __slots__ = ("_opening", "_opening_deadline")

    def begin(self, origin: Link) -> None:
        passage = self.passage
        requires_tls = passage.caller.identity.policy.requires_tls(passage.destination)
        self._opening: Opening | None = Opening(passage.destination, requires_tls=requires_tls)
        self._opening_deadline = 0.0
        passage.skips_tls = not requires_tls
        self.request = None
        self.client.write(ESTABLISHED % passage.caller.request_id.encode())
        if self.over:
            return
        self.client.read_into(self._inspect)
        if not requires_tls:
            origin.read_into(self.client.write)  # the server may speak first
        if self.held:
            self._inspect(self.take_held())
        if self.client.ended and self._opening and not self.over:
            self.link_ended(self.client)

    def _inspect(self, data: bytes) -> None:
        opening, origin = self._opening, self.origin
        if not (opening and origin):
            return
        try:
            origin.write(opening.feed(data))
        except BadOpening as problem:
            return self._refuse_opening(opening, problem.reason)
        if opening.passed and not self.over:
            self._opening = None
            self.passage.skips_tls = not opening.is_tls
            self.relay(origin)

    def _refuse_opening(self, opening: Opening, reason: Reason) -> None:
        decision, reply = opening_refusal(self.passage, opening, reason)
        self.client.write(reply)
        if not self.over:
            self.refuse(decision)

    def tick(self, now: float) -> None:
        if self.origin and (opening := self._opening) and opening.holding:
            timeout = self.shared.timeouts.head_timeout_seconds
            self._opening_deadline = self._opening_deadline or now + timeout
            if now >= self._opening_deadline:
                return self.refuse(Decision.refusal(Reason.REQUEST_TIMEOUT))
        return super().tick(now)

    def link_ended(self, link: Link) -> None:
        if link is self.client and self.origin and self._opening and self._opening.holding:
            self.close()  # what it began was never checked, so it is never sent
        else:
            self.pass_on_end(link)


def opening_refusal(passage: Passage, opening: Opening, reason: Reason) -> tuple[Decision, bytes]:
    """The decision to record, and the last bytes for the client."""
    destination = passage.destination
    decision = Decision.refusal(reason)._replace(addresses=passage.decision.addresses)
    if reason is Reason.TLS_REQUIRED and destination.port == 443 and not opening.is_tls:
        setting = f"policies.{passage.caller.identity.policy.name}.non_tls"
        remedy = f'add "{destination}" to {setting}'
        decision = decision._replace(setting=setting, remedy=remedy)
    # Answer in the client's own protocol, so that it reports a refusal and not a reset.
    if opening.is_tls:
        return decision, TLS_ACCESS_DENIED
    reply, _ = error_reply(Refused(decision, destination), passage.caller.request_id)
    return decision, reply
