"""Checks what reading a page needs: DNS, a parser, and Chrome with its route to the proxy."""

from gateway.core import Core
from gateway.doctor.findings import Finding
from gateway.errors import SettingsError
from gateway.extract.document import Options, Source
from gateway.pages.errors import PageError, ScriptShell
from policy import Destination, Policy, Reason, Url
from policy.net.client import Bounds
from policy.net.errors import EgressError, Refused
from policy.net.identity import Caller, Identity, new_request_id
from policy.net.resolver import LookupFailed

_NAME = "doctor"
_USUAL_HOST = "example.com"
_NOWHERE = Url.parse("http://doctor.invalid/")
_PAGE = Source(b"<h1>Tides</h1><p>They come twice a day.</p>", str(_NOWHERE), "text/html")


async def check_dns(core: Core, host: str | None) -> Finding:
    if core.settings.network.upstream_resolves_names:
        return Finding("DNS", "ok", "the upstream proxy resolves names")
    anywhere, host = _anywhere(core, host), host or _USUAL_HOST
    try:
        decision = await core.guard.decide(anywhere, Destination.parse(host, 443))
    except LookupFailed as error:
        fix = (
            "Check network.dns_servers or /etc/resolv.conf, or try a name that you use with --host."
        )
        return Finding("DNS", "fail", f"{host}: {error}", fix)
    found = f"{host} is {', '.join(map(str, decision.addresses))}"
    if decision.passes:
        return Finding("DNS", "ok", found)
    placeholders = decision.setting == "network.placeholder_dns"
    remedy = decision.remedy if placeholders else "Use a DNS server that gives real addresses."
    return Finding("DNS", "fail", f"{found}: {decision.reason.sentence}", remedy)


async def check_upstream(core: Core, host: str | None) -> Finding:
    caller = Caller(Identity(_NAME, _anywhere(core, host)), new_request_id(), "cli")
    try:
        await core.client.fetch(f"https://{host or _USUAL_HOST}/", caller, bounds=Bounds(10, 1, 0))
    except EgressError as error:
        if error.reason in (Reason.UPSTREAM_PROXY, Reason.TIMEOUT, Reason.TLS_FAILURE):
            fix = "Check network.upstream_proxy, its password, and network.ca_file."
            return Finding("upstream proxy", "fail", str(error), fix)
        if error.reason not in (Reason.TOO_LARGE, Reason.TOO_MANY_REDIRECTS):
            return Finding("upstream proxy", "note", f"not checked: {error}")
    return Finding("upstream proxy", "ok", "a site answers through it")


def _anywhere(core: Core, chosen_host: str | None) -> Policy:
    """Only a name that the operator chose may be private. For ours, that means a sinkhole."""
    return Policy(
        _NAME, allow=["*"], allow_private_networks=bool(chosen_host), surroundings=core.surroundings
    )


async def check_parser(core: Core) -> Finding:
    try:
        await core.workers.extract(_PAGE, Options(), _NAME)
    except PageError as error:
        return Finding(
            "parser",
            "fail",
            str(error),
            "Raise extract.max_memory_bytes, or install egressgate again.",
        )
    if kept := core.workers.unconfined:
        fix = "Use Linux 5.13 or later, with seccomp and Landlock allowed."
        return Finding("parser", "note", f"it works, but is not fully confined: {kept}", fix)
    return Finding("parser", "ok", "it reads a page, confined")


async def check_chrome(core: Core) -> Finding:
    """It is sent to a name that nothing allows. Our own refusal shows that it reached the proxy."""
    browser = core.settings.browser
    if not browser.enabled:
        return Finding("Chrome", "note", "browser.enabled is off, so pages that need scripts fail")
    caller = Caller(Identity(_NAME, Policy(_NAME)), new_request_id(), "cli")
    try:
        await core.renderer.read(_NOWHERE, "", caller, Options(), Bounds())
    except ScriptShell as error:
        if isinstance(error.__cause__, SettingsError):
            fix = "Run this while the gateway is stopped."
            return Finding("Chrome", "note", f"not checked: {error.__cause__}", fix)
        if error.__cause__:
            chosen = browser.cdp_url or browser.executable
            is_absent = not chosen and "no browser is installed" in str(error)
            return Finding(
                "Chrome",
                "note" if is_absent else "fail",
                str(error.__cause__),
                "See docs/rendering.md.",
            )
    except Refused as refusal:
        if refusal.reason is Reason.HOST_NOT_ALLOWED:
            return Finding("Chrome", "ok", "it starts, and its requests reach the proxy")
    except PageError, EgressError:
        pass
    fix = "Set browser.proxy_listen, and browser.proxy_url to that listener as Chrome sees it."
    return Finding("Chrome", "fail", "it runs, but its requests do not reach the proxy", fix)
