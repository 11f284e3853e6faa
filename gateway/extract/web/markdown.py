"""Light HTML to Markdown, in which a page's text cannot pass for markup."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from gateway.extract.escaping import escape_markup, holds_tex

_OPTIONS = ConversionOptions(
    autolinks=False,
    br_in_tables=True,
    bullets="-",
    compact_tables=True,
    extract_metadata=False,
    preprocessing=PreprocessingOptions(enabled=False),
    sub_symbol="~",
    sup_symbol="^",
)
# The converter doubles backslashes, so ours travel as a character that no page's text keeps.
_BACKSLASH = "\ufdd0"
_TEX_BACKSLASH = re.compile(r"\\(?![<&`\ufdd0]|$)")
_TAG_START = re.compile(r"&lt;(?=[A-Za-z/!?])")


def protect_prose(text: str, follows_bracket: bool = False) -> str:
    text = escape_markup(text, _BACKSLASH)
    if holds_tex(text):
        text = _TEX_BACKSLASH.sub(_BACKSLASH, text)
    return _BACKSLASH + text if follows_bracket and text.startswith(("(", ":")) else text


def protect_tex(html: str) -> str:
    """Spaces mean nothing in TeX, so they can part what Markdown would join."""
    return _TAG_START.sub("&lt; ", html).replace("](", "] (").replace("\\", _BACKSLASH)


def to_markdown(light_html: str) -> str:
    return (convert(light_html, _OPTIONS).content or "").strip("\n").replace(_BACKSLASH, "\\")
