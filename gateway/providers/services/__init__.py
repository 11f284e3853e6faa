"""One small adapter for each search service. What they return is raw until it is tidied."""

from gateway.providers.service import Service
from gateway.providers.services.searxng import Searxng

SERVICES: dict[str, type[Service]] = {
    "searxng": Searxng,
}
