"""Two hosts mirror five million records while they and the brokers of both sides fail.

WEIR_FAULT_ROUNDS (1) is how often each kind of fault comes, and WEIR_FAULT_SEED picks their order.
"""

import os
import random
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

from support import Cluster, Host, wait_until, wire
from support.cluster import Record
from support.copying import numbers, produce_exactly
from support.hosts import Hosts, frozen

ROUNDS = int(os.environ.get("WEIR_FAULT_ROUNDS", 1))
SEED = int(os.environ.get("WEIR_FAULT_SEED", 1))
RECORDS = 5_000_000
PARTITIONS = {"plain": 2, "compacted": 2, "transactional": 2, "backfill": 1}
STEP = 10_000
UNWRITTEN = (AssertionError, OSError, IndexError, subprocess.TimeoutExpired)

Place = tuple[str, int]
Numbers = dict[int, list[int]]  # By partition.


def read(cluster: Cluster, topic: str, isolation: str) -> Numbers:
    found: Numbers = {index: [] for index in range(PARTITIONS[topic])}
    settings = [f"-Xisolation.level={isolation}", "-Xqueued.min.messages=2000000", "-Xfetch.wait.max.ms=10"]
    words = cluster.kcat("-C", "-t", topic, "-e", "-f", r"%p %s\n", *settings).split()
    for partition, number in zip(words[::2], words[1::2], strict=True):
        found[int(partition)].append(int(number))
    return found


class Writer:
    """No number is tried twice, so the source has each at most once."""

    def __init__(self, source: Cluster) -> None:
        self.source = source
        self.next: Counter[Place] = Counter()
        self.acknowledged = 0
        self.dice = random.Random(SEED)

    def write(self, topic: str, partition: int, count: int = STEP) -> None:
        start = self.next[topic, partition]
        self.next[topic, partition] += count
        values = numbers(count, start)
        options = ["-Xmessage.timeout.ms=10000", f"-Xbatch.num.messages={self.dice.choice([200, 5000])}"]
        options += ["-z", self.dice.choice(["none", "lz4", "zstd"])]
        with suppress(*UNWRITTEN):
            if topic == "backfill":
                old = int(time.time() * 1000) - 3 * 86_400_000
                produce_exactly(self.source, topic, [Record(0, 0, old, None, each, []) for each in values])
            elif topic == "compacted":
                keyed = [f"{each if int(each) % 3 else 'repeated'}:{each}" for each in values]
                self.source.produce(topic, keyed, "-K:", *options, partition=partition)
            elif topic == "transactional":
                options += [f"-Xtransactional.id=writer-{partition}", "-Xtransaction.timeout.ms=10000"]
                if self.dice.random() < 0.3:
                    self.abandon_transaction(partition, options)
                self.source.produce(topic, values, *options, partition=partition)
            else:
                self.source.produce(topic, values, *options, partition=partition)
            self.acknowledged += count

    def abandon_transaction(self, partition: int, options: list[str]) -> None:
        """The next producer of that id aborts it."""
        before = self.source.offsets("transactional")[partition]
        command = ["kcat", "-q", "-b", self.source.bootstrap, "-P", "-ttransactional", f"-p{partition}"]
        with subprocess.Popen([*command, *options], stdin=subprocess.PIPE, bufsize=0) as kcat:
            try:
                assert kcat.stdin
                kcat.stdin.write(b"-1\n" * 3000)
                wait_until(lambda: self.source.offsets("transactional")[partition] > before, "records", 5)
            finally:
                kcat.kill()

    def write_all(self, count: int = STEP) -> None:
        for topic, partitions in PARTITIONS.items():
            for partition in range(partitions):
                self.write(topic, partition, STEP if topic == "backfill" else count)


class Faults:
    def __init__(self, source: Cluster, target: Cluster, hosts: Hosts) -> None:
        self.source, self.target, self.hosts = source, target, hosts
        self.dice = random.Random(SEED)

    def copied(self, topic: str) -> int:
        return wait_until(lambda: [sum(self.target.offsets(topic))], f"the leaders of {topic}")[0]

    def await_flow(self, topic: str) -> None:
        """Returns the moment that the copy grows, so that what follows hits records in flight."""
        before, deadline = self.copied(topic), time.monotonic() + 120
        while self.copied(topic) == before:
            assert time.monotonic() < deadline, f"{topic} has not grown for two minutes"

    def kill_host(self, victim: Host, topic: str) -> None:
        victim.kill()
        self.await_takeover(victim, topic)
        victim.start()

    def freeze_host(self, victim: Host, topic: str) -> None:
        with frozen(victim):
            self.await_takeover(victim, topic)

    def await_takeover(self, victim: Host, topic: str) -> None:
        (other,) = [host for host in self.hosts.members if host is not victim]

        def has_all() -> bool:
            hosts = other.get("/hosts")["hosts"]
            status = other.status("copy") if len(hosts) == 1 else {}
            return bool(status.get("healthy") and status["lag"] is not None)

        wait_until(has_all, "the other host to take over", 120)
        self.await_flow(topic)

    def restart_broker(self, cluster: Cluster, kill: bool) -> None:
        broker = self.dice.choice(cluster.ids)
        cluster.stop(broker, kill=kill)
        cluster.start(broker)
        wait_until(cluster.in_sync, "the replicas to catch up", 120)  # Or Kafka may lose data.
        self.await_flow("plain")
        wire.elect_preferred_leaders(cluster.address())

    def run(self) -> None:
        first, second = self.hosts.members
        faults: list[tuple[str, str, Callable[[], None]]] = [
            ("kill -9", "plain", lambda: self.kill_host(first, "plain")),
            ("kill -9", "transactional", lambda: self.kill_host(second, "transactional")),
            ("SIGSTOP", "backfill", lambda: self.freeze_host(first, "backfill")),
            ("SIGSTOP", "backfill", lambda: self.freeze_host(second, "backfill")),
            ("source restart", "compacted", lambda: self.restart_broker(self.source, kill=False)),
            ("destination restart", "backfill", lambda: self.restart_broker(self.target, kill=False)),
            ("destination kill", "plain", lambda: self.restart_broker(self.target, kill=True)),
        ]
        began = time.monotonic()
        for _ in range(ROUNDS):
            for name, topic, fault in self.dice.sample(faults, len(faults)):
                self.hosts.await_agreement(120)
                self.hosts.await_running({"copy": 2}, 120)
                self.await_flow(topic)
                print(f"{time.monotonic() - began:6.1f} s: {name}, as {topic} grows")
                fault()


def test_each_record_arrives_once_and_in_order(
    serve: Callable[..., Host], own_kafka: Callable[..., Cluster]
) -> None:
    # The destination forgets the backfill's producer each second, and compacts no duplicate away.
    at_target = {"producer.id.expiration.check.interval.ms": 1000, "log.cleaner.backoff.ms": 86_400_000}
    with ThreadPoolExecutor() as pool:
        launches = [
            pool.submit(own_kafka, brokers=2, properties={"auto.leader.rebalance.enable": "false"} | own)
            for own in ({"log.cleaner.backoff.ms": 200}, at_target)
        ]
    source, target = (each.result() for each in launches)
    compact = {"cleanup.policy": "compact", "segment.bytes": 1 << 20, "min.cleanable.dirty.ratio": 0.01}
    for topic, partitions in PARTITIONS.items():
        source.create_topic(topic, partitions, 2, configs=compact if topic == "compacted" else {})
    writer = Writer(source)
    writer.write_all(200_000)
    wait_until(lambda: source.kcat("-C", "-t", "compacted", "-p", "0", "-c", "1") == b"1\n", "the cleaner")

    # Small batches and a small budget keep records in flight for longer.
    slow = {"connector.mirror.maxInFlightBytes": "256KiB", "transportProvider.kafka.batch.size": 20_000}
    hosts = Hosts(serve, target, 2, slow)
    hosts.members[0].create(
        "copy", "mirror", source.url("|".join(PARTITIONS)), target.url("*"), {"maxTasks": 2}
    )
    over = threading.Event()

    def write() -> None:
        while not over.is_set():
            writer.write_all()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            wait_until(lambda: all(map(target.partitions, PARTITIONS)), "the destination topics")
            Faults(source, target, hosts).run()
        finally:
            over.set()
    writing.result()
    print(f"{writer.acknowledged} records were written by the last fault")
    while writer.acknowledged < RECORDS:
        writer.write_all(100_000)

    def caught_up() -> bool:
        status = hosts.members[0].status("copy")
        assert status["healthy"] and status["lag"] == 0, status
        return True

    hosts.await_agreement(120)
    for topic in PARTITIONS:
        wait_until(caught_up, "the copy to catch up", 180)

        def complete(topic: str = topic) -> tuple[Numbers, Numbers] | None:
            # The source comes second: until weir has read a record, the cleaner may remove it.
            copies = read(target, topic, "read_uncommitted")
            wanted = read(source, topic, "read_committed")
            return (copies, wanted) if all(copies[at][-1:] >= wanted[at][-1:] for at in wanted) else None

        copies, wanted = wait_until(complete, f"the last records of {topic}", 180)
        for index, copied in copies.items():
            disorder = [pair for pair in pairwise(copied) if pair[0] >= pair[1]]
            assert not disorder, f"{topic}-{index} has {disorder[:5]}"
            missing = set(wanted[index]) - set(copied)
            assert not missing, f"{topic}-{index} lacks {len(missing)} from {min(missing)}"
            assert len(copied) == len(wanted[index]) or topic == "compacted", f"{topic}-{index} has others"
            print(f"{topic}-{index}: {len(copied)} records")
    wait_until(caught_up, "a healthy copy")
