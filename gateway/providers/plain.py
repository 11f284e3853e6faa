"""One line of plain text from a title or snippet, which may be HTML, text, or some of each.

An HTML parser would eat `List<String>` and `a<b and c>d`, so each tag is judged by itself.
"""

import html
import re
from html.entities import html5

from gateway.extract.invisible import without_invisibles

_ENTITY = re.compile(r"&(?:#\d{1,8}|#[xX][\da-fA-F]{1,8}|(?P<name>[a-zA-Z]\w{1,31}));")
_DECLARATION = re.compile(r"<[!?][^<>]*+>")
_TAG = re.compile(
    r"<(?P<closing>/)?(?P<name>[a-zA-Z][a-zA-Z\d-]*+)(?P<rest>[\s/][^<>]*+)?(?P<end>>)?"
)
_ATTRIBUTE = re.compile(r"\w\s?=\s?[^\s=]")

_INLINE = {
    "a", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "sub", "sup", "u",
    "wbr",
}  # fmt: skip
_BREAKS = {"br", "hr", "li", "p", "td", "th", "tr"}
_ELEMENTS = _INLINE | _BREAKS | {
    "article", "audio", "base", "blockquote", "body", "button", "details", "dialog", "div", "embed",
    "footer", "form", "frame", "h1", "h2", "h3", "h4", "h5", "h6", "head", "header", "html",
    "iframe", "img", "input", "link", "math", "meta", "nav", "object", "ol", "plaintext", "pre",
    "script", "section", "select", "source", "style", "svg", "table", "template", "textarea",
    "title", "ul", "video",
}  # fmt: skip

_MAX_ROUNDS = 4
_MARKUP_PER_CHARACTER = 4


def plain_text(value: object, max_characters: int) -> str:
    if not isinstance(value, str):
        return ""
    text = value[: max_characters * _MARKUP_PER_CHARACTER]
    # Taking one layer off can uncover another, as in `&amp;lt;` and `<<b>script>`.
    for _ in range(_MAX_ROUNDS):
        text, before = _peeled(text), text
        if text == before:
            break
    else:
        text = without_invisibles(text.replace("<", " ").replace("&", " "))
    return " ".join(text.split())[:max_characters].rstrip()


def _peeled(text: str) -> str:
    text = without_invisibles(_ENTITY.sub(_character, text))
    if "<" not in text:
        return text
    closed = {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closing"]}
    return _TAG.sub(lambda tag: _in_place_of(tag, closed), _DECLARATION.sub(" ", text))


def _character(entity: re.Match[str]) -> str:
    if entity["name"]:
        return html5.get(f"{entity['name']};", entity[0])
    return html.unescape(entity[0])


def _in_place_of(tag: re.Match[str], closed: set[str]) -> str:
    name, rest = tag["name"].lower(), tag["rest"] or ""
    gap = "" if name in _INLINE else " "
    has_attributes = name in _ELEMENTS and _ATTRIBUTE.search(rest)
    if has_attributes or (tag["end"] and name in closed):
        return gap
    if not tag["end"] or name not in _ELEMENTS or rest.strip(" /") or _is_type_argument(tag):
        return tag[0]
    # An element that stands alone is being spoken of: "<div>: the division element".
    return gap if name in _INLINE or name in _BREAKS else name


def _is_type_argument(tag: re.Match[str]) -> bool:
    """As in `List<Object>` and `Vec<U>`."""
    return tag["name"].istitle() and tag.string[tag.start() - 1 : tag.start()].isalnum()
