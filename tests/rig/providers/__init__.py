"""A fake of each search service, written from its contract: `FAKES[kind](hosts.site())`."""

from tests.rig.providers.brave import FakeBrave
from tests.rig.providers.exa import FakeExa
from tests.rig.providers.gemini import FakeGemini
from tests.rig.providers.parallel import FakeParallel
from tests.rig.providers.querit import FakeQuerit
from tests.rig.providers.searxng import FakeSearxng
from tests.rig.providers.seltz import FakeSeltz
from tests.rig.providers.serpapi import FakeSerpApi
from tests.rig.providers.tavily import FakeTavily
from tests.rig.providers.tinyfish import FakeTinyFish

FAKES = {
    "searxng": FakeSearxng,
    "exa": FakeExa,
    "brave": FakeBrave,
    "tavily": FakeTavily,
    "serpapi": FakeSerpApi,
    "gemini": FakeGemini,
    "parallel": FakeParallel,
    "querit": FakeQuerit,
    "seltz": FakeSeltz,
    "tinyfish": FakeTinyFish,
}
