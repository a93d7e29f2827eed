"""A real Kafka cluster as a test sees it: topics, records and Kafka's own tools."""

import json
import subprocess
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from support import wire
from support.brokers import Brokers
from support.waiting import wait_until

T = TypeVar("T")

LEADER_RATE = "leader.replication.throttled.rate"
FOLLOWER_RATE = "follower.replication.throttled.rate"
LOG_DIR_RATE = "replica.alter.log.dirs.io.max.bytes.per.second"
LEADER_LIST = "leader.replication.throttled.replicas"
FOLLOWER_LIST = "follower.replication.throttled.replicas"
THROTTLE_KEYS = {LEADER_RATE, FOLLOWER_RATE, LOG_DIR_RATE, LEADER_LIST, FOLLOWER_LIST}
INTERNAL_TOPICS = {"__consumer_offsets", "__transaction_state"}

Throttles = dict[int | str, dict[str, str]]


def unique(stem: str) -> str:
    """A name for a topic, group or datastream that no other test on a shared cluster has."""
    return f"{stem}-{uuid.uuid4().hex[:10]}"


@dataclass(frozen=True)
class Record:
    partition: int
    offset: int
    timestamp: int
    key: str | None
    value: str | None
    headers: list[tuple[str, str | None]]


class Cluster(Brokers):
    """`with Cluster.launch(folder, Spec(brokers=4)) as cluster: ...`"""

    def url(self, topic: str) -> str:
        return f"kafka://{self.bootstrap}/{topic}"

    def metadata(self, *topics: str) -> wire.Metadata:
        """Of these topics, or of all. One that does not exist is left out."""
        return self._agreed(lambda address: wire.metadata(address, topics or None))

    def partitions(self, topic: str) -> list[wire.Partition]:
        return self.metadata(topic).topics.get(topic, [])

    def create_topic(
        self,
        name: str,
        partitions: int = 1,
        replication: int = 1,
        *,
        replicas: Sequence[Sequence[int]] = (),
        configs: Mapping[str, object] | None = None,
    ) -> str:
        """Returns the name once every partition is served. `replicas` places each partition."""
        wire.create_topic(self.address(), name, list(replicas) or (partitions, replication), configs or {})
        self._wait_until_served(name, len(replicas) or partitions)
        return name

    def grow_topic(self, name: str, partitions: int) -> None:
        wire.grow_topic(self.address(), name, partitions)
        self._wait_until_served(name, partitions)

    def delete_topic(self, name: str) -> None:
        """A datastream may have made it anew by the time that this returns."""

        def ids() -> set[bytes | None]:
            return {wire.topic_id(self.address(n), name) for n in self.running()}

        old = ids() - {None}
        wire.delete_topic(self.address(), name)
        wait_until(lambda: not (now := ids()) & old and len(now) == 1, f"topic {name} to go")

    def topic_configs(self, name: str) -> dict[str, str]:
        return self._agreed(lambda address: wire.topic_configs(address, name))

    def own_topic_configs(self, name: str) -> dict[str, str]:
        """Those that are set on the topic, and not inherited."""
        return self._agreed(lambda address: wire.own_configs(address, wire.TOPIC, name))

    def set_topic_configs(self, name: str, configs: Mapping[str, object]) -> None:
        wire.set_topic_configs(self.address(), name, configs)
        wanted = {key: str(value) for key, value in configs.items()}
        wait_until(lambda: wanted.items() <= self.topic_configs(name).items(), f"the settings of {name}")

    def offsets(self, topic: str, *, earliest: bool = False) -> list[int]:
        """Each partition's end offset, or its first."""
        leaders = [partition.leader for partition in self.partitions(topic)]
        assert -1 not in leaders, f"a partition of {topic} has no leader"
        return [
            wire.offset(self.address(leader), topic, index, earliest=earliest)
            for index, leader in enumerate(leaders)
        ]

    def delete_records(self, topic: str, partition: int, before: int) -> None:
        wire.delete_records(self.address(self.partitions(topic)[partition].leader), topic, partition, before)

    def committed(self, group: str) -> dict[tuple[str, int], int]:
        return wait_until(lambda: [wire.committed(self.address(), group)], f"the coordinator of {group}")[0]

    def allow(self, user: str, operations: str, resource: str, name: str = "kafka-cluster") -> None:
        """`allow("app", "Read,Describe", "Topic", "orders")`; a name such as "weir-*" is a prefix."""
        for operation in operations.split(","):
            wire.allow(self.address(), user, operation, resource, name)

    def kcat(self, *args: str | Path, stdin: bytes = b"", timeout: float = 120) -> bytes:
        return run(["kcat", "-q", "-b", self.bootstrap, *args], stdin, timeout)

    def produce(self, topic: str, values: Iterable[str], *args: str, partition: int | None = None) -> None:
        """One record for each value. `args` are kcat's: "-K:" splits off keys, "-Z" sends nulls."""
        where = [] if partition is None else ["-p", str(partition)]
        lines = "".join(value + "\x1e" for value in values).encode()
        self.kcat("-P", "-t", topic, "-D", "\x1e", "-Xenable.idempotence=true", *where, *args, stdin=lines)

    def consume(self, topic: str, *args: str) -> list[Record]:
        """Every committed record that the topic holds now, by partition and offset. Text only."""
        output = self.kcat("-C", "-t", topic, "-e", "-J", "-Xfetch.wait.max.ms=10", *args)
        records = []
        for row in map(json.loads, output.splitlines()):
            flat = row.get("headers", [])
            headers = list(zip(flat[::2], flat[1::2], strict=True))
            records.append(
                Record(row["partition"], row["offset"], row["ts"], row["key"], row["payload"], headers)
            )
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def tool(self, name: str, *args: str | Path) -> str:
        """The output of one of Kafka's tools on this cluster. Each call starts a JVM."""
        return run(self.kafka.tool(name, ["--bootstrap-server", self.bootstrap, *map(str, args)])).decode()

    def throttles(self) -> Throttles:
        """Every one that is set: by running broker, by topic, and as "" the cluster's default."""
        found: Throttles = {"": self._agreed(lambda address: wire.own_configs(address, wire.BROKER, ""))}
        for broker in self.running():
            found[broker] = wire.own_configs(self.address(broker), wire.BROKER, str(broker))
        for topic in self.metadata().topics:
            found[topic] = self.own_topic_configs(topic)
        found = {at: {k: v for k, v in own.items() if k in THROTTLE_KEYS} for at, own in found.items()}
        return {at: own for at, own in found.items() if own}

    def in_sync(self) -> bool:
        topics = self.metadata().topics.values()
        return all(len(each.isr) == len(each.replicas) for partitions in topics for each in partitions)

    def reset(self) -> None:
        """Undoes what a test did, even in part. Only INTERNAL_TOPICS stay, in sync and unthrottled."""
        self.start(*self.ids)

        def clean() -> bool:
            # Throttles go first: with ZooKeeper, a deletion waits for the topic's moves to end.
            for at, own in (throttles := self.throttles()).items():
                kind = wire.TOPIC if at and isinstance(at, str) else wire.BROKER
                address = self.address(at if isinstance(at, int) else None)
                wire.edit_configs(address, kind, str(at), dict.fromkeys(own))
            for topic in self.metadata().topics.keys() - INTERNAL_TOPICS:
                self.delete_topic(topic)
            assert not throttles and not wire.reassignments(self.address()) and self.in_sync()
            wire.elect_preferred_leaders(self.address())
            left = self.metadata().topics
            return all(each.leader == each.replicas[0] for partitions in left.values() for each in partitions)

        wait_until(clean, "the cluster to be as new", 120)

    def _agreed(self, ask: Callable[[str], T]) -> T:
        """The answer that all running brokers give, and so no older than what weir heard from any."""

        def same() -> list[T]:
            answers = [ask(self.address(broker)) for broker in self.running() or self.ids]
            return answers if all(answer == answers[0] for answer in answers) else []

        return (same() or wait_until(same, "the brokers to agree"))[0]

    def _partition_counts(self, topic: str) -> list[int]:
        return [len(wire.metadata(self.address(n), [topic]).topics.get(topic, [])) for n in self.running()]

    def _wait_until_served(self, topic: str, partitions: int) -> None:
        wait_until(
            lambda: set(self._partition_counts(topic)) == {partitions} and self.offsets(topic),
            f"leaders for topic {topic}",
        )


def lists(cluster: Cluster, topic: str) -> list[list[int]]:
    return [partition.replicas for partition in cluster.partitions(topic)]


def placement(cluster: Cluster) -> dict[tuple[str, int], list[int]]:
    topics = cluster.metadata().topics
    return {(name, index): p.replicas for name, each in topics.items() for index, p in enumerate(each)}


def run(command: Sequence[str | Path], stdin: bytes = b"", timeout: float = 180) -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=timeout)
    output = (done.stderr + done.stdout[-2000:]).decode(errors="replace")
    assert done.returncode == 0, f"{Path(command[0]).name} ended with {done.returncode}: {output}"
    return done.stdout
