"""One origin's robots.txt (RFC 9309)."""

from protego import Protego

from policy import Url

_PRODUCT_TOKEN = "egressgate"  # noqa: S105
_MAX_BYTES = 512 * 1024  # section 2.5


class Robots:
    def __init__(self, body: bytes = b"") -> None:
        if len(body) > _MAX_BYTES:  # half of a rule would be another rule
            body = body[:_MAX_BYTES].rpartition(b"\n")[0]
        self._rules = Protego.parse(body.decode("utf-8-sig", "replace"))
        self.delay_seconds = self._rules.crawl_delay(_PRODUCT_TOKEN) or 0
        self.sitemaps = list(self._rules.sitemaps)

    def allows(self, url: Url) -> bool:
        return self._rules.can_fetch(str(url), _PRODUCT_TOKEN)
