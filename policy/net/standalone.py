"""A guard for programs with no gateway: a callback takes the place of the journal."""

import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from policy import Decision, Destination, Policy
from policy.net.dialler import Dialler
from policy.net.dns import DnsResolver
from policy.net.guard import Guard
from policy.net.identity import Caller, Identity, new_request_id
from policy.net.limits import UNLIMITED
from policy.net.notation import parse_dns_server
from policy.net.passage import NoRecords, Passage
from policy.net.reactor import LoopReactor

_log = logging.getLogger(__name__)


class Ruling(NamedTuple):
    request_id: str
    """The same for every hop of one request."""
    destination: Destination | None
    """None when what was asked for names no destination."""
    decision: Decision


OnDecision = Callable[[Ruling], object]


def new_caller(policy: Policy, via: str) -> Caller:
    return Caller(Identity(policy.name, policy, limits=UNLIMITED), new_request_id(), via)


@contextlib.asynccontextmanager
async def open_guard(
    dns_servers: Sequence[str], on_decision: OnDecision | None, ca_file: Path | None = None
) -> AsyncIterator[Guard]:
    dialler = Dialler(LoopReactor(), ca_file=ca_file)
    if ca_file:
        _ = dialler.tls_context  # so that a bad file is found now
    resolver = DnsResolver([parse_dns_server(each) for each in dns_servers])
    try:
        yield Guard(resolver, dialler, _Reporter(on_decision) if on_decision else NoRecords())
    finally:
        await resolver.close()


class _Reporter(NoRecords):
    """As with the journal, what cannot be reported is not dialled."""

    def __init__(self, on_decision: OnDecision) -> None:
        self._on_decision = on_decision

    def allowed(self, passage: Passage, written: Callable[[bool], None]) -> None:
        written(self._report(passage.caller, passage.destination, passage.decision))

    def refused(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> None:
        self._report(caller, destination, decision)

    def _report(self, caller: Caller, destination: Destination | None, decision: Decision) -> bool:
        try:
            self._on_decision(Ruling(caller.request_id, destination, decision))
        except Exception:
            _log.exception("on_decision failed")
            return False
        return True
