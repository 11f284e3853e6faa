"""The options, output and event loop that commands share."""

import json
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from gateway.errors import SettingsError

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The settings file.", show_default=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Client = Annotated[
    str | None, typer.Option("--client", metavar="NAME", help="Act as this client, not as `local`.")
]

# Control codes, and the marks that reorder text.
_TERMINAL_CODES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def run[T](job: Coroutine[object, object, T]) -> T:
    import logging

    import uvloop

    from gateway.logs import configure_logs

    configure_logs(logging.ERROR)
    return uvloop.run(job)


def lines_of_stdin() -> Iterator[str]:
    """Those that are not blank."""
    try:
        with open(0, encoding="utf-8-sig", closefd=False) as lines:
            yield from (line.rstrip("\n") for line in lines if line.strip())
    except UnicodeDecodeError:
        raise SettingsError("stdin is not UTF-8; save it as UTF-8") from None


def as_text(text: str) -> str:
    """Outside text must not drive the terminal."""
    return _TERMINAL_CODES.sub(lambda code: ascii(code[0])[1:-1], text)


def wants_json(as_json: bool) -> bool:
    return as_json or not sys.stdout.isatty()


def say(text: str) -> None:
    sys.stdout.write(f"{as_text(text)}\n")


def say_json(value: object) -> None:
    sys.stdout.write(f"{json.dumps(value)}\n")


def warn(text: str) -> None:
    sys.stderr.write(f"egressgate: {as_text(text)}\n")


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped or cut, so that grep and copying work."""
    cells = [
        ["-" if cell is None else " ".join(str(cell).split()) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def parsed[T](option: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise SettingsError(f"{option}: {error}") from None
