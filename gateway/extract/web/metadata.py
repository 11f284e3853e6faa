"""Title, author, date, language and pictures: from what a page declares, or else shows."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

from gateway.extract.document import Document
from gateway.extract.facts import language_from
from gateway.extract.web.dates import read_date
from gateway.extract.web.head import Head
from gateway.extract.web.linked_data import Thing, as_list, types_of
from gateway.extract.web.outline import Block, Outline
from gateway.extract.web.urls import absolute

_MAX_TITLE_CHARACTERS = 300
_MAX_AUTHOR_CHARACTERS = 300
_NEAR_THE_TOP = 12
_NOT_THE_PAGE = frozenset(
    {"Organization", "WebSite", "Person", "BreadcrumbList", "ImageObject", "Review"}
)
_DATE_TAGS = (
    *("article:published_time", "datepublished", "og:published_time", "citation_publication_date"),
    *(
        "parsely-pub-date",
        "pubdate",
        "publishdate",
        "publish_date",
        "date",
        "dc.date",
        "dc.date.issued",
    ),
    "dcterms.created",
)
_AUTHOR_TAGS = ("author", "article:author", "citation_author", "dc.creator", "parsely-author")
_BYLINES = (
    '[itemprop="author"] [itemprop="name"],a[rel~="author"],[itemprop="author"],'
    ".author-name,.byline,.author"
)
_BY = re.compile(r"(?:(?:written|posted|words) )?by:? +", re.IGNORECASE)
_AFTER_THE_NAME = re.compile(
    r" *(?:[|•·—]| on | - |,? (?:updated|published|posted)\b|\d).*", re.IGNORECASE
)
_DATELINE = re.compile(
    r"\W*(?:[a-z]+day\W+)?(?:[a-z]+\W+)?\d|.*(?:\bby\b|publi|post|written|[|•·])", re.IGNORECASE
)
_TITLE_PARTS = re.compile(r" +[|\u2013—·•»:-]{1,2} +")


def describe(tree: LexborHTMLParser, head: Head, outline: Outline, start: int) -> Document:
    """All but the text. `start` is the first block of the main content."""
    things = [thing for thing in head.things if _NOT_THE_PAGE.isdisjoint(types_of(thing))]
    headings = [each.text for each in outline.blocks if outline.boxes[each.box].tag == "h1"]
    near = outline.blocks[max(start - _NEAR_THE_TOP, 0) : start + _NEAR_THE_TOP // 2]
    icon = tree.css_first('link[rel~="icon" i][href]')
    return Document(
        title=_title(head, things, headings)[:_MAX_TITLE_CHARACTERS],
        text="",
        author=next(filter(None, map(_as_name, _authors(tree, head, things, near))), None),
        published=next(filter(None, map(read_date, _dates(tree, head, things, near))), None),
        language=_language(tree, head),
        image=_web_url(head, head.first("og:image", "twitter:image") or _image(things)),
        favicon=_web_url(head, icon.attrs["href"] if icon else None),
        noindex=head.noindex,
    )


def _stated(things: Iterable[Thing], key: str) -> Iterator[str]:
    values = (value for thing in things for value in as_list(thing.get(key)))
    return (html.unescape(value) for value in values if isinstance(value, str))


def _title(head: Head, things: Sequence[Thing], headings: Sequence[str]) -> str:
    stated = [head.first("og:title"), *_stated(things, "headline"), head.title]
    stated = [" ".join(title.split()) for title in stated if title.strip()]
    site = _letters(head.first("og:site_name") + head.url.partition("://")[2].partition("/")[0])
    *first_parts, last_part = _TITLE_PARTS.split(head.title)
    for heading in headings[:5]:
        letters = _letters(heading)
        names_the_site = letters in site or (first_parts and letters == _letters(last_part))
        if not names_the_site and any(letters in _letters(title) for title in stated):
            return heading
    if not stated:
        return headings[0] if headings else ""
    title = stated[0]
    if cuts := list(_TITLE_PARTS.finditer(title)):
        if _letters(title[cuts[-1].end() :]) in site + "".join(map(_letters, headings[:1])):
            return title[: cuts[-1].start()]
        if _letters(title[: cuts[0].start()]) in site:
            return title[cuts[0].end() :]
    return title


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text[:1000].lower()))


def _authors(
    tree: LexborHTMLParser, head: Head, things: Sequence[Thing], near: Sequence[Block]
) -> Iterator[str]:
    names = {
        thing["@id"]: thing.get("name")
        for thing in head.things
        if isinstance(thing.get("@id"), str)
    }
    for thing in things:
        people = (
            each.get("name") or names.get(str(each.get("@id"))) if isinstance(each, dict) else each
            for each in as_list(thing.get("author"))
        )
        yield html.unescape(
            ", ".join(dict.fromkeys(name for name in people if isinstance(name, str)))
        )
    yield from (head.meta.get(name, "") for name in _AUTHOR_TAGS)
    yield from (
        _shown_name(block.text) for block in near if _BY.match(block.text) and len(block.text) < 80
    )
    # Further down, an "author" is as likely to have written a comment or a testimonial.
    for byline in tree.css(_BYLINES)[:3]:
        if _is_near(byline, near):
            yield _shown_name(byline.text(separator=" ")[:400])


def _is_near(node: LexborNode, near: Sequence[Block]) -> bool:
    keys = {key for block in near for key in block.keys}
    return any(each.mem_id in keys for each in node.traverse(include_text=True))


def _shown_name(text: str) -> str:
    name = _AFTER_THE_NAME.sub("", _BY.sub("", " ".join(text.split()), count=1))
    return name if name.count(" ") < 6 and not (" " in name and name[0].islower()) else ""


def _as_name(text: str) -> str | None:
    name = " ".join(text.split())
    name = name[by.end() :] if (by := _BY.match(name)) else name
    return name if 1 < len(name) <= _MAX_AUTHOR_CHARACTERS and "://" not in name else None


def _dates(
    tree: LexborHTMLParser, head: Head, things: Sequence[Thing], near: Sequence[Block]
) -> Iterator[str]:
    yield from _stated(things, "datePublished")
    yield from (head.meta[name] for name in _DATE_TAGS if name in head.meta)
    yield from _stated(things, "dateCreated")
    for node in tree.css('[itemprop="datePublished"],time[datetime]')[:5]:
        if node.attrs.get("itemprop") == "datePublished" or _is_near(node, near):
            yield node.attrs.get("datetime") or node.text()
    yield from (block.text for block in near if _is_dateline(block.text))
    yield head.url.partition("?")[0][-200:]


def _is_dateline(text: str) -> bool:
    """Any other date near the top is as likely to be that of a sale or an event."""
    return len(text) < 100 and "20" in text and bool(_DATELINE.match(text))


def _language(tree: LexborHTMLParser, head: Head) -> str | None:
    stated = (tree.root and tree.root.attrs.get("lang")) or head.first(
        "content-language", "og:locale"
    )
    return language_from(stated.partition(",")[0])


def _image(things: Sequence[Thing]) -> str | None:
    pictures = (each for thing in things for each in as_list(thing.get("image")))
    urls = (each.get("url") if isinstance(each, dict) else each for each in pictures)
    return next((url for url in urls if isinstance(url, str)), None)


def _web_url(head: Head, link: str | None) -> str | None:
    url = absolute(head.base, link)
    return url if url and url.startswith("http") else None
