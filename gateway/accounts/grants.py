"""What an operator may ask for in a new key, from a shell or the console."""

from collections.abc import Iterable
from typing import get_args

from gateway.accounts.keys import StoredKey
from gateway.accounts.roster import LOCAL
from gateway.errors import SettingsError
from gateway.settings import Settings
from gateway.settings.values import Scope
from gateway.times import parse_moment, stamp


def check_unclaimed(settings: Settings, name: str) -> None:
    if name in settings.clients or name == LOCAL:
        raise SettingsError(f"the name {name} is taken by the settings or by local commands")


def parse_scopes(text: str) -> list[str]:
    scopes = sorted({*text.lower().replace(",", " ").split()})
    if not scopes or not {*scopes} <= {*get_args(Scope)}:
        raise ValueError(f"the scopes are {', '.join(get_args(Scope))}")
    return scopes


def parse_expiry(text: str) -> str:
    expiry = stamp(parse_moment(text, ahead=True))
    if expiry <= stamp():
        raise ValueError(f"{expiry} has passed")
    return expiry


def organisations(settings: Settings, keys: Iterable[StoredKey]) -> set[str]:
    """Those that some client belongs to."""
    configured = (client.org for client in settings.clients.values())
    return {"default", *configured, *(key.grant.org for key in keys)}
