"""Stand-ins for managed services: real Kafka with a topic policy, behind a proxy that offers less.

Each follows what the service's manual and its users' reports say. None is the service itself.
"""

import socket
import struct
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.cluster import run
from support.jvm import Distribution, program
from support.relay import Relay

KEYS = {"Produce": 0, "Fetch": 1, "ListOffsets": 2, "Metadata": 3, "OffsetCommit": 8, "OffsetFetch": 9}
KEYS |= {"FindCoordinator": 10, "JoinGroup": 11, "Heartbeat": 12, "LeaveGroup": 13, "SyncGroup": 14}
KEYS |= {"DescribeGroups": 15, "ListGroups": 16, "ApiVersions": 18, "CreateTopics": 19, "DeleteRecords": 21}
KEYS |= {"InitProducerId": 22, "OffsetForLeaderEpoch": 23, "AddPartitionsToTxn": 24, "EndTxn": 26}
KEYS |= {"DescribeAcls": 29, "CreateAcls": 30, "DeleteAcls": 31, "DescribeConfigs": 32}
KEYS |= {"AlterReplicaLogDirs": 34, "DescribeLogDirs": 35, "CreatePartitions": 37, "ElectLeaders": 43}
KEYS |= {"IncrementalAlterConfigs": 44, "AlterPartitionReassignments": 45, "ListPartitionReassignments": 46}
KEYS |= {"DescribeQuorum": 55, "DescribeCluster": 60, "ConsumerGroupDescribe": 69}

MOVES = ["AlterReplicaLogDirs", "ElectLeaders", "AlterPartitionReassignments", "ListPartitionReassignments"]
TRANSACTIONS = ["AddPartitionsToTxn", "EndTxn"]
ACLS = ["DescribeAcls", "CreateAcls", "DeleteAcls"]
OF_KAFKA_ALONE = ["DescribeLogDirs", "DescribeQuorum", "ConsumerGroupDescribe"]
DAY_MS = 86_400_000


@dataclass(frozen=True)
class Service:
    rules: Sequence[str] = ()  # For RulesPolicy.java.
    versions: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    missing: Sequence[str] = ()


def all_but(*keys: str) -> str:
    return f"(?!({'|'.join(keys)})$).*"


EVENT_HUBS = Service(
    versions={"Produce": (3, 7), "Fetch": (4, 6), "Metadata": (0, 5), "FindCoordinator": (0, 1)}
    | {"ListGroups": (0, 1), "CreateTopics": (0, 2), "DescribeConfigs": (0, 2), "CreatePartitions": (0, 1)},
    missing=[*MOVES, *TRANSACTIONS, *ACLS, *OF_KAFKA_ALONE, "DescribeCluster", "DeleteRecords"]
    + ["IncrementalAlterConfigs", "OffsetForLeaderEpoch"],
)

SERVICES = {
    "Confluent Cloud": Service(
        ["segment.bytes min 52428800", f"segment.ms min {DAY_MS // 6}", "compression.type never"]
        + ["unclean.leader.election.enable never"],
        missing=MOVES,
    ),
    "MSK Serverless": Service(
        [
            all_but(
                "cleanup.policy",
                "compression.type",
                "max.message.bytes",
                "retention.ms",
                "retention.bytes",
                "message.timestamp.type",
                "message.timestamp.difference.max.ms",
            )
            + " unknown"
        ],
        versions={"ListOffsets": (5, 6)},
        missing=[*MOVES, *OF_KAFKA_ALONE],
    ),
    "MSK Express": Service(["segment.*|min.insync.replicas|unclean.leader.election.enable unknown"]),
    "Event Hubs": EVENT_HUBS,
    "Redpanda": Service(
        ["segment.ms never", f"retention.ms min {DAY_MS}"],
        versions={"Produce": (0, 7), "Fetch": (4, 11), "ListOffsets": (0, 4), "DescribeLogDirs": (0, 2)},
        missing=["ElectLeaders", "DescribeQuorum", "ConsumerGroupDescribe"],
    ),
    "WarpStream": Service(
        missing=[*MOVES, *OF_KAFKA_ALONE, "IncrementalAlterConfigs", "OffsetForLeaderEpoch"]
    ),
    "Apache Kafka as a service": Service([".*throttled.* never"], missing=["DescribeQuorum"]),
    "the oldest versions": Service(
        versions={**EVENT_HUBS.versions, "Produce": (5, 5), "Fetch": (4, 4), "ListOffsets": (2, 2)}
        | {"OffsetCommit": (3, 3), "OffsetFetch": (3, 3), "DescribeGroups": (1, 1), "ApiVersions": (0, 1)}
        | {"JoinGroup": (2, 2), "SyncGroup": (1, 1), "Heartbeat": (1, 1), "LeaveGroup": (1, 1)},
        missing=[*EVENT_HUBS.missing, "InitProducerId"],
    ),
    "versions between": Service(versions={"ListOffsets": (7, 10), "Fetch": (7, 8), "DescribeGroups": (0, 3)}),
}


@contextmanager
def rules_policy(folder: Path) -> Iterator[tuple[dict[str, object], Path]]:
    """The settings for a cluster that is started meanwhile, and the file for its `Service.rules`."""
    java = Distribution().java("", [])
    jars = java[java.index("-cp") + 1]
    run(
        [
            program("javac"),
            "-proc:none",
            "-cp",
            jars,
            "-d",
            folder,
            Path(__file__).with_name("RulesPolicy.java"),
        ]
    )
    (rules := folder / "rules").touch()
    policies = {f"{kind}.policy.class.name": "RulesPolicy" for kind in ("create.topic", "alter.config")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAFKA_OPTS", f"-cp {jars}:{folder}")
        yield {**policies, "policy.rules.file": rules}, rules


class ServiceProxy(Relay):
    """Offers only what `service` does, and hangs up at any other request, which it notes in `refused`."""

    def __init__(self) -> None:
        super().__init__()
        self.service = Service()
        self.refused: list[tuple[int, int]] = []
        self.requests: Counter[int] = Counter()

    def _range(self, key: int) -> tuple[int, int]:
        if key in (KEYS[name] for name in self.service.missing):
            return 0, -1
        return next((span for name, span in self.service.versions.items() if KEYS[name] == key), (0, 99))

    def _connect(self, client: socket.socket, address: tuple[str, int]) -> None:
        with suppress(OSError), client, socket.create_connection(address) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            greetings: set[bytes] = set()  # The correlation ids of ApiVersions requests.
            replies = threading.Thread(target=self._answer, args=(broker, client, greetings), daemon=True)
            replies.start()
            with suppress(OSError):
                for request in frames(client):
                    key, version = struct.unpack_from(">hh", request)
                    oldest, newest = self._range(key)
                    self.requests[key] += 1
                    if not oldest <= version <= newest:
                        self.refused.append((key, version))
                        break
                    if key == KEYS["ApiVersions"] and version <= 2:  # Later ones are not weir's.
                        greetings.add(request[4:8])
                    broker.sendall(len(request).to_bytes(4) + request)
            broker.shutdown(socket.SHUT_RDWR)
            replies.join()

    def _answer(self, broker: socket.socket, client: socket.socket, greetings: set[bytes]) -> None:
        with suppress(OSError):
            for frame in frames(broker):
                reply = self._narrowed(frame) if frame[:4] in greetings else frame
                client.sendall(len(reply).to_bytes(4) + reply)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def _narrowed(self, reply: bytes) -> bytes:
        """Of a reply to ApiVersions 0 to 2."""
        end = 10 + 6 * int.from_bytes(reply[6:10])
        rows = []
        for key, oldest, newest in struct.iter_unpack(">hhh", reply[10:end]):
            least, most = self._range(key)
            if max(oldest, least) <= min(newest, most):
                rows.append(struct.pack(">hhh", key, max(oldest, least), min(newest, most)))
        return reply[:6] + len(rows).to_bytes(4) + b"".join(rows) + reply[end:]


def frames(source: socket.socket) -> Iterator[bytes]:
    with source.makefile("rb") as stream:
        while len(size := stream.read(4)) == 4 and len(frame := stream.read(int.from_bytes(size))) >= 4:
            yield frame
