"""Who serves a role: the first usable provider of its list, and on failure the next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NamedTuple

from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.link import Link
from gateway.providers.profile import Profile
from gateway.search.catalog import NATIVE, Key
from gateway.search.errors import BadRequest, FeatureDisabled, Unserved
from gateway.search.health import Account
from gateway.search.inquiry import Inquiry
from gateway.settings.services import Role
from gateway.store.database import DatabaseError

SWITCHED_OFF = "search.enabled is off"

_SHARE = 2 / 3
"""How much of the time that is left a provider may use, when another waits behind it."""


class Seat(NamedTuple):
    """A provider in a role's list, as it stands for one caller."""

    name: str
    profile: Profile | None = None
    """None for one that is built in, or off."""
    key: Key = Key(None)
    unusable: str | None = None

    @property
    def account(self) -> Account:
        return self.name, self.key.org

    def link(self, inquiry: Inquiry, role: str, *, private: bool = False) -> Link:
        assert self.profile  # noqa: S101
        client, key = inquiry.desk.client, self.key.value
        return Link(self.profile, client, inquiry.caller, role=role, key=key, private=private)


_JUST_US = [Seat(NATIVE)]


def seats_of(inquiry: Inquiry, role: Role) -> list[Seat]:
    order = inquiry.desk.catalog.order(role, inquiry.caller.identity)
    if role == "contents" and order == (NATIVE,) and role not in inquiry.pinned:
        return _JUST_US  # the usual case, which nothing can turn off
    if pin := inquiry.pinned.get(role):
        if pin not in order:
            listed = ", ".join(order) or "none"
            raise BadRequest(f"provider: it must be one of this key's {role} providers: {listed}.")
        order = [pin]
    return [
        Seat(name, unusable="not used for deep answers")
        if name in inquiry.unfit
        else _seat(inquiry, role, name)
        for name in order
    ]


def usable_seats(inquiry: Inquiry, role: Role) -> list[Seat]:
    """Raises `FeatureDisabled` if there is none."""
    seats = seats_of(inquiry, role)
    if not (usable := [seat for seat in seats if not seat.unusable]):
        raise _disabled(role, {seat.name: str(seat.unusable) for seat in seats})
    return usable


def _seat(inquiry: Inquiry, role: Role, name: str) -> Seat:
    settings, catalog = inquiry.settings, inquiry.desk.catalog
    seat = Seat(name)
    if not settings.search.enabled and (role, name) != ("contents", NATIVE):
        return Seat(name, unusable=SWITCHED_OFF)
    if name in settings.providers:
        if not (profile := catalog.profiles.get(name)):
            return Seat(name, unusable="off")
        if not (key := catalog.key(name, inquiry.caller.identity.org)):
            return Seat(name, unusable="needs key")
        seat = Seat(name, profile, key)
    elif role == "answer" and (lack := why_no_llm(inquiry)):
        return Seat(name, unusable=lack)
    if role in inquiry.own_keys_only and not seat.key.org:
        return Seat(name, unusable="the wallet cannot cover it")
    return seat


def why_no_llm(inquiry: Inquiry) -> str | None:
    name, catalog = inquiry.settings.llm.provider, inquiry.desk.catalog
    if not name:
        return "needs a language model: set llm.provider and llm.model"
    if name not in catalog.profiles:
        return f"needs a language model, and providers.{name}.enabled is off"
    return (
        None
        if catalog.key(name)
        else f"needs a language model, and providers.{name}.key is not set"
    )


def in_turn(inquiry: Inquiry, role: Role) -> Iterator[tuple[Seat, bool]]:
    """Each provider to try, and whether it is the last. Those that are passed over are noted."""
    if (seats := seats_of(inquiry, role)) is _JUST_US:
        yield seats[0], True
        return
    usable, health = usable_seats(inquiry, role), inquiry.desk.health
    ready = [seat for seat in usable if not health.of(seat.account).resting]
    for seat in seats:
        if seat in ready:
            yield seat, seat == ready[-1]
        else:
            resting = f"{health.of(seat.account).problem}, resting"
            inquiry.skipped[role, seat.name] = seat.unusable or resting
    # A rest only makes way for the others. Once they have failed, a try is the better choice.
    for seat in usable:
        if seat not in ready and not health.of(seat.account).barred_seconds:
            inquiry.skipped.pop((role, seat.name), None)
            yield seat, True


@contextlib.asynccontextmanager
async def calling(
    inquiry: Inquiry, seat: Seat, ends: float | None, *, hurried: bool = False
) -> AsyncIterator[None]:
    """Turns every way in which a provider fails into `ProviderError`, and minds its health.

    Where slowness may be the caller's doing it was `hurried`, and that is not held against it.
    """
    health = inquiry.desk.health
    try:
        try:
            async with asyncio.timeout_at(ends):
                with reading_a_reply() if seat.profile else contextlib.nullcontext():
                    yield
        except TimeoutError:
            raise ProviderError(Fault.TIMEOUT) from None
    except ProviderError as error:
        if seat.profile and not (hurried and error.fault is Fault.TIMEOUT):
            health.failed(seat.account, error, inquiry.settings.search.rest_seconds)
        raise
    if seat.profile:
        health.succeeded(seat.account)


def share_of(ends: float, *, last: bool) -> float:
    now = asyncio.get_running_loop().time()
    return ends if last else now + (ends - now) * _SHARE


def deadline(seconds: float) -> float:
    return asyncio.get_running_loop().time() + seconds


def note_served(inquiry: Inquiry, role: Role, seat: Seat) -> None:
    if seat.name not in inquiry.served.setdefault(role, []):
        inquiry.served[role].append(seat.name)
    if seat.key.org:
        inquiry.on_own_key.add(seat.name)


async def route[T](
    inquiry: Inquiry,
    role: Role,
    attempt: Callable[[Seat, Link | None], Awaitable[T]],
    ends: float,
    *,
    may_go_on: Callable[[], bool] = lambda: True,
) -> T:
    """Raises `FeatureDisabled` if none could be tried, and `Unserved` if all that were failed."""
    disabled = 0
    for seat, last in in_turn(inquiry, role):
        link = seat.link(inquiry, role) if seat.profile else None
        if link:
            link.patient = last
        try:
            async with calling(inquiry, seat, share_of(ends, last=last)):
                outcome = await attempt(seat, link)
        except (ProviderError, Unserved, FeatureDisabled, DatabaseError) as error:
            if isinstance(error, DatabaseError) and last:
                raise
            disabled += isinstance(error, FeatureDisabled)
            why = Fault.UNAVAILABLE if isinstance(error, DatabaseError) else str(error)
            inquiry.skipped[role, seat.name] = why.rstrip(".")
            if not may_go_on():
                break
        else:
            note_served(inquiry, role, seat)
            return outcome
    raise nobody_served(inquiry, role, usable_seats(inquiry, role), disabled)


def nobody_served(inquiry: Inquiry, role: Role, usable: list[Seat], disabled: int = 0) -> Exception:
    reasons = inquiry.skipped_in(role)
    if disabled == len(usable):
        return _disabled(role, reasons)
    wait = min(inquiry.desk.health.of(seat.account).barred_seconds for seat in usable)
    return Unserved(f"No {role} provider could serve: {listed_reasons(reasons)}.", wait or None)


def listed_reasons(reasons: dict[str, str]) -> str:
    return "; ".join(f"{name}: {why}" for name, why in reasons.items())


def _disabled(role: Role, reasons: dict[str, str]) -> FeatureDisabled:
    why = listed_reasons(reasons) or "its list is empty"
    return FeatureDisabled(f"No provider in roles.{role} can be used: {why}.")
