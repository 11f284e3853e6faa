"""What the gateway must keep from a command: its secrets, its settings, its data and its code."""

import os
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import platformdirs
from pydantic import BaseModel

import gateway
import policy
from gateway.models.cohere import Cohere
from gateway.models.openai import OpenAi
from gateway.providers.services import SERVICES
from gateway.sandbox.mounts import Cover, Place
from gateway.settings import Settings
from gateway.settings.database import postgres_url
from gateway.settings.helix import EXA_KEY_VARIABLE
from gateway.settings.model import user_settings_folder
from gateway.settings.values import Secret

# Root owns these, and needs no capability to change a library, the hosts file or a kernel setting.
_SYSTEM = (
    *("/etc", "/sys", "/boot", "/bin", "/sbin", "/lib", "/lib64"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64"),
)
_KEYRING_STORES = ("keyrings", "kwalletd", "python_keyring")
_POSTGRES_FILE_VARIABLES = ("PGPASSFILE", "PGSERVICEFILE", "PGSSLKEY")


def secret_variables(settings: Settings) -> set[str]:
    usual = [service.key_variable for service in SERVICES.values()]
    usual += [OpenAi.key_variable, Cohere.key_variable, EXA_KEY_VARIABLE]
    prefixes = ("EGRESSGATE_", "PG") if settings.server.database_url else ("EGRESSGATE_",)
    return {
        *(secret.place for secret in _secrets_in(settings) if secret.source == "env"),
        *filter(None, usual),
        *(name for name in os.environ if name.startswith(prefixes)),
    }


def places_held(settings: Settings, settings_file: Path | None) -> Iterator[Place]:
    for folder in (user_settings_folder(), settings.server.data_dir):
        yield Place(folder, Cover.HIDDEN, "folder")
        # The journal may be a link to a larger disk.
        yield from (Place(each, Cover.HIDDEN) for each in folder.glob("*") if each.is_symlink())
    for file in (settings_file, *_private_files(settings)):
        if file:
            yield Place(file, Cover.HIDDEN, "file")
    for path in _other_stores(settings):
        yield Place(path, Cover.HIDDEN)
    for folder in _import_folders():
        yield Place(folder, Cover.READ_ONLY, "folder")
    for name in (*_SYSTEM, *_programs(settings), *_certificates(settings)):
        if name:
            yield Place(Path(name), Cover.READ_ONLY)


def _secrets_in(value: object) -> Iterator[Secret]:
    """Found by type, so that a new setting cannot be forgotten here."""
    match value:
        case Secret():
            yield value
        case BaseModel():
            yield from _secrets_in(dict(value))
        case dict():
            for each in value.values():
                yield from _secrets_in(each)


def _private_files(settings: Settings) -> Iterator[Path | None]:
    yield from (Path(each.place) for each in _secrets_in(settings) if each.source == "file")
    yield settings.server.tls_key or settings.server.tls_cert  # one file may hold both
    for written in settings.policies.values():
        yield from (*written.allow_files, *written.deny_files, *written.allow_private_files)


def _other_stores(settings: Settings) -> Iterator[Path]:
    yield platformdirs.user_data_path("egressgate")  # a gateway with other settings may use it
    yield platformdirs.user_config_path("python_keyring")
    yield from map(platformdirs.user_data_path, _KEYRING_STORES)
    if url := postgres_url(settings.server):
        yield from (Path.home() / name for name in (".pgpass", ".pg_service.conf", ".postgresql"))
        options = dict(parse_qsl(urlsplit(url).query))
        named = (
            *map(options.get, ("passfile", "sslkey")),
            *map(os.getenv, _POSTGRES_FILE_VARIABLES),
        )
        yield from (Path(name) for name in named if name)


def _import_folders() -> Iterator[Path]:
    """A new file in any of them, such as `sitecustomize.py`, would run at the next start."""
    yield from (Path(entry) for entry in sys.path if not entry.endswith(".zip"))
    yield from (Path(package.__path__[0]) for package in (gateway, policy))
    if site.ENABLE_USER_SITE:
        yield Path(site.getusersitepackages())


def _programs(settings: Settings) -> Iterator[str | Path | None]:
    yield from (sys.argv[0], sys.executable, Path(sys.base_prefix, sys.platlibdir))
    yield from (*sys.path, sys.pycache_prefix, settings.browser.executable)
    if sys.prefix != sys.base_prefix:
        yield sys.prefix


def _certificates(settings: Settings) -> Iterator[str | Path | None]:
    yield from (settings.network.ca_file, settings.server.tls_cert)
    yield from map(os.getenv, ("SSL_CERT_FILE", "SSL_CERT_DIR"))
