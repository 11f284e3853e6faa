"""Attaches to a Chrome that someone else started, once it is shown not to leak."""

import asyncio
import contextlib
from collections.abc import Sequence
from urllib.parse import urlsplit

from playwright.async_api import Browser, Error, Playwright

from gateway.browser.errors import NoBrowser
from gateway.browser.launch import WEBRTC_FLAGS, resolver_flag
from gateway.settings.values import control_endpoint
from policy import Destination
from policy.net.own import OwnEndpoints
from policy.net.resolver import LookupFailed, Resolver

# With UDP kept to the proxy, which carries none, WebRTC has no address of its own to offer.
_OFFERS_UDP = """async () => {
  const peer = new RTCPeerConnection(), offered = [];
  const gathered = new Promise(done => {
    peer.onicecandidate = ({candidate}) => candidate ? offered.push(candidate.protocol) : done();
    setTimeout(done, 2000);
  });
  peer.createDataChannel("");
  await peer.setLocalDescription();
  await gathered;
  return offered.includes("udp");
}"""
_ATTACH_MILLISECONDS = 10_000


async def locate(cdp_url: str, own: OwnEndpoints, resolver: Resolver) -> list[str]:
    """The URLs to try. Chrome refuses a name in `Host`, though a server in front may need it."""
    endpoint, parts = control_endpoint(cdp_url), urlsplit(cdp_url)
    if endpoint.address or parts.scheme in ("https", "wss"):
        return [cdp_url]
    try:
        # Not from the cache: a Chrome that was replaced has a new address.
        addresses = await asyncio.shield(resolver.lookup(endpoint.host))
    except LookupFailed:
        return [cdp_url]
    login = "".join(parts.netloc.rpartition("@")[:2])
    places = [Destination(address.text, endpoint.port, address) for address in addresses]
    for place in places:
        own.add(place)
    return [*(parts._replace(netloc=f"{login}{place}").geturl() for place in places), cdp_url]


async def attach(playwright: Playwright, cdp_urls: Sequence[str], proxy_url: str) -> Browser:
    """After a failure, it is stopping the driver that lets go of the Chrome."""
    browser = await _connect(playwright, cdp_urls)
    if missing := await _missing_flags(browser, proxy_url):
        flags = " ".join(f"'{flag}'" for flag in missing)
        raise NoBrowser(f"the Chrome at browser.cdp_url would leak; start it with {flags}")
    return browser


async def _connect(playwright: Playwright, cdp_urls: Sequence[str]) -> Browser:
    for url in cdp_urls:
        with contextlib.suppress(Error):
            return await playwright.chromium.connect_over_cdp(url, timeout=_ATTACH_MILLISECONDS)
    raise NoBrowser("the Chrome at browser.cdp_url cannot be reached")


async def _missing_flags(browser: Browser, proxy_url: str) -> list[str]:
    session = await browser.new_browser_cdp_session()
    command = (await session.send("SystemInfo.getInfo"))["commandLine"].replace('"', "")
    missing = (
        [] if "--host-resolver-rules=MAP * ~NOTFOUND" in command else [resolver_flag(proxy_url)]
    )
    # A build may ignore both switches, which shows only in what it does.
    context = await browser.new_context(proxy={"server": proxy_url})
    leaks = await (await context.new_page()).evaluate(_OFFERS_UDP)
    await context.close()
    absent = [flag for flag in WEBRTC_FLAGS if flag not in command]
    if leaks or absent:
        missing += absent or WEBRTC_FLAGS
    return missing
