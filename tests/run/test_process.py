"""The command as a process: its input, signals, status and credential, and when it is not run."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.rig.gateway import COMMAND
from tests.rig.waiting import eventually

PASSED_ON = ("TERM", "HUP", "INT", "QUIT", "USR1", "USR2")
NAME_SIGNALS = f"""
import signal
numbers = [signal.Signals["SIG" + name] for name in {PASSED_ON}]
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
for _ in numbers:
    print(signal.sigwait(numbers).name, flush=True)
signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)
print("done", flush=True)
signal.pause()
"""
HOLD_A_TUNNEL = """
import os, socket, sys, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
def tunnel():
    sock = socket.create_connection((proxy.hostname, proxy.port))
    login = f"Proxy-Authorization: Bearer {proxy.password}"
    sock.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\nHost: x\\r\\n{login}\\r\\n\\r\\n".encode())
    print(sock.recv(4096).split()[1].decode(), flush=True)
    return sock
held = tunnel()
print(proxy.password, flush=True)
while held.recv(4096):
    pass
tunnel()
"""


@contextlib.contextmanager
def started(gateway, *arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["env", "--default-signal", COMMAND, "run", *arguments]
    with subprocess.Popen(command, env=gateway.env, cwd=gateway.folder, text=True, **pipes) as run:
        try:
            yield run
        finally:
            run.kill()


def test_input_output_and_status_pass_through(gateway):
    done = gateway.run("run", "sh", "-c", "cat; echo err >&2; exit 7", stdin="in", status=7)
    assert (done.stdout, done.stderr) == ("in", "err\n")


def test_it_inherits_none_of_the_gateways_files_even_with_stdin_closed(gateway):
    listing = [COMMAND, "run", "--", "sh", "-c", "readlink /proc/$$/fd/0; ls /proc/$$/fd"]
    done = gateway.program("sh", "-c", '"$@" <&-', "sh", *listing)
    assert done.stdout.split() == [os.devnull, "0", "1", "2"]


@pytest.mark.parametrize(("program", "status"), [("no-such-program", 127), ("./home", 126)])
def test_a_command_that_cannot_start(gateway, program, status):
    assert f"cannot run '{program}'" in gateway.run("run", "--", program, status=status).stderr


def test_signals_pass_through(gateway):
    with started(gateway, "--", sys.executable, "-c", NAME_SIGNALS) as run:
        assert run.stdout.readline() == "ready\n"
        for name in PASSED_ON:
            run.send_signal(signal.Signals[f"SIG{name}"])
            assert run.stdout.readline() == f"SIG{name}\n"
        assert run.stdout.readline() == "done\n"
        run.terminate()
        assert run.wait(10) == 128 + signal.SIGTERM


def test_signalling_its_group_reaches_nothing_outside(gateway):
    around = ["setsid", "-w", "sh", "-c", 'trap "echo hit" USR1; "$@"; echo $?', "sh"]
    signal_group = ["sh", "-c", "kill -USR1 0"]
    assert gateway.program(*around, *signal_group).stdout == "hit\n138\n"
    assert gateway.program(*around, COMMAND, "run", "--", *signal_group).stdout == "138\n"


def test_nothing_outlives_a_gateway_that_is_killed(gateway):
    with started(gateway, "--", "sh", "-c", "setsid sleep 60 & echo ready; wait") as run:
        run.stdout.readline()
        assert len(psutil.Process(run.pid).children(recursive=True)) == 4
        run.kill()
        assert run.communicate(timeout=10)[0] == ""  # any survivor would hold the pipe open


def test_replacing_a_hidden_file_from_outside_ends_the_run(gateway):
    with started(gateway, "--", "sh", "-c", "echo ready; sleep 60") as run:
        run.stdout.readline()
        (draft := gateway.folder / "draft").write_text("")
        draft.replace(gateway.config)
        assert run.wait(10) == 128 + signal.SIGKILL
        assert f"{gateway.config} was replaced" in run.stderr.read()


def test_beside_a_server_the_credential_is_the_runs_own_and_ends_with_the_key(gateway, hosts):
    echo = hosts.echo()
    gateway.allow(echo).start().run("keys", "create", "worker")
    program = [sys.executable, "-c", HOLD_A_TUNNEL, echo.authority]
    with started(gateway, "--client", "worker", "--", *program) as run:
        assert run.stdout.readline() == "200\n"
        credential = run.stdout.readline().strip()
        process = psutil.Process(run.pid)
        for each in (process, *process.children(recursive=True)):
            assert credential not in " ".join(each.cmdline())
        login = {"Proxy-Authorization": f"Bearer {credential}"}
        url = f"http://{echo.authority}/"
        assert gateway.http("GET", url, headers=login, listener="proxy").status == 407
        assert echo.finished == 0

        gateway.run("keys", "revoke", "worker")

        assert run.communicate(timeout=10)[0] == "407\n"
    eventually(lambda: echo.finished)
    assert gateway.journal(client="worker", reason="revoked")
    assert credential not in str(gateway.journal())


def test_a_client_needs_the_proxy_scope(gateway):
    gateway.configure(clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["contents"]}})
    done = gateway.run("run", "--client", "agent", "--", "echo", "ran", status=1)
    assert (done.stdout, done.stderr) == (
        "",
        'egressgate: the client agent lacks the "proxy" scope\n',
    )
    assert gateway.journal(route="run", reason="missing_scope")


def test_without_bubblewrap_it_runs_only_unconfined(gateway):
    command, env = ["--", "/bin/sh", "-c", "echo $https_proxy"], {"PATH": os.devnull}
    refused = gateway.run("run", *command, env=env, status=1)
    assert refused.stdout == ""
    assert "Install bubblewrap" in refused.stderr
    assert "--unconfined" in refused.stderr

    done = gateway.run("run", "--unconfined", *command, env=env)
    assert done.stdout.startswith("http://local:")
    assert "may ignore the proxy" in done.stderr
    assert [each["confined"] for each in gateway.journal(action="run_started")] == [False]


def test_without_user_namespaces_it_says_so(sealed):
    # The limit belongs to the test's own user namespace.
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    done = sealed.gateway.program("sh", "-c", forbid, "sh", COMMAND, "run", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Allow user namespaces" in done.stderr
