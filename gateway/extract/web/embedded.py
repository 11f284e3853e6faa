"""The text that a page carries as data, for its scripts to show."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from html import escape

from selectolax.lexbor import LexborHTMLParser

from gateway.extract.web.linked_data import Thing

_DATA_SCRIPTS = 'script[type="application/json" i]'
_DATA_ATTRIBUTES = ("data-preloaded", "data-page", "data-props")
_STATE = re.compile(r"window\.__\w+\s*=\s*(?=\{)")
_TEXT_KEYS = re.compile(
    r"(?:article|review)?_?(?:body|content|text|cooked|html|rendered)(?:_?html)?", re.IGNORECASE
)
_NOT_CONTENT_KEYS = re.compile(
    r"i18n|locale|translation|messages|consent|cookie|footer|settings", re.IGNORECASE
)
_TAG = re.compile(r"<(?:p|div|br|h\d|ul|ol)[ >/]")
_MIN_PROSE_WORDS = 12


def embedded_html(things: Sequence[Thing], html: str) -> str:
    """From JSON-LD if that has any, or else from the data that was preloaded in the HTML."""
    pieces = dict.fromkeys(_texts_in(things, "")) or dict.fromkeys(
        _texts_in([*_preloaded(html)], "")
    )
    return "".join(f"<div>{_as_html(piece)}</div>" for piece in pieces)


def _preloaded(html: str) -> Iterator[object]:
    tree, decoder = LexborHTMLParser(html), json.JSONDecoder(strict=False)
    texts = [script.text() for script in tree.css(_DATA_SCRIPTS)]
    for name in _DATA_ATTRIBUTES:
        texts += [node.attrs.get(name) or "" for node in tree.css(f"[{name}]")]
    for script in tree.css("script:not([src])"):
        if state := _STATE.search(source := script.text()):
            texts.append(source[state.end() :])
    for text in texts:
        with contextlib.suppress(ValueError):
            yield decoder.raw_decode(text.lstrip())[0]


def _texts_in(value: object, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if not _NOT_CONTENT_KEYS.search(name):
                yield from _texts_in(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts_in(inner, key)
    elif not isinstance(value, str):
        return
    elif value.startswith('{"'):  # data is often packed twice
        with contextlib.suppress(ValueError):
            yield from _texts_in(json.loads(value), key)
    elif _TEXT_KEYS.fullmatch(key) and (_TAG.search(value) or _is_prose(value)):
        yield value


def _is_prose(text: str) -> bool:
    return text.count(" ") >= _MIN_PROSE_WORDS or (len(text) > 40 and not text.isascii())


def _as_html(text: str) -> str:
    return (
        text
        if _TAG.search(text)
        else "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
    )
