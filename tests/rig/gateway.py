"""The installed `egressgate` command, with a home and a data folder of its own."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import tomlkit

from tests.rig.waiting import eventually
from tests.rig.wire import KEY, Reply, Wire

COMMAND = str(Path(sys.executable).with_name("egressgate"))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Gateway:
    def __init__(self, folder, dns=None, namespace=None):
        self.folder, self.data = folder, folder / "data"
        self.config, self._log = folder / "egressgate.toml", folder / "log"
        self.prefix = namespace.prefix(folder) if namespace else []
        self.new_socket = namespace.socket if namespace else socket.socket
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "AGENT_KEY": KEY}
        self.env["EGRESSGATE_CONFIG"] = str(self.config)
        self.process, self._wires, self.empty_database = None, [], None
        self._namespace, self.expects_tracebacks = namespace, False
        (folder / "home").mkdir()
        self.settings = {
            "server": dict.fromkeys(("api", "proxy", "admin"), "127.0.0.1:0")
            | {"data_dir": str(self.data), "drain_seconds": 1},
            "network": {"dns_servers": [dns.authority]} if dns else {},
            "clients": {"agent": {"key": "env:AGENT_KEY"}},
        }
        self.configure()

    def configure(self, **sections):
        for name, values in sections.items():
            self.settings[name] = {} if values is None else self.settings.get(name, {}) | values
        self.config.write_text(tomlkit.dumps(self.settings))
        return self

    def allow(self, *servers, **policy):
        """Open these loopback servers, and nothing else."""
        private = [server.authority for server in servers]
        return self.configure(policies={"default": {"allow_private": private} | policy})

    def on_a_small_disk(self, size):
        """Only in a namespace. Returns the data folder's path in there."""
        folder = self.data
        folder.mkdir()
        assert not self.program("mount", "-t", "tmpfs", f"-osize={size}", "none", folder).returncode
        self.data = self._namespace.from_outside(folder)
        return folder

    def program(self, *command, stdin=None, env=None):
        return subprocess.run(
            [*self.prefix, *map(str, command)],
            input=stdin,
            env=self.env | (env or {}),
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )

    def run(self, *arguments, status=0, **options):
        done = self.program(COMMAND, *arguments, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json_lines(self.run(*arguments, "--json", **options).stdout)

    def start(self, *wrapper, **options):
        uses_sqlite = "database_url" not in self.settings["server"]
        if self.empty_database and uses_sqlite and not self.data.exists():
            self.data.mkdir(0o700)
            shutil.copy(self.empty_database, self.data)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *wrapper, COMMAND, "serve"],
                **{"env": self.env, "stderr": log, "stdout": log} | options,
            )
        eventually(lambda: self.logged("ready") or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self._log.read_text()
        self.urls = self.logged("ready")[0]
        return self

    def port(self, listener):
        return int(self.urls[listener].rpartition(":")[2])

    def proxy_url(self, name="agent", key=KEY):
        return self.urls["proxy"].replace("://", f"://{name}:{key}@")

    @property
    def log_text(self):
        return self._log.read_text()

    def logged(self, start):
        lines = self.log_text.split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry["event"].startswith(start)]

    def reload(self):
        before = len(self.logged("reload"))
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: self.logged("reload")[before:])[0]

    def wire(self, listener="proxy"):
        sock = self.new_socket()
        sock.connect(("127.0.0.1", self.port(listener)))
        self._wires.append(Wire(sock))
        return self._wires[-1]

    def http(self, method, path, body=None, headers=None, listener="api"):
        connection = http.client.HTTPConnection("gateway")
        connection.sock = self.wire(listener).sock
        connection.sock.settimeout(60)
        connection.request(method, path, body, {"x-api-key": KEY} if headers is None else headers)
        answer = connection.getresponse()
        fields = {name.lower(): value for name, value in answer.getheaders()}
        return Reply(answer.status, fields, answer.read())

    def post(self, path, *, status=200, key=KEY, **fields):
        answer = self.http("POST", path, json.dumps(fields), {"x-api-key": key})
        assert answer.status == status, answer.body
        return json.loads(answer.body)

    def contents(self, *urls, **fields):
        return self.post("/contents", urls=urls, **fields)

    def events(self, path, *, key=KEY, **fields):
        """The events of a streamed reply. If it is broken off, the last is "broken"."""
        try:
            answer = self.http(
                "POST", path, json.dumps(fields | {"stream": True}), {"x-api-key": key}
            )
            assert answer.headers["content-type"] == "text/event-stream", answer.body
            body, end = answer.body, []
        except http.client.IncompleteRead as error:
            body, end = error.partial, ["broken"]
        data = [each.removeprefix("data: ") for each in body.decode("ascii").split("\n\n")[:-1]]
        return [each if each == "[DONE]" else json.loads(each) for each in data] + end

    def journal(self, **wanted):
        """The records in the files themselves."""
        texts = (path.read_text() for path in sorted(self.data.glob("audit/*.jsonl")))
        records = (each for text in texts for each in json_lines(text[: text.rfind("\n") + 1]))
        return [record for record in records if wanted.items() <= record.items()]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    def hang_up(self):
        while self._wires:
            self._wires.pop().close()

    def close(self):
        self.hang_up()
        if self.process:
            if self.process.poll() is None:
                assert self.stop() == 0
            assert self.expects_tracebacks or "Traceback" not in self.log_text
