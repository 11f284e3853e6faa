"""What the library client offers beyond the shared promises."""

import asyncio
import subprocess
import sys

import pytest
import uvloop

from policy.client import Bounds, Policy, Refused, Unreachable, open_client
from tests.rig.servers import reply
from tests.rig.waiting import eventually


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_it_gets_posts_and_closes_on_either_loop(run, hosts, dns, authority):
    site = hosts.site(tls=authority.server_context("site.test"))
    site.pages["/"] = reply(b"caf\xe9", Content_Type="text/plain; charset=latin-1")
    site.pages["/echo"] = lambda request, _: reply(request.body, Content_Type="a/b; charset=hex")
    dns.zone["site.test"] = [site.host]
    url, policy = (
        f"https://site.test:{site.port}/",
        Policy(allow_private=[f"site.test:{site.port}"]),
    )

    async def use():
        async with open_client(
            policy, dns_servers=[dns.authority], ca_file=str(authority.path)
        ) as client:
            page = await client.get(url, headers={"Host": "other.test", "X-Note": "1"})
            assert (page.url, page.status, page.text()) == (url, 200, "café")
            echo = await client.post(f"{url}echo", json={"a": 1})
            assert (echo.json(), echo.text()) == ({"a": 1}, '{"a": 1}')
            with pytest.raises(Unreachable, match="the limit is 3 bytes"):
                await client.get(url, bounds=Bounds(max_bytes=3))
        with pytest.raises(RuntimeError, match="closed"):
            await client.get(url)
        await asyncio.to_thread(eventually, lambda: site.finished == site.connections)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    run(use())
    got, posted, _ = (request.headers for request in site.requests)
    assert (got["host"], got["x-note"]) == (f"site.test:{site.port}", "1")
    assert posted["content-type"] == "application/json"


async def test_by_default_nothing_private_is_reached(hosts):
    canary, rulings = hosts.canary(), []
    async with open_client(on_decision=rulings.append) as client:
        with pytest.raises(Refused, match="private network"):
            await client.get(f"http://{canary.authority}/")
    assert [(str(each.destination), each.decision.reason) for each in rulings] == [
        (canary.authority, "private_address")
    ]
    assert canary.connections == 0


async def test_a_decision_that_cannot_be_reported_is_not_dialled(hosts):
    canary = hosts.canary()
    policy = Policy(allow_private=[canary.authority])
    async with open_client(policy, on_decision=lambda _: 1 / 0) as client:
        with pytest.raises(Refused) as refusal:
            await client.get(f"http://{canary.authority}/")
    assert (refusal.value.reason, canary.connections) == ("audit_unavailable", 0)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"dns_servers": "127.0.0.1"}, TypeError),
        ({"dns_servers": ["not an address"]}, ValueError),
        ({"on_decision": asyncio.sleep}, TypeError),
        ({"ca_file": "missing.pem"}, FileNotFoundError),
    ],
)
async def test_a_bad_option_is_found_on_opening(options, error):
    with pytest.raises(error):
        async with open_client(**options):
            pass


def test_it_imports_only_what_it_needs():
    program = "import sys, policy.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "aiohttp" in loaded
    assert not loaded & {"gateway", "policy.proxy", "proxy", "pydantic", "structlog", "uvloop"}
