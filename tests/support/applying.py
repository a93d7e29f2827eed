"""`weir apply` on a real cluster, and what an outside client sees of it."""

import json
import os
import pty
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from support import wire
from support.cluster import Cluster, Throttles, lists, unique
from support.program import WEIR, weir
from support.waiting import wait_until

# Kafka checks a throttle between fetches, so small ones let a little data stand for a lot.
SMALL_FETCHES = {"replica.fetch.max.bytes": 64 << 10, "replica.fetch.wait.max.ms": 100}

# At this rate a move of a mebibyte outlasts any test, until the test raises it.
CRAWL = ("--throttle", "1KiB/s")
FAST = ("--throttle", "100MiB/s")


class Run:
    """A `weir apply` in the background. Its output is all in one, as on a terminal."""

    def __init__(self, args: Sequence[object], folder: Path, *, terminal: bool) -> None:
        folder.mkdir()
        self._keys, its_end = pty.openpty() if terminal else os.pipe()
        self.process = subprocess.Popen(
            [WEIR, *map(str, args)],
            cwd=folder,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": ""},
            stdin=its_end if terminal else subprocess.DEVNULL,
            stdout=its_end,
            stderr=its_end,
        )
        os.close(its_end)
        self._output = b""
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    def says(self, words: str) -> None:
        wait_until(lambda: words in self.output or self.process.poll() is not None, repr(words), 120)
        if words not in self.output:
            self._reader.join()
        assert words in self.output

    def type(self, keys: str) -> None:
        os.write(self._keys, keys.encode())

    def ends(self, status: int = 0) -> str:
        self.process.wait(180)
        self._reader.join()
        assert self.process.returncode == status, self.output
        return self.output

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()

    def close(self) -> None:
        self.kill()
        os.close(self._keys)
        print(f"--- {' '.join(map(str, self.process.args[1:]))}\n{self.output}")  # type: ignore[index]

    def _read(self) -> None:
        with suppress(OSError):  # How a terminal reports its end.
            while data := os.read(self._keys, 1 << 16):
                self._output += data


class Site:
    """One test's topics and runs."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.folder = folder
        self._runs: list[Run] = []

    def topic(self, *replicas: Sequence[int], kib: int = 0, name: str = "t", **configs: object) -> str:
        """With `kib` in each partition. An underscore in a setting's name stands for a dot."""
        settings = {key.replace("_", "."): value for key, value in configs.items()}
        topic = self.cluster.create_topic(unique(name), replicas=replicas, configs=settings)
        for partition in range(len(replicas) if kib else 0):
            self.fill(topic, partition, kib)
        return topic

    def fill(self, topic: str, partition: int, kib: int) -> None:
        self.cluster.produce(topic, ["x" * 1013] * kib, "-Xbatch.size=33000", partition=partition)

    def file(self, *entries: tuple[str, int, Sequence[int]] | Mapping[str, object]) -> Path:
        """A reassignment file such as Kafka's own tool takes."""
        rows = [
            dict(zip(("topic", "partition", "replicas"), entry, strict=True))
            if isinstance(entry, tuple)
            else entry
            for entry in entries
        ]
        path = self.folder / f"{unique('moves')}.json"
        path.write_text(json.dumps({"version": 1, "partitions": rows}))
        return path

    def plan(self, *args: object) -> Path:
        path = self.folder / f"{unique('plan')}.json"
        # Status 3 is for a removed broker that keeps what --topics leaves out.
        done = self.weir("plan", "-o", path, "--max-disk", "100%", *args, status=None)
        assert done.returncode in ((0, 3) if "--topics" in args else (0,)), done
        return path

    def weir(self, *args: object, status: int | None = 0) -> subprocess.CompletedProcess[str]:
        return weir(*args, "--bootstrap-server", self.cluster.bootstrap, status=status, timeout=180)

    def apply(self, *args: object, status: int = 0) -> str:
        """Both outputs, with the lines that the report wraps joined."""
        return " ".join(self.start(*args).ends(status).split())

    def start(self, *args: object, via: str = "", terminal: bool = False) -> Run:
        """In a new, empty directory. A plan's file must come first."""
        if isinstance(args[0], Path) and "--max-disk" not in args:
            args = (*args, "--max-disk", "100%")  # However full this machine's disk is.
        words = ["apply", *args, "--bootstrap-server", via or self.cluster.bootstrap]
        self._runs.append(Run(words, self.folder / unique("cwd"), terminal=terminal))
        return self._runs[-1]

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.weir("apply", "--status", "--json").stdout))

    def marks(self) -> list[tuple[int, str]]:
        return [(m["id"], m["mark"]) for m in json.loads(self.weir("broker", "list", "--json").stdout)]

    def lists(self, topic: str) -> list[list[int]]:
        return lists(self.cluster, topic)

    def settles(self, topic: str, *lists: list[int]) -> None:
        """With these lists, each in sync and led by its first. A broker hears of it a little late."""

        def settled() -> bool:
            found = [(p.replicas, p.leader, set(p.isr)) for p in self.cluster.partitions(topic)]
            assert found == [(replicas, replicas[0], set(replicas)) for replicas in lists]
            return True

        wait_until(settled, f"the lists of {topic}")

    def moving(self) -> dict[tuple[str, int], list[int]]:
        return wire.reassignments(self.cluster.address())

    def logs(self, broker: int, topic: str) -> list[wire.Log]:
        return [log for log in wire.logs(self.cluster.address(broker)) if log.topic == topic]

    def logs_in(self, broker: int, directory: str) -> list[str]:
        """As Kafka's own tool lists them."""
        text = self.cluster.tool("log-dirs", "--describe", "--broker-list", str(broker))
        [found] = json.loads(text.splitlines()[-1])["brokers"]
        [logs] = [each["partitions"] for each in found["logDirs"] if each["logDir"] == directory]
        return [log["partition"] for log in logs]

    def copying(self, broker: int, topic: str) -> None:
        wait_until(lambda: any(log.size for log in self.logs(broker, topic)), f"a copy to {broker}")

    def directory(self, broker: int, number: int) -> str:
        return str(self.cluster.folder / f"node-{broker}" / f"data-{number}")

    def set_rates(self, broker: int | None, rates: Mapping[str, object | None]) -> None:
        """Of a broker, or the cluster's default."""
        address, name = self.cluster.address(broker), str(broker or "")
        wire.edit_configs(address, wire.BROKER, name, rates)
        wanted = {key: None if rate is None else str(rate) for key, rate in rates.items()}
        wait_until(
            lambda: wanted == {key: wire.own_configs(address, wire.BROKER, name).get(key) for key in rates},
            "the rates",
        )

    def acls_are(self, expected: set[str]) -> None:
        """On every broker, since each hears of a change by itself."""
        addresses = [self.cluster.address(broker) for broker in self.cluster.running()]
        wait_until(lambda: all(wire.acls(address) == expected for address in addresses), "the ACLs")

    def throttles(self) -> Throttles:
        return self.cluster.throttles()

    def leaves_throttles(self, expected: Throttles) -> None:
        def same() -> bool:
            assert self.throttles() == expected
            return True

        wait_until(same, "the throttles to be as before")

    def close(self) -> None:
        for run in self._runs:
            run.close()


@contextmanager
def writing(
    cluster: Cluster, topic: str, *, size: int, per_second: int, acks: int = -1
) -> Iterator[list[str]]:
    """With acks=all by default. At the end, Kafka has acknowledged a record for each key in the list."""
    options = [f"-Xacks={acks}", f"-Xenable.idempotence={str(acks == -1).lower()}", "-Xbatch.size=33000"]
    producer = subprocess.Popen(
        ["kcat", "-q", "-b", cluster.bootstrap, "-P", "-t", topic, "-K:", *options], stdin=subprocess.PIPE
    )
    keys: list[str] = []
    enough = threading.Event()

    def write() -> None:
        assert producer.stdin
        with producer.stdin as lines:
            while not enough.wait(0.1):
                for _ in range(per_second // 10):
                    keys.append(f"k{len(keys)}")
                    lines.write(f"{keys[-1]}:{'x' * size}\n".encode())
                lines.flush()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield keys
        enough.set()
        writer.join()
        assert producer.wait(120) == 0, "a record was not acknowledged"
    finally:
        enough.set()
        producer.kill()
        writer.join()
        producer.wait()
