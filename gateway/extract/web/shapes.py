"""Gives code and lists the markup that they are meant as, where a page has used other."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from gateway.extract.web.code import code_in

_GUTTERS = (
    ".linenos,.lineno,.line-numbers-rows,.rouge-gutter,td.gutter,.lnt,.linenumber,pre span.ln"
)
_MISSHAPEN = 'table.highlight,div[style*="white-space"],ul>ul,ul>ol,ol>ol,ol>ul'
_KEEPS_SPACES = re.compile(r"white-space\s*:\s*pre\s*(?:;|$)")
_MAX_MENDED = 500


def restore_shapes(tree: LexborHTMLParser, body: LexborNode) -> None:
    """Call it once hidden text is gone: what it writes afresh can no longer be hidden."""
    for node in body.css(_MISSHAPEN)[:_MAX_MENDED][::-1]:  # inner ones first
        if node.tag in ("ul", "ol"):
            _move_into_previous_item(node)
        elif code := _code_of(node):
            pre = tree.create_node("pre")
            pre.insert_child(code)
            node.replace_with(pre)
    for gutter in body.css(_GUTTERS) if body.css_first("pre") else ():
        gutter.decompose(recursive=False)


def _move_into_previous_item(inner_list: LexborNode) -> None:
    item = inner_list.prev
    while item is not None and not item.is_element_node:
        item = item.prev
    if item is not None and item.tag == "li":
        item.insert_child(inner_list)  # a copy
        inner_list.decompose(recursive=False)


def _code_of(node: LexborNode) -> str | None:
    if node.tag == "table":  # a row to a line, beside its number
        lines = node.css('td[class*="code"]') if not node.css_first("pre") else []
        return "\n".join([code_in(line).strip("\n") for line in lines])
    code = code_in(node) if _KEEPS_SPACES.search(node.attrs["style"] or "") else ""
    return code if "\n" in code.strip() else None
