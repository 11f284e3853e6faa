"""RSS and Atom feeds, as a list of their entries."""

import re
from html import escape, unescape
from html.entities import name2codepoint
from xml.etree.ElementTree import Element, ParseError, XMLParser, fromstring, tostring

from gateway.extract.document import Document, Options
from gateway.extract.web.dates import read_date
from gateway.extract.web.writing import write_fragment

_HTML_ENTITY = re.compile(r"&(?!amp|lt|gt|quot)(\w{2,8});")
_MEDIA = "{http://search.yahoo.com/mrss/}"


def read_feed(xml: str, url: str, options: Options) -> Document | None:
    """None if it is not a well-formed feed."""
    encoded = _HTML_ENTITY.sub(_as_number, xml.lstrip()).encode()
    try:
        # Expat loads nothing from outside, and bounds the expansion of entities.
        root = fromstring(encoded, XMLParser(encoding="utf-8"))  # noqa: S314
    except ParseError:
        return None
    if _name(root) not in ("rss", "feed", "RDF"):
        return None
    channel = _child(root, "channel")
    title = " ".join(_text(root if channel is None else channel, "title").split())
    entries = [_entry(each) for each in root.iter() if _name(each) in ("item", "entry")]
    if not entries and channel is None and _name(root) == "RDF":
        return None
    # One at a time, so that an entry's unclosed tag cannot swallow the next.
    written = [
        write_fragment(html, url, html_tags=options.html_tags)
        for html in (f"<h1>{escape(title)}</h1>", *entries)
    ]
    text = "\n\n".join(text for text, _ in written if text)
    return Document(title, text, hidden_characters=sum(hidden for _, hidden in written))


def _as_number(entity: re.Match[str]) -> str:
    """Feeds often use HTML's entities, which XML does not know."""
    return f"&#{name2codepoint[entity[1]]};" if entity[1] in name2codepoint else entity[0]


def _entry(entry: Element) -> str:
    links = [
        each
        for each in entry
        if _name(each) == "link" and each.get("rel", "alternate") == "alternate"
    ]
    link = (links[0].get("href") or links[0].text or "").strip() if links else ""
    heading = f'<h2><a href="{escape(link)}">{escape(_text(entry, "title") or link)}</a></h2>'
    date = read_date(_text(entry, "published", "pubDate", "date", "updated")) or ""
    return f"{heading}<p>{date[:10]}</p><div>{_content(entry)}</div>"


def _content(entry: Element) -> str:
    content = _child(entry, "encoded", "content", "description", "summary")
    if content is None:
        return escape(entry.findtext(f".//{_MEDIA}description", ""))
    if len(content):  # XHTML, or HTML that its author forgot to escape
        for each in content.iter():
            each.tag = _name(each)
        return tostring(content, encoding="unicode", method="html")
    is_plain = _name(entry) == "entry" and content.get("type", "text") == "text"
    return escape(content.text or "") if is_plain else content.text or ""


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _child(element: Element, *names: str) -> Element | None:
    filled = (each for name in names for each in element if _name(each) == name)
    filled = (each for each in filled if not each.tag.startswith(_MEDIA))
    return next((each for each in filled if len(each) or (each.text or "").strip()), None)


def _text(element: Element, *names: str) -> str:
    child = _child(element, *names)
    text = "" if child is None else "".join(child.itertext()).strip()
    return unescape(text) if child is not None and child.get("type") == "html" else text
