"""Extraction as users meet it, in its confined workers."""

import io
import json
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest

from tests.bench.corpus import CORPUS
from tests.extract.pages import FIRST, LAST, page
from tests.rig.servers import reply
from tests.rig.waiting import eventually

ARTICLE = f"# How tides work\n\n{FIRST}\n\n{LAST}"
EXA_PROGRAM = """
import json, sys
from exa_py import Exa
text = {"max_characters": 4000, "verbosity": "full", "exclude_sections": ["footer"]}
extras = {"links": 1, "image_links": 5}
[got] = Exa(sys.argv[2], sys.argv[1]).get_contents([sys.argv[3]], text=text, extras=extras).results
facts = got.title, got.author, got.published_date, got.image, got.favicon
print(json.dumps([*facts, got.extras, got.text]))
"""
CONFINED_PROGRAM = """
import fcntl, json, os, resource, socket, sys
from gateway.extract.confine import confine
port, secret, folder = sys.argv[1:]
parent = os.getppid()
kept = confine() if os.environ["CONFINE"] else []
attempts = {
    "connect": lambda: socket.create_connection(("127.0.0.1", int(port))),
    "unix socket": lambda: socket.socket(socket.AF_UNIX),
    "read": lambda: open(secret).read(),
    "list": lambda: os.listdir(folder),
    "write": lambda: open(f"{folder}/new", "w"),
    "environment": lambda: open(f"/proc/{parent}/environ").read(),
    "signal": lambda: os.kill(parent, 0),
    "signal by fcntl": lambda: fcntl.fcntl(1, fcntl.F_SETOWN, parent),
    "limits": lambda: resource.prlimit(parent, resource.RLIMIT_NOFILE),
    "mode": lambda: os.chmod(secret, 0o600),
    "times": lambda: os.utime(secret),
    "fork": lambda: os.fork() or os._exit(0),
}
def works(attempt):
    try:
        return attempt() or True
    except OSError:
        return False
print(json.dumps([kept, [name for name, attempt in attempts.items() if works(attempt)]]))
"""


def test_exa_py_gets_metadata_extras_and_sections(gateway, hosts):
    site = hosts.site()
    head = """<meta name="author" content="Ann"><meta property="og:image" content="/o.png">
    <meta name="date" content="2026-03-04"><link rel="icon" href="/i.ico">"""
    content = (
        '<p>See <a href="/moon">the moon</a> <img src="/m.png" alt="Moon"></p><p hidden>Secret</p>'
    )
    site.pages["/"] = reply(page(content, head).encode())
    url = f"http://{site.authority}"
    gateway.allow(site).start()
    done = gateway.program(
        sys.executable, "-c", EXA_PROGRAM, gateway.urls["api"], gateway.env["AGENT_KEY"], url
    )
    *facts, extras, text = json.loads(done.stdout)
    assert facts == [
        "How tides work",
        "Ann",
        "2026-03-04T00:00:00.000Z",
        f"{url}/o.png",
        f"{url}/i.ico",
    ]
    assert [*extras.values()] == [[f"{url}/moon"], [f"{url}/m.png"]]
    assert ("[Shop]" in text, "All rights" in text, "Secret" in text) == (True, False, False)

    body = gateway.contents(url)
    assert body["results"][0]["hiddenCharacters"] == 6
    [record] = gateway.json("audit", "list", "--request", body["requestId"], "--event", "request")
    assert record["hidden_characters"] == 6


def archive_bomb():
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", bytes(100_000_000))
    return packed.getvalue()


def test_each_kind_of_non_page_has_a_clear_status(gateway, hosts):
    site = hosts.site()
    bodies = {
        b'<div id="root"></div><script src="a.js"></script>': ("SOURCE_NOT_AVAILABLE", "browser"),
        b"<title>Just a moment...</title><p>Checking your browser": (
            "SOURCE_NOT_AVAILABLE",
            "challenge",
        ),
        b"<p hidden>Only this.</p>": ("CRAWL_EMPTY_CONTENT", "no visible text"),
        b"<div>" * 500_000: ("UNSUPPORTED_DOCUMENT", "nested"),
        b"<p>" + b"<b><i>" * 20_000 + b"x": ("UNSUPPORTED_DOCUMENT", "nested"),
        b"%PDF-1.7 broken": ("UNSUPPORTED_DOCUMENT", "damaged"),
        archive_bomb(): ("UNSUPPORTED_DOCUMENT", "MiB"),
    }
    site.pages |= {f"/{n}": reply(body) for n, body in enumerate(bodies)}
    site.pages["/deep"] = reply(b"<div>" * 3000 + b"Deep but honest.")
    urls = [f"http://{site.authority}/{path}" for path in (*range(len(bodies)), "deep")]
    body = gateway.allow(site).configure(browser={"enabled": False}).start().contents(*urls)
    for status, (tag, words) in zip(body["statuses"], bodies.values(), strict=False):
        assert status["error"]["tag"] == tag
        assert words in status["error"]["message"]
    assert [result["text"] for result in body["results"]] == ["Deep but honest."]


def test_a_page_that_needs_too_much_memory_fails_alone(gateway, hosts):
    site = hosts.site()
    site.pages["/wide"] = reply(b"<p>a<b>b</b>" * 1_500_000)
    gateway.allow(site).configure(extract={"max_memory_bytes": 400_000_000}).start()
    wide, usual = gateway.contents(f"http://{site.authority}/wide", f"http://{site.authority}/")[
        "statuses"
    ]
    assert ("memory" in wide["error"]["message"], usual["status"]) == (True, "success")


@pytest.mark.parametrize("confined", [True, False], ids=["confined", "control"])
def test_a_confined_process_reaches_no_network_file_or_process(hosts, tmp_path, confined):
    canary = hosts.canary()
    (tmp_path / "secret").write_text("key")
    command = [
        sys.executable,
        "-c",
        CONFINED_PROGRAM,
        str(canary.port),
        tmp_path / "secret",
        tmp_path,
    ]
    # A checkout on the import path may hold settings or data.
    env = {"CONFINE": "1" * confined, "PYTHONPATH": str(tmp_path)}
    kept, reached = json.loads(subprocess.check_output(command, env=env))
    if kept:
        pytest.skip(f"this kernel cannot take away: {kept}")
    assert len(reached) == (0 if confined else 12), reached


def test_the_gateways_workers_are_confined_and_die_with_it(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).start().contents(f"http://{site.authority}/")
    [worker] = psutil.Process(gateway.process.pid).children()
    with open(f"/proc/{worker.pid}/status") as status:  # noqa: PTH123
        assert "Seccomp:\t2\n" in status.read()
    assert (worker.net_connections("inet"), worker.open_files()) == ([], [])
    gateway.stop(signal.SIGKILL)
    eventually(lambda: not worker.is_running() or worker.status() == "zombie")


def test_extract_reads_files_in_order_and_names_those_it_cannot(gateway):
    (gateway.folder / "a.html").write_text(page(""))
    (gateway.folder / "b.csv").write_text("x;y\n1;2\n")
    assert gateway.run("extract", "a.html").stdout == f"{ARTICLE}\n"
    assert gateway.run("extract", "-", "--max-characters", "5", stdin=page("")).stdout == "# How\n"
    results = gateway.json("extract", "b.csv", "missing.pdf", "a.html", ".", status=1)
    assert [each.get("text") for each in results] == [
        "| x | y |\n| --- | --- |\n| 1 | 2 |",
        None,
        ARTICLE,
        None,
    ]
    assert (
        "missing.pdf: CRAWL_NOT_FOUND: No such file"
        in gateway.run("extract", "missing.pdf", status=1).stderr
    )
    in_ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert gateway.run("extract", "-", stdin="Zoë", env=in_ascii).stdout == "Zoë\n"
    assert "either" in gateway.run("extract", status=2).stderr


def test_extract_answers_each_json_line_in_order(gateway):
    lines = [
        json.dumps({"url": f"https://a.test/{n}", "html": f"<title>T</title><p>{n} \u2028é"})
        for n in range(50)
    ]
    results = [
        json.loads(line)
        for line in gateway.run("extract", "--jsonl", stdin="\r\n".join(lines)).stdout.splitlines()
    ]
    assert [each["url"] for each in results] == [f"https://a.test/{n}" for n in range(50)]
    assert [(each["title"], each["text"].split()) for each in results] == [
        ("T", [str(n), "é"]) for n in range(50)
    ]

    empty = json.dumps({"url": "https://a.test/", "html": ""})
    assert json.loads(gateway.run("extract", "--jsonl", stdin=empty).stdout)["text"] == ""
    broken = gateway.run(
        "extract", "--jsonl", stdin=f"{empty}\n[1\n{lines[0]}", status=1
    ).stdout.splitlines()
    assert ("Line 2" in broken[1], json.loads(broken[2])["title"]) == (True, "T")


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not beside the checkout")
def test_real_documents_are_read_inside_the_confinement(gateway):
    results = gateway.json("extract", *sorted((CORPUS / "documents").iterdir()), status=1)
    [scan] = [each for each in results if "error" in each]
    assert scan["file"].endswith("scan-without-text.pdf")
    assert "scan" in scan["error"]["message"]
    assert all(len(each["text"]) > 50 for each in results if each is not scan)
