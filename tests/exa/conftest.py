"""A gateway with a SearXNG, a language model and a site, all on loopback."""

import contextlib
import os

import pytest

from gateway.exa.shapes import REPLIES, Error
from tests.rig.gateway import Gateway
from tests.rig.models import FakeOpenAi
from tests.rig.providers import FAKES
from tests.rig.servers import Hosts, reply
from tests.rig.services import PROVIDER_KEY

FILLER = "The harbour office keeps records of every vessel that enters or leaves the estuary."
TIDES = "Spring tides come twice a month, when the sun and the moon pull in line with each other."


def article(title, *paragraphs, date=None, links=()):
    dated = f'<meta property="article:published_time" content="{date}">' if date else ""
    body = "".join(f"<p>{each}</p>" for each in paragraphs)
    anchors = " ".join(f'<a href="{href}">{text}</a>' for href, text in links)
    page = f"<html><head><title>{title}</title>{dated}</head><body><article>{body}</article><nav>{anchors}</nav>"
    return reply(page.encode(), Content_Type="text/html; charset=utf-8")


def codes(body):
    return [(each["code"], each["path"]) for each in body.get("warnings", ())]


def urls(body, field="results"):
    return [each["url"] for each in body[field]]


class World:
    def __init__(self, hosts, gateway):
        self.hosts, self.gateway = hosts, gateway
        self.site, self.canary = hosts.site(), hosts.canary()
        self.url = f"http://{self.site.authority}"
        self.engine, self.llm = FAKES["searxng"](hosts.site()), FakeOpenAi(hosts.site())
        gateway.env["PROVIDER_KEY"] = PROVIDER_KEY
        gateway.allow(self.site).configure(
            clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["contents", "search", "answer"]}},
            providers={
                "home": {
                    "kind": "searxng",
                    "endpoint": self.engine.url,
                    "engines": ["yandex", "brave"],
                },
                "model": {
                    "kind": "openai",
                    "endpoint": self.llm.endpoint,
                    "key": "env:PROVIDER_KEY",
                },
            },
            roles={"search": ["home"]},
            llm={
                "provider": "model",
                "model": "usual",
                "fast_model": "quick",
                "strong_model": "deep",
            },
        )

    def reset(self):
        self.engine.__init__(self.engine.site)
        self.llm.__init__(self.llm.site)
        self.site.requests.clear()

    def fake(self, kind, name=None, **settings):
        fake = FAKES[kind](self.hosts.site())
        profile = {"kind": kind, "endpoint": fake.url, "key": "env:PROVIDER_KEY"} | settings
        self.gateway.configure(providers={name or kind: profile})
        return fake

    def publish(self, *pages):
        """Serves each at a new path, lists them in the engine, and returns their URLs."""
        paths = [f"/{os.urandom(4).hex()}" for _ in pages]
        self.site.pages |= dict(zip(paths, pages, strict=True))
        return self.list(*(f"{self.url}{path}" for path in paths))

    def list(self, *links, **fields):
        self.engine.hits += [
            {"url": url, "title": "A hit", "snippet": "Its snippet"} | fields for url in links
        ]
        return list(links)

    def post(self, path, status=200, **fields):
        """Every reply is held to the model from which `/openapi.json` is made."""
        body = self.gateway.post(path, status=status, **fields)
        (REPLIES[path] if status == 200 else Error).model_validate(body, extra="forbid")
        return body

    def search(self, query="tides", **fields):
        return self.post("/search", query=query, **fields)

    def answer(self, query="When are spring tides?", **fields):
        return self.post("/answer", query=query, **fields)


@pytest.fixture
def fresh(hosts, gateway):
    """Not yet started."""
    world = World(hosts, gateway)
    yield world
    assert world.canary.connections == 0


@pytest.fixture(scope="session")
def _running(tmp_path_factory):
    with (
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(tmp_path_factory.mktemp("exa"), hosts.dns())) as gateway,
    ):
        world = World(hosts, gateway)
        gateway.configure(research={"max_sources": 6}, search={"page_timeout_seconds": 5}).start()
        yield world


@pytest.fixture
def world(_running):
    _running.reset()
    yield _running
    assert _running.canary.connections == 0
