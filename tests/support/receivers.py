"""What weir sends alerts to: a real Alertmanager, and a stand-in for Slack's incoming webhook."""

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from support.host import fetch
from support.layout import free_ports
from support.waiting import wait_until


@dataclass
class Alertmanager:
    url: str

    def firing(self) -> dict[str, Any]:
        """By the label `id`."""
        return {alert["labels"]["id"]: alert for alert in fetch(f"{self.url}/api/v2/alerts")}

    def wait_for(self, prefix: str) -> Any:
        def found() -> Any:
            return next((alert for name, alert in self.firing().items() if name.startswith(prefix)), None)

        return wait_until(found, f"the alert {prefix}", 90)


@contextmanager
def alertmanager(folder: Path) -> Iterator[Alertmanager]:
    config = folder / "alertmanager.yml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    address = f"127.0.0.1:{next(free_ports())}"
    flags = [f"--config.file={config}", f"--storage.path={folder}", f"--web.listen-address={address}"]

    def answers() -> Any:
        with suppress(OSError):
            return fetch(f"http://{address}/api/v2/status")

    with subprocess.Popen(["prometheus-alertmanager", *flags, "--cluster.listen-address="]) as process:
        try:
            wait_until(answers, "Alertmanager to start")
            yield Alertmanager(f"http://{address}")
        finally:
            process.kill()


@dataclass
class Slack:
    SECRET = "T0/B0/s3cretpath"

    url: str = ""
    refusing: bool = False
    messages: list[str] = field(default_factory=list)

    def lines(self, words: str) -> list[str]:
        return [line for message in self.messages for line in message.splitlines() if words in line]

    def wait_for(self, words: str) -> list[str]:
        return wait_until(lambda: self.lines(words), f"Slack to hear {words!r}", 90)


@contextmanager
def slack() -> Iterator[Slack]:
    """Like Slack, it takes only a JSON object with a text, and names a refusal in one word."""
    channel = Slack()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path != f"/services/{Slack.SECRET}" or channel.refusing:
                status, reply = 404, b"no_service"
            elif not isinstance(body, dict) or not body.get("text"):
                status, reply = 400, b"no_text"
            else:
                status, reply = 200, b"ok"
                channel.messages.append(body["text"])
            self.send_response(status)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        channel.url = f"http://127.0.0.1:{server.server_port}/services/{Slack.SECRET}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield channel
        finally:
            server.shutdown()
