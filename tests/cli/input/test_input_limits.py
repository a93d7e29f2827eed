"""The limits on an input file and on a Kafka reply hold in far less memory than they name."""

import gzip
import socket
import struct
import subprocess
import threading
from pathlib import Path

from support.program import WEIR

MIB = 1 << 20
GIB = 1 << 30


def refusal(*args: object, status: int) -> str:
    capped = ["prlimit", f"--data={256 * MIB}", WEIR, *map(str, args)]
    done = subprocess.run(capped, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_a_file_of_over_2_gib(tmp_path: Path) -> None:
    path = tmp_path / "sparse.json"
    with open(path, "wb") as file:
        file.truncate(2 * GIB + 1)
    for args in (["plan", "--input"], ["serve", "--check"], ["stream", "apply"]):
        assert f"{path}: it is larger than the limit of 2 GiB" in refusal(*args, path, status=2)


def test_a_file_that_unpacks_to_over_2_gib(tmp_path: Path) -> None:
    path = tmp_path / "small.json.gz"
    path.write_bytes(gzip.compress(b" " * (4 * MIB)) * 1024)
    assert f"{path}: it unpacks to over the limit of 2" in refusal("plan", "--input", path, status=2)


def answer_with(listener: socket.socket, size: int) -> None:
    """Acts as a broker that knows Metadata version 2, and announces a reply of that size to it."""
    while True:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        with connection, connection.makefile("rb") as requests:
            while prefix := requests.read(4):
                key, _, correlation = struct.unpack_from(">hhi", requests.read(int.from_bytes(prefix)))
                if key != 18:
                    connection.sendall(size.to_bytes(4))
                    break
                versions = struct.pack(">ihihhhi", correlation, 0, 1, 3, 2, 2, 0)
                connection.sendall(len(versions).to_bytes(4) + versions)


def test_a_kafka_reply_of_over_1_gib() -> None:
    for size, said in [(GIB + 1, "above the limit of 1 GiB"), (GIB, "closed the connection")]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            broker = threading.Thread(target=answer_with, args=(listener, size))
            broker.start()
            try:
                address = f"127.0.0.1:{listener.getsockname()[1]}"
                error = refusal("snapshot", "--bootstrap-server", address, status=1)
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                broker.join()
        assert said in error and address in error
