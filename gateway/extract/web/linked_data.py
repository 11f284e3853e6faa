"""A page's JSON-LD."""

import json
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

Thing = dict[str, Any]


def things_in(tree: LexborHTMLParser) -> list[Thing]:
    """The things that the page describes, without those nested in them as properties."""
    things: list[Thing] = []
    for script in tree.css('script[type="application/ld+json" i]'):
        try:
            things += _top_level(json.loads(script.text(), strict=False))
        except ValueError, RecursionError:
            continue
    return things


def _top_level(value: object) -> Iterator[Thing]:
    for each in as_list(value):
        if isinstance(each, dict):
            yield each
            yield from _top_level(each.get("@graph"))
            yield from _top_level(each.get("mainEntity"))


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def types_of(thing: Thing) -> list[str]:
    return [
        name.rpartition("/")[2] for name in as_list(thing.get("@type")) if isinstance(name, str)
    ]
