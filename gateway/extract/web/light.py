"""Writes the chosen part of a page as light HTML: a few tags, no styling, absolute links.

Nothing of the page's own markup is copied, so nothing can be hidden in what comes out.
"""

import re
from collections.abc import Iterator, Set
from html import escape
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from gateway.extract.invisible import without_invisibles
from gateway.extract.web.code import code_in, language_of
from gateway.extract.web.markdown import protect_prose, protect_tex
from gateway.extract.web.outline import BLOCK_TAGS, HEADINGS
from gateway.extract.web.tables import table_html
from gateway.extract.web.urls import absolute, image_source

_NESTING = frozenset({"ul", "ol", "li", "blockquote"})
_MARKS = {
    **dict.fromkeys(("b", "strong"), "strong"),
    **dict.fromkeys(("i", "em"), "em"),
    **dict.fromkeys(("s", "del", "strike"), "del"),
    "sub": "sub",
    "sup": "sup",
}
_TILDES = ("del", "sub")  # one inside the other would open a block of code
_CODE_SPANS = frozenset({"code", "kbd", "samp", "tt"})
_MAX_NESTING = 24
_MAX_ALT_CHARACTERS = 200
# Most text holds nothing but these, and can be written as it is.
_NEEDS_CARE = re.compile(r"""[^a-zA-Z0-9 \n\t.,:;'"!?()/%+=#@\-\u2013\u2014\u2018-\u201d]""")
_PERMALINK = re.compile(r"[\s#¶§🔗]*")
# While it is written, the output is cut into paragraphs, and finished markup that needs none.
_BREAK, _MARKUP = "\0", "\0\1"


class Choice(NamedTuple):
    """Nodes, by their `mem_id`."""

    texts: Set[int]
    images: Set[int]
    dropped_boxes: Set[int]
    boxes: Set[int]
    data_tables: Set[int]


class LightHtml:
    def __init__(self, base: str, choice: Choice, *, for_markdown: bool) -> None:
        self._base, self._choice, self._for_markdown = base, choice, for_markdown
        self.invisible_characters = 0
        self._out: list[str] = []
        self._texts: list[int] = []
        """Where in the output each piece of text stands."""
        self._breaks = self._nesting = self._heading_text = 0
        self._open: set[str] = set()
        self._one_line = False
        """In a heading or a table's cell, where Markdown has no room for blocks."""
        self._last_text, self._abuts = "", False

    def write(self, body: LexborNode) -> str:
        self._children(body)
        return "".join(_paragraphs("".join(self._out)))

    def _children(self, node: LexborNode) -> None:
        texts, _, dropped_boxes, boxes, _ = self._choice
        child = node.first_child
        while child is not None:
            key = child.mem_id
            if key in texts:
                self._text(child.text_content or "")
            elif key in dropped_boxes:
                self._break()
            elif (tag := child.tag) is None or tag[0] == "-":
                pass
            elif key in boxes or tag in BLOCK_TAGS:
                self._block(child, tag)
            else:
                self._inline(child, tag)
            child = child.next

    def _text(self, text: str, *, prose: bool = True) -> None:
        if special := _NEEDS_CARE.search(text):
            self.invisible_characters += len(text)
            text = without_invisibles(text)
            self.invisible_characters -= len(text)
        if not text:
            return
        # Labels that CSS sets apart would run together: <span>Brand</span><span>Name</span>.
        if self._abuts and len(text) > 1 and _runs_on(self._last_text, text):
            self._out.append(" ")
        follows_bracket = self._last_text.endswith("]")
        blank = text.isspace()
        self._last_text, self._abuts = (
            self._last_text and f"{self._last_text[-1]} " if blank else text,
            False,
        )
        if not blank:
            self._texts.append(len(self._out))
        if special or follows_bracket:
            text = protect_prose(text, follows_bracket) if self._for_markdown and prose else text
            text = escape(text, quote=False)
        self._out.append(text)

    def _break(self) -> None:
        self._breaks += 1
        self._last_text = ""
        self._out.append("<br>" if self._one_line else _BREAK)

    def _block(self, node: LexborNode, tag: str) -> None:
        out = self._out
        self._break()
        if tag == "div":
            self._children(node)
        elif tag == "pre":
            self._code_block(node)
        elif tag == "tex-block":
            self._inline(node, "tex-inline")
        elif self._one_line:
            self._children(node)
        elif node.mem_id in self._choice.data_tables:
            for caption in node.iter():
                if caption.tag == "caption":
                    self._block(caption, "p")
            titles, table = table_html(node, self._cell)
            out.append(_BREAK.join(titles) + _MARKUP + table)
        elif tag in HEADINGS:
            first_text = len(self._texts)
            out.append(f"{_MARKUP}<{tag}>")
            self._one_line = True
            start = len(out)
            self._children(node)
            out[start:] = [" " if piece == "<br>" else piece for piece in out[start:]]
            self._one_line = False
            out.append(f"</{tag}>")
            self._heading_text = self._heading_text or first_text + 1
        elif tag in _NESTING and self._nesting < _MAX_NESTING:
            out.append(f"{_MARKUP}<{tag}{_numbering(node, tag)}>{_BREAK}")
            self._nesting += 1
            self._children(node)
            self._nesting -= 1
            out.append(f"{_MARKUP}</{tag}>")
        else:
            self._children(node)
        self._break()

    def _code_block(self, pre: LexborNode) -> None:
        if self._one_line:
            for line in code_in(pre).strip("\n").split("\n"):
                self._code_span(line)
                self._break()
        elif (code := code_in(pre)).strip():
            language = language_of(pre)
            named = f' class="language-{language}"' if language else ""
            self._out.append(f"{_MARKUP}<pre><code{named}>")
            self._text(code, prose=False)
            self._out.append("</code></pre>")

    def _code_span(self, code: str) -> None:
        if without_invisibles(code).strip():
            self._text(code, prose=False)
            self._out[-1] = f"<code>{self._out[-1]}</code>"

    def _cell(self, cell: LexborNode) -> str:
        start, texts = len(self._out), len(self._texts)
        self._one_line, self._last_text = True, ""
        self._children(cell)
        self._one_line = False
        lines = "".join(self._out[start:]).split("<br>")
        del self._out[start:], self._texts[texts:]
        return "<br>".join(filter(None, map(str.strip, lines)))

    def _inline(self, node: LexborNode, tag: str) -> None:
        if tag == "br":
            if self._last_text.strip():
                self._out.append("<br>")
                self._last_text = ""
            else:  # two in a row end a paragraph
                self._break()
        elif tag == "rt":
            self._out.append(" (" if self._last_text.endswith("]") else "(")  # or it is a link
            self._children(node)
            self._out.append(")")
        elif tag == "img":
            self._image(node)
        elif tag == "tex-inline":
            if self._is_chosen(node):
                self._text(node.text(), prose=False)
                if self._for_markdown:
                    self._out[-1] = protect_tex(self._out[-1])
        elif tag in _CODE_SPANS and not node.css_first("a,pre,div"):
            if self._is_chosen(node):
                self._code_span(" ".join(code_in(node).split("\n")))
        elif tag == "a" and "a" not in self._open:
            self._link(node)
        elif (
            (mark := _MARKS.get(tag))
            and self._open.isdisjoint(_TILDES if mark in _TILDES else (mark,))
            and not (tag == "sup" and node.css_first("a"))
        ):
            self._wrap(node, mark, f"<{mark}>")
        else:
            # Only between two elements: after one, a word may simply go on.
            following = node.next
            self._children(node)
            self._abuts = following is not None and following.is_element_node

    def _is_chosen(self, node: LexborNode) -> bool:
        texts = self._choice.texts
        return any(each.mem_id in texts for each in node.traverse(include_text=True))

    def _link(self, node: LexborNode) -> None:
        href = node.attrs.get("href") or ""
        if (
            "#" in href
            and _PERMALINK.fullmatch(without_invisibles(node.text()))
            and not node.css_first("img")
        ):
            return
        if target := href != "#" and absolute(self._base, href):
            self._wrap(node, "a", f'<a href="{escape(target)}">')
        else:
            self._children(node)
        self._abuts = True

    def _wrap(self, node: LexborNode, tag: str, opening: str) -> None:
        out, start, texts, breaks = self._out, len(self._out), len(self._texts), self._breaks
        if tag == "a" and self._for_markdown and self._last_text.endswith("!"):
            opening = f" {opening}"  # or the link would be an image
        out.append("")
        self._open.add(tag)
        self._heading_text = 0
        self._children(node)
        self._open.remove(tag)
        if len(self._texts) == texts:
            return
        if self._breaks == breaks:
            out[start] = opening
            out.append(f"</{tag}>")
        elif tag == "a":  # a whole card is the link: put it on the heading, or the first words
            at = self._texts[min(max(self._heading_text - 1, texts), len(self._texts) - 1)]
            out[at] = f"{opening}{out[at]}</a>"

    def _image(self, node: LexborNode) -> None:
        if node.mem_id not in self._choice.images:
            return
        alt = " ".join(without_invisibles(node.attrs.get("alt") or "").split())[
            :_MAX_ALT_CHARACTERS
        ]
        if not any(map(str.isalnum, alt)):
            self._text(alt)  # an emoji, or nothing
        elif source := image_source(self._base, node):
            self._texts.append(len(self._out))
            alt = escape(alt.replace("<", "< "))
            self._out.append(f'<img src="{escape(source)}" alt="{alt}">')


def _numbering(node: LexborNode, tag: str) -> str:
    name = {"ol": "start", "li": "value"}.get(tag)
    number = (name and node.attrs.get(name)) or ""
    return f' {name}="{number}"' if number.isdecimal() and len(number) < 9 else ""


def _paragraphs(marked: str) -> Iterator[str]:
    opens_item = False
    for piece in marked.split(_BREAK):
        if piece.startswith("\1"):
            yield piece[1:]
            opens_item = piece == "\1<li>"
        elif text := piece.strip().removeprefix("<br>").removesuffix("<br>").strip():
            yield text if opens_item else f"<p>{text}</p>"  # a bare first one keeps a list tight
            opens_item = False


def _runs_on(before: str, after: str) -> bool:
    return (
        len(before) > 1
        and before[-1].isalnum()
        and not before[-1].isupper()
        and (after[0].isupper() or after[0] in "$€£")
    )
