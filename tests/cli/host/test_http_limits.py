"""The HTTP server's limits, whom it answers, and how the process ends."""

import json
import resource
import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support import Host, wait_until, weir
from support.echo import await_log, echo_host, echo_stream, run_stream

MIB = 1 << 20


@pytest.fixture(scope="module")
def host() -> Iterator[Host]:
    with echo_host({"httpAllowedHosts": "weir.example.com"}) as started:
        yield started


@pytest.fixture(scope="module", autouse=True)
def many_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(autouse=True)
def memory_stays_capped(host: Host) -> Iterator[None]:
    yield
    assert host.memory("VmHWM") < 256 * MIB


def connect(host: Host) -> socket.socket:
    return socket.create_connection(("127.0.0.1", host.port), timeout=45)


def exchange(host: Host, *pieces: bytes) -> bytes:
    with connect(host) as connection:
        for piece in pieces:
            connection.sendall(piece)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def await_close(connection: socket.socket) -> None:
    """A socket that is closed with bytes unread sends a reset in place of an end."""
    with suppress(ConnectionResetError):
        assert connection.recv(1) == b""


def test_size_limits(host: Host) -> None:
    assert host.request("POST", "/datastream", " " * MIB).status == 400
    for size in (MIB + 1, 20 * MIB):
        assert host.request("POST", "/datastream", " " * size).status == 413
    chunks = [b"10000\r\n" + b" " * 0x10000 + b"\r\n"] * 17
    head = b"POST /datastream HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert exchange(host, head, *chunks).startswith(b"HTTP/1.1 413")

    assert host.request("GET", "/live", headers={"X-Pad": "x" * 16_000}).status == 200
    assert host.request("GET", "/live", headers={"X-Pad": "x" * 17_000}).status == 431
    assert host.request("GET", "/live?" + "x" * 100_000).status == 431
    lines = [b"X-%d: %s\r\n" % (n, b"x" * 100) for n in range(200)]
    assert exchange(host, b"GET /live HTTP/1.1\r\n", *lines, b"\r\n").startswith(b"HTTP/1.1 431")


@pytest.mark.parametrize(
    ("start", "status"),
    [
        (b"POST /datastream HTTP/1.1\r\nContent-Length: 1000000000000\r\n\r\n", 413),
        (b"POST /datastream HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1048577\r\n\r\n", 413),
        (b"POST /datastream HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffff\r\n", 413),
        (b"POST /datastream HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;" + b"x" * 17_000, 431),
        (b"GET /live HTTP/1.1\r\nX-Pad: " + b"x" * 17_000, 431),
        (b"POST /datastream HTTP/1.1\r\nContent-Length: 1048576\r\n\r\n" + b"[" * MIB, 400),
    ],
    ids=["length", "expectation", "chunk", "chunk header", "header", "nesting"],
)
def test_a_refusal_does_not_wait_for_the_rest(host: Host, start: bytes, status: int) -> None:
    with connect(host) as connection:
        connection.sendall(start)
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_unfinished_bodies_give_way(host: Host) -> None:
    unfinished = b"POST /datastream HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % MIB + b" " * (MIB - 1)
    with ExitStack() as stack:
        slow = []
        for _ in range(300):
            slow.append(stack.enter_context(connect(host)))
            slow[-1].sendall(unfinished)
        assert "is empty" in host.request("POST", "/datastream", " " * MIB).text
        slow[0].settimeout(10)
        await_close(slow[0])
        slow[-1].sendall(b" ")
        assert slow[-1].recv(12) == b"HTTP/1.1 400"


def test_replies_that_nobody_reads_give_way(host: Host) -> None:
    with ExitStack() as stack:
        for _ in range(40):  # 320 MiB of replies.
            deaf = stack.enter_context(connect(host))
            deaf.sendall(b"GET /echo/large HTTP/1.1\r\n\r\n")
            assert deaf.recv(12) == b"HTTP/1.1 200"
        assert len(host.request("GET", "/echo/large").text) == 8 * MIB


def test_changes_that_hang_do_not_block_reads(tmp_path: Path) -> None:
    gate = tmp_path / "closed"
    gate.touch()
    with echo_host() as host, ExitStack() as stack:
        waiting = [stack.enter_context(connect(host)) for _ in range(257)]
        body = json.dumps(echo_stream("s", {"echo.fault": "slow-validate", "echo.while": gate})).encode()
        for connection in waiting:
            connection.sendall(b"POST /datastream HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        (refused,) = wait_until(lambda: select.select(waiting, [], [], 0)[0], "the 257th to be refused")
        assert refused.recv(12) == b"HTTP/1.1 503"
        for _ in range(1024):  # Those that are being answered keep their places.
            stack.enter_context(connect(host))
        for path in ("/live", "/diag?q=status", "/metrics"):
            assert host.request("GET", path).status == 200
        gate.unlink()
        statuses = sorted(each.recv(12)[-3:] for each in waiting if each is not refused)
        assert statuses == [b"201"] + [b"409"] * 255


def test_http_itself(host: Host) -> None:
    assert exchange(host, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert exchange(host, b"GET /live HTTP/1.1\r\n\r\n" * 3).count(b'{"live":true}') == 3
    assert exchange(host, b"HEAD /live HTTP/1.0\r\n\r\n").endswith(b"Content-Length: 13\r\n\r\n")
    with connect(host) as connection:
        connection.sendall(b"POST /datastream HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"{}")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "Weir.Example.com."}, 200),
        ({"Host": "weir.example.com", "Origin": "https://weir.example.com"}, 200),
        ({"Host": "other.example.com"}, 403),
        ({"Host": "127.0.0.1.example.com", "Origin": "http://127.0.0.1.example.com"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "http://other.example.com"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(host: Host, headers: dict[str, str], status: int) -> None:
    assert host.request("GET", "/datastream", headers=headers).status == status
    if status == 403:
        assert host.request("POST", "/datastream", echo_stream("s"), headers).status == 403
        assert host.get("/datastream")["elements"] == []


def test_idle_connections_make_room_for_new_ones(host: Host) -> None:
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(host)) for _ in range(1024)]
        assert host.request("GET", "/live").status == 200
        idle[0].settimeout(10)
        assert idle[0].recv(1) == b""
        idle[1].sendall(b"GET /live HTTP/1.1\r\n\r\n")
        assert idle[1].recv(100).startswith(b"HTTP/1.1 200")


def test_a_port_in_use_is_named(host: Host) -> None:
    port = host.port
    error = weir(
        "serve", "--port", port, "--override", "persisted.data.backing.method=memory", status=1
    ).stderr
    assert f"cannot listen on 127.0.0.1 port {port}" in error


def test_the_two_30_second_deadlines(host: Host, tmp_path: Path) -> None:
    """One test, so that they share the wait: a request that never ends, and SIGTERM with a hung task."""
    with connect(host) as unfinished, echo_host() as stopping:
        began = time.monotonic()
        unfinished.sendall(b"GET /live HTTP/1.1\r\nX-Slow: ")
        run_stream(stopping, "good")
        run_stream(stopping, "hung", {"echo.fault": "hang", "echo.while": tmp_path})
        await_log(stopping, "echo: hang of hung")
        assert stopping.terminate(timeout=30) == 0
        assert "echo: good_0 commits" in stopping.log()

        unfinished.sendall(b"x")
        assert host.request("GET", "/live").status == 200
        await_close(unfinished)
        assert time.monotonic() - began > 29
