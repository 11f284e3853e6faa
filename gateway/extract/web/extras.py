"""A page's visible links, images and code blocks, those of the main content first."""

from collections.abc import Iterable
from itertools import islice

from selectolax.lexbor import LexborNode

from gateway.extract.document import Document
from gateway.extract.web.code import code_in, language_of
from gateway.extract.web.light import Choice
from gateway.extract.web.urls import absolute, image_source

MAX_EACH = 1000
_MAX_LABEL_CHARACTERS = 200


def with_extras(document: Document, body: LexborNode, base: str, main: Choice) -> Document:
    def in_main(node: LexborNode) -> bool:
        inside = node.traverse(include_text=True)
        return any(each.mem_id in main.texts or each.mem_id in main.images for each in inside)

    def ordered(selector: str) -> list[LexborNode]:
        return sorted(body.css(selector), key=in_main, reverse=True)

    links = ((_elsewhere(base, node.attrs["href"]), node.text()) for node in ordered("a[href]"))
    images = ((image_source(base, node), node.attrs.get("alt") or "") for node in ordered("img"))
    blocks = (
        (code_in(node).strip("\n"), language_of(node)) for node in ordered("pre:not(pre pre)")
    )
    return document._replace(
        links=_distinct(links), images=_distinct(images), code_blocks=_distinct(blocks)
    )


def _elsewhere(base: str, href: str | None) -> str | None:
    url = None if (href or "#").startswith("#") else absolute(base, href)
    return url if url and not url.startswith(("mailto:", "tel:")) else None


def _distinct(pairs: Iterable[tuple[str | None, str]]) -> list[tuple[str, str]]:
    labels: dict[str, str] = {}
    for key, label in pairs:
        if key and not labels.get(key):
            labels[key] = " ".join(label.split())[:_MAX_LABEL_CHARACTERS]
    return list(islice(labels.items(), MAX_EACH))
