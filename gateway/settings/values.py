"""The kinds of value that settings hold."""

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

from gateway.errors import SettingsError
from policy import Address, Destination, Rule, Url
from policy.destination import port_in
from policy.net.notation import parse_dns_server
from policy.surroundings import parse_nat64_prefix

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_PASSWORD = re.compile(r"^(?!postgres[\w+]*://[^:@]*@[^@]*$).*@|password=", re.DOTALL)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it must be text, in quotes")
    return value.strip()


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL")
    base: Path = (info.context or {}).get("folder", Path())
    return (base / os.path.expanduser(path)).absolute()  # noqa: PTH111 - it never raises


StoredSecrets = Mapping[tuple[str, str], str]
"""What the database holds, by organisation and name. The operator's have no organisation."""

_SOURCES = ("env", "file", "keyring", "secret")
_MAX_KEY_CHARACTERS = 8192


class Secret(NamedTuple):
    """Where a secret is kept. It is read only by a command that needs it."""

    source: str
    place: str

    def reveal(self, setting: str, stored: StoredSecrets | None = None) -> str:
        match self.source:
            case "env":
                value, holder = os.environ.get(self.place), f"the variable {self.place}"
            case "file":
                value, holder = read_text(Path(self.place), setting), self.place
            case "keyring":
                value, holder = _from_keyring(self.place, setting), f"{self.place} in the keyring"
            case _ if stored is None:
                raise SettingsError(f"{setting}: it cannot be kept in the database")
            case _:
                value, holder = stored.get(("", self.place)), f"the stored secret {self.place}"
        if not (value and value.strip()):
            raise SettingsError(f"{setting}: {holder} is empty or not set")
        return value.strip()

    def reveal_key(self, setting: str, stored: StoredSecrets) -> str:
        try:
            return check_key(self.reveal(setting, stored))
        except ValueError as error:
            raise SettingsError(f"{setting}: {error}") from None


def check_key(key: str) -> str:
    if not (key.isascii() and key.isprintable() and 0 < len(key) <= _MAX_KEY_CHARACTERS):
        raise ValueError(
            "a key is one line of printable ASCII (not UTF-16), "
            f"of 1 to {_MAX_KEY_CHARACTERS} characters"
        )
    return key


def _from_keyring(name: str, setting: str) -> str | None:
    import keyring.errors

    try:
        return keyring.get_password("egressgate", name)
    except keyring.errors.KeyringError as error:
        problem = f"the system's keyring cannot be read ({type(error).__name__})"
        raise SettingsError(f"{setting}: {problem}") from error


def read_text(path: Path, setting: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"{setting}: cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise SettingsError(f"{setting}: {path} is not UTF-8; save it as UTF-8") from None


def _secret(value: object, info: ValidationInfo) -> Secret:
    source, _, place = _text(value).partition(":")
    if source not in _SOURCES or not (place := place.strip()):
        raise ValueError(
            "a secret is never written in the settings; "
            'write "env:NAME", "file:PATH", "keyring:NAME" or "secret:NAME"'
        )
    return Secret(source, str(_beside_settings(Path(place), info)) if source == "file" else place)


def _url_or_secret(value: object, info: ValidationInfo) -> Secret | str:
    """A URL with a password is a secret."""
    text = _text(value)
    is_secret = _PASSWORD.search(text) or text.partition(":")[0] in _SOURCES
    return _secret(text, info) if is_secret else text


class Listen(NamedTuple):
    address: Address
    port: int
    """0 lets the system choose."""

    @property
    def endpoint(self) -> Destination:
        return Destination(self.address.text, self.port, self.address)


def _listen(value: object) -> Listen:
    host, _, digits = _text(value).rpartition(":")
    host = host or "0.0.0.0" * _text(value).startswith(":")  # noqa: S104 - as Go writes it
    if not host or (port := port_in(digits)) is None:
        raise ValueError('write it as ADDRESS:PORT, such as "127.0.0.1:8080" or "[::]:8080"')
    return Listen(Address.parse("127.0.0.1" if host == "localhost" else host.strip("[]")), port)


def _nat64_prefix(text: str) -> str:
    parse_nat64_prefix(text)
    return text


def control_endpoint(cdp_url: str) -> Destination:
    return Url.parse(re.sub("^ws", "http", cdp_url)).destination


def _cdp_url(text: str) -> str:
    control_endpoint(text)
    return text


def _plain_proxy_url(text: str) -> str:
    url = Url.parse(text)
    if url.scheme != "http" or url.userinfo or url.target != "/":
        raise ValueError("write it as http://HOST:PORT")
    return f"http://{url.destination}"


def _host_name(text: str) -> str:
    if ":" in text:
        raise ValueError("write a name alone, with no scheme or port")
    return Destination.parse(text.strip(), 80).host


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a name is 1 to 64 letters, digits, dots, dashes and underscores")
    return name


def _listed(value: Any) -> Any:
    """An environment variable gives a list with commas between its items."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _ports(value: object) -> tuple[int, ...] | Literal["any"]:
    items = [str(item) for item in listed] if isinstance(listed := _listed(value), list) else [""]
    if [item.lower() for item in items] == ["any"]:
        return "any"
    ports = tuple(port_in(item) or 0 for item in items)
    if not all(ports):
        raise ValueError('write a list of ports from 1 to 65535, or "any"')
    return ports


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Scope = Literal["proxy", "contents", "search", "answer", "metrics", "audit", "admin"]

type Items[T] = Annotated[tuple[T, ...], BeforeValidator(_listed)]
type Word[T] = Annotated[T, BeforeValidator(_lowered)]
Name = Annotated[str, AfterValidator(check_name)]
HostName = Annotated[str, AfterValidator(_host_name)]
FilePath = Annotated[Path, AfterValidator(_beside_settings)]
SecretReference = Annotated[Secret, PlainValidator(_secret)]
UrlOrSecret = Annotated[Secret | str, PlainValidator(_url_or_secret)]
ListenAddress = Annotated[Listen, PlainValidator(_listen)]
DnsServer = Annotated[str, PlainValidator(lambda value: parse_dns_server(_text(value)))]
Nat64Prefix = Annotated[str, AfterValidator(_nat64_prefix)]
CdpUrl = Annotated[str, AfterValidator(_cdp_url)]
PlainProxyUrl = Annotated[str, AfterValidator(_plain_proxy_url)]
RuleText = Annotated[Rule, PlainValidator(lambda value: Rule.parse(_text(value)))]
Ports = Annotated[tuple[int, ...] | Literal["any"], PlainValidator(_ports)]
HeaderText = Annotated[str, Field(pattern=r"^[ -~]+$")]
Dollars = Annotated[Decimal, Field(ge=0, le=1000, decimal_places=9)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
Count = Annotated[int, Field(gt=0, le=2**62)]
