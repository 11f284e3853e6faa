"""Bytes to text, in the encoding that a browser would choose."""

from w3lib.encoding import html_to_unicode


def decoded(body: bytes, content_type: str, url: str | None = None) -> str:
    # w3lib's detector reads one byte past a final `<meta`, and panics.
    if body[-5:].lower() == b"<meta":
        return decoded(body + b" ", content_type, url).removesuffix(" ")
    return html_to_unicode(content_type, body, url=url)[1]
