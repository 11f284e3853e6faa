"""What of a URL may be recorded or shown: no user info, no query values, no control codes."""

import re

MAX_URL_CHARACTERS = 2048
_SCHEME = re.compile(r"\s*[a-zA-Z][a-zA-Z0-9+.-]*://")
_KEY_IN_PATH = re.compile(r"(/searxng/+k/+|/k/+(?=eg_|[^/]+/+search))[^/]+", re.IGNORECASE)


def printable(text: str) -> str:
    """Escape whatever a terminal or a log reader could take for more than text."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(char if " " <= char <= "~" else ascii(char)[1:-1] for char in text)


def redact_url(url: str, *, query_values: bool = False) -> str:
    """For a URL as `Url` writes it, which has no user info."""
    url, mark, query = url.partition("#")[0].partition("?")
    if "/k/" in url or "/K/" in url:
        url = _KEY_IN_PATH.sub(r"\1***", url)
    if mark and not query_values:
        pairs = (pair.partition("=") for pair in query[:MAX_URL_CHARACTERS].split("&"))
        # A part with no value, or only base64's padding, is all value.
        query = "&".join(
            f"{name}=***" if value.strip("=") else name and "***" for name, _, value in pairs
        )
    shown = printable((url + mark + query)[: MAX_URL_CHARACTERS + 1])
    return shown if len(shown) <= MAX_URL_CHARACTERS else f"{shown[:MAX_URL_CHARACTERS]}..."


def redact_unparsed(text: str, *, query_values: bool = False) -> str:
    """For text that is no URL. A password with a stray `/` or `#` is often why."""
    before, at, after = text.rpartition("@")
    if at:
        scheme = _SCHEME.match(before)
        # The @ may as well stand in the query, and then what follows it is a value.
        text = (scheme[0] if scheme else "") + ("***" if "?" in before else after)
    return redact_url(text, query_values=query_values)
