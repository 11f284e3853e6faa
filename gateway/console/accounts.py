"""Keys and wallets."""

import asyncio
from typing import Annotated

from pydantic import AfterValidator, PlainValidator

from gateway.accounts.grants import check_unclaimed, organisations, parse_expiry, parse_scopes
from gateway.accounts.keys import POLL_SECONDS
from gateway.accounts.money import as_dollars, parse_dollars
from gateway.accounts.roster import Grant
from gateway.accounts.wallets import Standing, Wallets
from gateway.api.calls import Call
from gateway.console.routes import Form, Reply, body_of, record
from gateway.core import Core
from gateway.errors import Failure
from gateway.settings.values import Name


class NewKey(Form):
    name: Name
    org: Name = "default"
    policy: Name = "default"
    scopes: Annotated[list[str], AfterValidator(lambda s: parse_scopes(",".join(s)))] | None = None
    expires: Annotated[str, AfterValidator(parse_expiry)] | None = None


class Holder(Form):
    name: Name


class TopUp(Form):
    org: Name
    dollars: Annotated[int, PlainValidator(lambda amount: parse_dollars(str(amount)))]


async def show_keys(call: Call) -> Reply:
    settings = call.core.settings
    configured = [
        {"name": name, "status": "active", "source": ":".join(client.key)}
        | {"org": client.org, "policy": client.policy, "scopes": client.scopes}
        for name, client in settings.clients.items()
    ]
    stored = [key.facts for key in await call.core.keys.all()]
    return {"keys": [*configured, *stored], "policies": list(settings.policies)}


async def create_key(call: Call) -> Reply:
    core, grant = call.core, Grant(**dict(await body_of(call, NewKey)))
    check_unclaimed(core.settings, grant.name)
    if grant.policy not in core.settings.policies:
        raise Failure(f"policy: {core.settings.no_such_policy(grant.policy)}")
    key = await core.keys.create(grant)
    record(call, "key_created", **grant._asdict())
    await spread_credentials(core)
    return {"name": grant.name, "key": key}


async def revoke_key(call: Call) -> Reply:
    name = (await body_of(call, Holder)).name
    count = await call.core.keys.revoke(name)
    record(call, "key_revoked", name=name)
    await spread_credentials(call.core)
    return {"name": name, "revoked": count}


async def show_wallets(call: Call) -> Reply:
    core = call.core
    orgs = organisations(core.settings, await core.keys.active())
    wallets = {org: Standing(org, 0, 0) for org in orgs}
    wallets |= {each.org: each for each in await Wallets(core.database).standings()}
    return {
        "billing": core.settings.billing.enabled,
        "wallets": [wallets[org].in_dollars for org in sorted(wallets)],
    }


async def top_up(call: Call) -> Reply:
    form = await body_of(call, TopUp)
    standing = await Wallets(call.core.database).add(form.org, form.dollars)
    record(call, "wallet_added", org=form.org, amount=as_dollars(form.dollars))
    return standing.in_dollars


async def spread_credentials(core: Core) -> None:
    """Waits until the other processes have looked, since the next call may reach any of them."""
    await asyncio.sleep(POLL_SECONDS * 1.5)
    await core.refresh_keys()
