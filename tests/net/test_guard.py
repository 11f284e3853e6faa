"""What holds for the proxy and the guarded client alike: what was judged is what is dialled."""

import socket
from unittest import mock

import pytest

from policy import Address, Destination, Url
from policy.net.errors import EgressError, Refused
from policy.net.eyeballs import start_connecting
from policy.net.identity import Caller
from policy.net.passage import Passage, Trace
from tests.rig.lab import OTHER_PUBLIC, PUBLIC, PUBLIC_V6
from tests.rig.waiting import eventually
from tests.rig.wire import head

UPSTREAM = "http://user:p%40ss%20w0rd@corp-proxy.test:3128"


@pytest.fixture(params=["fetch", "forward", "tunnel"])
def reach(request, lab):
    """Ask for `http://host:port/` by one of the three doors. Gives "ok" or the reason."""

    def reach(host, port=80):
        if request.param == "fetch":
            try:
                status = lab.fetch(f"http://{host}:{port}/").status
            except EgressError as error:
                return error.reason
            return "ok" if status == 200 else status
        wire = lab.wire()
        if request.param == "forward":
            answer = wire.get(f"http://{host}:{port}/")
        elif (answer := wire.connect(f"{host}:{port}")).status == 200:
            answer = wire.get("/", f"Host: {host}", login=None)
        return "ok" if answer.status == 200 else answer.outcome[1]

    return reach


@pytest.fixture
def corporate(lab, hosts):
    proxy = lab.place(hosts.corporate_proxy(), "corp-proxy.test", 3128, at="10.0.0.8")
    site = hosts.site()
    lab.resolver.zone["site.test"] = [PUBLIC]
    for target in (f"{PUBLIC}:80", "site.test:80"):
        proxy.routes[target] = lambda: socket.create_connection((site.host, site.port))
    return proxy


def test_a_name_is_resolved_once_so_rebinding_gains_nothing(lab, reach):
    lab.site()
    lab.resolver.zone["site.test"] = iter([[PUBLIC], ["127.0.0.1"]]).__next__
    assert [reach("site.test"), reach("site.test")] == ["ok", "private_address"]
    assert lab.dialler.dialled == [(PUBLIC, 80)]


@pytest.mark.parametrize(
    ("extra", "reason"),
    [("10.0.0.1", "private_address"), ("::1", "private_address"), ("169.254.169.254", "metadata")],
)
def test_one_refused_address_refuses_the_name(lab, reach, extra, reason):
    lab.site()
    lab.resolver.zone["site.test"].append(extra)
    assert reach("site.test") == reason
    assert lab.dialler.dialled == []


def test_a_refused_name_is_never_queried(lab, reach):
    lab.set_policy(allow=["site.test", ".goog"], deny=["bad.goog"], ports=[80])
    hosts = ["secret-data.evil.test", "bad.goog", "metadata.goog", "a.localhost"]
    assert [*map(reach, hosts), reach("site.test", 81)] == [
        *("host_not_allowed", "deny_rule", "metadata", "private_address", "port_not_allowed")
    ]
    assert lab.resolver.asked == lab.dialler.dialled == []


def test_numeric_hosts_never_reach_the_resolver(lab, reach):
    lab.site()
    assert [reach("013.0.0.1"), reach("0xb000001"), reach("0x7f.1")] == [
        "ok",
        "ok",
        "private_address",
    ]
    assert reach("1.2.3.4.5") == "invalid_url"
    assert lab.resolver.asked == []


def test_a_failed_or_empty_lookup_is_never_permission(lab, reach):
    lab.resolver.zone["empty.test"] = []
    assert [reach("missing.test"), reach("empty.test")] == ["dns_failure"] * 2
    assert lab.dialler.dialled == []


def test_report_mode_passes_the_unlisted_but_not_the_private(lab, reach):
    lab.site()
    lab.resolver.zone["inside.test"] = ["10.0.0.1"]
    lab.set_policy(allow=[], mode="report")
    assert [reach("site.test"), reach("inside.test")] == ["ok", "private_address"]
    assert lab.recorder.verdicts[0] == ("site.test", "would_deny", "host_not_allowed")


def test_nothing_is_dialled_when_the_record_cannot_be_written(lab, reach):
    lab.site()
    lab.recorder.working = False
    assert reach("site.test") == "audit_unavailable"
    assert lab.dialler.dialled == []


@pytest.mark.parametrize("revoked_meanwhile", [False, True])
def test_the_dial_waits_for_the_record(lab, revoked_meanwhile):
    lab.site()
    lab.recorder.held = []
    wire = lab.wire().send(head("CONNECT", "site.test:80"))
    [written] = eventually(lambda: lab.recorder.held)
    assert lab.dialler.dialled == []
    lab.agent.revoked = revoked_meanwhile
    lab.call(written, True)
    assert wire.reply("CONNECT").status == (407 if revoked_meanwhile else 200)
    assert len(lab.dialler.dialled) == (not revoked_meanwhile)


def test_a_scope_that_is_lost_during_the_lookup_stops_the_dial(lab):
    def answer():
        lab.agent.scopes = frozenset({"contents"})
        return [PUBLIC]

    lab.site()
    lab.resolver.zone["site.test"] = answer
    assert lab.wire().connect("site.test:80").outcome == (403, "missing_scope")
    assert lab.dialler.dialled == []


def test_a_revoked_caller_causes_no_lookup_for_a_handover(lab):
    lab.agent.revoked = True
    with pytest.raises(Refused):
        lab.run(lab.guard.trace(Caller(lab.agent, "id", "provider"), Url.parse("http://a.test/")))
    assert lab.resolver.asked == []


def test_a_reload_between_the_decision_and_its_record_is_obeyed(lab):
    lab.site()
    lab.recorder.held = []
    wire = lab.wire().send(head("CONNECT", "site.test:80"))
    [written] = eventually(lambda: lab.recorder.held)
    lab.set_policy(deny=["site.test"])
    lab.call(written, True)
    assert (wire.reply("CONNECT").outcome, lab.dialler.dialled) == ((403, "deny_rule"), [])


def test_stored_content_is_released_only_with_a_record_of_every_source(lab):
    caller, names = Caller(lab.agent, "id", "cache"), ["first.test", "last.test"]
    traces = [Trace(Destination.parse(name, 80), (Address.parse(PUBLIC),)) for name in names]
    lab.run(lab.guard.vouch(caller, traces))
    assert [host for host, _ in lab.recorder.decisions] == names
    lab.recorder.working = False
    with pytest.raises(Refused) as refusal:
        lab.run(lab.guard.vouch(caller, traces))
    assert refusal.value.reason == "audit_unavailable"


def test_happy_eyeballs_passes_over_dead_and_silent_addresses(lab, reach):
    lab.site(at=OTHER_PUBLIC)
    lab.dialler.black_hole(PUBLIC_V6, 80)
    lab.resolver.zone["site.test"] = [PUBLIC, OTHER_PUBLIC, PUBLIC_V6]
    assert reach("site.test") == "ok"
    assert lab.dialler.dialled == [(PUBLIC_V6, 80), (PUBLIC, 80), (OTHER_PUBLIC, 80)]


def test_a_closed_port_is_the_far_sides_failure(lab, hosts, reach):
    lab.dialler.routes[PUBLIC, 80] = hosts.bound().getsockname()[1]
    assert reach(PUBLIC) == "connect_failed"


def test_our_own_services_are_closed_in_every_mode(lab, reach):
    lab.own.add(Destination.parse("127.0.0.1:8091"))
    lab.own.add(Destination.parse("0.0.0.0:8090"))
    lab.resolver.zone |= {"db.test": ["10.0.0.9"], "alias.test": ["10.0.0.9"]}
    lab.run(lab.own.protect(Destination.parse("db.test:5432"), lab.resolver))
    lab.set_policy(allow_private=["127.0.0.1:8091"], allow_private_networks=True, mode="report")
    own = [("127.0.0.1", 8091), ("localhost", 8091), ("[::ffff:7f00:1]", 8091), ("127.9.9.9", 8090)]
    own += [("db.test", 5432), ("alias.test", 5432), ("10.0.0.9", 5432)]
    assert {reach(*endpoint) for endpoint in own} == {"own_endpoint"}
    assert lab.dialler.dialled == []
    lab.site(port=8091, at="10.0.0.9")
    assert reach("site.test", 8091) == "ok"


@pytest.mark.parametrize("address", ["169.254.169.254", "fe80::1", "100.100.100.200"])
def test_the_socket_maker_checks_the_address_again(address):
    with mock.patch("socket.socket") as new_socket, pytest.raises(PermissionError):
        start_connecting(Address.parse(address), 80)
    new_socket.assert_not_called()


def test_only_a_cleared_passage_can_be_dialled(lab):
    passage = Passage(Caller(lab.agent, "id", "fetch"), Destination.parse(f"{PUBLIC}:80"))
    with pytest.raises(RuntimeError):
        lab.run(lab.guard.dialler.open(passage))
    with pytest.raises(RuntimeError):
        lab.call(lab.guard.dialler.dial, passage, mock.Mock())


def test_an_upstream_proxy_is_sent_the_judged_address(lab, reach, corporate):
    lab.use_upstream(UPSTREAM)
    lab.resolver.zone["site.test"] = [PUBLIC_V6, OTHER_PUBLIC, PUBLIC]
    assert reach("site.test") == "ok"
    assert corporate.targets == [f"{OTHER_PUBLIC}:80", f"{PUBLIC}:80"]
    assert {*lab.dialler.dialled} == {("10.0.0.8", 3128)}
    assert not lab.recorder.decisions[0][1].unpinned


def test_sending_the_name_upstream_is_recorded_as_unpinned(lab, reach, corporate):
    lab.use_upstream(UPSTREAM, resolves_names=True)
    assert reach("site.test") == "ok"
    assert corporate.targets == ["site.test:80"]
    assert "site.test" not in lab.resolver.asked
    assert lab.recorder.decisions[0][1].unpinned
    refused = [reach("metadata.goog"), reach("localhost"), reach("10.0.0.1")]
    assert refused == ["metadata", "private_address", "private_address"]
    assert corporate.targets == ["site.test:80"]


def test_the_upstream_proxy_is_no_destination(lab, reach, corporate):
    lab.use_upstream(UPSTREAM)
    lab.set_policy(allow_private_networks=True)
    assert reach("site.test") == "ok"
    assert [reach("corp-proxy.test", 3128), reach("10.0.0.8", 3128)] == ["own_endpoint"] * 2


def test_listed_hosts_go_round_the_upstream_proxy(lab, reach, corporate):
    lab.site("wiki.corp", at="10.0.0.2")
    lab.use_upstream(UPSTREAM, resolves_names=True, bypass=[".corp"])
    assert reach("wiki.corp") == "private_address"
    lab.set_policy(allow_private=["wiki.corp"])
    assert (reach("wiki.corp"), corporate.targets) == ("ok", [])


def test_a_wrong_upstream_password_is_not_the_clients_fault(lab, corporate):
    lab.use_upstream("http://user:hunter2@corp-proxy.test:3128")
    answer = lab.wire().connect("site.test:80")
    assert answer.outcome == (502, "upstream_proxy")
    assert b"network.upstream_proxy" in answer.body
    assert b"hunter2" not in answer.body


def test_bytes_that_come_with_the_upstream_reply_are_kept(lab):
    def eager(sock):
        sock.recv(4096)
        sock.sendall(b"HTTP/1.0 200 OK\r\nVia: x\r\n\r\nSSH-2.0-far\r\n")

    lab.server(eager, "corp-proxy.test", 3128)
    lab.use_upstream(UPSTREAM)
    assert lab.wire().tunnel(f"{OTHER_PUBLIC}:22").rest() == b"SSH-2.0-far\r\n"
