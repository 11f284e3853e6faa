"""`server.workers`: several processes on one machine."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.rig.waiting import eventually
from tests.state.conftest import page


def workers_of(gateway):
    return psutil.Process(gateway.process.pid).children()


def each_alone(gateway):
    """Yields while all workers but one are paused, so that this one takes every connection."""
    for chosen in workers_of(gateway):
        others = [worker for worker in workers_of(gateway) if worker != chosen]
        for worker in others:
            worker.suspend()
        try:
            yield chosen
        finally:
            for worker in others:
                worker.resume()


def test_every_worker_serves_reloads_and_counts_towards_the_metrics(gateway, site, hosts):
    client = {"key": "env:AGENT_KEY", "scopes": ["proxy", "metrics"]}
    gateway.allow(site).configure(server={"workers": 2}, clients={"agent": client}).start()
    assert [gateway.wire().get(f"{site.url}/").status for _ in each_alone(gateway)] == [200] * 2
    assert len({each["chain"] for each in gateway.journal(event="decision")}) == 2
    line = b'egressgate_decisions_total{reason="allowed",verdict="allow",via="proxy"} 2.0'
    eventually(lambda: line in gateway.http("GET", "/metrics", listener="admin").body)

    gateway.allow(hosts.canary()).reload()
    eventually(lambda: len(gateway.logged("reloaded")) == 2)
    gateway.config.write_text("broken [")
    victim = workers_of(gateway)[0]
    victim.kill()
    eventually(lambda: len(gateway.journal(action="start")) == 3)
    assert [gateway.wire().get(f"{site.url}/").status for _ in each_alone(gateway)] == [403] * 2
    assert line in gateway.http("GET", "/metrics", listener="admin").body


def test_no_worker_lets_a_client_reach_anothers_listener_for_chrome(gateway):
    policy = {"allow_private_networks": True, "ports": "any"}
    gateway.configure(server={"workers": 2}, policies={"default": policy}).start()
    ports = {each.laddr.port for each in psutil.Process(gateway.process.pid).net_connections()}
    ports -= {gateway.port("api")}
    outcomes = [gateway.wire().connect(f"127.0.0.1:{port}").outcome for port in ports]
    assert outcomes == [(403, "own_endpoint")] * 4


def test_a_signal_to_the_whole_group_drains_once(gateway, site):
    site.pages["/slow"] = lambda *_: time.sleep(1) or page("finished")
    gateway.allow(site).configure(server={"workers": 2, "drain_seconds": 10}, clients=None)
    gateway.start(start_new_session=True)
    assert len(gateway.json("keys", "list")) == 2
    key = gateway.json("keys", "create", "late")[0]["key"]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(gateway.contents, f"{site.url}/slow", key=key)
        eventually(lambda: site.requests)
        os.killpg(gateway.process.pid, signal.SIGINT)
        assert slow.result()["results"][0]["text"] == "finished"
    assert gateway.process.wait(20) == 0
    gateway.run("audit", "verify")


def test_workers_do_not_outlive_their_supervisor(gateway):
    workers = workers_of(gateway.configure(server={"workers": 2}).start())
    gateway.stop(signal.SIGKILL)
    eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))


def test_a_fault_at_the_start_is_told_once(gateway):
    del gateway.env["AGENT_KEY"]
    problem = gateway.configure(server={"workers": 3}).run("serve", status=2).stderr
    assert problem.count("clients.agent.key") == 1


def test_a_replacement_misses_no_reload_however_long_the_settings(gateway, site):
    deny = [f"host-{number}.example" for number in range(20_000)]
    gateway.allow(site, deny=deny).configure(server={"workers": 2}).start()
    victim, survivor = workers_of(gateway)
    survivor.suspend()
    try:
        gateway.allow()
        victim.kill()
        eventually(lambda: gateway.logged("a worker died"))
        assert gateway.reload()["event"] == "reloaded"
        assert gateway.wire().get(f"{site.url}/").status == 403
    finally:
        survivor.resume()
