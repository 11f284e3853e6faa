"""One authenticated call, through whichever door: its checks, and its one record in the journal."""

import contextlib
from collections.abc import Callable, Iterator

from gateway.accounts.money import as_dollars
from gateway.accounts.roster import LOCAL
from gateway.core import Core
from gateway.counts import count_request
from gateway.exa.errors import ApiError, as_api_error
from gateway.search.inquiry import Inquiry
from policy import Reason, Verdict
from policy.net.identity import Caller

_CLIENT_LEFT = 499
_COUNTED = ("api", "mcp")
_FOR_LOCAL = 'It has that only while the default policy allows "*"; use --client NAME.'


class Call:
    def __init__(self, core: Core, caller: Caller) -> None:
        self.core, self.inquiry = core, Inquiry(core.desk, caller)
        self.failure: ApiError | None = None
        """Set it for one that cannot be raised, because the reply has begun."""
        self.abandon: Callable[[], None] = lambda: None
        """Ends the work, where it runs in another task than the one that hears the client leave."""

    @property
    def caller(self) -> Caller:
        return self.inquiry.caller


@contextlib.contextmanager
def recorded(call: Call, route: str, scope: str, *, quiet: bool = False) -> Iterator[None]:
    """Raises only `ApiError`. A `quiet` call is recorded only if it fails."""
    status = _CLIENT_LEFT
    try:
        _authorise(call, scope, quiet)
        yield
        status = call.failure.status if call.failure else 200
    except Exception as error:
        call.failure = as_api_error(error, call.caller.request_id)
        status = call.failure.status
        raise call.failure from None
    finally:
        if call.caller.via in _COUNTED:
            cost = 0 if call.failure else call.inquiry.cost.total
            count_request(call.core.counts, route, status, call.inquiry.milliseconds, cost)
        if not quiet or status != 200:
            facts = _facts(call)
            served = bool(facts.get("cost") or facts.get("skipped")) or (
                status == 200 and facts.get("pages") != 0
            )
            call.core.recorder.request(call.caller, route, status, served=served, **facts)
        call.failure = None  # its frames lead back here, a cycle that would keep the request


def _authorise(call: Call, scope: str, quiet: bool) -> None:
    scopes, facts = call.caller.identity.scopes, call.inquiry.facts
    if not call.caller.identity.valid:
        facts |= {"verdict": Verdict.DENY, "reason": Reason.REVOKED}
        raise ApiError(401, "INVALID_API_KEY", f"Refused: {Reason.REVOKED.sentence}.")
    if scope not in scopes and not (scope in ("metrics", "audit") and "admin" in scopes):
        facts |= {"verdict": Verdict.DENY, "reason": Reason.MISSING_SCOPE}
        name = call.caller.identity.name
        remedy = _FOR_LOCAL if name == LOCAL else "An operator can list it in the client's scopes."
        raise ApiError(
            403, "FEATURE_DISABLED", f'The client {name} lacks the "{scope}" scope. {remedy}'
        )
    if not quiet and not call.core.recorder.has_room(call.caller):
        facts |= {"verdict": Verdict.DENY, "reason": Reason.AUDIT_QUOTA}
        raise ApiError(429, "RATE_LIMIT_EXCEEDED", f"Refused: {Reason.AUDIT_QUOTA.sentence}.")


def _facts(call: Call) -> dict[str, object]:
    inquiry = call.inquiry
    facts = {"duration_ms": round(inquiry.milliseconds), **inquiry.facts}
    if call.failure:
        facts["tag"] = call.failure.tag
    else:
        facts["cost"] = as_dollars(inquiry.cost.total)
    if inquiry.served:
        facts["providers"] = inquiry.served
        if inquiry.role in inquiry.served:
            facts["provider"] = inquiry.served[inquiry.role][0]
    skipped = [
        {"role": role, "provider": name, "reason": why}
        for role in dict.fromkeys(role for role, _ in inquiry.skipped)
        for name, why in inquiry.skipped_in(role).items()
    ]
    return facts | {"skipped": skipped} if skipped else facts
