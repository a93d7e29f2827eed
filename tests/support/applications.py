"""Java producers and consumers of numbered records, and MirrorMaker 2, for moves between clusters."""

import socket
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from support import wire
from support.cluster import Cluster, unique
from support.layout import write_properties
from support.waiting import wait_until


class Applications:
    """One JVM for all of a test file's clients. Applications.java has the commands."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.folder = folder
        command = cluster.kafka.java(str(Path(__file__).with_name("Applications.java")), [])
        with open(folder / "applications.log", "wb") as log:
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        assert self._process.stdout
        port = self._process.stdout.readline()
        assert port, (folder / "applications.log").read_text()
        self.port = int(port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def ask(self, *words: object) -> None:
        with socket.create_connection(("127.0.0.1", self.port), 300) as connection:
            connection.sendall(" ".join(map(str, words)).encode() + b"\n")
            with connection.makefile() as stream:
                answer = stream.readline()
        assert answer == "ok\n", answer

    def write(
        self, cluster: Cluster, topic: str, numbers: range, *, keys: int = 0, per_transaction: int = 0
    ) -> None:
        """With `keys`, each record has one of that many. A transaction has up to `per_transaction`."""
        self.ask("write", cluster.bootstrap, topic, numbers.start, len(numbers), keys, per_transaction)

    def read(self, cluster: Cluster, group: str, topics: Sequence[str], count: int = -1) -> list[int]:
        """Joins the group, reads that many records or to the end, commits and leaves."""
        log = self.folder / unique("read")
        self.ask("read", cluster.bootstrap, group, ",".join(topics), log, count)
        return logged(log)


def logged(log: Path) -> list[int]:
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [int(line.split()[2]) for line in lines]


def numbers_in(cluster: Cluster, *topics: str) -> list[int]:
    read = ["-C", "-e", "-Xfetch.wait.max.ms=10", "-Xqueued.min.messages=2000000", "-t"]
    return [int(value) for topic in topics for value in cluster.kcat(*read, topic).split()]


def skipped_and_repeated(expected: Iterable[int], read: Sequence[int]) -> tuple[int, int]:
    """A number that was not expected counts as repeated."""
    wanted, found = Counter(expected), Counter(read)
    return (wanted - found).total(), (found - wanted).total()


def commit(cluster: Cluster, group: str, offsets: Mapping[tuple[str, int], int], note: str = "") -> None:
    """From outside the group, as `kafka-consumer-groups --reset-offsets` does."""
    topics = [
        wire.text(topic) + wire.array([wire.pack("iq", index, offset) + wire.text(note)])
        for (topic, index), offset in offsets.items()
    ]
    body = wire.text(group) + wire.pack("i", -1) + wire.text("") + wire.pack("q", -1) + wire.array(topics)

    def accepted() -> bool:
        reply = wire.call(wire.coordinator(cluster.address(), group), 8, 2, body)
        for _ in range(reply.number()):
            reply.text()
            reply.array(lambda: reply.skip(4).check())
        return True

    wait_until(accepted, f"a commit for {group}")


@contextmanager
def mirror_maker(
    folder: Path, alias: str, source: Cluster, target: Cluster, flow: Mapping[str, object]
) -> Iterator[subprocess.Popen[bytes]]:
    """Copies to `<alias>.<topic>`, and syncs groups each second. `flow` has `topics` and `groups`."""
    own_topics = ("config.storage", "offset.storage", "status.storage")
    own_topics += ("heartbeats.topic", "checkpoints.topic", "offset-syncs.topic")
    each_second = ("emit.checkpoints", "sync.group.offsets", "refresh.groups")
    settings = {
        "clusters": f"{alias},target",
        f"{alias}.bootstrap.servers": source.bootstrap,
        "target.bootstrap.servers": target.bootstrap,
        f"{alias}->target.enabled": "true",
        **{f"{alias}->target.{key}": value for key, value in flow.items()},
        f"{alias}.consumer.isolation.level": "read_committed",
        "sync.group.offsets.enabled": "true",
        "emit.heartbeats.enabled": "false",
        "sync.topic.acls.enabled": "false",
        **{f"{work}.interval.seconds": 1 for work in each_second},
        **{f"{topic}.replication.factor": 1 for topic in own_topics},
        "replication.factor": 1,
        "offset-syncs.topic.location": "target",
        "target.offset.flush.interval.ms": 1000,
        "target.plugin.discovery": "service_load",
        "offset.storage.partitions": 2,
        "status.storage.partitions": 1,
    }
    config = write_properties(folder / f"{alias}.properties", settings)
    command = source.kafka.tool("mirror-maker", [str(config), "--clusters", "target"])
    with (
        open(folder / f"{alias}.log", "ab") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
