"""Providers: how each stands, who serves each role, and the switches and keys."""

import contextlib
import dataclasses
import itertools
from functools import partial
from typing import Annotated

from msgspec.structs import replace
from pydantic import AfterValidator, StrictBool

from gateway.accounts.vault import OPERATOR, check_own_key_fits
from gateway.api.calls import Call
from gateway.console.accounts import spread_credentials
from gateway.console.editor import EDITOR, apply
from gateway.console.routes import Form, Reply, body_of, record
from gateway.exa.errors import ApiError
from gateway.search.catalog import STORED, choices_for, order_in
from gateway.search.errors import FeatureDisabled
from gateway.search.inquiry import Inquiry
from gateway.search.routing import in_turn, seats_of
from gateway.search.status import Standing, standings
from gateway.settings import Settings
from gateway.settings.edit import Value
from gateway.settings.services import MODEL_KINDS, ROLES, Role
from gateway.settings.values import Name, check_key


class Switch(Form):
    enabled: StrictBool


class Order(Form):
    order: list[Name]
    version: str | None = None


class NewKey(Form):
    key: Annotated[str, AfterValidator(lambda key: check_key(key.strip()))]
    org: Name | None = None


async def show(call: Call) -> Reply:
    desk = call.core.desk
    found = {each.name: each for each in await standings(desk)}
    # Of no name or organisation, so that it is given the general lists and the operator's keys.
    anyone = dataclasses.replace(call.caller.identity, name="", org=OPERATOR)
    inquiry = Inquiry(desk, replace(call.caller, identity=anyone))
    return {
        "file": await call.request.app[EDITOR].describe(desk.settings),
        "enabled": desk.settings.search.enabled,
        "providers": [_provider(call, each) for each in found.values()],
        "roles": [_role(inquiry, role, found) for role in ROLES],
    }


async def switch_all(call: Call) -> Reply:
    return await apply(call, {("search", "enabled"): (await body_of(call, Switch)).enabled})


async def switch(call: Call) -> Reply:
    enabled = (await body_of(call, Switch)).enabled
    return await apply(call, {("providers", _profile_name(call), "enabled"): enabled})


async def set_order(call: Call) -> Reply:
    form, role = await body_of(call, Order), call.request.match_info["role"]
    return await apply(call, {("roles", role): list(dict.fromkeys(form.order))}, form.version)


async def set_key(call: Call) -> Reply:
    name, form = _profile_name(call), await body_of(call, NewKey)
    settings, editor = call.core.settings, call.request.app[EDITOR]
    profile = settings.providers[name]
    if form.org:
        try:
            check_own_key_fits(settings, name)
        except ValueError as error:
            raise ApiError(400, "INVALID_REQUEST", f"org: {error}") from None
        return await _store(call, form.org, name, form.key)
    if profile.key and profile.key.source == "secret":
        return await _store(call, OPERATOR, profile.key.place, form.key)
    secret = _secret_name(settings, name)
    edits: dict[tuple[str, ...], Value] = {("providers", name, "key"): f"secret:{secret}"}
    if profile.keyless:
        edits["providers", name, "keyless"] = False
    draft = await editor.draft(edits, new_secrets={(OPERATOR, secret): form.key})
    store = partial(_store, call, OPERATOR, secret, form.key)
    outcome = await editor.save(call, draft, first=store)
    if not outcome["saved"]:  # the operator is shown an edit that refers to it
        await store()
    return {"stored": secret} | outcome


def _secret_name(settings: Settings, provider: str) -> str:
    """One that holds no other's key, or this key would be sent where that one goes."""
    keys = [each.key for each in settings.providers.values()]
    keys += [each.key for each in settings.clients.values()]
    taken = {key.place for key in keys if key and key.source == "secret"}
    numbered = (f"provider.{provider[:48]}.{n}" for n in itertools.count(2))
    names = itertools.chain([f"provider.{provider}"[:64]], numbered)
    return next(name for name in names if name not in taken)


async def _store(call: Call, owner: str, name: str, key: str) -> Reply:
    await call.core.vault.put(owner, name, key)
    record(call, "secret_set", name=name, org=owner or None)
    await spread_credentials(call.core)
    return {"stored": name}


def _profile_name(call: Call) -> str:
    if (name := call.request.match_info["name"]) not in call.core.settings.providers:
        raise ApiError(404, "NOT_FOUND", "There is no such provider in the settings.")
    return name


def _provider(call: Call, standing: Standing) -> Reply:
    if not (profile := call.core.settings.providers.get(standing.name)):
        return standing._asdict()
    secrets = call.core.admissions.secrets
    return standing._asdict() | {
        "enabled": profile.enabled,
        "endpoint": profile.endpoint,
        "key": ":".join(profile.key) if profile.key else None,
        "takes_own_keys": profile.kind not in MODEL_KINDS,
        "own_keys": sorted(org for org, name in secrets if org and name == standing.name),
    }


def _role(inquiry: Inquiry, role: Role, found: dict[str, Standing]) -> Reply:
    settings, seats = inquiry.settings, seats_of(inquiry, role)
    idle = {STORED: found[STORED].detail} | {s.name: s.unusable for s in seats if s.unusable}
    serving = None
    with contextlib.suppress(FeatureDisabled):
        serving = next((s.name for s, _ in in_turn(inquiry, role) if not idle.get(s.name)), None)
    layers = {"organisation": settings.roles.orgs, "client": settings.roles.clients}
    return {
        "role": role,
        "order": [
            {
                "name": seat.name,
                "idle": idle.get(seat.name) or inquiry.skipped_in(role).get(seat.name),
            }
            for seat in seats
        ],
        "serving": serving,
        "choices": choices_for(settings, role),
        "inherited": getattr(settings.roles, role) is None,
        "exceptions": [
            {"kind": kind, "name": name, "order": order}
            for kind, named in layers.items()
            for name, layer in named.items()
            if (order := order_in(layer, role)) is not None
        ],
    }
