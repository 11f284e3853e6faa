"""Charges a request, except for the parts that an organisation's own key pays for."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Mapping

from gateway.accounts.money import Cost
from gateway.accounts.till import NoMoreCredits
from gateway.search.inquiry import Inquiry
from gateway.search.routing import seats_of, usable_seats
from gateway.settings.services import Role

_NOTHING = Cost()


def billed(
    inquiry: Inquiry, by_role: Mapping[Role, Cost], ours: Cost = _NOTHING
) -> contextlib.AbstractAsyncContextManager[None]:
    """Reserves the most that each role's work may cost, and `ours`. Charges `inquiry.cost`."""
    return (
        _billed(inquiry, by_role, ours) if inquiry.desk.till.enabled else contextlib.nullcontext()
    )


@contextlib.asynccontextmanager
async def _billed(
    inquiry: Inquiry, by_role: Mapping[Role, Cost], ours: Cost
) -> AsyncIterator[None]:
    till = inquiry.desk.till

    def at_most() -> Cost:
        paid = (cost for role, cost in by_role.items() if role not in inquiry.own_keys_only)
        return functools.reduce(Cost.plus, paid, ours)

    for role, cost in by_role.items():
        if cost.total:
            usable_seats(inquiry, role)  # what is off is said to be off, and not too dear
    async with contextlib.AsyncExitStack() as stack:
        try:
            bill = await stack.enter_async_context(till.bill(inquiry.caller, at_most()))
        except NoMoreCredits:
            own = {
                role for role in by_role if any(seat.key.org for seat in seats_of(inquiry, role))
            }
            if not own:
                raise
            inquiry.own_keys_only = own
            bill = await stack.enter_async_context(till.bill(inquiry.caller, at_most()))
        try:
            yield
        except asyncio.CancelledError:
            if not inquiry.streaming:
                inquiry.cost = _NOTHING
            raise
        finally:
            bill.cost = inquiry.cost
