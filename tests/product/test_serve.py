"""Starting, reloading and stopping the gateway."""

import os
import pty
import re
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import trustme

from gateway.files import locked
from tests.rig.servers import PAGE
from tests.rig.waiting import eventually
from tests.rig.wire import KEY, basic

LOCKS = Path("/proc/locks")


def test_the_first_keys_go_to_a_private_file_once(gateway):
    gateway.configure(clients=None).start()
    path = gateway.data / "first-keys.env"
    assert gateway.logged("made the first keys")[0]["path"] == str(path)
    assert path.stat().st_mode & 0o777 == 0o600
    agent, admin, _ = re.findall(r"eg_\w+", path.read_text())
    assert agent not in gateway.log_text
    statuses = [
        gateway.http("GET", "/metrics", headers={"x-api-key": key}, listener="admin").status
        for key in (admin, agent, "wrong")
    ]
    assert statuses == [200, 403, 401]

    path.unlink()
    for name in ("agent", "admin"):
        gateway.run("keys", "revoke", name)
    gateway.stop()
    gateway.start()
    assert not path.exists()


def test_on_a_terminal_the_first_keys_are_shown_and_not_saved(gateway, hosts):
    site, (screen, terminal) = hosts.site(), pty.openpty()
    gateway.configure(clients=None).allow(site).start(stdout=terminal)
    shown = ""
    while "audit list" not in shown:
        shown += os.read(screen, 4096).decode()
    key = re.search(r"agent +(eg_\w+)", shown)[1]
    assert f"curl -x {gateway.proxy_url(key=key)} " in shown
    assert gateway.wire().get(f"http://{site.authority}/", login=basic(key=key)).body == PAGE
    assert not any(key.encode() in path.read_bytes() for path in gateway.data.rglob("*.*"))


def test_a_reload_closes_what_it_forbids_and_a_bad_one_changes_nothing(gateway, hosts):
    kept, dropped, added = hosts.echo(), hosts.echo(), hosts.echo()
    gateway.allow(kept, dropped).start()
    tunnels = [gateway.wire().tunnel(server.authority) for server in (kept, dropped)]

    gateway.allow(added, deny=["a.test/path"])
    assert "policies.default.deny" in gateway.reload()["problem"]
    gateway.allow(added).configure(clients={"new": {"key": "env:UNSET"}})
    assert "clients.new.key" in gateway.reload()["problem"]
    del gateway.settings["clients"]["new"]
    assert "roles.search" in gateway.configure(roles={"search": ["nobody"]}).reload()["problem"]
    assert gateway.wire().connect(added.authority).status == 403
    assert all(tunnel.echoes() for tunnel in tunnels)

    gateway.allow(kept, added).configure(roles=None, server={"drain_seconds": 2})
    assert gateway.reload()["event"] == "reloaded"
    assert (tunnels[0].echoes(), tunnels[1].rest()) == (True, b"")
    assert gateway.wire().connect(added.authority).status == 200
    assert gateway.logged("these settings change")[0]["settings"] == ["server.drain_seconds"]

    gateway.configure(clients=None).reload()
    assert tunnels[0].rest() == b""
    assert gateway.wire().connect(kept.authority).status == 407


def test_a_reload_never_falls_back_to_the_open_defaults(gateway):
    gateway.allow()
    del gateway.env["EGRESSGATE_CONFIG"]
    (usual := gateway.folder / "home" / ".config" / "egressgate").mkdir(parents=True)
    path = gateway.config.rename(usual / "egressgate.toml")
    gateway.start()
    path.write_text("")
    assert "no longer has any [policies]" in gateway.reload()["problem"]
    path.unlink()
    assert "cannot read" in gateway.reload()["problem"]
    assert gateway.wire().get("http://a.test/").outcome == (403, "host_not_allowed")


def test_stopping_lets_streams_end_then_cuts_and_records_the_rest(gateway, hosts):
    echo = hosts.echo()
    gateway.allow(echo).configure(server={"drain_seconds": 2}).start()
    tunnel, idle = gateway.wire().tunnel(echo.authority), gateway.wire()
    assert idle.get("http://a.test/", login=None).status == 407
    gateway.process.send_signal(signal.SIGTERM)
    assert idle.rest() == b""
    assert tunnel.echoes()
    with pytest.raises(ConnectionRefusedError):
        gateway.wire()
    assert gateway.process.wait(20) == 0
    assert gateway.journal(event="close")[0]["bytes_in"] == 5


def test_a_second_signal_ends_the_wait(gateway, hosts):
    echo = hosts.echo()
    gateway.allow(echo).configure(server={"drain_seconds": 600}).start().wire().tunnel(
        echo.authority
    )
    gateway.process.send_signal(signal.SIGINT)
    eventually(lambda: gateway.logged("stopping"))
    assert gateway.stop(signal.SIGINT) == 0
    assert len(gateway.journal(event="close")) == 1


def test_a_port_in_use_names_its_setting_and_makes_no_keys(gateway, hosts):
    gateway.configure(clients=None, server={"proxy": hosts.site().authority})
    assert "server.proxy: cannot listen" in gateway.run("serve", status=2).stderr
    assert gateway.json("keys", "list") == []


@pytest.mark.parametrize("workers", [1, 2])
def test_one_port_for_two_listeners_is_named_and_makes_no_keys(gateway, hosts, workers):
    place = f"127.0.0.1:{hosts.bound().getsockname()[1]}"
    gateway.configure(clients=None, server={"api": place, "proxy": place, "workers": workers})
    assert "server.proxy: cannot listen" in gateway.run("serve", status=2).stderr
    assert gateway.json("keys", "list") == gateway.journal(action="start") == []


def test_no_port_is_open_before_the_gateway_can_serve(gateway, hosts):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def waits_for_the_folder():
        held = f":{gateway.data.stat().st_ino} "
        return any("->" in line and held in line for line in LOCKS.read_text().splitlines())

    port = hosts.bound().getsockname()[1]
    gateway.configure(server={"proxy": f"127.0.0.1:{port}"}).data.mkdir(mode=0o700)
    with ThreadPoolExecutor() as pool:
        with locked(gateway.data):  # as if another process were migrating the database
            starting = pool.submit(gateway.start)
            eventually(waits_for_the_folder, 60)
            assert not is_open()
        starting.result()
    assert is_open()


def test_every_listener_can_serve_tls_and_take_a_new_certificate(gateway, hosts, authority):
    def issue(name):
        pem = authority.ca.issue_cert(name).private_key_and_cert_chain_pem
        pem.write_to_path(gateway.folder / "tls.pem")

    def secure(listener, name):
        return gateway.wire(listener).secure(authority.client_context(), name)

    site = hosts.site()
    issue("localhost")
    gateway.allow(site).configure(server={"tls_cert": "tls.pem", "proxy_tls": True}).start()
    assert secure("api", "localhost").get("/healthz", "Host: x").status == 200
    assert secure("admin", "localhost").get("/metrics", "Host: x").status == 401
    options = ["--noproxy", "", "--proxy-cacert", authority.path]
    proxy = gateway.proxy_url().replace("127.0.0.1", "localhost")
    got = gateway.program("curl", *options, "-x", proxy, "-p", f"http://{site.authority}/")
    assert got.stdout == PAGE.decode()

    trustme.CA().cert_pem.write_to_path(gateway.folder / "tls.pem")
    assert "server.tls_cert" in gateway.reload()["problem"]
    assert secure("api", "localhost").get("/healthz", "Host: x").status == 200
    issue("renewed.test")
    gateway.reload()
    assert secure("proxy", "renewed.test").get(f"http://{site.authority}/").body == PAGE
    with pytest.raises(ssl.SSLCertVerificationError):
        secure("api", "localhost")


def test_the_proxy_reaches_the_api_but_not_itself_or_the_admin_listener(gateway):
    gateway.allow(allow_private_networks=True, ports="any", mode="report").start()
    outcomes = {
        name: gateway.wire().get(f"http://localhost:{gateway.port(name)}/healthz").outcome
        for name in ("api", "proxy", "admin")
    }
    closed = 403, "own_endpoint"
    assert outcomes == {"api": (200, None), "proxy": closed, "admin": closed}


def test_metrics_are_apart_from_the_api_and_name_no_host(gateway):
    gateway.configure(clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["proxy", "metrics"]}})
    gateway.allow().start().wire().get("http://hostile.test/")
    assert gateway.http("GET", "/metrics").status == 404
    text = gateway.http("GET", "/metrics", listener="admin").body.decode()
    assert 'decisions_total{reason="host_not_allowed",verdict="deny",via="proxy"} 1.0' in text
    assert "hostile" not in text


def test_one_client_holds_thousands_of_tunnels(gateway, hosts):
    listener = hosts.bound()
    listener.listen(4096)
    target = "{}:{}".format(*listener.getsockname())
    gateway.configure(policies={"default": {"allow_private": [target]}})
    gateway.start("prlimit", "--nofile=1024:")
    pairs = [(gateway.wire().tunnel(target), listener.accept()[0]) for _ in range(2500)]
    for number, (near, far) in enumerate(pairs):
        with far:
            far.sendall(b"%4d" % number)
        assert near.rest() == b"%4d" % number


@pytest.mark.parametrize("listener", ["proxy", "api"])
def test_idle_strangers_cannot_use_up_the_descriptors(gateway, hosts, listener):
    site = hosts.site()
    gateway.allow(site).start("prlimit", "--nofile=256")
    for _ in range(600):
        gateway.wire(listener).send(b"G")
    time.sleep(0.2)
    assert psutil.Process(gateway.process.pid).num_fds() < 200
    assert gateway.wire().get(f"http://{site.authority}/").status == 200
    assert gateway.contents(f"http://{site.authority}/")["statuses"][0]["status"] == "success"


def test_a_greedy_client_leaves_descriptors_for_the_others(gateway, hosts):
    echo = hosts.echo()
    gateway.env["OTHER_KEY"] = KEY[::-1]
    gateway.allow(echo).configure(clients={"other": {"key": "env:OTHER_KEY"}})
    gateway.start("prlimit", "--nofile=256")
    assert {gateway.wire().connect(echo.authority).status for _ in range(200)} == {200, 429}
    assert gateway.wire().tunnel(echo.authority, login=f"Bearer {KEY[::-1]}").echoes()
