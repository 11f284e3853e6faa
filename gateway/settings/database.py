"""What `server.database_url` says."""

import os
import re
from urllib.parse import parse_qs, unquote, urlsplit

from gateway.errors import SettingsError
from gateway.settings.model import ServerSettings
from gateway.settings.values import Secret
from policy import Destination

_SETTING = "server.database_url"
NOT_VALID = f"{_SETTING}: a part is not valid; percent-encode any / ? # or @ in the password"
_SCHEME = re.compile(r"postgres(?:ql)?(?:\+asyncpg)?://", re.IGNORECASE)


def postgres_url(server: ServerSettings) -> str | None:
    if (value := server.database_url) is None:
        return None
    url = value.reveal(_SETTING) if isinstance(value, Secret) else value
    if not (scheme := _SCHEME.match(url)):
        raise SettingsError(
            f"{_SETTING}: it must start with postgresql://; leave it out for SQLite"
        )
    return f"postgresql://{url[scheme.end() :]}"


def database_endpoints(server: ServerSettings) -> list[Destination]:
    """Wherever the database may be listening. One on a Unix socket usually has a port too."""
    if not (url := postgres_url(server)):
        return []
    try:
        parts = urlsplit(url)
        query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        hosts = unquote(parts.netloc.rpartition("@")[2]) or query.get("host") or _usual("PGHOST")
        ports = (query.get("port") or _usual("PGPORT") or "5432").split(",")
        return [each for host in hosts.split(",") for port in ports for each in _places(host, port)]
    except ValueError:
        raise SettingsError(NOT_VALID) from None


def _usual(variable: str) -> str:
    return os.environ.get(variable, "")


def _places(host: str, port: str) -> list[Destination]:
    if host.count(":") > 1 and "[" not in host:
        host = f"[{host}]"
    elif host[:1] in "/:":
        host, port = "localhost", host.partition(":")[2] or port
    place = Destination.parse(host, int(port))
    loopback = ("127.0.0.1", "[::1]") if place.host == "localhost" else ()
    return [place, *(Destination.parse(address, place.port) for address in loopback)]
