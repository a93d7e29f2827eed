"""A running `weir serve` and its HTTP routes."""

import http.client
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from support.cluster import Cluster, unique
from support.program import WEIR
from support.waiting import wait_until

STATE_TOPIC_KEY = "persisted.data.kafka.topic.name"


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Host:
    """`with Host("--balance", kafka=cluster, settings={...}) as host: ...` waits until it is ready.

    With `kafka` it keeps its state there, in a topic (`state_topic`) and under a coordinator.cluster of
    its own, so that hosts on a shared cluster do not meet.
    With no `kafka` the arguments and settings alone decide.
    Requests carry the setting httpToken (`token`), and trust the setting httpTls.ca.
    """

    def __init__(
        self,
        *args: object,
        kafka: Cluster | None = None,
        settings: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        program: Path = WEIR,
    ) -> None:
        self.program = program
        self.args = list(map(str, args))
        self.settings = dict(settings or {})
        if kafka:
            self.args += ["--bootstrap-server", kafka.bootstrap]
            self.settings.setdefault(STATE_TOPIC_KEY, unique("state"))
            self.settings.setdefault("coordinator.cluster", unique("hosts"))
        self.state_topic = str(self.settings.get(STATE_TOPIC_KEY, "__weir_state"))
        self.url = ""
        self.token = str(self.settings.get("httpToken", ""))
        self._env = {**os.environ, **(env or {})}
        self._folder = tempfile.TemporaryDirectory(prefix="weir-host-")
        self._log = Path(self._folder.name) / "log"
        self._log.touch()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process, "the host has not been started"
        return self._process

    @property
    def port(self) -> int:
        return int(self.url.rsplit(":", 1)[1])

    def start(self, *, ready: bool = True) -> Self:
        """Starts it, or starts it again on a new port, and waits for /ready unless told not to."""
        earlier = len(self.log())
        overrides = [arg for key, value in self.settings.items() for arg in ("--override", f"{key}={value}")]
        with open(self._log, "ab") as log:
            command = [str(self.program), "serve", *self.args, "--port", "0", *overrides]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env=self._env)
        announced = re.compile(r"listening on (https?://[\w.:\[\]-]+:\d+)\D")
        self.url = wait_until(lambda: announced.search(self._live_log(), earlier), "the URL")[1]
        if ready:
            wait_until(lambda: self._live_log() and self.request("GET", "/ready").status == 200, "/ready")
        return self

    def kill(self) -> None:
        """As `kill -9`."""
        self.process.kill()
        self.process.wait()

    def terminate(self, timeout: float = 30) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(timeout)

    def restart(self) -> None:
        self.kill()
        self.start()

    def close(self, *, show_log: bool = False) -> None:
        if self._process:
            self.kill()
        if show_log:
            print(f"--- log of weir serve {' '.join(self.args)}\n{self.log()[-20_000:]}", file=sys.stderr)
        self._folder.cleanup()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close(show_log=True)
            raise

    def __exit__(self, failure: object, *_: object) -> None:
        self.close(show_log=failure is not None)

    def log(self) -> str:
        """Standard output and error of all its runs."""
        return self._log.read_text(errors="replace")

    def memory(self, field: str = "VmRSS") -> int:
        """Resident bytes now, or at their peak for "VmHWM"."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024

    def request(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """A body that is not text or bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        typed = {} if body is None else {"Content-Type": "application/json"}
        if self.token:
            typed["Authorization"] = f"Bearer {self.token}"
        scheme, address = self.url.split("://")
        connection = http.client.HTTPConnection(address, timeout=60)
        if scheme == "https":
            trust = ssl.create_default_context(cafile=str(self.settings["httpTls.ca"]))
            connection = http.client.HTTPSConnection(address, timeout=60, context=trust)
        try:
            connection.request(method, path, body, {**typed, **(headers or {})})
            reply = connection.getresponse()
            return Response(reply.status, reply.headers, reply.read().decode(errors="replace"))
        finally:
            connection.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Asserts success and returns the JSON of the reply, if it has a body."""
        reply = self.request(method, path, body)
        assert reply.status // 100 == 2, f"{method} {path}: {reply.status} {reply.text}"
        return reply.json() if reply.text else None

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def create(
        self,
        name: str,
        connector: str,
        source: str,
        destination: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        self.call("POST", "/datastream", datastream(name, connector, source, destination, metadata))

    def action(self, name: str, action: str, body: object = None) -> Any:
        return self.call("POST", f"/datastream/{name}?action={action}", body)

    def diag(self, connector: str, subquery: str, **parameters: str) -> Any:
        """The payload of a connector's subquery, as in `diag("mirror", "position")`."""
        content = f"{subquery}?{urlencode(parameters)}" if parameters else subquery
        query = {"q": "status", "type": "connector", "scope": connector, "content": content, "format": "json"}
        return self.get(f"/diag?{urlencode(query)}")["elements"][0]["status"]

    def status(self, name: str) -> Any:
        """A datastream's entry in /diag?q=status."""
        connectors = [json.loads(element["status"]) for element in self.get("/diag?q=status")["elements"]]
        found = [entry for each in connectors for entry in each["datastreams"] if entry["name"] == name]
        assert found, f"/diag does not list {name}"
        return found[0]

    def metrics(self) -> Any:
        return self.get("/metrics?format=json")

    def _live_log(self) -> str:
        if self.process.poll() is not None:
            raise RuntimeError(f"weir serve ended with {self.process.returncode}:\n{self.log()[-3000:]}")
        return self.log()


def fetch(url: str) -> Any:
    """The JSON at the URL of a host that is no `Host`, such as the demo's."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
        return json.load(reply)


def datastream(
    name: str,
    connector: str,
    source: str,
    destination: str | None = None,
    metadata: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    values = {key: str(value) for key, value in {"owner": "tests", **(metadata or {})}.items()}
    stream = {
        "name": name,
        "connectorName": connector,
        "source": {"connectionString": source},
        "metadata": values,
    }
    return stream | ({"destination": {"connectionString": destination}} if destination else {})
