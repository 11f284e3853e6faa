"""No request that `/openapi.json` suggests gets a 500, or a reply that it does not describe.

Schemathesis and a real gateway both run in the sealed network, so a generated URL reaches nothing.
"""

import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from gateway.exa.operations import OPERATIONS
from tests.exa.conftest import FILLER, TIDES, World, article
from tests.rig import sealed
from tests.rig.gateway import Gateway
from tests.rig.providers import FAKES
from tests.rig.servers import Hosts
from tests.rig.wire import KEY

PAGES = [f"http://{sealed.PUBLIC}/{name}" for name in ("tides", "harbour")]
ROLES = {
    "search": [kind for kind in FAKES if kind != "gemini"],
    "contents": ["native", "exa", "tavily", "parallel", "tinyfish"],
    "answer": ["native", "exa", "gemini", "parallel"],
}
_DATES = ["2026-01-01", "0001-01-01", "9999-12-31", "2026-06-01T12:00:00+14:00"]
_SCHEMAS = [{"type": "text"}, {"type": "object"}, {}]
LIKELY = {
    "url": PAGES,
    "urls": [PAGES],
    "ids": [None],
    "type": ["lite", "fast", "deep", "deep-lite"],
    "category": ["news", "images", "people", "publication"],
    "startPublishedDate": _DATES,
    "endPublishedDate": _DATES,
    "includeDomains": [[sealed.PUBLIC]],
    "excludeDomains": [["*.example.com/docs"]],
    "userLocation": ["de"],
    "subpages": [1],
    "livecrawl": [None],
    "outputSchema": _SCHEMAS,
    "schema": _SCHEMAS,
}
"""Values that chance would never find. Without them, few requests get past validation."""

# A 503 is right when the fake model's reply misses a generated schema.
CONFIG = """
[checks]
enabled = false
not_a_server_error = { enabled = true, expected-statuses = ["2xx", "4xx", "503"] }
content_type_conformance.enabled = true
response_schema_conformance.enabled = true
ignored_auth.enabled = true
"""


def run(seconds):
    # It pins another jsonschema-rs than ours, so it cannot share our environment.
    if not (schemathesis := shutil.which("schemathesis")):
        return "schemathesis is not on PATH: pipx install schemathesis"
    if reason := sealed.why_unavailable():
        return reason
    with tempfile.TemporaryDirectory() as name, started(Path(name)) as gateway:
        published = gateway.http("GET", "/openapi.json").body
        (gateway.folder / "schemathesis.toml").write_text(CONFIG)
        (gateway.folder / "published.json").write_bytes(published)
        (gateway.folder / "steered.json").write_text(steered(published))
        command = [*gateway.prefix, schemathesis, "run", f"--url={gateway.urls['api']}"]
        command += [f"--header=x-api-key:{KEY}", "--suppress-health-check=all", "--warnings=off"]
        ends, arguments = time.monotonic() + seconds, ["published.json"]
        while not (status := subprocess.call(command + arguments)) and time.monotonic() < ends:
            arguments = ["steered.json", "--phases=fuzzing", "--mode=positive"]
        if status:
            print(*gateway.logged("a request failed"), sep="\n")
        return status


def steered(published):
    document = json.loads(published)
    models = document["components"]["schemas"]
    for operation in OPERATIONS.values():
        models[operation.model.__name__]["properties"]["provider"] = {"enum": ROLES[operation.role]}
    for name, model in models.items():
        if name.endswith(("Request", "Options")):
            fields = model["properties"]
            fields |= {field: {"enum": LIKELY[field]} for field in LIKELY.keys() & fields.keys()}
    return json.dumps(document)


@contextlib.contextmanager
def started(folder):
    """With billing, a model, and a fake of every provider."""
    with (
        contextlib.closing(sealed.Namespace(folder)) as namespace,
        contextlib.closing(Hosts(namespace.socket)) as hosts,
        contextlib.closing(Gateway(folder, namespace=namespace)) as gateway,
    ):
        hosts.dns(sealed.DNS, 53)
        page = article("Tides", TIDES, FILLER, links=[("/next", "Next")])
        hosts.site(sealed.PUBLIC, 80).pages["*"] = page
        world = World(hosts, gateway)
        world.llm.reply = lambda prompt: '{"queries": ["moon"]}' if prompt.schema else "Twice [1]."
        for kind in FAKES:
            fake = world.fake(kind)
            fake.hits = [{"url": url, "title": "A hit", "snippet": TIDES} for url in PAGES]
            fake.pages, fake.answer = dict.fromkeys(PAGES, TIDES), '{"often": "twice"}'
        gateway.configure(
            roles=ROLES,
            policies={"default": {"allow": ["*"]}},
            billing={"enabled": True},
            embeddings={"provider": "model", "model": "any"},
        ).run("wallet", "add", "default", "1000000")
        yield gateway.start()
