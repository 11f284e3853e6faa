from datetime import UTC, datetime

import pytest

from gateway.providers.faults import ProviderError
from gateway.providers.services import SERVICES
from gateway.providers.shapes import Query
from tests.rig.providers import FAKES
from tests.rig.services import Adapter

HITS = [
    {
        "url": f"https://site{number}.example/tides",
        "title": f"Tides {number}",
        "snippet": f"High water at {number}.",
        "published": "2026-11-03T00:00:00.000Z",
    }
    for number in range(250)
]
EVERY_FILTER = Query(
    "tide tables",
    wanted=5,
    include_hosts=["a.example", "b.example"],
    exclude_hosts=["old.a.example"],
    after=datetime(2026, 3, 1, tzinfo=UTC),
    before=datetime(2026, 11, 30, 23, 59, tzinfo=UTC),
    country="GB",
    safe=True,
    objective="Plan a crossing.",
)


class Provider(Adapter):
    """An adapter, aimed at the fake of its service."""

    def __init__(self, lab, kind, **settings):
        self.fake = FAKES[kind](lab.hosts.site())
        self.fake.hits = HITS[:3]
        if path := settings.pop("path", None):
            settings["endpoint"] = self.fake.url + path
        super().__init__(lab, SERVICES[kind], self.fake.site, kind=kind, **settings)

    def search(self, query="tide tables", page=0, **fields):
        query = Query(query) if isinstance(query, str) else query
        return self.call("search", query._replace(**fields), page)

    def always(self, raw):
        self.fake.site.pages = {"*": raw}


def failure_of(function, *arguments, **options):
    with pytest.raises(ProviderError) as caught:
        function(*arguments, **options)
    return caught.value
