"""Cached `/contents` beside a bare aiohttp handler that returns the same JSON.

Run it with `pytest -s tests/bench/cache.py`. It needs wrk.
"""

import json
import re
import statistics
import subprocess
import sys

from tests.extract.pages import FIRST
from tests.rig.servers import reply
from tests.rig.wire import KEY

TURNS = 8
BARE = """
import json, socket, sys, uvloop
from aiohttp import web
reply = json.load(open(sys.argv[1]))
async def contents(request):
    await request.json()
    return web.json_response(reply)
app = web.Application()
app.add_routes([web.post("/contents", contents)])
uvloop.install()
web.run_app(app, sock=socket.socket(fileno=0), access_log=None, print=None)
"""
SCRIPT = """
request = function()
  local body = '{"urls": ["%s/' .. math.random(%d) .. '"]}'
  return wrk.format("POST", "/contents", {["x-api-key"] = "%s"}, body)
end
"""


def rate(url, script):
    out = subprocess.check_output(["wrk", "-t1", "-c32", "-d1s", "-s", script, url], text=True)
    assert "Non-2xx" not in out, out
    return float(re.search(r"Requests/sec:\s+(\S+)", out)[1])


def test_cached_contents(stored, hosts, tmp_path):
    site, script, sample = hosts.site(), tmp_path / "post.lua", tmp_path / "reply.json"
    site.pages["*"] = reply(f"<title>Tides</title>{f'<p>{FIRST}</p>' * 40}".encode())
    base = f"http://{site.authority}"
    gateway = stored.allow(site).start()
    for start in range(1, 2001, 100):
        gateway.contents(*(f"{base}/{number}" for number in range(start, start + 100)))
    sample.write_text(json.dumps(gateway.contents(f"{base}/1")))
    listener = hosts.bound()
    listener.listen(128)
    with subprocess.Popen([sys.executable, "-c", BARE, sample], stdin=listener) as bare:
        try:
            for pages in (10, 2000):
                script.write_text(SCRIPT % (base, pages, KEY))
                urls = gateway.urls["api"], f"http://127.0.0.1:{listener.getsockname()[1]}"
                # In turns, since the cores' speed drifts.
                turns = [[rate(url, script) for url in urls] for _ in range(TURNS)]
                ours, theirs = map(statistics.mean, zip(*turns, strict=True))
                print(
                    f"\n{pages} pages: {ours:.0f} a second, bare {theirs:.0f}: {ours / theirs:.2f}"
                )
        finally:
            bare.kill()
    assert len(site.requests) == 2000
