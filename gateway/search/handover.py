"""A hosted provider fetches from its own network, so a URL is judged before it is handed over."""

from msgspec.structs import replace

from gateway.cache.copies import is_public
from gateway.pages.errors import PageError
from gateway.providers.link import VIA
from gateway.search.inquiry import Inquiry
from policy.net.errors import EgressError
from policy.net.passage import Trace

_NOT_PUBLIC = "A hosted provider is given only public URLs, with no user or password."


async def clear_for_handover(inquiry: Inquiry, text: str) -> Trace | PageError:
    """Its `url` is the canonical one. The decision is recorded."""
    guard, caller = inquiry.desk.guard, replace(inquiry.caller, via=VIA)
    try:
        url = guard.parse(text, caller)
        trace = await guard.trace(caller, url)
    except EgressError as error:
        return PageError.of(error)
    # With no addresses, the operator has left them to an upstream proxy.
    if url.userinfo or (trace.addresses and not is_public((trace,))):
        return PageError("BLOCKED_DESTINATION", _NOT_PUBLIC)
    return trace


async def refusal_to_show(inquiry: Inquiry, text: str) -> PageError | None:
    """Why the caller may not have the contents of a page that a provider chose and read."""
    guard, caller = inquiry.desk.guard, replace(inquiry.caller, via=VIA)
    try:
        url = guard.parse(text, caller)
        if caller.identity.policy.denies_addresses or url.destination.address:
            await guard.trace(caller, url)
        else:  # the provider reached it, so it is public, and no address rule could refuse it
            await guard.vouch(caller, [Trace(url.destination, (), str(url))])
    except EgressError as error:
        return PageError.of(error)
    return None
