"""Providers, Chrome and an upstream proxy are held to the same guard as any client."""

import socket

import pytest

from gateway.accounts.directory import Directory
from gateway.accounts.roster import digest_of
from gateway.browser.gate import Gate
from gateway.providers.faults import ProviderError
from gateway.providers.link import Link
from gateway.providers.profile import Profile
from gateway.providers.services import SERVICES
from gateway.settings.model import BrowserSettings
from gateway.settings.services import ProviderSettings
from policy import Destination, Policy, Surroundings
from policy.net.errand import Errand
from policy.net.identity import Caller, Identity
from tests.rig.lab import OTHER_PUBLIC, PUBLIC
from tests.rig.servers import PAGE, redirect
from tests.rig.wire import basic
from tests.state.conftest import read, with_clients

PRIVATE = "10.0.0.5"


def download(lab, endpoint):
    service = SERVICES["searxng"](ProviderSettings(kind="searxng", endpoint=endpoint))
    profile = Profile("home", service, Surroundings(is_own=lab.own.includes))
    link = Link(profile, lab.client, Caller(lab.agent, "id", "api"), role="search", key=None)
    return lab.run(link.download(""))


@pytest.mark.parametrize("endpoint", ["https://ours.test", "https://site.test"])
def test_neither_a_provider_nor_its_redirect_leads_to_our_own_services(lab, endpoint):
    lab.site(port=443, tls=True).pages["*"] = redirect("https://ours.test/")
    lab.site("ours.test", 443, OTHER_PUBLIC, tls=True)
    lab.own.add(Destination.parse(OTHER_PUBLIC, 443))
    with pytest.raises(ProviderError):
        download(lab, endpoint)
    assert lab.recorder.verdicts[-1] == ("ours.test", "deny", "own_endpoint")


def test_what_must_stay_on_this_network_is_not_given_to_the_upstream_proxy(lab):
    lab.site("home.test", at=PRIVATE).pages["*"] = redirect("/")
    lab.use_upstream(f"http://{PUBLIC}:3128", resolves_names=True)
    assert download(lab, "http://home.test") == PAGE
    assert lab.dialler.dialled == [(PRIVATE, 80)]


def test_chromes_ticket_opens_nothing_after_its_render(lab):
    lab.site()
    listener = socket.create_server(("127.0.0.1", 0))
    gate = lab.call(Gate, BrowserSettings(), lab.guard, lab.own, listener)

    def ask():
        wire = lab.wire(listener.getsockname()[1])
        return wire.get("http://site.test/", login=basic("browser", "ticket")).status

    loan = gate.lend("ticket", Caller(lab.agent, "id", "fetch"), Errand(10_000, 10))
    lab.call(loan.__enter__)
    during = ask()
    lab.call(loan.__exit__, None, None, None)
    after = ask()
    lab.run(gate.aclose())
    assert (during, after) == (200, 407)


def test_a_key_is_refused_from_the_moment_it_expires():
    directory, identity = Directory(), Identity("agent", Policy())
    directory.replace({digest_of(b"key"): identity})
    assert directory.authenticate(b"key") is identity
    identity.expires = 1
    assert directory.authenticate(b"key") is None


def test_a_name_left_to_the_upstream_proxy_is_recorded_so_and_never_taken_for_public(
    gateway, hosts, dns
):
    site, corporate = hosts.site(), hosts.corporate_proxy()
    corporate.routes["site.test:80"] = lambda: socket.create_connection((site.host, site.port))
    dns.zone["proxy.test"] = [corporate.host]
    gateway.env["CORP_PROXY"] = f"http://user:p%40ss%20w0rd@proxy.test:{corporate.port}"
    with_clients(gateway).allow(corporate, allow=["site.test"]).configure(
        network={"upstream_proxy": "env:CORP_PROXY", "upstream_resolves_names": True},
        cache={"share_public_pages": True},
    ).start()
    assert gateway.wire().connect(corporate.authority).outcome == (403, "own_endpoint")
    sources = [read(gateway, "http://site.test/", client)[1] for client in ("agent", "rival")]
    assert sources == ["crawled", "crawled"]
    records = gateway.journal(event="decision", host="site.test")
    assert [record.get("unpinned") for record in records] == [True, True]
