"""Plain conversion: the whole body of a page as Markdown, and text as it is."""

import re

from html_to_markdown import ConversionOptions, convert
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from gateway.extract.document import Document, Source, Unreadable

_STARTS_AS_HTML = re.compile(r"\s*<(?:!doctype html|html|head|body|!--)", re.IGNORECASE)
_BINARY = re.compile(r"\A%PDF-|[\x00-\x08]")
_NOT_CONTENT = ["script", "style", "template", "noscript", "svg", "iframe"]


def to_document(source: Source) -> Document:
    _, text = html_to_unicode(source.content_type, source.body)
    if _BINARY.search(text[:1024]):
        raise Unreadable("it is neither a web page nor text")
    if "html" not in source.content_type.lower() and not _STARTS_AS_HTML.match(text):
        return Document("", text.strip())
    tree = LexborHTMLParser(text)
    tree.strip_tags(_NOT_CONTENT)
    title = tree.css_first("title")
    options = ConversionOptions(
        base_url=source.url,
        extract_metadata=False,
        inline_data_media="alt_text_only",
        sub_symbol="~",
        sup_symbol="^",
    )
    markdown = convert((tree.body and tree.body.html) or "", options).content or ""
    return Document(" ".join(title.text().split()) if title else "", markdown.strip())
