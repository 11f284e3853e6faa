import contextlib
import json
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import h11
import psutil
import pytest

from tests.browser.conftest import app
from tests.faults.conftest import LOAD, have_ended, is_served, needs_chromium, no_descriptors
from tests.rig.models import event_stream
from tests.rig.servers import PAGE, reply
from tests.rig.waiting import eventually
from tests.rig.wire import KEY

WAITING = "http://site.test/waiting"


def family(gateway):
    return psutil.Process(gateway.process.pid).children(recursive=True)


def serve_a_waiting_page(site):
    """Gives an event that is set while it is being rendered."""
    rendering = threading.Event()
    site.pages["/waiting"] = app("fetch('/held')")
    site.pages["/held"] = lambda request, sock: rendering.set() or sock.recv(1)
    return rendering


def test_workers_that_are_killed_under_load_are_replaced_once_that_is_possible(crowd):
    gateway = crowd.gateway.configure(server={"workers": 2}, billing={"reservation_seconds": 3})
    crowd.start()
    with crowd.visiting(**LOAD):
        assert is_served(crowd)
        doomed = family(gateway)
        with no_descriptors(gateway.process.pid):
            for worker in psutil.Process(gateway.process.pid).children():
                worker.kill()
            eventually(lambda: gateway.logged("a worker could not start"), 30)
        assert is_served(crowd)
    assert have_ended(doomed)
    eventually(lambda: not crowd.uncharged(), 30)
    assert gateway.stop() == 0
    crowd.check_the_books(killed=True)


def test_a_charge_that_died_with_its_process_is_made_from_the_journal(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).configure(billing={"enabled": True, "reservation_seconds": 3})
    gateway.configure(cache={"enabled": False}).run("wallet", "add", "default", "1")
    gateway.start()
    rival = sqlite3.connect(gateway.data / "egressgate.db", timeout=60, check_same_thread=False)
    site.pages["/"] = lambda *_: rival.execute("BEGIN IMMEDIATE") and reply(PAGE)
    with contextlib.closing(rival):
        served = gateway.contents(f"http://{site.authority}/")
        gateway.stop(signal.SIGKILL)
    gateway.start()
    eventually(lambda: gateway.logged("charges were recovered"), 30)
    _, charge = gateway.json("wallet", "ledger", "default")
    assert (charge["request_id"], charge["amount"]) == (served["requestId"], -0.001)


@needs_chromium
def test_a_driver_that_will_not_start_or_dies_is_an_error_and_is_replaced(crowd, sealed):
    from playwright._impl._driver import compute_driver_executable

    gateway, node = crowd.gateway, crowd.gateway.folder / "node"
    gateway.env["PLAYWRIGHT_NODEJS_PATH"] = str(node)
    gateway.configure(browser={"timeout_seconds": 60}, fetch={"timeout_seconds": 60})
    gateway.expects_tracebacks = True  # Playwright's own
    node.symlink_to("/bin/false")
    crowd.start()
    assert "driver did not start" in crowd.visit("render")

    node.unlink()
    node.symlink_to(compute_driver_executable()[0])
    rendering = serve_a_waiting_page(sealed.http)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gateway.contents, WAITING)
        assert rendering.wait(60)
        [driver] = (each for each in family(gateway) if "run-driver" in each.cmdline())
        chrome = driver.children(recursive=True)
        driver.kill()
        assert "the browser stopped" in waiting.result()["statuses"][0]["error"]["message"]
    assert have_ended(chrome)
    assert crowd.visit("render") == "ok"
    assert not gateway.logged("a request failed")


@needs_chromium
def test_sigterm_cuts_a_stream_a_render_and_a_tunnel_so_that_none_looks_whole(crowd, sealed):
    def words(sock):
        yield {"choices": [{"index": 0, "delta": {"content": "Twice a month, "}}]}
        sock.recv(1)

    def post(path, **fields):
        body = json.dumps(fields)
        lines = f"POST {path} HTTP/1.1", "Host: x", f"x-api-key: {KEY}"
        request = "\r\n".join([*lines, f"Content-Length: {len(body)}", "", body])
        return gateway.wire("api").send(request.encode())

    gateway, rendering = crowd.start().gateway, serve_a_waiting_page(sealed.http)
    crowd.llm.site.pages = {"*": lambda request, sock: event_stream(words(sock))(request, sock)}
    assert is_served(crowd, ["search"])
    tunnel = gateway.wire().tunnel("site.test:80")
    stream = post("/answer", query="When are spring tides?", stream=True)
    stream.sock.settimeout(60)
    stream.unread = stream.read_until(b"Twice") + stream.unread
    render = post("/contents", urls=[WAITING])
    assert rendering.wait(60)
    left = family(gateway)

    assert gateway.stop() == 0
    assert have_ended(left)
    assert tunnel.rest() == render.rest() == b""
    with pytest.raises(h11.RemoteProtocolError, match="incomplete chunked read"):
        stream.reply("POST")
    crowd.check_the_books()
    costs = {each["route"]: each["cost"] for each in gateway.journal(event="request")}
    assert (costs["POST /answer"], costs["POST /contents"]) == (0.005, 0)
