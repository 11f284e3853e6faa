"""A fake of each search service, written from its contract: `FAKES[kind](hosts.site())`."""

from tests.rig.providers.searxng import FakeSearxng

FAKES = {
    "searxng": FakeSearxng,
}
