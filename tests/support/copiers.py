"""For benchmarks: weir and its peers, each of which copies a backlog, and the check of their copies.

MirrorMaker 2 is timed warm: it has copied as much before, and the backlog is one transaction, so it
appears at once. weir is timed from the creation of its datastream, and the bare loop from its start.
"""

import hashlib
import os
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import wire
from support.cluster import Cluster, unique
from support.host import Host
from support.layout import write_properties
from support.program import BUILD, WEIR
from support.relay import chunks

# The peers' producers. Their own defaults would make them slower.
PRODUCER = {"acks": "all", "compression.type": "lz4", "linger.ms": "5", "batch.size": "1000000"}

# weir does none of this, so MirrorMaker 2 is spared it.
MM2_SIDE_WORK = (
    "emit.checkpoints",
    "emit.heartbeats",
    "emit.offset-syncs",
    "sync.topic.acls",
    "sync.topic.configs",
)
MM2_TOPICS = ("config.storage", "offset.storage", "status.storage", "heartbeats.topic")

MM2_EXACTLY_ONCE = {
    "target.exactly.once.source.support": "enabled",
    "dedicated.mode.enable.internal.rest": "true",
    "listeners": "http://127.0.0.1:0",
}


@dataclass(frozen=True)
class Backlog:
    topic: str
    size: int
    records: int
    partitions: int
    codec: str = "lz4"
    batch_bytes: int = 1_000_000


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak: int
    flowing: float  # The wall time after the first record had arrived.


def scaled(records: int) -> int:
    """WEIR_BENCH_SCALE=0.1 tries a benchmark on a tenth of its records."""
    return max(1, round(records * float(os.environ.get("WEIR_BENCH_SCALE", "1")) / 10_000)) * 10_000


def cpu_seconds(pid: int) -> float:
    """By the process's CPU clock, whose id Linux makes like this. /proc counts in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_memory(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


@contextmanager
def running(command: list[str], log: Path) -> Iterator[int]:
    with open(log, "ab") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process.pid
        finally:
            process.kill()


class Bench:
    def __init__(self, folder: Path, source: Cluster, target: Cluster) -> None:
        self.folder, self.source, self.target = folder, source, target
        self.source_address, self.target_address = source.bootstrap, target.bootstrap  # For the copiers.

    def fill(self, backlog: Backlog, transaction: bool = True) -> Callable[[], None]:
        """Writes numbered records that compress to about half. The result finishes, and commits."""
        chance = random.Random(backlog.size)
        words = [chance.randbytes(4).hex() for _ in range(24)]
        bodies = [
            " ".join(chance.choices(words, k=backlog.size // 9 + 1))[: backlog.size - 8] for _ in range(9973)
        ]
        options = ["enable.idempotence=true", "linger.ms=50"]
        if transaction:
            options += [f"transactional.id={unique('fill')}", "transaction.timeout.ms=600000"]
        command = ["kcat", "-q", "-P", "-b", self.source.bootstrap, "-t", backlog.topic, "-K:"]
        options += [f"compression.codec={backlog.codec}", f"batch.size={backlog.batch_bytes}"]
        # kcat gives what is queued only a few seconds at the commit.
        options.append(f"queue.buffering.max.kbytes={backlog.batch_bytes // 8}")
        command += [f"-X{option}" for option in options]
        log = self.folder / "fill.log"
        with open(log, "wb") as errors:
            writer = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors)
        assert writer.stdin
        for start in range(0, backlog.records, 10_000):
            lines = (f"{n:08}:{bodies[n % len(bodies)]}\n" for n in range(start, start + 10_000))
            writer.stdin.write("".join(lines).encode())

        def commit() -> None:
            writer.communicate()
            assert writer.returncode == 0, f"kcat could not write the backlog: {log.read_text()[-1000:]}"

        return commit

    def copied(self, topic: str, partitions: int) -> int:
        """The sum of the end offsets, in one request however many partitions there are."""
        wanted = wire.array([wire.pack("iq", index, -1) for index in range(partitions)])
        reply = wire.call(
            self.target.address(), 2, 1, wire.pack("i", -1) + wire.array([wire.text(topic) + wanted])
        )
        reply.skip(4).text()
        return sum(reply.array(lambda: reply.skip(14).number("q")))

    def time_copy(
        self, pid: int, topic: str, backlog: Backlog, start: Callable[[], object], markers: bool = False
    ) -> Cost:
        """Transaction `markers` take offsets too, so with them only the last records show the end."""
        before = self.copied(topic, backlog.partitions)
        cpu = cpu_seconds(pid)
        start()
        began = empty_at = time.monotonic()
        last = last_keys(self.source, backlog.topic) if markers else {}
        while True:
            count = self.copied(topic, backlog.partitions) - before
            now, used = time.monotonic(), cpu_seconds(pid) - cpu
            if count >= backlog.records and (not markers or last_keys(self.target, topic) == last):
                return Cost(now - began, used, peak_memory(pid), now - empty_at)
            assert now - began < 600, f"{topic} was not copied in ten minutes"
            empty_at = empty_at if count else now
            time.sleep(0.02)

    def new_copy(self, copier: str, backlog: Backlog) -> str:
        return self.target.create_topic(f"{copier}.{backlog.topic}", backlog.partitions)

    def mirror_maker(
        self, backlogs: list[Backlog], name: str = "mm2", exactly_once: bool = False
    ) -> list[Cost]:
        """It leaves each backlog in its source topic, in place of what was there."""
        settings = {
            "clusters": f"{name},target",
            f"{name}.bootstrap.servers": self.source_address,
            "target.bootstrap.servers": self.target_address,
            f"{name}->target.enabled": "true",
            f"{name}->target.topics": ",".join(backlog.topic for backlog in backlogs),
            f"{name}.consumer.isolation.level": "read_committed",
            f"{name}.consumer.max.poll.records": 8192,
            **{f"target.producer.{key}": value for key, value in PRODUCER.items()},
            **{f"{work}.enabled": "false" for work in MM2_SIDE_WORK},
            **{f"{topic}.replication.factor": 1 for topic in MM2_TOPICS},
            "plugin.discovery": "service_load",
            "offset.storage.partitions": 1,
            "status.storage.partitions": 1,
            **(MM2_EXACTLY_ONCE if exactly_once else {}),
        }
        for backlog in backlogs:
            delete_before(self.source, backlog.topic, self.source.offsets(backlog.topic))
        topics = [self.new_copy(name, backlog) for backlog in backlogs]
        config = write_properties(self.folder / "mm2.properties", settings)
        command = self.source.kafka.tool("mirror-maker", [str(config), "--clusters", "target"])
        costs = []
        with running(command, self.folder / "mm2.log") as pid:
            for topic, backlog in zip(topics, backlogs, strict=True):
                self.time_copy(pid, topic, backlog, self.fill(backlog), exactly_once)
                warm_up = self.source.offsets(backlog.topic), self.target.offsets(topic)
                costs.append(self.time_copy(pid, topic, backlog, self.fill(backlog), exactly_once))
                delete_before(self.source, backlog.topic, warm_up[0])
                delete_before(self.target, topic, warm_up[1])
        return costs

    def weir(
        self,
        backlog: Backlog,
        name: str = "weir",
        program: Path = WEIR,
        producer: Mapping[str, str] | None = None,
    ) -> Cost:
        settings = {f"transportProvider.kafka.{key}": value for key, value in (producer or {}).items()}
        ends = f"kafka://{self.source_address}/{backlog.topic}", f"kafka://{self.target_address}/*"
        stream = (unique("bench"), "mirror", *ends, {"system.destination.destinationTopicPrefix": f"{name}."})
        topic = self.new_copy(name, backlog)
        self.cache(backlog)
        with Host(kafka=self.source, settings=settings, program=program) as host:
            return self.time_copy(host.process.pid, topic, backlog, lambda: host.create(*stream))

    def cache(self, backlog: Backlog) -> None:
        """MirrorMaker 2 reads a backlog that was just written. The others get it from memory too."""
        for _ in stored_batches(self.source, backlog.topic):
            pass

    def sockets(self, backlog: Backlog) -> float:
        """The CPU seconds in which dd moves the backlog's batches from one TCP socket to another."""
        batches = b"".join(stored_batches(self.source, backlog.topic))
        (feed, into), (out, drain) = connected_pair(), connected_pair()
        with into, out:
            copier = subprocess.Popen(
                ["dd", "bs=1M", "status=none"], stdin=into.fileno(), stdout=out.fileno()
            )
        with ThreadPoolExecutor(1) as pool, drain:
            arrived = pool.submit(lambda: b"".join(chunks(drain)))
            with feed:
                feed.sendall(batches)
            assert arrived.result() == batches, "the bytes that dd copied differ"
        os.waitid(os.P_PID, copier.pid, os.WEXITED | os.WNOWAIT)
        seconds = cpu_seconds(copier.pid)
        assert copier.wait() == 0
        return seconds

    def bare_loop(self, backlog: Backlog) -> Cost:
        topic = self.new_copy("bare", backlog)
        self.cache(backlog)
        command = [str(BUILD / "tests" / "bin" / "bare_copy"), self.source.bootstrap, backlog.topic]
        command += [self.target.bootstrap, topic, str(backlog.partitions)]
        command += [word for setting in PRODUCER.items() for word in setting]
        with running(command, self.folder / "bare.log") as pid:
            return self.time_copy(pid, topic, backlog, lambda: None)

    def check(self, backlog: Backlog, *copiers: str) -> None:
        expected = digest(self.source, backlog.topic)
        assert expected[0] == backlog.records, f"the backlog has {expected[0]} records"
        for copier in copiers:
            topic = f"{copier}.{backlog.topic}"
            assert digest(self.target, topic) == expected, f"{topic} differs from its source"


def connected_pair() -> tuple[socket.socket, socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()), server.accept()[0]


def delete_before(cluster: Cluster, topic: str, offsets: list[int]) -> None:
    for partition, offset in enumerate(offsets):
        cluster.delete_records(topic, partition, offset)


def last_keys(cluster: Cluster, topic: str) -> dict[bytes, bytes]:
    """Of each partition's last committed record."""
    lines = cluster.kcat("-C", "-t", topic, "-o-3", "-e", "-f", r"%p %k\n", "-Xfetch.wait.max.ms=10")
    return {partition: key for partition, key in map(bytes.split, lines.splitlines())}


def stored_batches(cluster: Cluster, topic: str) -> Iterator[bytes]:
    """From the files of a single broker, less those whose records were deleted."""
    for partition, first in enumerate(cluster.offsets(topic, earliest=True)):
        for segment in sorted(cluster.folder.glob(f"node-1/data-1/{topic}-{partition}/*.log")):
            with open(segment, "rb") as log:
                while header := log.read(12):
                    batch = header + log.read(int.from_bytes(header[8:]))
                    if int.from_bytes(header[:8]) >= first:
                        yield batch


def digest(cluster: Cluster, topic: str) -> tuple[int, str]:
    """The number of records, and a hash of each partition's keys and values in their order."""
    read = ["kcat", "-q", "-C", "-e", "-b", cluster.bootstrap, "-t", topic, "-f", r"%p %k %s\n"]
    read += [
        "-Xqueued.min.messages=10000000",
        "-Xqueued.max.messages.kbytes=1048576",
        "-Xfetch.wait.max.ms=10",
    ]
    with subprocess.Popen(read, stdout=subprocess.PIPE) as reader:
        by_partition = ["sort", "--stable", "--key=1,1n", "--buffer-size=1G"]
        text = subprocess.check_output(by_partition, stdin=reader.stdout, env={**os.environ, "LC_ALL": "C"})
    return text.count(b"\n"), hashlib.sha1(text).hexdigest()
