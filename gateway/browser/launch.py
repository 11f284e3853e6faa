"""Starts the machine's Chromium so that nothing in it can go round the proxy."""

import asyncio
import contextlib
import os
import re
import shutil
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright

from gateway.browser.errors import NoBrowser
from policy import Url

_NAMES = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome-stable", "google-chrome"),
)
# Each build obeys only one of the two.
WEBRTC_FLAGS = (
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_NICER_BY = 5
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def resolver_flag(proxy_url: str) -> str:
    """Without it, a page can have Chrome look up a TURN server's name by itself."""
    return f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {Url.parse(proxy_url).destination.host}"


def find_executable(named: str | None) -> str:
    if found := next(filter(None, map(shutil.which, [named] if named else _NAMES)), None):
        return found
    if named:
        raise NoBrowser(f"browser.executable names {named}, which cannot be run")
    raise NoBrowser(
        "no browser is installed; install Chromium (on Debian, chromium-headless-shell), "
        "or set browser.executable or browser.cdp_url"
    )


async def launch(playwright: Playwright, executable: str, proxy_url: str, home: Path) -> Browser:
    flags = [
        *WEBRTC_FLAGS,
        resolver_flag(proxy_url),
        # With no ticket, whatever Chrome does outside our contexts is refused.
        f"--proxy-server={proxy_url}",
        "--proxy-bypass-list=<-loopback>",
        "--disable-quic",
        "--site-per-process",  # or a cross-site frame can stall the headless shell
        "--js-flags=--max-old-space-size=1024",
    ]
    try:
        browser = await playwright.chromium.launch(
            executable_path=executable,
            args=flags,
            chromium_sandbox=os.geteuid() != 0,
            env={"HOME": str(home), "PATH": os.defpath, "TMPDIR": str(home)},
            handle_sigint=False,
            handle_sigterm=False,
            handle_sighup=False,
        )
    except Error as error:
        cause = (
            "its sandbox is not usable"
            if "sandbox" in error.message.lower().partition("[err]")[2]
            else "it failed"
        )
        raise NoBrowser(f"{executable} did not start: {cause}") from error
    await _give_way(browser, proxy_url)
    return browser


async def _give_way(browser: Browser, proxy_url: str) -> None:
    """The proxy comes first. Playwright starts Chrome in a session and a group of its own."""
    session = await browser.new_browser_cdp_session()
    processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
    await session.detach()
    pid = next(each["id"] for each in processes if each["type"] == "browser")
    niceness, folder = min(os.nice(0) + _NICER_BY, 19), Path(f"/proc/{pid}")
    with contextlib.suppress(OSError):
        # A Chrome in a container of its own numbers its processes otherwise.
        if proxy_url.encode() in (folder / "cmdline").read_bytes():
            os.setpriority(os.PRIO_PGRP, os.getpgid(pid), niceness)
            (folder / "autogroup").write_text(str(niceness))  # Linux may weigh sessions first


async def trust(ca_file: Path, home: Path) -> None:
    """Put a private CA in Chrome's own store. The flags that seem to do this turn checks off."""
    if not (certutil := shutil.which("certutil")):
        raise NoBrowser("network.ca_file needs certutil for Chrome (on Debian, libnss3-tools)")
    store = home / ".pki" / "nssdb"
    store.mkdir(parents=True)
    certificates = _CERTIFICATE.findall(
        await asyncio.to_thread(ca_file.read_text, errors="replace")
    )
    steps = [(["-N", "--empty-password"], "")]
    steps += [
        (["-A", "-a", "-t", "C,,", "-n", f"ca{n}"], pem) for n, pem in enumerate(certificates)
    ]
    for arguments, pem in steps:
        process = await asyncio.create_subprocess_exec(
            certutil, "-d", f"sql:{store}", *arguments, stdin=asyncio.subprocess.PIPE
        )
        await process.communicate(pem.encode())
        if process.returncode:
            raise NoBrowser("certutil could not add network.ca_file to Chrome's store")
