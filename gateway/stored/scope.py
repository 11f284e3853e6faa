"""Which URLs belong to a crawl, and which of them are not worth asking for."""

import re
from collections import Counter
from typing import NamedTuple

from policy import Url

_MAX_TARGET_CHARACTERS = 1000
_MAX_SEGMENTS = 20
_MAX_REPEATS = 3
_NOT_A_PAGE = re.compile(
    r"""\.(?:
        avif|bmp|gif|heic|ico|jpe?g|png|svg|tiff?|webp
        |aac|avi|flac|m4[av]|mkv|mov|mp[34]|mpe?g|og[agv]|wav|webm
        |7z|bz2|gz|jar|rar|tar|tgz|whl|xz|zip|zst
        |apk|bin|deb|dll|dmg|exe|iso|msi|rpm|wasm
        |css|eot|otf|ttf|woff2?|min\.js|js\.map
    )$""",
    re.IGNORECASE | re.VERBOSE,
)


class Scope(NamedTuple):
    start: Url
    """As it was asked for."""
    folder: Url

    @staticmethod
    def of(start: Url, landing: Url) -> Scope:
        """`landing` is where the redirects of `start` ended."""
        asked = Scope(start, landing._replace(target=_path(start)))
        # `/docs/` that leads to `/docs/v2/intro` still means all of `/docs/`.
        if _path(start).endswith("/") and asked.holds(landing):
            return asked
        return Scope(start, landing._replace(target=_path(landing).rpartition("/")[0] + "/"))

    def holds(self, url: Url) -> bool:
        return url.origin == self.folder.origin and f"{_path(url)}/".startswith(self.folder.target)

    def __str__(self) -> str:
        return str(self.folder)


def is_no_page(url: Url) -> bool:
    return bool(_NOT_A_PAGE.search(_path(url)))


def is_trap(url: Url) -> bool:
    """A relative link that is served at any depth makes URLs like these without end."""
    segments = Counter(filter(None, _path(url).split("/")))
    return (
        len(url.target) > _MAX_TARGET_CHARACTERS
        or _path(url).count("/") > _MAX_SEGMENTS
        or max(segments.values(), default=0) > _MAX_REPEATS
    )


def _path(url: Url) -> str:
    return url.target.partition("?")[0]
