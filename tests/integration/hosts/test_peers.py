"""What a host sends to another, and makes of its answers."""

import json
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import Cluster, Host, certificates, wait_until
from support.echo import echo_stream, run_stream
from support.hosts import Hosts, instance

Serve = Callable[..., Host]

TOKEN = "write-0123456789abcdef"
STATE = "diag?q=status&type=connector&scope=solo&content=state&datastream=s"


class IdlePeer(HTTPServer):
    """Answers as a host without tasks does, and keeps the paths that it was asked for."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        paths = self.paths

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                paths.append(self.path.split("?")[0])
                self.send_response(200)
                self.send_header("X-RestLi-Protocol-Version", "1.0.0")
                self.end_headers()
                self.wfile.write(b'{"elements":[]}')

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"


@pytest.fixture
def peer() -> Iterator[IdlePeer]:
    with IdlePeer() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def give_away(kafka: Cluster, host: Host, url: str) -> None:
    """Moves its datastream `s` to a host at `url`, which passes for one that is joining for 19 s."""
    run_stream(host, "s", connector="solo")
    records = kafka.consume(host.state_topic)
    assignment = json.loads([r.value for r in records if r.value and "assignments/" in str(r.key)][-1])
    [own] = assignment["hosts"]
    other = own | {"instance": "other", "machine": "other", "pidSpace": "", "url": url, "tasks": {"s": [0]}}
    assignment["hosts"] = [own | {"tasks": {}}, other | {"sinceMs": int(time.time() + 9) * 1000}]
    kafka.produce(host.state_topic, [f"v1/value/100/a/assignments/weir|{json.dumps(assignment)}"], "-K|")
    wait_until(lambda: host.status("s")["hosts"] == ["other"], "the move")


def test_a_task_that_its_host_does_not_run_is_unhealthy(serve: Serve, kafka: Cluster, peer: IdlePeer) -> None:
    host = Hosts(serve, kafka, 1).members[0]
    give_away(kafka, host, peer.url)
    status = wait_until(lambda: not (found := host.status("s"))["healthy"] and found, "the fault", 15)
    assert (status["tasks"], status["lastError"].startswith("its host other has not started")) == (0, True)


def test_a_callers_path_cannot_change_where_it_is_passed(
    serve: Serve, kafka: Cluster, peer: IdlePeer
) -> None:
    host = Hosts(serve, kafka, 1).members[0]
    give_away(kafka, host, f"{peer.url}/weir")
    for target in (STATE, f"//{STATE}"):
        reply = host.request("GET", target)
        assert (reply.status, reply.headers.get_all("X-RestLi-Protocol-Version")) == (200, ["1.0.0"])
    assert set(peer.paths) == {"/weir/diag"}


def test_a_host_with_tls_sends_nothing_in_the_clear(
    serve: Serve, kafka: Cluster, peer: IdlePeer, tmp_path: Path
) -> None:
    certificates.issue(tmp_path, "ca", None, authority=True)
    certificates.issue(tmp_path, "host", "ca", hosts="IP:127.0.0.1")
    files = {"ca": "ca.pem", "certificate": "host.pem", "key": "host.key"}
    settings = {f"httpTls.{key}": tmp_path / name for key, name in files.items()}
    host = Hosts(serve, kafka, 1, settings | {"httpToken": TOKEN}).members[0]
    give_away(kafka, host, peer.url)
    reply = host.request("GET", f"/{STATE}")
    assert (reply.status, "has no TLS" in reply.text, "has no TLS" in host.status("s")["lastError"]) == (
        503,
        True,
        True,
    )
    assert peer.paths == []


def test_changes_that_hang_do_not_block_reads(serve: Serve, kafka: Cluster, tmp_path: Path) -> None:
    host, other = Hosts(serve, kafka, 2).members
    (gate := tmp_path / "closed").touch()
    body = json.dumps(echo_stream("s", {"echo.fault": "slow-validate", "echo.while": gate})).encode()
    with ExitStack() as stack:
        waiting = [
            stack.enter_context(socket.create_connection(("127.0.0.1", host.port))) for _ in range(257)
        ]
        for connection in waiting:
            connection.sendall(b"POST /datastream HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        wait_until(lambda: select.select(waiting, [], [], 0)[0], "the 257th to be refused")
        for path in ("/diag?q=status", "/datastream"):
            assert host.request("GET", path).status == 200
        assert [each["instance"] for each in host.get("/hosts")["hosts"] if each["live"]][1] == instance(
            other
        )
