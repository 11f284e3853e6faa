"""Chromium runs only in the sealed network, since it calls home by itself."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from tests.extract.pages import FIRST
from tests.rig.servers import reply

SHELL, FULL = "chromium-headless-shell", "chromium"
SHOW = f"root.innerHTML = '<h1>Tides</h1><p>{FIRST}</p>';"
SHOWN = f"# Tides\n\n{FIRST}"


def app(script, extra=""):
    return reply(
        f'<!doctype html><meta charset=utf-8><title>App</title>{extra}<div id="root"></div><script>{script}</script>'.encode()
    )


@pytest.fixture(autouse=True)
def _needs_chromium():
    if missing := [name for name in (SHELL, FULL, "certutil") if not shutil.which(name)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


@pytest.fixture(autouse=True)
def _every_read_renders(sealed):
    sealed.gateway.configure(cache={"enabled": False})


@contextlib.contextmanager
def plain_chromium(sealed, *arguments, build=SHELL):
    """With none of our protections but those given."""
    gateway = sealed.gateway
    flags = [
        "--headless",
        "--no-sandbox",
        "--ignore-certificate-errors",
        "--remote-debugging-port=9222",
    ]
    flags += [f"--user-data-dir={gateway.folder}/profile", "--allow-loopback-in-peer-connection"]
    process = subprocess.Popen(
        [*gateway.prefix, build, *flags, *arguments],
        env=gateway.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
