"""Copies the same backlog with weir, MirrorMaker 2 and a bare librdkafka loop, and checks each copy.

MirrorMaker 2 is timed warm: it has copied as much before, and the backlog is one transaction, so it
appears at once. weir is timed from the creation of its datastream, and the bare loop from its start.
"""

import hashlib
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from support import BUILD, Cluster, Host, Spec, unique, wire
from support.layout import write_properties

PRODUCER = {"acks": "all", "compression.type": "lz4", "linger.ms": "5", "batch.size": "1000000"}
MIB = 1 << 20

# weir does none of this, so MirrorMaker 2 is spared it.
MM2_SIDE_WORK = (
    "emit.checkpoints",
    "emit.heartbeats",
    "emit.offset-syncs",
    "sync.topic.acls",
    "sync.topic.configs",
)
MM2_TOPICS = ("config.storage", "offset.storage", "status.storage", "heartbeats.topic")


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


SMALL = Backlog("small", 100, 3_000_000, 8)
LARGE = Backlog("large", 1000, 500_000, 8)
# weir can pass on none of these batches, and must compress every record again.
REPACKED = [
    replace(backlog, topic=f"{backlog.topic}-repacked", codec="snappy", batch_bytes=16_384)
    for backlog in (SMALL, LARGE)
]
COMPARED = [SMALL, LARGE, *REPACKED]
WIDE = [Backlog(f"wide-{count}", 100, 1_000_000, count) for count in (100, 1000)]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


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

    def fill(self, backlog: Backlog) -> Callable[[], None]:
        """Writes numbered records that compress to about half. The result commits them."""
        chance = random.Random(backlog.size)
        words = [chance.randbytes(4).hex() for _ in range(24)]
        bodies = [
            " ".join(chance.choices(words, k=backlog.size // 9 + 1))[: backlog.size - 8] for _ in range(9973)
        ]
        options = [f"transactional.id={unique('fill')}", "transaction.timeout.ms=600000", "linger.ms=50"]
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

    def time_copy(self, pid: int, topic: str, backlog: Backlog, start: Callable[[], object]) -> Cost:
        goal = self.copied(topic, backlog.partitions) + backlog.records
        cpu = cpu_seconds(pid)
        start()
        began = time.monotonic()
        while self.copied(topic, backlog.partitions) < goal:
            assert time.monotonic() - began < 600, f"{topic} was not copied in ten minutes"
            time.sleep(0.05)
        return Cost(time.monotonic() - began, cpu_seconds(pid) - cpu, peak_memory(pid))

    def new_copy(self, copier: str, backlog: Backlog) -> str:
        return self.target.create_topic(f"{copier}.{backlog.topic}", backlog.partitions)

    def mirror_maker(self, backlogs: list[Backlog]) -> list[Cost]:
        settings = {
            "clusters": "mm2,target",
            "mm2.bootstrap.servers": self.source.bootstrap,
            "target.bootstrap.servers": self.target.bootstrap,
            "mm2->target.enabled": "true",
            "mm2->target.topics": ",".join(backlog.topic for backlog in backlogs),
            "mm2.consumer.isolation.level": "read_committed",
            "mm2.consumer.max.poll.records": 8192,
            **{f"target.producer.{key}": value for key, value in PRODUCER.items()},
            **{f"{work}.enabled": "false" for work in MM2_SIDE_WORK},
            **{f"{topic}.replication.factor": 1 for topic in MM2_TOPICS},
            "plugin.discovery": "service_load",
            "offset.storage.partitions": 1,
            "status.storage.partitions": 1,
        }
        topics = [self.new_copy("mm2", backlog) for backlog in backlogs]
        config = write_properties(self.folder / "mm2.properties", settings)
        command = self.source.kafka.tool("mirror-maker", [str(config), "--clusters", "target"])
        costs = []
        with running(command, self.folder / "mm2.log") as pid:
            for topic, backlog in zip(topics, backlogs, strict=True):
                self.time_copy(pid, topic, backlog, self.fill(backlog))
                warm_up = [(self.source, backlog.topic), (self.target, topic)]
                ends = [cluster.offsets(name) for cluster, name in warm_up]
                costs.append(self.time_copy(pid, topic, backlog, self.fill(backlog)))
                for (cluster, name), offsets in zip(warm_up, ends, strict=True):
                    for partition, end in enumerate(offsets):
                        cluster.delete_records(name, partition, end)
        return costs

    def weir(self, backlog: Backlog) -> Cost:
        settings = {f"transportProvider.kafka.{key}": value for key, value in PRODUCER.items()}
        prefix = {"system.destination.destinationTopicPrefix": "weir."}
        stream = (unique("bench"), "mirror", self.source.url(backlog.topic), self.target.url("*"), prefix)
        topic = self.new_copy("weir", backlog)
        with Host(kafka=self.source, settings=settings) as host:
            return self.time_copy(host.process.pid, topic, backlog, lambda: host.create(*stream))

    def bare_loop(self, backlog: Backlog) -> Cost:
        topic = self.new_copy("bare", backlog)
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


def report(backlog: Backlog, weir: Cost, name: str, peer: Cost) -> None:
    """Each ratio is above 1 where weir is better."""
    what = f"Mirror {backlog.records:,} records of {backlog.size} B, {backlog.partitions} partitions"
    if backlog in REPACKED:
        what += f", from {backlog.codec} batches of {backlog.batch_bytes >> 10} KiB"
    rates = [f"{backlog.records / cost.cpu:,.0f}" for cost in (weir, peer)]
    rows = [
        ("records per CPU-second", *rates, peer.cpu / weir.cpu),
        ("wall time", f"{weir.wall:.1f} s", f"{peer.wall:.1f} s", peer.wall / weir.wall),
        ("peak memory", f"{weir.peak // MIB} MiB", f"{peer.peak // MIB} MiB", peer.peak / weir.peak),
    ]
    for measure, ours, theirs, ratio in rows:
        print(f"| {what}: {measure} | {ours} | {name}: {theirs} | {ratio:.2f} |", flush=True)


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))
        source, target = (
            stack.enter_context(Cluster.launch(folder / name, Spec(full_speed=True)))
            for name in ("source", "target")
        )
        bench = Bench(folder, source, target)
        for backlog in COMPARED:
            source.create_topic(backlog.topic, backlog.partitions)
        for backlog, mirror_maker in zip(COMPARED, bench.mirror_maker(COMPARED), strict=True):
            weir, bare = bench.weir(backlog), bench.bare_loop(backlog)
            bench.check(backlog, "weir", "mm2", "bare")
            report(backlog, weir, "MirrorMaker 2", mirror_maker)
            report(backlog, weir, "bare librdkafka", bare)
        for backlog in WIDE:
            source.create_topic(backlog.topic, backlog.partitions)
            bench.fill(backlog)()
            weir, bare = bench.weir(backlog), bench.bare_loop(backlog)
            bench.check(backlog, "weir", "bare")
            report(backlog, weir, "bare librdkafka", bare)


if __name__ == "__main__":
    main()
