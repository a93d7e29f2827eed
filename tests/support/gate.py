"""A relay in front of one broker, which can hold back a request to stop a client at that very step."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from support.waiting import wait_until

ELECT_LEADERS, ALTER_CONFIGS, ALTER_REASSIGNMENTS = 43, 44, 45

Rule = Callable[[int, bytes], bool]  # Of a request's API key and its bytes.


class Gate:
    """Give `address` as the bootstrap server. A request that is held never reaches the broker."""

    def __init__(self, broker: str, holds: Rule) -> None:
        host, port = broker.rsplit(":", 1)
        self._broker = (host, int(port))
        self.holds = holds
        self._held = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def wait(self) -> None:
        wait_until(self._held.is_set, "the request to hold back", 120)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._pass_requests, args=(client,), daemon=True).start()

    def _pass_requests(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(self._broker) as broker:
            threading.Thread(target=pass_replies, args=(broker, client), daemon=True).start()
            with client.makefile("rb") as requests:
                while len(size := requests.read(4)) == 4:
                    request = requests.read(int.from_bytes(size))
                    if self.holds(int.from_bytes(request[:2]), request):
                        self._held.set()
                    else:
                        broker.sendall(size + request)
            broker.shutdown(socket.SHUT_RDWR)


def pass_replies(broker: socket.socket, client: socket.socket) -> None:
    with suppress(OSError):
        while data := broker.recv(1 << 16):
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)
