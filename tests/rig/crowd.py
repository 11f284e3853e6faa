"""A mixed load on a gateway in the sealed network, and the check of its books afterwards."""

import contextlib
import http.client
import itertools
import json
import random
import socket
import struct
import sys
import threading
import time
from collections import Counter

import h11

from tests.browser.conftest import SHOW, SHOWN, app
from tests.exa.conftest import FILLER, TIDES, article
from tests.extract import pdf_files
from tests.rig.models import FakeOpenAi
from tests.rig.providers import FAKES
from tests.rig.sealed import OTHER_PUBLIC, PRIVATE, PUBLIC
from tests.rig.servers import PAGE, reply
from tests.rig.services import PROVIDER_KEY
from tests.rig.wire import KEY, Wire, basic, head

OK, CUT = "ok", "cut"
ANSWER = "Spring tides come twice a month, at the new moon and the full."
_CLIENTS = {"agent": KEY} | {f"c{number}": f"{KEY}-{number}" for number in range(19)}
_ORGS = ("default", "second")
_BULK = reply(bytes(1 << 20), Content_Type="application/octet-stream")
_QUERY = """import json, sqlite3, sys
print(json.dumps(sqlite3.connect(sys.argv[1], timeout=60).execute(sys.argv[2]).fetchall()))"""


class Failed(Exception):
    """The gateway said that it failed, and why."""


def _billionths(dollars):
    return round(float(dollars) * 1e9)


def _text_page(request, sock):
    noise = (random.randbytes(24).hex() for _ in range(60))  # so that the caches fill
    return article("Tides", TIDES, *(f"{FILLER} {each}." for each in noise))


def _trickle(sock, data):
    for start in range(0, len(data), 10):
        sock.sendall(data[start : start + 10])
        time.sleep(0.03)


class Crowd:
    """Each public method with no arguments is one kind of visit.

    A visit raises `Failed` for an error that the gateway reports, and `AssertionError` for a
    success that is wrong.
    """

    def __init__(self, sealed, authority):
        self._sealed, self.gateway, self._tls = sealed, sealed.gateway, authority.client_context()
        self._numbers, self._paid = itertools.count(), {}
        self.outcomes, self._lock = Counter(), threading.Lock()
        self._secure = sealed.site(OTHER_PUBLIC, 443, tls=authority.server_context("*.tls.test"))
        self._canaries = sealed.canary(PRIVATE, 80), sealed.canary(OTHER_PUBLIC, 80)
        sealed.names.zone |= {"inside.test": [PRIVATE], "denied.test": [OTHER_PUBLIC]}
        document = pdf_files.pdf(*[pdf_files.lines(50, 80, [TIDES] + [FILLER] * 30)] * 5)
        sealed.http.pages |= {
            "/text": _text_page,
            "/pdf": reply(document, Content_Type="application/pdf"),
            "/app": app(f"fetch('/').then(() => {{ {SHOW} }})"),
            "/bulk": _BULK,
            "/slow": lambda request, sock: _trickle(sock, article("Tides", TIDES, FILLER)),
            "/half": lambda request, sock: sock.sendall(_BULK[:1000]),
        }
        self.engine, self.llm = FAKES["searxng"](sealed.site()), FakeOpenAi(sealed.site())
        self.engine.hits = [
            {"url": f"http://site.test/text?{number}", "title": "Tides", "snippet": TIDES}
            for number in range(3)
        ]
        self.llm.reply = lambda prompt: ANSWER
        self._configure()

    def _configure(self):
        self.gateway.env |= {f"{name.upper()}_KEY": key for name, key in _CLIENTS.items()}
        self.gateway.env["PROVIDER_KEY"] = PROVIDER_KEY
        scopes = ["proxy", "contents", "search", "answer"]
        model = {"kind": "openai", "endpoint": self.llm.endpoint, "key": "env:PROVIDER_KEY"}
        self.gateway.configure(
            clients={
                name: {"key": f"env:{name.upper()}_KEY", "org": org, "scopes": scopes}
                for name, org in zip(_CLIENTS, itertools.cycle(_ORGS))
            },
            policies={"default": {"allow": ["*"], "deny": ["denied.test"]}},
            providers={"home": {"kind": "searxng", "endpoint": self.engine.url}, "model": model},
            roles={"search": ["home"]},
            llm={"provider": "model", "model": "usual"},
            billing={"enabled": True},
        )

    def start(self, *wrapper, **options):
        for org in _ORGS:
            self.gateway.run("wallet", "add", org, "1000")
        self.gateway.start(*wrapper, **options)
        return self

    def plain(self):
        with self._wire("proxy") as wire:
            assert _passed(wire.get(self._new_url(""), login=_login())).body == PAGE

    def tunnel(self):
        name = self._new_name("tls.test", OTHER_PUBLIC)
        with self._wire("proxy") as wire:
            _passed(wire.connect(f"{name}:443", login=_login()))
            assert wire.secure(self._tls, name).get("/", f"Host: {name}", login=None).body == PAGE

    def refused(self):
        url = f"http://{random.choice(['inside.test', 'denied.test', '127.0.0.1', PRIVATE])}/"
        login, due = random.choice([(_login(), 403)] * 3 + [(basic(key="wrong"), 407)])
        with self._wire("proxy") as wire:
            if (answer := wire.get(url, login=login)).status != due:
                raise Failed(answer.outcome)

    def vanishing_client(self):
        body = json.dumps({"urls": [self._new_url("text")]})
        fields = "Host: x", f"x-api-key: {KEY}", f"Content-Length: {len(body)}"
        listener, whole = random.choice(
            [
                ("proxy", head("GET", self._new_url("bulk"))),
                ("api", head("POST", "/contents", *fields, login=None) + body.encode()),
            ]
        )
        with self._wire(listener) as wire:
            wire.send(random.choice([whole, whole, whole[:-9]]))
            time.sleep(random.random() / 50)
            wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def vanishing_origin(self):
        with self._wire("proxy") as wire, contextlib.suppress(h11.ProtocolError, ConnectionError):
            _passed(wire.get(self._new_url("half"), login=_login()))
            raise AssertionError("half a reply passed for the whole")

    def slow_client(self):
        with self._wire("proxy") as wire:
            _trickle(wire.sock, head("GET", self._new_url("bulk"), login=_login()))
            time.sleep(0.3)
            assert len(_passed(wire.reply()).body) == 1 << 20

    def slow_origin(self):
        assert TIDES in self._read(self._new_url("slow"))

    def cold(self):
        assert TIDES in self._read(self._new_url("text"))

    def cached(self):
        assert TIDES in self._read(random.choice(self.engine.hits)["url"])

    def pdf(self):
        assert "Spring tides" in self._read(self._new_url("pdf"))

    def render(self):
        assert self._read(self._new_url("app")) == SHOWN

    def search(self):
        assert json.loads(self._post("/search", query="tides", contents={"text": True}))["results"]

    def answer(self):
        assert "twice" in self._post("/answer", query="When are spring tides?", stream=True)

    def visit(self, kind):
        """Returns the outcome, and counts it."""
        try:
            getattr(self, kind)()
            outcome = OK
        except Failed as error:
            outcome = str(error)
        except TimeoutError:
            outcome = "WRONG: no answer"
        except OSError, h11.ProtocolError, http.client.HTTPException:
            outcome = CUT
        except Exception as error:
            outcome = f"WRONG: {error!r}"
        with self._lock:
            self.outcomes[kind, outcome] += 1
        return outcome

    @contextlib.contextmanager
    def visiting(self, **rates):
        """Each kind so many times a second, or less often if the gateway is slow."""
        ending = threading.Event()

        def repeat(kind, seconds):
            due = time.monotonic()
            while not ending.wait(due - time.monotonic()):
                self.visit(kind)
                due = max(due + seconds, time.monotonic())

        threads = [
            threading.Thread(target=repeat, args=(kind, 2 / rate))
            for kind, rate in rates.items()
            for _ in range(2)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            ending.set()
            for thread in threads:
                thread.join()

    def check_the_books(self, *, killed=False):
        """Call it once the gateway has stopped. Returns how many records and charges there are.

        A process that is `killed` writes no `close`, and may have charged for a reply that it had
        not yet sent.
        """
        gateway = self.gateway
        assert not [each for each in self.outcomes if "WRONG" in each[1] or "500" in each[1]]
        assert [canary.connections for canary in self._canaries] == [0, 0]
        assert "denied.test" not in self._sealed.names.names_asked
        gateway.run("audit", "verify")
        records = gateway.journal()
        allowed = [
            each for each in records if each.get("verdict") == "allow" and each["via"] != "cache"
        ]
        reached = {
            request.headers["host"]
            for site in (self._sealed.http, self._secure)
            for request in site.requests
        }
        assert not reached - {each["host"] for each in allowed}
        if not killed:
            closed = (each["request_id"] for each in records if each["event"] == "close")
            assert Counter(closed) == Counter(each["request_id"] for each in allowed)

        charges, costs = self._charges(), self._costs()
        sums = self._rows("SELECT org, sum(amount) FROM ledger GROUP BY org")
        assert dict(sums) == dict(self._rows("SELECT org, balance FROM wallets"))
        assert killed or not self._rows("SELECT * FROM reservations")
        lines = "sum(1 + length(record) - length(replace(record, char(10), '')))"
        assert killed or self._rows(f"SELECT {lines} FROM audit_records") == [[len(records)]]
        assert not self._paid.items() - costs.items()
        assert not costs.items() - charges.items()
        assert killed or not charges.items() - costs.items()
        return len(records), len(charges)

    def uncharged(self):
        return self._costs().items() - self._charges().items()

    def _costs(self):
        calls = self.gateway.journal(event="request")
        return {each["request_id"]: _billionths(each["cost"]) for each in calls if each.get("cost")}

    def _charges(self):
        return dict(self._rows("SELECT request_id, -amount FROM ledger WHERE amount < 0"))

    def _rows(self, query):
        """Read in the namespace, where the data folder may be a disk of its own."""
        done = self.gateway.program(sys.executable, "-c", _QUERY, "data/egressgate.db", query)
        return json.loads(done.stdout)

    def _new_name(self, domain, address):
        name = f"n{next(self._numbers)}.{domain}"
        self._sealed.names.zone[name] = [address]
        return name

    def _new_url(self, path):
        """Each has a name of its own, by which its record is found."""
        return f"http://{self._new_name('site.test', PUBLIC)}/{path}"

    @contextlib.contextmanager
    def _wire(self, listener):
        with contextlib.closing(Wire(self.gateway.new_socket())) as wire:
            wire.sock.settimeout(60)
            wire.sock.connect(("127.0.0.1", self.gateway.port(listener)))
            yield wire

    def _post(self, path, **fields):
        body = json.dumps(fields).encode()
        key = random.choice([*_CLIENTS.values()])
        lines = "Host: x", f"x-api-key: {key}", f"Content-Length: {len(body)}"
        with self._wire("api") as wire:
            answer = wire.request("POST", path, *lines, body=body, login=None)
        text = answer.body.decode()
        if answer.status != 200:
            raise Failed(f"{answer.status} {json.loads(text)['tag']}")
        for part in text.split("data: ") if fields.get("stream") else [text]:
            if '"costDollars"' in part and (cost := json.loads(part)["costDollars"]["total"]):
                self._paid[answer.headers["x-request-id"]] = _billionths(cost)
        return text

    def _read(self, url):
        body = json.loads(self._post("/contents", urls=[url]))
        if error := body["statuses"][0].get("error"):
            raise Failed(f"{error['tag']}: {error['message'].replace(url.split('/')[2], 'HOST')}")
        return body["results"][0]["text"]


def _login():
    return basic(*random.choice([*_CLIENTS.items()]))


def _passed(answer):
    if answer.status != 200:
        raise Failed(f"{answer.status} {answer.outcome[1]}")
    return answer
