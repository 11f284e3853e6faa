"""Attaches to a Chrome that someone else started, once it is shown not to leak."""

from playwright.async_api import Browser, Error, Playwright

from gateway.browser.errors import NoBrowser
from gateway.browser.launch import WEBRTC_FLAGS, resolver_flag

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


async def attach(playwright: Playwright, cdp_url: str, proxy_url: str) -> Browser:
    """After a failure, it is stopping the driver that lets go of the Chrome."""
    try:
        browser = await playwright.chromium.connect_over_cdp(cdp_url, timeout=_ATTACH_MILLISECONDS)
    except Error as error:
        raise NoBrowser("the Chrome at browser.cdp_url cannot be reached") from error
    if missing := await _missing_flags(browser, proxy_url):
        flags = " ".join(f"'{flag}'" for flag in missing)
        raise NoBrowser(f"the Chrome at browser.cdp_url would leak; start it with {flags}")
    return browser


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
