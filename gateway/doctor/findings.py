"""The outcome of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "fail"]
    """A note is something that is off or missing, and that the gateway can do without."""
    detail: str
    fix: str | None = None
