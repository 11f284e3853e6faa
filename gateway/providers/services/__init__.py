"""One small adapter for each search service. What they return is raw until it is tidied."""

from gateway.providers.service import Service
from gateway.providers.services.brave import Brave
from gateway.providers.services.exa import Exa
from gateway.providers.services.gemini import Gemini
from gateway.providers.services.parallel import Parallel
from gateway.providers.services.querit import Querit
from gateway.providers.services.searxng import Searxng
from gateway.providers.services.seltz import Seltz
from gateway.providers.services.serpapi import SerpApi
from gateway.providers.services.tavily import Tavily
from gateway.providers.services.tinyfish import TinyFish

SERVICES: dict[str, type[Service]] = {
    "searxng": Searxng,
    "exa": Exa,
    "brave": Brave,
    "tavily": Tavily,
    "serpapi": SerpApi,
    "gemini": Gemini,
    "parallel": Parallel,
    "querit": Querit,
    "seltz": Seltz,
    "tinyfish": TinyFish,
}
