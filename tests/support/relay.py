"""A distant or narrow link on loopback: a relay that delays and paces bytes, and notes the fetches."""

import queue
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

FETCH = 1
PACKET = 8192  # Connections take turns on a narrow link, with so many bytes each.


@dataclass(frozen=True)
class Fetch:
    size: int
    max_bytes: int
    session: int
    epoch: int


class Relay:
    """Stands before one broker.

    With `Spec(relays={2: relay})`, clients and other brokers all reach broker 2 through it, and only
    `Cluster.address` and `bootstrap` lead past it. For a listener of its own, launch a single broker
    with `Spec(relayed=relay.address)`, and give its listener RELAYED to `serve`.

    `round_trip` is in seconds. `rate` is the bytes a second that the broker can send, over all its
    connections. Both may be changed at any time.
    """

    def __init__(self, round_trip: float = 0, rate: float | None = None) -> None:
        self.round_trip = round_trip
        self.rate = rate
        self._link = threading.Lock()
        self._link_free_at = 0.0
        self.fetches: list[Fetch] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def serve(self, broker: str) -> None:
        host, port = broker.rsplit(":", 1)
        threading.Thread(target=self._accept, args=((host, int(port)),), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, broker: tuple[str, int]) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._connect, args=(client, broker), daemon=True).start()

    def _connect(self, client: socket.socket, address: tuple[str, int]) -> None:
        with suppress(OSError), client, socket.create_connection(address) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=self._delay, args=(self._replies(broker), client), daemon=True)
            replies.start()
            self._delay(self._requests(client), broker)
            replies.join()

    def _requests(self, client: socket.socket) -> Iterator[bytes]:
        with client.makefile("rb") as stream:
            while len(size := stream.read(4)) == 4:
                request = stream.read(int.from_bytes(size))
                if int.from_bytes(request[:2]) == FETCH and 12 <= int.from_bytes(request[2:4]) <= 14:
                    body = 11 + int.from_bytes(request[8:10])
                    self.fetches.append(Fetch(len(request), *struct.unpack_from(">12xixii", request, body)))
                yield size + request

    def _replies(self, broker: socket.socket) -> Iterator[bytes]:
        while chunk := broker.recv(PACKET if self.rate else 1 << 20):
            if rate := self.rate:
                with self._link:
                    # A thread that wakes a little late does not cost the link that time.
                    start = max(self._link_free_at, time.monotonic() - 0.02)
                    sent_at = self._link_free_at = start + len(chunk) / rate
                time.sleep(max(0, sent_at - time.monotonic()))
            yield chunk

    def _delay(self, pieces: Iterator[bytes], to: socket.socket) -> None:
        under_way: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

        def deliver() -> None:
            with suppress(OSError):
                for due, piece in iter(under_way.get, None):
                    time.sleep(max(0, due - time.monotonic()))
                    to.sendall(piece)
            with suppress(OSError):
                to.shutdown(socket.SHUT_RDWR)

        deliverer = threading.Thread(target=deliver, daemon=True)
        deliverer.start()
        with suppress(OSError):
            for piece in pieces:
                under_way.put((time.monotonic() + self.round_trip / 2, piece))
        under_way.put(None)
        deliverer.join()


def chunks(source: socket.socket) -> Iterator[bytes]:
    while chunk := source.recv(1 << 20):
        yield chunk
