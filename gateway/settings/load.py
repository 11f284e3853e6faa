"""Reads the settings file, lays the environment over it, and words what is wrong."""

import difflib
import os
import tomllib
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.errors import SettingsError
from gateway.settings.helix import helix_settings
from gateway.settings.model import Settings, user_settings_folder
from gateway.settings.values import read_text

_PREFIX = "EGRESSGATE_"
_MAX_PROBLEMS_SHOWN = 20

Table = dict[str, Any]


def usual_settings_file() -> Path:
    return user_settings_folder() / "egressgate.toml"


def find_settings_file(named: Path | None) -> Path | None:
    """The working directory is never searched: an agent may own it."""
    if chosen := named or os.environ.get("EGRESSGATE_CONFIG"):
        return Path(chosen).absolute()
    usual = usual_settings_file()
    return usual if os.path.lexists(usual) else None


class SettingsSource:
    """Loads the settings again and again, without ever falling back to the open defaults."""

    def __init__(self, named: Path | None) -> None:
        self._path, self._had_policies = named, False

    @property
    def path(self) -> Path:
        """The file, or where one would be found if it were made."""
        return find_settings_file(self._path) or usual_settings_file()

    def load(self) -> Settings:
        path = self._path = find_settings_file(self._path)
        table = _read_toml(path) if path else {}
        if self._had_policies and "policies" not in table:
            raise SettingsError(
                f"{path} no longer has any [policies]; to allow every public site, "
                'write [policies.default] with allow = ["*"]'
            )
        self._had_policies = "policies" in table
        return settings_of(table, path)


def load_settings(named: Path | None = None) -> Settings:
    return SettingsSource(named).load()


def load_proposal(path: Path, present: Settings) -> Settings:
    """Settings to try out. A file of policies alone replaces only those of the `present` ones."""
    path = path.absolute()
    proposed = settings_of(table := _read_toml(path), path)
    if table.keys() == {"policies"}:
        return present.model_copy(update={"policies": proposed.policies})
    return proposed


def with_built_in_policy(table: Table) -> Table:
    return {"policies": {"default": {"allow": ["*"]}}} | table


def variable_for(keys: Sequence[str]) -> str:
    return _PREFIX + "__".join(map(_as_variable, keys)).upper()


def overriding_variable(keys: Sequence[str]) -> str | None:
    """The one that gives this setting its value, whatever the file says."""
    wanted = [*map(_as_variable, keys)]
    found = [name for name, place, _ in _overrides(os.environ) if wanted[: len(place)] == place]
    return found[-1] if found else None


def settings_of(
    table: Table, path: Path | None, amend: Callable[[Table], Table] = dict
) -> Settings:
    """`amend` has the last word, after the environment."""
    table, variables = with_built_in_policy(table), {}
    for variable, keys, text in _overrides(os.environ):
        variables[_override(table, variable, keys, text)] = variable
    table = amend(table)
    try:
        return Settings.model_validate(table, context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        problems = [_describe(problem, variables) for problem in error.errors()]
        if more := problems[_MAX_PROBLEMS_SHOWN:]:
            problems[_MAX_PROBLEMS_SHOWN:] = [f"and {len(more)} more"]
        heading = f"bad settings in {path}:" if path else "bad settings:"
        raise SettingsError("\n  ".join([heading, *problems])) from None


def _read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path, "the settings file"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None


def _overrides(environment: Mapping[str, str]) -> Iterator[tuple[str, list[str], str]]:
    for variable, setting, text in helix_settings(environment):
        yield variable, setting.split("."), text
    for variable in sorted(environment):
        if variable.startswith(_PREFIX) and "__" in variable:
            yield (
                variable,
                variable.removeprefix(_PREFIX).lower().split("__"),
                environment[variable],
            )


def _override(table: Table, variable: str, keys: list[str], text: str) -> tuple[str, ...]:
    """Set one value, and return where it went."""
    place: list[str] = []
    for key in keys:
        if place:
            table = table.setdefault(place[-1], {})
            if not isinstance(table, dict):
                raise SettingsError(f"{variable}: {'.'.join(place)} is not a table")
        # A variable's name cannot hold a dash or keep its case, and a client's name can.
        place.append(next((name for name in table if _as_variable(name) == key), key))
    table[place[-1]] = _toml_or_text(text)
    return tuple(place)


def _as_variable(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _toml_or_text(text: str) -> object:
    if text.lstrip().startswith(("[", "{")):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            pass  # an IPv6 address, perhaps
    return text


def _describe(problem: ErrorDetails, variables: Mapping[tuple[str, ...], str]) -> str:
    """Never with the value itself, which may be a secret in the wrong place."""
    keys = tuple(key for key in problem["loc"] if isinstance(key, str) and key != "[key]")
    message = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "extra_forbidden":
            message = _unknown_key(keys)
        case "missing":
            message = "it is required"
        case "model_type" | "dict_type":
            message = f"it must be a table, written [{'.'.join(keys)}]"
        case "tuple_type":
            message = 'it must be a list, such as ["a", "b"]'
    setting = ".".join(key if key.isprintable() else ascii(key) for key in keys)
    for place, variable in variables.items():
        if place[: len(keys)] == keys and (place == keys or problem["type"] == "extra_forbidden"):
            setting += f" (from {variable})"
    return f"{setting}: {message}" if setting else message


def _unknown_key(keys: Sequence[str]) -> str:
    section: Any = Settings
    for key in keys[:-1]:
        named_tables = typing.get_origin(section) is dict
        section = typing.get_args(section)[1] if named_tables else _type_of(section, key)
    known = list(section.model_fields)
    if nearest := difflib.get_close_matches(keys[-1].lower(), known, n=1):
        return f"there is no such setting; did you mean {nearest[0]}?"
    return f"there is no such setting; the ones here are {', '.join(known)}"


def _type_of(section: type[BaseModel], key: str) -> object:
    return section.model_fields[key].annotation
