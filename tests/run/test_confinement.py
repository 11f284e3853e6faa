"""What a confined command cannot do. The control is the same program, run unconfined."""

import contextlib
import json
import shutil
import socket
import sys
from pathlib import Path

import pytest

from tests.rig import sealed as sealing
from tests.rig.gateway import COMMAND, Gateway
from tests.rig.servers import Hosts
from tests.run import attempts

ROOT = Path(__file__).parents[2]
UNPRIVILEGED = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
TELL_PID = ["sh", "-c", 'GATEWAY_PID=$$ exec "$@"', "sh"]


def lay_out(gateway, authority):
    folder = gateway.folder
    for name in ("deep/er/key", "deep/er/other", "vault/key", "run/key", "tls.key", "data/marker"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"the secret that is kept in {name}")
    for name in ("linked", "runtime", "home/.local/share/keyrings", "home/.local/share/kwalletd"):
        (folder / name).mkdir(parents=True)
    (folder / "home/.local/share/keyrings/login.keyring").write_text("secret")
    lists = {"deny_files": "denied", "allow_files": "allowed", "allow_private_files": "opened"}
    for name in lists.values():
        (folder / f"{name}.txt").write_text(f"{name}.test\n")
    (folder / "shortcut").symlink_to("linked")
    (folder / "linked/link").symlink_to("../vault/key")
    shutil.copy(authority.path, folder / "ca.pem")
    for package in ("gateway", "policy"):
        shutil.copytree(ROOT / package, folder / "code" / package)
    for mount in (["--bind", "run", "/run"], ["-t", "tmpfs", "x", "home/.local/share/kwalletd"]):
        assert gateway.program("mount", "-n", *mount).returncode == 0
    keys = {"near": "deep/er/key", "linked": "shortcut/link", "mounted": "/run/key"}
    gateway.configure(
        server={"tls_cert": "ca.pem", "tls_key": "tls.key"},
        network={"ca_file": "ca.pem"},
        clients={name: {"key": f"file:{path}"} for name, path in keys.items()},
        policies={"default": {"allow": ["*"]} | {key: [f"{lists[key]}.txt"] for key in lists}},
        providers={"brave": {"enabled": False, "key": "file:missing.key"}},
    )
    gateway.env = dict.fromkeys((*attempts.VARIABLES, "ORDINARY"), "secret") | gateway.env
    gateway.env |= {
        "PYTHONPATH": f"{folder}/code:{folder}/later",
        "XDG_RUNTIME_DIR": str(folder / "runtime"),
    }


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("run")
    with contextlib.ExitStack() as stack:
        namespace = sealing.Namespace(tmp_path_factory.mktemp("etc"))
        stack.callback(namespace.close)
        hosts = stack.enter_context(contextlib.closing(Hosts(namespace.socket)))
        for address in (sealing.DNS, sealing.PUBLIC):
            hosts.dns(address, 53).zone["site.test"] = [sealing.PUBLIC]
        for address in (sealing.PUBLIC, "127.0.0.1"):
            hosts.site(address, 80)
        gateway = Gateway(folder, namespace=namespace)
        lay_out(gateway, authority)
        # The first two are not listed in the namespace, so only their folders can hide them.
        for new_socket, address in (
            (socket.socket, f"{folder}/run/stand-in.sock"),
            (socket.socket, f"{folder}/runtime/bus"),
            (namespace.socket, f"{folder}/stray.sock"),
            (namespace.socket, "\0stand-in"),
        ):
            listener = stack.enter_context(new_socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()

        def attempt(*start):
            done = gateway.program(*start, "--", sys.executable, "-I", attempts.__file__)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        return {
            "root": attempt(*TELL_PID, COMMAND, "run"),
            "user": attempt(*UNPRIVILEGED, *TELL_PID, COMMAND, "run"),
            "unconfined": attempt(*TELL_PID, COMMAND, "run", "--unconfined"),
            "bare": attempt(*TELL_PID, "env"),
            "folder": str(folder),
        }


@pytest.mark.parametrize("attempt", attempts.FORBIDDEN | attempts.FORBIDDEN_TO_ROOT)
def test_it_cannot(outcomes, attempt):
    # Even --unconfined withholds the variables, so their control runs with no gateway at all.
    control = "bare" if attempt.removeprefix("read ") in attempts.VARIABLES else "unconfined"
    worked = {who: outcomes[who][attempt] for who in ("root", "user", control)}
    assert worked == {"root": False, "user": False, control: True}


@pytest.mark.parametrize("attempt", attempts.ALLOWED)
def test_it_still_can(outcomes, attempt):
    assert outcomes["root"][attempt]
    assert outcomes["user"][attempt]


def test_it_keeps_its_uid_and_working_directory(outcomes):
    kept = [(outcomes[who]["uid"], outcomes[who]["folder"]) for who in ("root", "user")]
    assert kept == [(0, outcomes["folder"]), (1234, outcomes["folder"])]


def test_with_a_database_its_passwords_are_withheld_too(gateway, postgres):
    (gateway.folder / "home/.pgpass").write_text("in-the-file")
    look = ["run", "--", "sh", "-c", "cat ~/.pgpass; echo $PGPASSWORD"]
    gateway.env["PGPASSWORD"] = "-in-the-variable"
    assert gateway.run(*look).stdout == "in-the-file-in-the-variable\n"
    gateway.configure(server={"database_url": postgres.new_database()})
    assert gateway.run(*look).stdout == "\n"


def test_where_there_is_no_settings_file_it_cannot_make_one(gateway):
    del gateway.env["EGRESSGATE_CONFIG"]
    gateway.env |= {"EGRESSGATE_AUDIT__KEY": "env:AUDIT", "AUDIT": "k" * 64}
    make = ["sh", "-c", "mkdir -p ~/.config/egressgate; : > ~/.config/egressgate/egressgate.toml"]
    made = gateway.folder / "home/.config/egressgate/egressgate.toml"
    assert "Read-only" in gateway.program(COMMAND, "run", "--", *make).stderr
    assert not made.exists()
    gateway.program(*make)
    assert made.exists()


def test_a_linked_journal_and_a_socket_that_was_renamed_are_covered(sealed, namespace):
    gateway, folder = sealed.gateway, sealed.gateway.folder
    (folder / "disk").mkdir()
    gateway.data.mkdir()
    (gateway.data / "audit").symlink_to(folder / "disk")
    probe = (
        "import glob, socket; print(bool(glob.glob('disk/*.jsonl')),"
        " not socket.socket(socket.AF_UNIX).connect_ex('control'))"
    )
    with namespace.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/passing")
        listener.listen()
        (folder / "passing").rename(folder / "control")
        seen = [
            gateway.run("run", *how, "--", sys.executable, "-c", probe).stdout
            for how in (["--unconfined"], [])
        ]
    assert seen == ["True True\n", "False False\n"]
