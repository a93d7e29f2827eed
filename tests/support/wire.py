"""The few Kafka requests that set a test up, so that it need not start a JVM for each.

This shares nothing with weir's own admin client, which the tests check against it.
"""

import hashlib
import os
import socket
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

TIMEOUT_MS = 60_000
TOPIC = 2  # The resource type of a topic in configs and ACLs.
BROKER = 4
ACL_RESOURCES = {"Topic": TOPIC, "Group": 3, "Cluster": 4, "TransactionalId": 5}
ACL_OPERATIONS = {"All": 2, "Read": 3, "Write": 4, "Create": 5, "Delete": 6, "Alter": 7, "Describe": 8}
ACL_OPERATIONS |= {"ClusterAction": 9, "DescribeConfigs": 10, "AlterConfigs": 11}


class KafkaError(AssertionError):
    """A refusal by a broker. `wait_until` takes it for "not yet"."""


@dataclass(frozen=True)
class Partition:
    leader: int
    replicas: list[int]
    isr: list[int]


@dataclass(frozen=True)
class Metadata:
    cluster_id: str
    brokers: dict[int, str]
    topics: dict[str, list[Partition]]


@dataclass(frozen=True)
class Log:
    topic: str
    partition: int
    directory: str
    size: int
    future: bool  # A copy on its way to this directory.


def pack(layout: str, *values: int) -> bytes:
    return struct.pack(">" + layout, *values)


def text(value: str | None) -> bytes:
    return pack("h", -1) if value is None else pack("h", len(value.encode())) + value.encode()


def array(items: Sequence[bytes] | None) -> bytes:
    return pack("i", -1) if items is None else pack("i", len(items)) + b"".join(items)


def integers(values: Sequence[int]) -> bytes:
    return array([pack("i", value) for value in values])


class Reply:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def number(self, layout: str = "i") -> int:
        (value,) = struct.unpack_from(">" + layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return int(value)

    def skip(self, count: int) -> "Reply":
        self.at += count
        return self

    def text(self) -> str:
        size = max(self.number("h"), 0)
        return self.data[self.at : self.skip(size).at].decode()

    def compact_size(self) -> int:
        """The length of a string or an array in a flexible version, if it is below 16,383."""
        low = self.number("B")
        return max((low if low < 128 else low - 128 + (self.number("B") << 7)) - 1, 0)

    def array(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.number())]

    def check(self, *, message: bool = False) -> None:
        code = self.number("h")
        detail = self.text() if message else ""
        if code:
            raise KafkaError(f"Kafka error {code} {detail}")

    def check_named_results(self, *, message: bool) -> None:
        for _ in range(self.skip(4).number()):
            self.text()
            self.check(message=message)


def call(address: str, key: int, version: int, body: bytes) -> Reply:
    host, port = address.rsplit(":", 1)
    request = pack("hhi", key, version, 1) + text("test-rig") + body
    with socket.create_connection((host, int(port)), TIMEOUT_MS / 1000) as connection:
        connection.sendall(pack("i", len(request)) + request)
        with connection.makefile("rb") as stream:
            if len(size := stream.read(4)) < 4:
                raise ConnectionError(f"{address} closed the connection")
            return Reply(stream.read(int.from_bytes(size))).skip(4)


def metadata(address: str, topics: Sequence[str] | None) -> Metadata:
    names = None if topics is None else [text(topic) for topic in topics]
    reply = call(address, 3, 4, array(names) + b"\0").skip(4)
    brokers = reply.array(lambda: (reply.number(), f"{reply.text()}:{reply.number()}", reply.text()))
    cluster_id = reply.text()

    def partition() -> tuple[int, Partition]:
        index = reply.skip(2).number()
        return index, Partition(reply.number(), reply.array(reply.number), reply.array(reply.number))

    found = reply.skip(4).array(lambda: (reply.skip(2).text(), dict(reply.skip(1).array(partition))))
    return Metadata(
        cluster_id,
        {broker: where for broker, where, _rack in brokers},
        {name: [parts[i] for i in sorted(parts)] for name, parts in found if parts},
    )


def topic_id(address: str, name: str) -> bytes | None:
    """None if there is no such topic."""
    size = len(name) + 1
    prefix = bytes([size] if size < 128 else [size & 127 | 128, size >> 7])
    reply = call(address, 3, 10, b"\0\2" + bytes(16) + prefix + name.encode() + bytes(5)).skip(5)
    for _ in range(reply.compact_size()):
        reply.skip(reply.skip(4).compact_size() + 4)
        reply.skip(reply.compact_size() + 1)
    code = reply.skip(reply.compact_size() + 5).number("h")
    start = reply.skip(reply.compact_size()).at
    return None if code == 3 else reply.data[start : start + 16]


def create_topic(
    address: str, name: str, shape: tuple[int, int] | Sequence[Sequence[int]], configs: Mapping[str, object]
) -> None:
    """`shape` is a tuple of partitions and replication factor, or a list of replica lists."""
    if isinstance(shape, tuple):
        layout = pack("ih", *shape) + array([])
    else:
        layout = pack("ih", -1, -1) + array([pack("i", i) + integers(ids) for i, ids in enumerate(shape)])
    topic = text(name) + layout + array([text(key) + text(str(value)) for key, value in configs.items()])
    call(address, 19, 4, array([topic]) + pack("ib", TIMEOUT_MS, 0)).check_named_results(message=True)


def delete_topic(address: str, name: str) -> None:
    call(address, 20, 3, array([text(name)]) + pack("i", TIMEOUT_MS)).check_named_results(message=False)


def grow_topic(address: str, name: str, partitions: int) -> None:
    topic = text(name) + pack("i", partitions) + array(None)
    call(address, 37, 1, array([topic]) + pack("ib", TIMEOUT_MS, 0)).check_named_results(message=True)


def set_topic_configs(address: str, name: str, configs: Mapping[str, object]) -> None:
    edit_configs(address, TOPIC, name, configs)


def topic_configs(address: str, name: str) -> dict[str, str]:
    reply = call(address, 32, 1, array([pack("b", TOPIC) + text(name) + array(None)]) + b"\0").skip(8)
    reply.check(message=True)
    reply.skip(1).text()
    rows = reply.array(lambda: (reply.text(), reply.text(), reply.skip(7)))
    return {key: value for key, value, _ in rows}


def edit_configs(address: str, kind: int, name: str, configs: Mapping[str, object | None]) -> None:
    """None deletes a key. The broker named "" is the cluster's default; any other must be the one asked."""
    edits = [
        text(key) + (b"\1" + text(None) if value is None else b"\0" + text(str(value)))
        for key, value in configs.items()
    ]
    call(address, 44, 0, array([pack("b", kind) + text(name) + array(edits)]) + b"\0").skip(8).check(
        message=True
    )


def own_configs(address: str, kind: int, name: str) -> dict[str, str]:
    """Those set on that very topic or broker, or on the default broker "", and not inherited."""
    reply = call(address, 32, 1, array([pack("b", kind) + text(name) + array(None)]) + b"\0").skip(8)
    reply.check(message=True)
    reply.skip(1).text()
    rows = reply.array(lambda: (reply.text(), reply.text(), reply.skip(1).number("b"), reply.skip(5)))
    own_source = 1 if kind == TOPIC else 2 if name else 3
    return {key: value for key, value, source, _ in rows if source == own_source}


def reassign(address: str, topic: str, partition: int, replicas: Sequence[int] | None) -> None:
    """None cancels. The lengths are the compact ones, and each zero ends a struct."""
    wanted = b"\0" if replicas is None else bytes([len(replicas) + 1]) + integers(replicas)[4:]
    entry = bytes([len(topic) + 1]) + topic.encode() + b"\2" + pack("i", partition) + wanted
    reply = call(address, 45, 0, b"\0" + pack("i", TIMEOUT_MS) + b"\2" + entry + b"\0\0\0").skip(5)
    reply.check()
    reply.skip(len(topic) + 8).check()


def reassignments(address: str) -> dict[tuple[str, int], list[int]]:
    """The brokers that each moving partition is adding. No list or name may be longer than 126."""
    reply = call(address, 46, 0, b"\0" + pack("i", TIMEOUT_MS) + b"\0\0").skip(5)
    reply.check()
    reply.skip(max(reply.number("B") - 1, 0))
    adding = {}
    for _ in range(reply.number("B") - 1):
        size = reply.number("B") - 1
        topic = reply.data[reply.at : reply.skip(size).at].decode()
        for _ in range(reply.number("B") - 1):
            partition = reply.number()
            lists = [[reply.number() for _ in range(reply.number("B") - 1)] for _ in range(3)]
            adding[topic, partition] = lists[1]
            reply.skip(1)
        reply.skip(1)
    return adding


def elect_preferred_leaders(address: str) -> None:
    """Of every partition whose first replica is in sync."""
    call(address, 43, 1, b"\0" + array(None) + pack("i", TIMEOUT_MS)).skip(4).check()


def working_dirs(broker: str) -> dict[str, list[Log]]:
    """The logs in each of the broker's directories that has not failed."""
    reply = call(broker, 35, 1, array(None)).skip(4)
    found = {}
    for _ in range(reply.number()):
        error, directory, own = reply.number("h"), reply.text(), []
        for _ in range(reply.number()):
            topic = reply.text()
            for _ in range(reply.number()):
                partition, size, future = reply.number(), reply.number("q"), reply.skip(8).number("b")
                own.append(Log(topic, partition, directory, size, bool(future)))
        if not error:
            found[directory] = own
    return found


def logs(broker: str) -> list[Log]:
    return [log for own in working_dirs(broker).values() for log in own]


def offset(leader: str, topic: str, partition: int, *, earliest: bool) -> int:
    wanted = array([text(topic) + array([pack("iq", partition, -2 if earliest else -1)])])
    reply = call(leader, 2, 1, pack("i", -1) + wanted).skip(4)
    reply.text()
    reply.skip(8).check()
    return reply.skip(8).number("q")


def fetch_session(broker: str, *, follower: int = -1, close: int = 0) -> int:
    """Opens an empty fetch session, or closes one. Returns its id, or 0 if the broker has none for it."""
    body = pack("iiiibii", follower, 0, 0, 1, 0, close, -1 if close else 0) + array([]) + array([])
    reply = call(broker, 1, 7, body).skip(4)
    reply.check()
    return reply.number()


def delete_records(leader: str, topic: str, partition: int, before: int) -> None:
    wanted = array([text(topic) + array([pack("iq", partition, before)])])
    reply = call(leader, 21, 1, wanted + pack("i", TIMEOUT_MS)).skip(8)
    reply.text()
    reply.skip(16).check()


def coordinator(address: str, key: str, *, transactional: bool = False) -> str:
    reply = call(address, 10, 1, text(key) + pack("b", transactional)).skip(4)
    reply.check(message=True)
    return f"{reply.skip(4).text()}:{reply.number()}"


def committed(address: str, group: str) -> dict[tuple[str, int], int]:
    reply = call(coordinator(address, group), 9, 2, text(group) + array(None))
    offsets = {}
    for _ in range(reply.number()):
        topic = reply.text()
        for _ in range(reply.number()):
            partition = reply.number()
            offsets[topic, partition] = reply.number("q")
            reply.text()
            reply.check()
    reply.check()
    return offsets


def group_members(address: str, group: str) -> dict[str, int]:
    """How many topics each member has partitions of, by client id. The group must be stable."""
    reply = call(coordinator(address, group), 15, 0, array([text(group)])).skip(4)
    reply.check()
    _, state, _, _ = (reply.text() for _ in range(4))
    if state != "Stable":
        raise KafkaError(f"group {group} is {state}")

    def member() -> tuple[str, int]:
        _, client, _ = (reply.text() for _ in range(3))
        reply.skip(reply.number())
        size = reply.number()
        assignment = Reply(reply.data[reply.at : reply.skip(size).at])
        return client, assignment.skip(2).number() if size else 0

    return dict(reply.array(member))


def allow(address: str, user: str, operation: str, resource: str, name: str) -> None:
    """A `name` that ends in "*" after other characters is a prefix."""
    literal, prefixed, permitted = 3, 4, 3
    is_prefix = len(name) > 1 and name.endswith("*")
    acl = pack("b", ACL_RESOURCES[resource]) + text(name[:-1] if is_prefix else name)
    acl += pack("b", prefixed if is_prefix else literal) + text(f"User:{user}") + text("*")
    acl += pack("bb", ACL_OPERATIONS[operation], permitted)
    call(address, 30, 1, array([acl])).skip(8).check(message=True)


def acls(address: str) -> set[str]:
    """Those that allow, each as "User:app Read Topic orders", with a "*" after a prefix."""
    resources = {number: name for name, number in ACL_RESOURCES.items()}
    operations = {number: name for name, number in ACL_OPERATIONS.items()}
    reply = call(address, 29, 1, b"\1" + text(None) + b"\1" + text(None) + text(None) + b"\1\3").skip(4)
    reply.check(message=True)
    found = set()
    for _ in range(reply.number()):
        resource = f"{resources[reply.number('b')]} {reply.text()}{'*' * (reply.number('b') == 4)}"
        for _ in range(reply.number()):
            principal, _host, operation, _ = reply.text(), reply.text(), reply.number("b"), reply.skip(1)
            found.add(f"{principal} {operations[operation]} {resource}")
    return found


def revoke(address: str, user: str, resource: str | None = None, operation: str = "") -> None:
    """Deletes all of the user's ACLs, or those on the resources of that name, or one operation's."""
    of_user = b"\1" + text(resource) + b"\1" + text(f"User:{user}") + text(None)
    of_user += pack("bb", ACL_OPERATIONS[operation] if operation else 1, 1)
    call(address, 31, 1, array([of_user])).skip(8).check(message=True)


def add_scram_user(address: str, user: str, password: str) -> None:
    def compact(data: bytes) -> bytes:
        return bytes([len(data) + 1]) + data

    iterations = 4096
    for mechanism, digest in enumerate(("sha256", "sha512"), 1):
        salt = os.urandom(16)
        salted = hashlib.pbkdf2_hmac(digest, password.encode(), salt, iterations)
        entry = compact(user.encode()) + pack("bi", mechanism, iterations) + compact(salt) + compact(salted)
        # Around the entry: the header's tags, no deletions, one upsertion, and two more sets of tags.
        reply = call(address, 51, 0, b"\0\1\2" + entry + b"\0\0").skip(6)
        reply.skip(reply.number("B") - 1).check()
