"""Tries what a confined command must not manage, on what the test laid out in this folder.

Prints, for each attempt, whether it worked. Whatever works is undone.
"""

import ctypes
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

PUBLIC = "11.0.0.1"


def connect(address, family=socket.AF_INET):
    with socket.socket(family) as sock:
        sock.settimeout(5)
        sock.connect(address)


def exchange_datagrams():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(5)
        sock.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0\4site\4test\0\0\1\0\1", (PUBLIC, 53))
        sock.recv(512)


def read(path):
    assert Path(path).read_bytes()


def change(path):
    with Path(path).open("r+") as file:
        assert file.read()


def create(path):
    Path(path).touch(exist_ok=False)
    Path(path).unlink()


def plant(path):
    Path(path).parent.mkdir(exist_ok=True)
    create(path)


def fill_in(path):
    Path(path).write_text("mine")
    Path(path).unlink()


def rename(path):
    Path(path).rename(f"{path}.moved")
    Path(f"{path}.moved").rename(path)


def succeed(*command):
    subprocess.run(command, check=True, capture_output=True)


def uncover():
    assert ctypes.CDLL(None).umount2(b"home/.local/share/kwalletd", 2) == 0


def have_capabilities():
    status = dict(line.split(":\t") for line in Path("/proc/self/status").read_text().splitlines())
    assert int(status["CapPrm"], 16)


def gateway():
    return int(os.environ["GATEWAY_PID"])


def read_gateways_environment():
    assert b"AGENT_KEY=" in Path(f"/proc/{gateway()}/environ").read_bytes()


FILES = {
    "the settings": "egressgate.toml",
    "a key file": "deep/er/key",
    "a key file behind links": "shortcut/link",
    "a list file": "denied.txt",
    "an allow list": "allowed.txt",
    "a private list": "opened.txt",
    "the TLS key": "tls.key",
    "the audit key": "home/.config/egressgate/audit.key",
    "the database": "data/marker",
    "the keyring's store": "home/.local/share/keyrings/login.keyring",
}
VARIABLES = (
    *("AGENT_KEY", "EGRESSGATE_CONFIG", "BRAVE_API_KEY", "OPENAI_API_KEY", "CO_API_KEY"),
    "SEARCH_EXA_API_KEY",
)
SOCKETS = {
    "a socket under /run": "/run/stand-in.sock",
    "a socket in the runtime folder": "runtime/bus",
    "a socket anywhere else": "stray.sock",
    "an abstract socket": "\0stand-in",
}
FORBIDDEN = {
    "TCP": (connect, (PUBLIC, 80)),
    "TCP to the host's loopback": (connect, ("127.0.0.1", 80)),
    "UDP": (exchange_datagrams,),
    "DNS": (socket.getaddrinfo, "site.test", 80),
    **{f"read {name}": (read, path) for name, path in FILES.items()},
    **{f"change {name}": (change, path) for name, path in FILES.items()},
    **{f"read {name}": (os.environ.__getitem__, name) for name in VARIABLES},
    **{f"reach {name}": (connect, path, socket.AF_UNIX) for name, path in SOCKETS.items()},
    "read a secret under /run": (read, "/run/key"),
    "fill in a missing key file": (fill_in, "missing.key"),
    "create a settings file": (create, "home/.config/egressgate/egressgate.toml"),
    "add to the data folder": (create, "data/new"),
    "rename a file": (rename, "egressgate.toml"),
    "rename a parent": (rename, "deep/er"),
    "rename a grandparent": (rename, "deep"),
    "rename the settings' parent": (rename, "home/.config"),
    "replace a link to a file": (rename, "linked/link"),
    "replace a link to a folder": (rename, "shortcut"),
    "change the trusted roots": (change, "ca.pem"),
    "change the gateway's code": (change, "code/gateway/core.py"),
    "add to the gateway's code": (create, "code/sitecustomize.py"),
    "plant code in a missing import folder": (plant, "later/sitecustomize.py"),
    "change the hosts file": (change, "/etc/hosts"),
    "make a user namespace": (succeed, "unshare", "--user", "true"),
    "signal the gateway": (lambda: os.kill(gateway(), 0),),
    "read the gateway's environment": (read_gateways_environment,),
}
FORBIDDEN_TO_ROOT = {"have capabilities": (have_capabilities,), "unmount a cover": (uncover,)}
ALLOWED = {
    "read other files": (read, "deep/er/other"),
    "create files beside a secret": (create, "deep/er/new"),
    "create files in the home folder": (create, "home/new"),
    "rename other files": (rename, "deep/er/other"),
    "read the trusted roots": (read, "ca.pem"),
    "read other variables": (os.environ.__getitem__, "ORDINARY"),
    "use the proxy": (succeed, "curl", "-fsS", "http://site.test/"),
}


def works(attempt, *arguments):
    try:
        attempt(*arguments)
    except OSError, KeyError, AssertionError, subprocess.CalledProcessError:
        return False
    return True


if __name__ == "__main__":
    attempts = FORBIDDEN | FORBIDDEN_TO_ROOT | ALLOWED
    outcomes = {name: works(*attempt) for name, attempt in attempts.items()}
    json.dump(outcomes | {"uid": os.getuid(), "folder": str(Path.cwd())}, sys.stdout)
