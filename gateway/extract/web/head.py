"""What a page declares about itself, read before anything is removed from it."""

import re

from selectolax.lexbor import LexborHTMLParser

from gateway.extract.noindex import says_noindex
from gateway.extract.web.features import Context
from gateway.extract.web.linked_data import things_in, types_of
from gateway.extract.web.urls import absolute

_RUNNING_SCRIPTS = 'script:not([type]),script[type*="script" i],script[type="module"],script[src]'
_PATH_WORD = re.compile(r"[a-z]{3,}")


class Head:
    def __init__(self, tree: LexborHTMLParser, url: str) -> None:
        self.url = url
        stated = tree.css_first("base[href]")
        self.base = (stated and absolute(url, stated.attrs["href"])) or url
        self.has_scripts = tree.css_first(_RUNNING_SCRIPTS) is not None
        self.noscript = " ".join(node.text()[:300] for node in tree.css("noscript")[:20])
        self.things = things_in(tree)
        self.meta: dict[str, str] = {}
        self.noindex = False
        for node in tree.css("meta[content]"):
            attributes = node.attributes
            for naming in ("property", "name", "itemprop", "http-equiv"):
                if (name := attributes.get(naming)) and (content := attributes["content"]):
                    self.meta.setdefault(name := name.strip().lower(), content.strip())
                    self.noindex |= name in ("robots", "egressgate") and says_noindex(content)
        cited = tree.css('meta[name="citation_author"]') if "citation_author" in self.meta else []
        if len(cited) > 1:
            self.meta["citation_author"] = "; ".join(
                node.attrs.get("content") or "" for node in cited
            )
        title = tree.css_first("title:not(svg title)")
        self.title = " ".join(title.text().split()) if title else ""

    def first(self, *names: str) -> str:
        return next(filter(None, map(self.meta.get, names)), "")

    @property
    def is_article(self) -> bool:
        return "article:published_time" in self.meta or self.first("og:type") == "article"

    def context(self) -> Context:
        path = self.url.partition("://")[2].partition("/")[2].partition("?")[0].lower()
        folders = path.strip("/").split("/")
        hints = [
            f"og:{self.first('og:type').lower()}",
            f"folders:{min(len(folders), 4) * bool(path)}",
        ]
        hints += ["dated"] * ("article:published_time" in self.meta)
        hints += [f"/{folder}" for folder in folders[:3] if _PATH_WORD.fullmatch(folder)]
        hints += dict.fromkeys(f"@{name}" for thing in self.things for name in types_of(thing))
        description = self.first("description", "og:description")
        return Context(self.first("og:title") or self.title, description, hints)
