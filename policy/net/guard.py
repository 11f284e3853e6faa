"""The one way out: limits, name rules, one lookup, address rules, the record, then the dial.

The proxy and the guarded client both pass through here. It runs on callbacks so that the proxy
needs no task for a connection.
"""

import asyncio
import time
from collections.abc import Sequence
from functools import lru_cache, partial

from policy import Address, Decision, Destination, InvalidDestination, Policy, Reason, Url
from policy.net.dialler import Dialler
from policy.net.errors import EgressError, Refused, Unreachable
from policy.net.identity import Caller, Identity
from policy.net.limits import UNLIMITED, Limits, Meter
from policy.net.own import OwnApi
from policy.net.passage import Holder, Passage, Recorder, Trace
from policy.net.resolver import Answers, LookupFailed, Resolver

_USUAL_URL_CHARACTERS = 256
_read_url = lru_cache(maxsize=4096)(Url.parse)


class Guard:
    def __init__(
        self,
        resolver: Resolver,
        dialler: Dialler,
        recorder: Recorder,
        limits: Limits = UNLIMITED,
        *,
        endpoint_resolver: Resolver | None = None,
    ) -> None:
        self.dialler = dialler
        self.recorder = recorder
        self.overall = Meter(limits)
        self.client_share = UNLIMITED.max_connections
        """A cap on any one client's connections, for when descriptors are scarce."""
        self._resolver, self._endpoint_resolver = resolver, endpoint_resolver or resolver
        self.own_api: OwnApi | None = None
        self._meters: dict[str, Meter] = {}
        self._open: set[Passage] = set()

    def admit(self, passage: Passage, holder: Holder) -> None:
        """Judge a passage and tell its holder, who must `release` it whatever happens."""
        passage.holder = holder
        identity, destination = passage.caller.identity, passage.destination
        if refusal := self._enter(passage):
            return self.stop(passage, refusal)
        if (
            self.own_api
            and destination.port == self.own_api.port
            and (inward := self._inward(passage))
        ):
            passage.inward = True
            return self._conclude(passage, inward)
        if destination.address:
            return self._conclude(passage, identity.policy.decide(destination))
        resolver, hands_over = self._resolver_for(identity.policy), self.dialler.hands_over(passage)
        answers = None if hands_over else resolver.cached(destination.host)
        decision = identity.policy.decide(destination, answers)
        if not decision.provisional:
            self._conclude(passage, decision)
        elif hands_over:
            self._conclude(passage, decision._replace(provisional=False, unpinned=True))
        else:
            lookup = resolver.lookup(destination.host)
            lookup.add_done_callback(partial(self._answered, passage))

    def stop(self, passage: Passage, decision: Decision, error: EgressError | None = None) -> None:
        """Refuse a passage, at any point in its life."""
        self.recorder.refused(passage.caller, decision, passage.destination, passage.url)
        if holder := passage.holder:
            passage.holder = None
            holder.stopped(error or Refused(decision, passage.destination))

    def release(
        self,
        passage: Passage,
        bytes_out: int = 0,
        bytes_in: int = 0,
        failure: Reason | None = None,
    ) -> None:
        passage.holder = None
        if passage in self._open:
            self._open.remove(passage)
            passage.meter.leave()
        if passage.cleared:
            passage.cleared = False
            self.recorder.closed(passage, bytes_out, bytes_in, failure)

    def parse(self, text: str, caller: Caller, base: Url | None = None) -> Url:
        """Raises `Refused`, which is recorded like any other."""
        try:
            if base is None and len(text) <= _USUAL_URL_CHARACTERS:
                return _read_url(text)
            return Url.parse(text, base)
        except InvalidDestination as error:
            self.recorder.refused(caller, error.decision, None, text)
            raise Refused(error.decision) from None

    async def decide(self, policy: Policy, destination: Destination) -> Decision:
        """With a lookup if the name passes, and no record. Raises `LookupFailed`."""
        if not (decision := policy.decide(destination)).provisional:
            return decision
        resolver, name = self._resolver_for(policy), destination.host
        answers = resolver.cached(name) or await asyncio.shield(resolver.lookup(name))
        return policy.decide(destination, answers)

    async def trace(self, caller: Caller, url: Url) -> Trace:
        """Judge and record a URL that something else is to fetch. Raises `EgressError`."""
        passage, addresses = Passage(caller, url.destination, str(url)), tuple[Address, ...]()
        if not (self.dialler.hands_over(passage) or _unfit(caller)):  # `vouch` refuses the unfit
            try:
                decision = await self.decide(caller.identity.policy, url.destination)
            except LookupFailed as error:
                self.stop(passage, Decision.refusal(Reason.DNS_FAILURE))
                raise Unreachable(Reason.DNS_FAILURE, url.destination, str(error)) from error
            addresses = decision.addresses
        await self.vouch(caller, [trace := Trace(url.destination, addresses, str(url))])
        return trace

    async def vouch(self, caller: Caller, traces: Sequence[Trace]) -> None:
        """Judge and record where some stored content came from, as if it were fetched now.

        It counts as one request against the caller's limits. Raises `Refused`.
        """
        passages = [Passage(caller, trace.destination, trace.url) for trace in traces]
        refusal = self._enter(passages[0])
        self.release(passages[0])
        policy = caller.identity.policy
        for passage, trace in zip(passages, traces, strict=True):
            passage.decision = refusal or policy.decide_again(trace.destination, trace.addresses)
            if not passage.decision.passes:
                self.stop(passage, passage.decision)
                raise Refused(passage.decision, passage.destination)
        written: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        for passage in passages[:-1]:
            self.recorder.allowed(passage, lambda _: None)
        # Records are written in order, so the last one speaks for all.
        self.recorder.allowed(passages[-1], partial(_resolve, written))
        if not await written:
            raise Refused(Decision.refusal(Reason.AUDIT_UNAVAILABLE), traces[0].destination)

    def review(self) -> None:
        """Judge everything that is open again, after a key or a policy has changed."""
        for passage in [passage for passage in self._open if passage.cleared]:
            self._meter(passage.caller.identity)  # takes on any new limits
            if passage.holder and (refusal := self._second_thoughts(passage)):
                self.stop(passage, refusal)

    def _inward(self, passage: Passage) -> Decision | None:
        """Only the proxy's own clients have that way in: no page does."""
        if self.own_api is None or passage.caller.scope != "proxy":
            return None
        return self.own_api.decide(passage.caller.identity.policy, passage.destination)

    def _resolver_for(self, policy: Policy) -> Resolver:
        return self._endpoint_resolver if policy.is_for_an_endpoint else self._resolver

    def _enter(self, passage: Passage) -> Decision | None:
        caller = passage.caller
        if refusal := _unfit(caller):
            return refusal
        if not self.recorder.has_room(caller):
            return Decision.refusal(Reason.AUDIT_QUOTA)
        meter = self._meter(caller.identity)
        if meter.open >= self.client_share:
            return Decision.refusal(Reason.TOO_MANY_CONNECTIONS)
        if errand := caller.errand:
            meter = errand.meter(meter)
            errand.connections_left -= 1
            if errand.connections_left < 0:
                return Decision.refusal(Reason.TOO_MANY_CONNECTIONS)
        passage.started = time.monotonic()
        if limit := meter.enter(passage.started):
            return Decision.refusal(limit)
        passage.meter = meter
        self._open.add(passage)
        return None

    def _meter(self, identity: Identity) -> Meter:
        """One for each name, so that a second key buys no second allowance."""
        meter = self._meters.get(identity.name)
        if meter is None:
            meter = self._meters[identity.name] = Meter(identity.limits, self.overall)
        elif meter.limits is not identity.limits:
            meter.set_limits(identity.limits)
        return meter

    def set_limits(self, limits: Limits) -> None:
        self.overall.set_limits(limits)
        for meter in self._meters.values():
            meter.set_limits(meter.limits)

    def _answered(self, passage: Passage, lookup: asyncio.Future[Answers]) -> None:
        destination = passage.destination
        if failure := "shutting down" if lookup.cancelled() else lookup.exception():
            error = Unreachable(Reason.DNS_FAILURE, destination, str(failure))
            return self.stop(passage, Decision.refusal(Reason.DNS_FAILURE), error)
        self._conclude(passage, passage.caller.identity.policy.decide(destination, lookup.result()))

    def _conclude(self, passage: Passage, decision: Decision) -> None:
        if not decision.passes:
            return self.stop(passage, decision)
        passage.decision = decision
        if errand := passage.caller.errand:
            errand.reached.add((passage.destination, decision.addresses))
        judged_by = passage.caller.identity.policy
        self.recorder.allowed(passage, partial(self._recorded, passage, judged_by))

    def _recorded(self, passage: Passage, judged_by: Policy, written: bool) -> None:
        if not written:
            return self.stop(passage, Decision.refusal(Reason.AUDIT_UNAVAILABLE))
        passage.cleared = True
        # A reload or a revocation may have come between the request and its record.
        changed = passage.caller.identity.policy is not judged_by or _unfit(passage.caller)
        if passage.holder is None:
            self.release(passage)
        elif changed and (refusal := self._second_thoughts(passage)):
            self.stop(passage, refusal)
        elif passage.meter.counts_bytes and (wait := passage.meter.bytes_owed_seconds()):
            # Bytes are paid for after they are read, so a new connection must not start afresh.
            asyncio.get_running_loop().call_later(wait, _let_through, passage)
        else:
            passage.holder.admitted()

    def _second_thoughts(self, passage: Passage) -> Decision | None:
        if refusal := _unfit(passage.caller):
            return refusal
        policy = passage.caller.identity.policy
        inward = self._inward(passage) if passage.inward else None
        decision = inward or policy.decide_again(passage.destination, passage.decision.addresses)
        if not decision.passes:
            return decision
        if passage.skips_tls and policy.requires_tls(passage.destination):
            return Decision.refusal(Reason.TLS_REQUIRED)
        return None


def _resolve(future: asyncio.Future[bool], value: bool) -> None:
    if not future.done():
        future.set_result(value)


def _let_through(passage: Passage) -> None:
    if passage.holder:
        passage.holder.admitted()


def _unfit(caller: Caller) -> Decision | None:
    if not caller.identity.valid:
        return Decision.refusal(Reason.REVOKED)
    if caller.scope and caller.scope not in caller.identity.scopes:
        return Decision.refusal(Reason.MISSING_SCOPE, remedy=f'it needs "{caller.scope}"')
    return None
