import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gateway.browser.launch import WEBRTC_FLAGS, resolver_flag
from tests.browser.conftest import SHELL, SHOW, SHOWN, app, plain_chromium
from tests.extract.pages import FIRST, LAST
from tests.rig.sealed import OTHER_PUBLIC, PRIVATE
from tests.rig.servers import redirect, reply
from tests.rig.waiting import eventually
from tests.rig.wire import KEY, basic
from tests.state.conftest import read, with_clients

SITE = "http://site.test"


def outcomes(gateway, pages, sealed, **fields):
    sealed.http.pages |= pages
    body = gateway.contents(*(f"{SITE}{path}" for path in pages), **fields)
    texts = (result["text"] for result in body["results"])
    return [
        (each["error"]["tag"], each["error"]["reason"]) if "error" in each else next(texts)
        for each in body["statuses"]
    ]


def niceness_of_renderers(gateway):
    with contextlib.suppress(psutil.NoSuchProcess):  # they come and go
        renderers = [it for it in family(gateway) if "--type=renderer" in " ".join(it.cmdline())]
        return [each.nice() for each in renderers]


def test_a_shell_is_rendered_as_its_caller_and_a_real_page_is_not(sealed):
    gateway, site = sealed.gateway.start(), sealed.https
    assert "rendered" not in gateway.contents("https://site.test/")["results"][0]
    assert len(psutil.Process(gateway.process.pid).children()) == 1  # a parser, and no browser

    skipped = '<img src="/a.png"><video src="/a.mp4"></video><style>@font-face{font-family:a;src:url(/a.woff)}*{font-family:a}</style>'
    site.pages["/app"] = app(
        "fetch('/data').then(r => r.json()).then(html => root.innerHTML = html)", skipped
    )
    site.pages["/data"] = lambda request, sock: (
        time.sleep(0.5) or reply(json.dumps(f"<p>{FIRST}</p>").encode())
    )
    body = gateway.contents("https://site.test/app", userIdentifier="ann")
    assert (body["results"][0]["text"], body["results"][0]["rendered"]) == (FIRST, True)
    assert not [request for request in site.requests if request.target.startswith("/a.")]
    assert (
        min(eventually(lambda: niceness_of_renderers(gateway)))
        > psutil.Process(gateway.process.pid).nice()
    )
    records = gateway.journal(via="browser")
    assert {(each["request_id"], each["client"]) for each in records} == {
        (body["requestId"], "agent")
    }
    assert {each["user"] for each in records if each["event"] == "decision"} == {"ann"}
    assert gateway.run("fetch", "https://site.test/app").stdout == f"{FIRST}\n"


def test_it_waits_for_the_content_however_that_comes(sealed):
    more = f"root.insertAdjacentHTML('beforeend', '<p>{LAST}</p>')"
    shadow = f"""customElements.define('x-a', class extends HTMLElement {{ connectedCallback() {{
      this.attachShadow({{mode: 'open'}}).innerHTML = '<h1>Tides</h1><slot></slot>' }} }});
      root.innerHTML = '<x-a><p>{FIRST}</p><p slot="none">Unslotted</p></x-a>'"""
    sealed.http.pages |= {"/poll": lambda request, sock: time.sleep(30), "/shown": app(SHOW)}
    pages = {
        "/late": app(f"root.append('Loading…'); setTimeout(() => {{ {SHOW} }}, 2000)"),
        "/steps": app(f"{SHOW} setTimeout(() => {more}, 400)"),
        "/shadow": app(shadow),
        "/dialogs": app(f"alert(1); confirm(2); prompt(3); onbeforeunload = () => 4; {SHOW}"),
        "/polling": app(f"fetch('/poll'); {SHOW}"),
        "/moves": app("location.replace('/shown')"),
        "/revealed": app(
            "document.querySelector('article').hidden = false",
            f"<article hidden><p>{FIRST}</p><p>{LAST}</p></article>",
        ),
        "/never": app("1"),
    }
    assert outcomes(sealed.gateway.start(), pages, sealed) == [
        *(SHOWN, f"{SHOWN}\n\n{LAST}", SHOWN, SHOWN, SHOWN, SHOWN, f"{FIRST}\n\n{LAST}"),
        ("SOURCE_NOT_AVAILABLE", None),
    ]


def test_routes_layouts_and_pages_that_leave_the_web(sealed):
    layout = f"<div style=position:fixed;inset:0><p>{FIRST}</p></div>"
    sealed.http.pages["/routed"] = app(f"if (location.hash == '#/tides') {{ {SHOW} }}")
    pages = {
        "/routed#/tides": None,
        "/fixed": app(f"root.style.overflow = 'hidden'; root.innerHTML = '{layout}'"),
        "/blank": app("location = 'about:blank'"),
    }
    routed, fixed, blank = outcomes(sealed.gateway.start(), pages, sealed)
    assert (routed, fixed) == (SHOWN, FIRST)
    assert isinstance(blank, tuple)


def test_computed_styles_decide_what_is_seen(sealed):
    sheet = """:root { --gone: none } .a { display: var(--gone) } .b { font-size: 0 } .c { color: #fff }
    .d { position: absolute; right: 9999px } .e { opacity: 0 } .f { height: 0; overflow: hidden }
    .g { visibility: hidden } .hidden { display: block } .dark { background: #000 }"""
    unseen = "".join(f'<p class="{name}">Secret {name}</p>' for name in "abcdefg")
    seen = f'<p class="hidden">{FIRST}</p><div class="dark"><p class="c">{LAST}</p></div>'
    seen += '<button aria-controls="x">More</button><div id="x" class="a"><p>Folded.</p></div>'
    script = f"""root.innerHTML = `{seen}{unseen}`;
    const p = root.appendChild(document.createElement('p')); p.className = 'a';
    p.appendChild(document.createElement('div')).append('Secret h');
    window.getComputedStyle = () => ({{}});"""
    sealed.http.pages["/s.css"] = reply(sheet.encode(), Content_Type="text/css")
    sealed.http.pages["/"] = app(script, '<link rel="stylesheet" href="/s.css">')
    [result] = sealed.gateway.start().contents(SITE, text={"verbosity": "full"})["results"]
    assert result["text"] == f"{FIRST}\n\n{LAST}\n\nMore\n\nFolded."
    assert result["hiddenCharacters"] == 8 * len("Secret a")


def test_a_refused_navigation_fails_the_page_and_budgets_hold(sealed):
    sealed.names.zone["inside.test"] = [PRIVATE]
    sealed.http.pages |= {
        "/out": redirect("http://127.0.0.1/"),
        "/big": reply(bytes(3_000_000)),
        "/loop": redirect("/loop"),
    }
    gateway = sealed.gateway.configure(
        fetch={"max_bytes": 1_000_000}, browser={"max_connections": 30}
    ).start()
    pages = {
        "/plain": app("location = '/out'"),
        "/tunnel": app("location = 'https://inside.test/'"),
        "/missing": app("location = '/nothing'"),
        "/redirects": app("location = '/loop'"),
        "/reloads": app("location.reload()"),
        "/bytes": app("fetch('/big').then(r => r.text())"),
        "/many": app("for (let n = 0; n < 100; n++) fetch('/?' + n)"),
    }
    assert outcomes(gateway, pages, sealed) == [
        *[("BLOCKED_DESTINATION", "private_address")] * 2,
        ("CRAWL_NOT_FOUND", None),
        *[("CRAWL_UNKNOWN_ERROR", "too_many_redirects")] * 2,
        ("CONTENT_TOO_LARGE", "too_large"),
        ("CRAWL_UNKNOWN_ERROR", "too_many_connections"),
    ]


def test_the_private_ca_is_trusted_and_names_are_still_checked(sealed, authority):
    sealed.names.zone["other.test"] = [OTHER_PUBLIC]
    impostor = sealed.site(OTHER_PUBLIC, 443, tls=authority.server_context("wrong.test"))
    sealed.https.pages |= {"/": app(SHOW), "/away": app("location = 'https://other.test/'")}
    body = sealed.gateway.start().contents("https://site.test/", "https://site.test/away")
    assert body["results"][0]["text"] == SHOWN
    assert "ERR_CERT_COMMON_NAME_INVALID" in body["statuses"][1]["error"]["message"]
    assert impostor.requests == []


def test_clients_share_no_context_and_no_policy(sealed):
    gateway = sealed.gateway
    gateway.env["OTHER_KEY"] = KEY[::-1]
    gateway.configure(
        policies={"default": {"allow": ["*"]}, "narrow": {"allow": ["site.test"]}},
        clients={"other": {"key": "env:OTHER_KEY", "policy": "narrow"}},
        browser={"proxy_listen": "127.0.0.1:8092"},
    ).start()
    sealed.names.zone["other.test"] = sealed.names.zone["site.test"]
    script = """const kept = document.cookie + (localStorage.a ?? ''); document.cookie = 'a=1'; localStorage.a = 1;
    fetch('http://other.test/x', {headers: {}}).then(r => r.status, () => 'refused')
      .then(outcome => root.append(`Kept [${kept}], and the other site said ${outcome}.`))"""
    sealed.http.pages |= {"/": app(script), "/x": reply(Access_Control_Allow_Origin="*")}
    with ThreadPoolExecutor() as pool:
        bodies = pool.map(lambda key: gateway.contents(SITE, key=key), [KEY, KEY[::-1]] * 3)
        said = [body["results"][0]["text"] for body in bodies]
    assert (
        said == [f"Kept [], and the other site said {outcome}." for outcome in (200, "refused")] * 3
    )

    gateway.urls["browser"] = "http://127.0.0.1:8092"
    assert gateway.wire("browser").get(f"{SITE}/", login=basic()).status == 407
    assert gateway.wire().connect("127.0.0.1:8092").outcome == (403, "own_endpoint")


def family(gateway):
    return [
        each
        for each in psutil.Process(gateway.process.pid).children(True)
        if each.status() != "zombie"
    ]


def test_a_looping_page_and_a_crash_cost_one_render(sealed):
    gateway = sealed.gateway.configure(browser={"timeout_seconds": 10, "concurrency": 1}).start()
    assert outcomes(
        gateway, {"/": app(SHOW), "/loop": app("while (true);"), "/again": app(SHOW)}, sealed
    ) == [*(SHOWN, ("CRAWL_TIMEOUT", "timeout"), SHOWN)]
    for victim in ("node", "chromium"):
        sealed.http.requests.clear()
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(outcomes, gateway, {"/wait": app("fetch('/started')")}, sealed)
            eventually(lambda: "/started" in [request.target for request in sealed.http.requests])
            next(each for each in family(gateway) if victim in each.exe().rpartition("/")[2]).kill()
            assert waiting.result()[0][0] in ("CRAWL_UNKNOWN_ERROR", "CRAWL_TIMEOUT")
        assert outcomes(gateway, {"/": app(SHOW)}, sealed) == [SHOWN]
    left = family(gateway)
    assert gateway.stop() == 0
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in left))


@pytest.mark.timeout(400)
def test_200_mixed_renders_leave_nothing_behind(sealed):
    gateway = sealed.gateway.configure(extract={"workers": 1}).start()
    sealed.http.pages |= {
        "/": app(SHOW),
        "/loop": app("while (true);"),
        "/wait": app("fetch('/hold')"),
    }
    sealed.http.pages["/hold"] = lambda request, sock: time.sleep(5)

    def render(number):
        if number % 20 == 7:
            return gateway.contents(f"{SITE}/loop", livecrawlTimeout=1000)["results"] == []
        if number % 10 == 3:  # the caller hangs up
            body = json.dumps({"urls": [f"{SITE}/wait"]})
            fields = f"Host: x\r\nx-api-key: {KEY}\r\nContent-Length: {len(body)}"
            wire = gateway.wire("api").send(
                f"POST /contents HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode()
            )
            return time.sleep(number / 400) or wire.close() is None
        # Calls for one URL at one time would share a render.
        return gateway.contents(f"{SITE}/?{number}")["results"][0]["text"] == SHOWN

    def renderers():
        return {each for each in family(gateway) if "--type=renderer" in " ".join(each.cmdline())}

    def at_rest():
        """Chrome may hold a spare renderer for a warm context, so those are used up first."""
        time.sleep(3)
        old = renderers()
        for _ in range(2):
            assert render(0)
            time.sleep(1)
        assert not old & renderers()
        processes = [psutil.Process(gateway.process.pid), *family(gateway)]
        return len(processes), sum(each.memory_full_info().pss for each in processes)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(render, range(30)))
        count, memory = at_rest()
        [driver] = (each for each in family(gateway) if "run-driver" in each.cmdline())
        assert all(pool.map(render, range(200)))
    count_after, memory_after = at_rest()
    assert not driver.is_running(), "Chrome is replaced before it grows"
    assert count_after <= count
    assert memory_after < 1.25 * memory
    assert len(gateway.journal(via="browser", event="close")) == len(
        gateway.journal(via="browser", verdict="allow")
    )


def test_with_no_browser_the_remedy_is_given(sealed):
    sealed.http.pages["/"] = app(SHOW)
    gateway = sealed.gateway.start("env", "PATH=/nonexistent")
    [status] = gateway.contents(SITE)["statuses"]
    assert status["error"]["tag"] == "SOURCE_NOT_AVAILABLE"
    assert "install Chromium" in status["error"]["message"]


PROXY_URL = f"http://{PRIVATE}:8092"
SAFE = [*WEBRTC_FLAGS, resolver_flag(PROXY_URL)]


@pytest.mark.parametrize("missing", [None, SAFE[0], SAFE[2]])
def test_a_remote_chrome_is_used_only_if_it_does_not_leak(sealed, namespace, missing):
    def listening():
        with namespace.socket() as sock:
            return sock.connect_ex(("127.0.0.1", 9222)) == 0

    gateway = sealed.gateway.allow(allow=["*"], allow_private=["127.0.0.1:9222"])
    gateway.env |= {
        "SEARCH_BROWSER_PROXY_LISTEN_ADDR": ":8092",
        "SEARCH_BROWSER_PROXY_URL": PROXY_URL,
    }
    gateway.configure(browser={"cdp_url": "http://127.0.0.1:9222"}).start()
    sealed.http.pages["/"] = app(
        f"fetch('http://127.0.0.1/').catch(() => 0).then(() => {{ {SHOW} }})"
    )
    with plain_chromium(
        sealed, *(flag for flag in SAFE if flag != missing), "about:blank", build=SHELL
    ):
        eventually(listening)
        body = gateway.contents(SITE)
        assert gateway.wire().get("http://127.0.0.1:9222/json").outcome == (403, "own_endpoint")
    if missing:
        assert f"start it with '{missing}'." in body["statuses"][0]["error"]["message"]
    else:
        assert body["results"][0]["text"] == SHOWN


def test_a_remote_chrome_is_found_by_its_name_after_it_has_moved(sealed, namespace):
    def listening():
        with namespace.socket() as sock:
            return sock.connect_ex(("127.0.0.1", 9222)) == 0

    sealed.names.zone["chrome.corp.test"] = [PRIVATE]
    gateway = sealed.gateway.allow(allow=["*"], allow_private=["127.0.0.1:9222"])
    browser = {"cdp_url": "http://chrome:9222", "proxy_listen": ":8092", "proxy_url": PROXY_URL}
    gateway.configure(browser=browser).start()
    sealed.names.zone["chrome.corp.test"] = ["127.0.0.1"]
    sealed.http.pages["/"] = app(SHOW)
    with plain_chromium(sealed, *SAFE, "about:blank"):
        eventually(listening)
        assert [page["text"] for page in gateway.contents(SITE)["results"]] == [SHOWN]
        assert gateway.wire().get("http://127.0.0.1:9222/json").outcome == (403, "own_endpoint")


def test_a_rendered_copy_is_kept_by_fragment_and_judged_by_all_that_it_loaded(sealed):
    inside = sealed.site(PRIVATE, 80)
    inside.pages["/"] = reply(LAST.encode(), Access_Control_Allow_Origin="*")
    sealed.http.pages["/app"] = app(
        f"""fetch('http://{PRIVATE}/').then(r => r.text(), () => 'Nothing inside.')
        .then(text => root.innerHTML = `<p>{FIRST} ${{location.hash}} ${{text}}</p>`)"""
    )
    policies = {"default": {"allow": ["*"], "allow_private": [PRIVATE]}, "public": {"allow": ["*"]}}
    gateway = with_clients(sealed.gateway, policy="public")
    gateway.configure(policies=policies, cache={"enabled": True}).start()
    views = [("#a", "agent"), ("#b", "agent"), ("#a", "agent"), ("#a", "peer"), ("#a", "agent")]
    assert [read(gateway, f"{SITE}/app{fragment}", client) for fragment, client in views] == [
        (f"{FIRST} #a {LAST}", "crawled"),
        (f"{FIRST} #b {LAST}", "crawled"),
        (f"{FIRST} #a {LAST}", "cached"),
        (f"{FIRST} #a Nothing inside.", "crawled"),
        (f"{FIRST} #a {LAST}", "crawled"),
    ]


def test_the_audit_tree_has_the_browsers_connections(sealed):
    gateway = sealed.gateway.configure(policies={"default": {"allow": ["site.test"]}}).start()
    sealed.https.pages["/app"] = app(f"fetch('https://other.test/').catch(() => {{ {SHOW} }})")
    [root] = gateway.json("audit", "show", gateway.contents("https://site.test/app")["requestId"])
    remedies = {
        (each["kind"], each["record"]["host"]): (each["explanation"] or {}).get("remedy")
        for each in root["children"]
    }
    assert remedies == {
        ("fetch", "site.test"): None,
        ("browser", "site.test"): None,
        ("browser", "other.test"): 'add "other.test:443" to policies.default.allow',
    }
