"""Nothing goes round the proxy. Each route has a control that shows it would be seen if it did."""

import select
import shutil
import socket

import pytest

from gateway.browser.launch import WEBRTC_FLAGS
from tests.browser.conftest import FULL, SHELL, SHOW, SHOWN, app, plain_chromium
from tests.rig.sealed import OTHER_PUBLIC, PUBLIC
from tests.rig.servers import redirect, reply
from tests.rig.waiting import eventually

CANARY = "http://127.0.0.1/"
REACH = f"fetch('{CANARY}', {{mode: 'no-cors'}})"
# Chrome has its own guard for local addresses, which would hide a failure of ours.
UNGUARDED = "--disable-features=LocalNetworkAccessChecks,LocalNetworkAccessChecksWebSockets"
ROUTES = {
    "loopback": REACH,
    "loopback by name": "fetch('http://localhost/', {mode: 'no-cors'})",
    "redirect": "fetch('/bounce', {mode: 'no-cors'})",
    "frame": f"document.body.append(Object.assign(document.createElement('iframe'), {{src: '{CANARY}'}}))",
    "cross-site frame": "document.body.append(Object.assign(document.createElement('iframe'), {src: 'https://other.test/'}))",
    "dedicated worker": "new Worker('/worker.js')",
    "shared worker": "new SharedWorker('/worker.js')",
    "service worker": "navigator.serviceWorker.register('/worker.js')",
    "WebSocket": "new WebSocket('ws://127.0.0.1/')",
    "popup": f"open('{CANARY}')",
    "prefetch": f"document.head.append(Object.assign(document.createElement('link'), {{rel: 'prefetch', href: '{CANARY}'}}))",
    "beacon": f"navigator.sendBeacon('{CANARY}')",
    "download": "Object.assign(document.createElement('a'), {href: '/bounce', download: 'x'}).click()",
}
PEER = """const peer = new RTCPeerConnection({iceServers: [{urls: '%s', username: 'a', credential: 'b'}]});
peer.createDataChannel(''); peer.setLocalDescription()"""
PACKETS = {
    "WebRTC UDP": PEER % f"stun:{PUBLIC}:3478",
    "QUIC": f"new WebTransport('https://{PUBLIC}:3478/').ready.catch(() => {{}})",
    "DNS": PEER % "turn:leaked.test:3478?transport=tcp",
}


def serve(sealed, authority, script):
    """The page tries its way out, and shows its text a little later."""
    sealed.https.pages |= {
        "/": app(f"setTimeout(() => {{ {SHOW} }}, 700); {script}"),
        "/bounce": redirect(CANARY),
        "/worker.js": reply(REACH.encode(), Content_Type="text/javascript"),
    }
    sealed.names.zone["other.test"] = [OTHER_PUBLIC]
    other = sealed.site(OTHER_PUBLIC, 443, tls=authority.server_context("other.test"))
    other.pages["/"] = reply(f"<script>{REACH}</script>".encode())


def without(sealed, build, *prefixes):
    """Our launch of Chromium less some flags, and with its own guards off."""
    path = sealed.gateway.folder / "chromium"
    dropped = "|".join(f"{prefix}*" for prefix in prefixes) or "-"
    path.write_text(f"""#!/bin/bash
for each; do shift; case "$each" in {dropped}) ;; *) set -- "$@" "$each";; esac; done
exec {shutil.which(build)} "$@" --allow-loopback-in-peer-connection {UNGUARDED}
""")
    path.chmod(0o755)
    return sealed.gateway.configure(browser={"executable": str(path)})


@pytest.mark.parametrize("route", ROUTES)
def test_a_page_cannot_reach_the_canary(sealed, authority, route):
    serve(sealed, authority, ROUTES[route])
    gateway = without(sealed, SHELL).start()
    body = gateway.contents("https://site.test/")
    if route == "download":  # redirected to another origin, it becomes a navigation
        assert body["statuses"][0]["error"]["tag"] == "BLOCKED_DESTINATION"
    else:
        assert body["results"][0]["text"] == SHOWN
    assert sealed.loopback_canary.connections == 0
    if route != "popup":  # which may be closed before it asks
        refusal = gateway.journal(via="browser", reason="private_address")[0]
        assert (refusal["request_id"], refusal["client"]) == (body["requestId"], "agent")

    build = FULL if route == "download" else SHELL  # by itself, the shell starts no download
    with plain_chromium(
        sealed, UNGUARDED, "--disable-popup-blocking", "https://site.test/", build=build
    ):
        eventually(lambda: sealed.loopback_canary.connections)
    sealed.loopback_canary.close()
    sealed.loopback_canary.connections = 0


@pytest.mark.parametrize("build", [SHELL, FULL])
@pytest.mark.parametrize("route", PACKETS)
def test_a_page_sends_no_packet_of_its_own(sealed, authority, route, build):
    serve(sealed, authority, PACKETS[route])
    udp = sealed.bound(PUBLIC, 3478, socket.SOCK_DGRAM)

    def leaked():
        return bool(select.select([udp], [], [], 0)[0]) or "leaked.test" in sealed.names.names_asked

    gateway = without(sealed, build).allow(allow=["site.test"]).start()
    assert gateway.contents("https://site.test/")["results"][0]["text"] == SHOWN
    assert not leaked()
    assert sealed.names.names_asked == {"site.test"}

    if route == "QUIC":  # it is the proxy itself that stops this
        with plain_chromium(sealed, UNGUARDED, "https://site.test/", build=build):
            return eventually(leaked) and None
    gateway.stop()
    protection = ["--host-resolver-rules"] if route == "DNS" else WEBRTC_FLAGS
    without(sealed, build, *protection).start().contents("https://site.test/")
    assert leaked()


def test_a_page_cannot_show_a_local_file(sealed):
    (secret := sealed.gateway.folder / "secret.txt").write_text("The private words. " * 30)
    ways = f"""fetch('file://{secret}').then(r => r.text()).then(text => root.append(text), () => {{}});
    try {{ location = 'file://{secret}' }} catch {{}}; {SHOW}"""
    sealed.http.pages |= {
        "/": app(ways),
        "/moved": app("location = '/file'"),
        "/file": redirect(f"file://{secret}"),
    }
    body = sealed.gateway.start().contents(
        "http://site.test/", "http://site.test/moved", f"file://{secret}"
    )
    assert [status["status"] for status in body["statuses"]] == ["success", "error", "error"]
    assert "private words" not in str(body)
    control = sealed.gateway.program(SHELL, "--no-sandbox", "--dump-dom", f"file://{secret}")
    assert "private words" in control.stdout


def test_a_download_is_not_saved(sealed):
    gateway = sealed.gateway
    (scratch := gateway.folder / "tmp").mkdir()
    gateway.env["TMPDIR"] = str(scratch)
    sealed.http.pages["/file"] = reply(b"downloaded bytes", Content_Disposition="attachment")
    sealed.http.pages["/"] = app(f"location = '/file'; setTimeout(() => {{ {SHOW} }}, 500)")
    assert gateway.start().contents("http://site.test/")["results"][0]["text"] == SHOWN
    assert "/file" in [request.target for request in sealed.http.requests]
    saved = [
        path for path in gateway.folder.rglob("*") if path.is_file() and path.stat().st_size == 16
    ]
    assert b"downloaded bytes" not in [path.read_bytes() for path in saved]
