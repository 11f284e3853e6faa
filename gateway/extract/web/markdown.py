"""Light HTML to Markdown, in which a page's text cannot pass for markup."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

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
# The converter leaves these alone, though they would start a tag, an entity, a link or an image.
_LIVE = re.compile(r"<(?=[A-Za-z/!?]|$)|(?<=\])[(:]|&(?=#?\w+;)")
_TEX_BACKSLASH = re.compile(r"\\(?![|<&\ufdd0]|$)")
_TAG_START = re.compile(r"&lt;(?=[A-Za-z/!?])")


def protect_prose(text: str, follows_bracket: bool = False) -> str:
    if "\\(" in text or "\\[" in text or "$$" in text:  # TeX that a script would typeset
        text = _TEX_BACKSLASH.sub(_BACKSLASH, text)
    if "<" in text or "]" in text or "&" in text:
        text = _LIVE.sub(_escaped, text)
    return _BACKSLASH + text if follows_bracket and text.startswith(("(", ":")) else text


def _escaped(live: re.Match[str]) -> str:
    # After a backslash of the page's own, one of ours would only escape that.
    after_backslash = live.string.endswith("\\", 0, live.start())
    return f"{' ' * after_backslash}{_BACKSLASH}{live[0]}"


def protect_tex(html: str) -> str:
    """Spaces mean nothing in TeX, so they can part what Markdown would join."""
    return _TAG_START.sub("&lt; ", html).replace("](", "] (").replace("\\", _BACKSLASH)


def to_markdown(light_html: str) -> str:
    return (convert(light_html, _OPTIONS).content or "").strip("\n").replace(_BACKSLASH, "\\")
