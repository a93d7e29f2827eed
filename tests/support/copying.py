"""A copying datastream between two real clusters, as the tests see it."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from support import wire
from support.cluster import Cluster, Record, unique
from support.host import Host
from support.program import BUILD
from support.waiting import wait_until

Serve = Callable[..., Host]

PROBES = {"plugin.path": BUILD / "tests" / "copy_probes"}
IDENTITY = "system.destination.identityPartitioningEnabled"
PREFIX = "system.destination.destinationTopicPrefix"
PRODUCER = "transportProvider.kafka."
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
LASTING = {"persisted.data.backing.method": "kafka"}

# A killed host's place in its group is free after one session.
QUICK = {"consumer.session.timeout.ms": 4000, "commitIntervalMs": 200, "partitionFetchIntervalMs": 500}


def connector(name: str, settings: Mapping[str, object], kind: str = "mirror") -> dict[str, object]:
    """The host's settings for one connector."""
    return {f"connector.{name}.{key}": value for key, value in {"type": kind, **settings}.items()}


@dataclass
class Copy:
    host: Host
    source: Cluster
    target: Cluster
    topic: str
    name: str
    connector: str

    def status(self) -> Any:
        return self.host.status(self.name)

    def state(self) -> Any:
        return self.host.diag(self.connector, "datastream_state", datastream=self.name)

    def positions(self) -> dict[int, Any]:
        entries = self.host.diag(self.connector, "position", datastream=self.name)
        return {entry["key"]["partition"]: entry["value"] for entry in entries}

    def pauses(self) -> dict[int, str]:
        paused = self.state()["autoPausedPartitions"]
        return {int(name.rsplit("-", 1)[1]): pause["reason"] for name, pause in paused.items()}

    def metric(self, name: str, owner: str | None = None) -> float:
        kind = "KafkaConnectorTask" if self.connector == "kafka" else "KafkaMirrorMakerConnectorTask"
        return float(self.host.metrics().get(f"{self.connector}.{kind}.{owner or self.name}.{name}", 0))

    def group(self) -> str:
        return str(self.host.get(f"/datastream/{self.name}")["metadata"]["group.id"])

    def committed(self) -> dict[int, int]:
        return {index: offset for (_, index), offset in self.source.committed(self.group()).items()}

    def stamp(self) -> str:
        """The metadata of partition 0's committed offset."""
        wanted = wire.array([wire.text(self.topic) + wire.array([wire.pack("i", 0)])])
        reply = wire.call(self.source.address(), 9, 1, wire.text(self.group()) + wanted)
        reply.skip(4).text()
        return str(reply.skip(16).text())

    def ends(self) -> list[int]:
        return self.target.offsets(self.topic)

    def await_ends(self, ends: Sequence[int], timeout: float = 60) -> None:
        def reached() -> bool:
            assert self.ends() == list(ends), f"{self.ends()}; {self.status()}"
            return True

        wait_until(reached, f"the copy to end at {ends}", timeout)

    def await_error(self, *words: str) -> str:
        def error() -> str:
            text = str(self.status()["lastError"])
            assert all(word in text for word in words), text
            return text

        return wait_until(error, f"an error with {words}")

    def await_idle(self) -> None:
        def idle() -> bool:
            status = self.status()
            assert not self.pauses(), status
            assert status["healthy"] and status["lag"] == 0 and self.state()["assignedTopicPartitions"], (
                status
            )
            return True

        wait_until(idle, "a healthy datastream with no lag")

    def values(self) -> list[str | None]:
        return [record.value for record in self.target.consume(self.topic)]

    def pause(self, partitions: str, action: str = "pauseSourcePartitions") -> None:
        self.host.action(self.name, action, {"sourcePartitions": {self.topic: partitions}})

    def resume(self, partitions: str) -> None:
        self.pause(partitions, "resumeSourcePartitions")

    def reset(self, partition: int, offset: int) -> None:
        self.host.action(
            self.name, "resetOffsets", {"partition": f"{self.topic}-{partition}", "offset": offset}
        )

    def accept_loss(self) -> None:
        self.host.action(self.name, "acceptLoss")

    def stop(self) -> None:
        self.host.action(self.name, "stop")

    def start(self) -> None:
        self.host.action(self.name, "resume")

    def update(self, metadata: Mapping[str, str]) -> None:
        stream = self.host.get(f"/datastream/{self.name}")
        stream["metadata"] |= metadata
        self.host.call("PUT", f"/datastream/{self.name}", stream)


@dataclass
class Rig:
    serve: Serve
    source: Cluster
    target: Cluster
    topics: list[str] = field(default_factory=list)

    def host(self, settings: Mapping[str, object] | None = None, **quick: object) -> Host:
        """Both copying connectors are QUICK, and take the keyword arguments as settings too."""
        chosen: dict[str, object] = {"persisted.data.backing.method": "memory"}
        for name in ("kafka", "mirror"):
            chosen |= connector(name, QUICK | quick, name)
        return self.serve(kafka=self.source, settings=chosen | dict(settings or {}))

    def topic(self, partitions: int = 1, configs: Mapping[str, object] | None = None) -> str:
        self.topics.append(unique("copy"))
        return self.source.create_topic(self.topics[-1], partitions, configs=configs)

    def copy(
        self, host: Host, topic: str, metadata: Mapping[str, object] | None = None, through: str = "mirror"
    ) -> Copy:
        """The destination topic has the source's name."""
        name = unique("stream")
        destination = self.target.url(topic if through == "kafka" else "*")
        host.create(name, through, self.source.url(topic), destination, metadata)
        return Copy(host, self.source, self.target, topic, name, through)


def limit_writes(cluster: Cluster, client: str, bytes_per_second: int | None) -> None:
    """Sets the quota of a `client.id`, or lifts it."""
    entity = wire.array([wire.text("client-id") + wire.text(client)])
    value = wire.pack("db", bytes_per_second or 0, bytes_per_second is None)
    quota = wire.array([wire.text("producer_byte_rate") + value])
    wire.call(cluster.address(), 49, 0, wire.array([entity + quota]) + b"\0").skip(8).check()


def numbers(count: int, start: int = 0, width: int = 1) -> list[str]:
    return [str(number).zfill(width) for number in range(start, start + count)]


def first_arrivals(cluster: Cluster, topic: str) -> dict[int, list[int]]:
    """Each partition's numbers in the order of their first arrival."""
    arrivals: dict[int, dict[int, None]] = {}
    for line in cluster.kcat(
        "-C", "-t", topic, "-e", "-f", r"%p %s\n", "-Xqueued.min.messages=2000000"
    ).splitlines():
        partition, number = line.split()
        arrivals.setdefault(int(partition), {})[int(number)] = None
    return {partition: list(seen) for partition, seen in arrivals.items()}


def batches(cluster: Cluster, topic: str, partition: int = 0) -> list[tuple[str, int, bytes]]:
    """Each batch's codec, its number of records, and their bytes as the broker keeps them."""
    wanted = wire.array([wire.text(topic) + wire.array([wire.pack("iiqqi", partition, -1, 0, -1, 1 << 26)])])
    request = wire.pack("iiiibii", -1, 0, 1, 1 << 26, 0, 0, -1) + wanted + wire.array([])
    reply = wire.call(cluster.address(), 1, 10, request).skip(14)
    reply.text()
    reply.skip(8).check()
    end = reply.skip(28).number() + reply.at
    found = []
    while reply.at < end:
        after = reply.skip(8).number() + reply.at
        codec = CODECS[reply.skip(9).number("h") & 7]
        found.append((codec, reply.skip(34).number(), reply.data[reply.at : after]))
        reply.at = after
    return found


def produce_exactly(
    cluster: Cluster,
    topic: str,
    records: Sequence[Record],
    producer: tuple[int, int, int] = (-1, -1, -1),
    partition: int = 0,
) -> None:
    """Writes one batch, with timestamps and null fields, which kcat cannot.

    `producer` is its id, epoch and sequence.
    """

    def varint(value: int) -> bytes:
        rest, encoded = (value << 1) ^ (value >> 63), b""
        while rest > 127:
            rest, encoded = rest >> 7, encoded + bytes([rest & 127 | 128])
        return encoded + bytes([rest])

    def sized(text: str | None) -> bytes:
        data = (text or "").encode(errors="surrogateescape")
        return varint(-1) if text is None else varint(len(data)) + data

    first, last = records[0].timestamp, max(record.timestamp for record in records)
    checked = bytearray(struct.pack(">hiqqqhii", 0, len(records) - 1, first, last, *producer, len(records)))
    for index, record in enumerate(records):
        body = (
            b"\0" + varint(record.timestamp - first) + varint(index) + sized(record.key) + sized(record.value)
        )
        body += varint(len(record.headers)) + b"".join(
            sized(name) + sized(text) for name, text in record.headers
        )
        checked += varint(len(body)) + body
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc32c(bytes(checked))) + checked
    data = wire.array([wire.text(topic) + wire.array([wire.pack("ii", partition, len(batch)) + batch])])
    leader = cluster.address(cluster.partitions(topic)[partition].leader)
    reply = wire.call(leader, 0, 3, wire.text(None) + wire.pack("hi", -1, 30_000) + data)
    reply.skip(4).text()
    reply.skip(8).check()


@cache
def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc >> 1) ^ (0x82F63B78 if crc & 1 else 0)
    return crc


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = (crc >> 8) ^ crc_of_byte((crc ^ byte) & 0xFF)
    return crc ^ 0xFFFFFFFF
