"""Changes values in the text of a settings file, and keeps its comments and layout."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable

from gateway.errors import Failure
from gateway.settings.load import Table, variable_for, with_built_in_policy

Value = bool | str | list[str]
Edits = Mapping[tuple[str, ...], Value]
"""New values, by the keys that lead to each."""

_LINE_CHARACTERS = 80
_END = "the end of the file"
_LINES = re.compile(r".*\n|.+")
_ITEM_LINE = re.compile(r"""(?P<item>\s*["'](?P<text>[^"']*)["']),?(?P<comment>\s*(?:#.*)?)""")


class Uneditable(Failure):
    """The change is sound, but the operator must make it."""


def made_whole(table: Table, edits: Edits) -> Edits:
    """Writing any policy ends the built-in one, so the first edit of it must write it out."""
    if "policies" in table or not any(keys[0] == "policies" for keys in edits):
        return edits
    built_in = {
        ("policies", name, key): value
        for name, policy in with_built_in_policy({})["policies"].items()
        for key, value in policy.items()
    }
    return built_in | dict(edits)


def edited_table(table: Table, edits: Edits) -> Table:
    for keys, value in edits.items():
        table = _with_value(table, keys, value)
    return table


def edited_text(text: str, edits: Edits) -> str:
    """Raises `Uneditable` unless the result reads back as just this change."""
    all_crlf = 0 < text.count("\r\n") == text.count("\n")
    bare, preambles = _without_preambles(text.replace("\r\n", "\n") if all_crlf else text)
    try:
        document = tomlkit.parse(bare)
        for keys, value in edits.items():
            _put(document, keys, value)
        result = _with_preambles(document.as_string(), preambles)
        if tomllib.loads(result) == edited_table(tomllib.loads(text), edits):
            return result.replace("\n", "\r\n") if all_crlf else result
    except TOMLKitError, ValueError:
        pass
    raise Uneditable("The settings file is laid out in a way that cannot be edited safely.")


def as_toml(edits: Edits) -> str:
    return edited_text("", edits)


def as_variables(edits: Edits) -> str:
    return "".join(
        f"{variable_for(keys)}={shlex.quote(_as_text(value))}\n" for keys, value in edits.items()
    )


def _as_text(value: Value) -> str:
    return value if isinstance(value, str) else tomlkit.item(value).as_string()


def _with_value(table: Table, keys: tuple[str, ...], value: Value) -> Table:
    first, rest = keys[0], keys[1:]
    return table | {first: _with_value(table.get(first, {}), rest, value) if rest else value}


def _put(table: Any, keys: tuple[str, ...], value: Value) -> None:
    first, rest = keys[0], keys[1:]
    if first not in table:
        table[first] = _new_item(rest, value, inline=isinstance(table, InlineTable))
    elif rest:
        _put(table[first], rest, value)
    elif isinstance(value, list) and _spans_lines(table[first]):
        table[first] = _revised(table[first], value)
    else:
        table[first] = _new_item((), value, inline=isinstance(table, InlineTable))


def _without_preambles(text: str) -> tuple[str, dict[str, str]]:
    """Takes out the comments that lead up to each heading, and those that end the file.

    To tomlkit they belong to the table above, and it would put what is new after them.
    """
    kept: list[str] = []
    notes: list[str] = []
    preambles = {}

    def lift(heading: str, unless_spaced: int) -> None:
        # What comes before a blank line is still about the table above.
        start = next((n for n, note in enumerate(notes) if note.isspace()), unless_spaced)
        preambles[heading], notes[start:] = "".join(notes[start:]), []

    for line in _LINES.findall(text):
        if line.isspace() or line.lstrip().startswith("#"):
            notes.append(line)
            continue
        if line.lstrip().startswith("["):
            lift(line.strip(), 0)
        kept += [*notes, line]
        notes.clear()
    lift(_END, len(notes))
    return "".join(kept + notes), preambles


def _with_preambles(text: str, preambles: Mapping[str, str]) -> str:
    restored = ""
    for line in _LINES.findall(text):
        preamble = preambles.get(line.strip(), "")
        is_spaced = restored.endswith("\n\n")  # by tomlkit
        restored += (preamble.removeprefix("\n") if is_spaced else preamble) + line
    return restored + preambles[_END]


def _new_item(keys: tuple[str, ...], value: Value, *, inline: bool) -> object:
    if keys:
        table = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=len(keys) > 1)
        table[keys[0]] = _new_item(keys[1:], value, inline=inline)
        return table
    item = tomlkit.item(value)
    if isinstance(item, Array) and not inline and len(item.as_string()) > _LINE_CHARACTERS:
        item.multiline(True)
    return item


def _spans_lines(item: object) -> bool:
    return isinstance(item, Array) and "\n" in item.as_string()


def _in_order(array: Array, wanted: list[str]) -> Array:
    """Moves whole lines, so that a comment stays beside its item."""
    lines, ranks = array.as_string().split("\n"), {text: n for n, text in enumerate(wanted)}
    staying = {
        place: parts
        for place, line in enumerate(lines)
        if (parts := _ITEM_LINE.fullmatch(line)) and parts["text"] in ranks
    }
    ordered = sorted(staying.values(), key=lambda parts: ranks[parts["text"]])
    for place, parts in zip(staying, ordered, strict=True):
        if parts is not staying[place]:
            lines[place] = f"{parts['item']},{parts['comment']}"
    return tomlkit.array("\n".join(lines))


def _revised(array: Array, wanted: list[str]) -> Array:
    """Item by item, so that those which stay keep their comments."""
    array = _in_order(array, wanted)
    for place in reversed(range(len(array))):
        if array[place] not in wanted:
            del array[place]
    for place, item in enumerate(wanted):
        if place < len(array) and array[place] == item:
            continue
        if item in (later := list(array)[place:]):
            del array[place + later.index(item)]
        array.insert(place, item)
    while len(array) > len(wanted):
        del array[-1]
    return array
