"""A copy follows its source's topic settings and, on request, its ACLs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Cluster, unique, wait_until, weir, wire
from support.copying import PREFIX, Copy, Rig

DAY_MS = 86_400_000


def await_setting(copy: Copy, key: str, value: object) -> None:
    wanted = None if value is None else str(value)
    wait_until(lambda: copy.target.own_topic_configs(copy.topic).get(key) == wanted, f"{key}={value}")


def test_settings_follow_unless_they_destroy_records_or_the_user_has_chosen(rig: Rig) -> None:
    topic = rig.topic(configs={"retention.ms": DAY_MS, "flush.messages": 5000})
    copy = rig.copy(rig.host({"transportProvider.kafka.topic.segment.ms": 7_000_000}), topic)
    rig.source.produce(topic, ["a"])
    copy.await_ends([1])
    rig.target.set_topic_configs(topic, {"max.message.bytes": 3_000_000, "flush.ms": 9000})

    copy.stop()
    changes = {"retention.ms": 2 * DAY_MS, "max.message.bytes": 2_000_000, "segment.ms": 8_000_000}
    rig.source.set_topic_configs(topic, changes)
    copy.start()
    await_setting(copy, "retention.ms", 2 * DAY_MS)
    wire.edit_configs(
        rig.source.address(), wire.TOPIC, topic, {"flush.messages": None, "segment.jitter.ms": 12}
    )
    await_setting(copy, "flush.messages", None)
    await_setting(copy, "segment.jitter.ms", 12)
    chosen = {"max.message.bytes": "3000000", "flush.ms": "9000", "segment.ms": "7000000"}
    assert chosen.items() <= rig.target.own_topic_configs(topic).items()

    rig.source.set_topic_configs(topic, {"retention.ms": DAY_MS, "cleanup.policy": "compact,delete"})
    copy.await_error(f"--topic {topic} --add-config 'cleanup.policy=[compact,delete],retention.ms={DAY_MS}'")
    rig.source.produce(topic, ["key:b"], "-K:")
    copy.await_ends([2])
    kept = {"retention.ms": str(2 * DAY_MS), "cleanup.policy": "delete"}
    assert copy.status()["healthy"] and kept.items() <= rig.target.topic_configs(topic).items()

    rig.target.set_topic_configs(topic, {"retention.ms": DAY_MS})
    copy.update({"acceptDestinationSettings": "cleanup.policy"})
    copy.await_idle()
    rig.source.set_topic_configs(topic, {"retention.ms": -1})
    await_setting(copy, "retention.ms", -1)
    wait_until(lambda: not copy.status()["lastError"], "nothing more to report")


def test_between_opposite_mirrors_only_what_keeps_more_follows(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic(configs={"retention.ms": DAY_MS})
    marked = {"mirror.originHeader": "true"}
    rig.source.produce(topic, ["east"])
    there = rig.copy(host, topic, marked)
    there.await_ends([1])
    back = Rig(rig.serve, rig.target, rig.source).copy(
        host, topic, marked | {"system.auto.offset.reset": "earliest"}
    )
    rig.target.produce(topic, ["west"])
    back.await_ends([2])
    wait_until(back.committed, "the mirror back to say where it copies to")
    there.stop()

    # Had it followed, the mirror back could not tell that from a change of the user's.
    rig.source.set_topic_configs(topic, {"segment.ms": 8_000_000, "retention.ms": 2 * DAY_MS})
    there.start()
    await_setting(there, "retention.ms", 2 * DAY_MS)
    assert rig.target.topic_configs(topic)["segment.ms"] != "8000000"
    there.await_error("a new segment.ms", "both directions", "--add-config segment.ms=8000000")
    there.await_idle()


@pytest.fixture(scope="module")
def guarded(own_kafka: Callable[..., Cluster]) -> list[Cluster]:
    spec = {"secure": True, "authorizer": True, "users": {"copier": "secret"}}
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: own_kafka(**spec), range(2)))


def await_acls(cluster: Cluster, stem: str, wanted: set[str]) -> None:
    def same() -> bool:
        assert {acl for acl in wire.acls(cluster.address()) if f"User:{stem}" in acl} == wanted
        return True

    wait_until(same, "the ACLs")


def test_acls_follow_without_the_writers_and_only_weirs_own_are_deleted(
    rig: Rig, guarded: list[Cluster]
) -> None:
    rig.source, rig.target = guarded
    topic, stem = rig.topic(2), unique("user")
    reader, writer, stranger = f"{stem}-r", f"{stem}-w", f"{stem}-s"
    rig.source.allow(reader, "Read,Describe", "Topic", topic)
    rig.source.allow(reader, "Read", "Group", "billing-*")
    rig.source.allow(writer, "All", "Topic", "copy-*")
    rig.source.allow(writer, "Write", "TransactionalId", "shop")
    rig.source.allow(stranger, "Read", "Topic", "other")
    rig.source.allow(stranger, "Read", "Group", "other")
    rig.target.allow(reader, "Describe", "Topic", f"east.{topic}")
    copy = rig.copy(rig.host(), topic, {"mirror.acls": "true", PREFIX: "east.", "maxTasks": 2})
    by_hand = {f"User:{reader} Describe Topic east.{topic}"}
    writers = {f"User:{writer} {operation} Topic east.copy-*" for operation in ("Read", "DescribeConfigs")}
    readers = {f"User:{reader} Read Topic east.{topic}", f"User:{reader} Read Group billing-*"}
    await_acls(rig.target, stem, by_hand | writers | readers)
    copy.await_idle()

    copy.stop()
    wire.revoke(rig.source.address(), reader)
    copy.start()
    await_acls(rig.target, stem, by_hand | writers)


def test_a_topic_that_is_not_copied_to_keeps_its_acls(rig: Rig, guarded: list[Cluster]) -> None:
    rig.source, rig.target = guarded
    copied, taken, user = rig.topic(), rig.topic(), unique("user")
    rig.target.create_topic(taken, 3)
    for topic in (copied, taken):
        rig.source.allow(user, "Read", "Topic", topic)
    copy = rig.copy(rig.host(), f"{copied}|{taken}", {"mirror.acls": "true"})
    copy.await_error(f"topic {taken} is held")
    await_acls(rig.target, user, {f"User:{user} Read Topic {copied}"})


def test_datastreams_of_one_group_keep_their_acls_apart(rig: Rig, guarded: list[Cluster]) -> None:
    rig.source, rig.target = guarded
    host, user = rig.host(), unique("user")
    shared = {"mirror.acls": "true", "group.id": unique("group")}
    wanted = set()
    for topic in (rig.topic(), rig.topic()):
        rig.source.allow(user, "Read", "Topic", topic)
        copy = rig.copy(host, topic, shared)
        wanted.add(f"User:{user} Read Topic {topic}")
        await_acls(rig.target, user, wanted)
        copy.stop()


@pytest.mark.parametrize("first", [0, 1])
def test_a_shared_acl_stays_until_the_last_datastream_drops_it(
    rig: Rig, guarded: list[Cluster], first: int
) -> None:
    rig.source, rig.target = guarded
    host, user, topics = rig.host(), unique("user"), [rig.topic(), rig.topic()]
    for topic in topics:
        rig.source.allow(user, "Read", "Topic", topic)
    rig.source.allow(user, "Read", "Group", "billing")
    reads, shared = [f"User:{user} Read Topic {topic}" for topic in topics], f"User:{user} Read Group billing"
    for count, topic in enumerate(topics, 1):
        host.create(
            f"{user}-{count}", "mirror", rig.source.url(topic), rig.target.url("*"), {"mirror.acls": "true"}
        )
        await_acls(rig.target, user, {shared, *reads[:count]})

    # The other one is stopped, so it cannot make the ACL again.
    last = 1 - first
    other = Copy(host, rig.source, rig.target, topics[last], f"{user}-{last + 1}", "mirror")
    other.stop()
    wire.revoke(rig.source.address(), user, topics[first])
    await_acls(rig.target, user, {shared, reads[last]})
    other.start()
    wire.revoke(rig.source.address(), user, topics[last])
    await_acls(rig.target, user, set())


def test_after_a_drill_the_writers_are_shut_out_and_acls_follow_again(
    rig: Rig, guarded: list[Cluster]
) -> None:
    rig.source, rig.target = guarded
    host, user, copies = rig.host(), unique("user"), []
    rig.source.allow(user, "Write", "TransactionalId", "shop")
    rig.source.allow(user, "Read", "Group", "billing")
    shared = {f"User:{user} Write TransactionalId shop", f"User:{user} Read Group billing"}

    def grants(*chosen: Copy) -> set[str]:
        return {f"User:{user} {right} Topic {copy.topic}" for copy in chosen for right in ("Read", "Write")}

    def fail_over(copy: Copy) -> None:
        command = ["stream", "failover", copy.name, "--url", host.url]
        wait_until(lambda: "Write on topic" in weir(*command, "--dry-run").stdout, "the plan")
        weir(*command, "--yes")

    for topic in (rig.topic(), rig.topic()):
        rig.source.allow(user, "Read,Write", "Topic", topic)
        rig.source.produce(topic, ["a"])
        copies.append(rig.copy(host, topic, {"mirror.acls": "true"}))
        copies[-1].await_ends([1])
        fail_over(copies[-1])
    drill, live = copies
    await_acls(rig.target, user, shared | grants(drill, live))

    # What the other one's applications need stays, though this one has made it.
    rig.target.delete_topic(drill.topic)
    await_acls(rig.target, user, shared | grants(live) | {f"User:{user} Read Topic {drill.topic}"})
    wire.revoke(rig.source.address(), user)
    await_acls(rig.target, user, shared | grants(live))

    # Running the command again brings back nothing that was revoked at the new side.
    wire.revoke(rig.target.address(), user)
    fail_over(live)
    rig.target.allow(user, "Read", "Group", "last")
    await_acls(rig.target, user, {f"User:{user} Read Group last"})


def test_a_failover_lets_the_writers_in_and_ends_the_following(rig: Rig, guarded: list[Cluster]) -> None:
    rig.source, rig.target = guarded
    topic, user = rig.topic(), unique("user")
    rig.source.allow(user, "Read,Write", "Topic", topic)
    rig.source.allow(user, "Write", "TransactionalId", "shop-*")
    rig.source.produce(topic, ["a"])
    copy = rig.copy(rig.host(), topic, {"mirror.acls": "true"})
    copy.await_ends([1])
    await_acls(rig.target, user, reads := {f"User:{user} Read Topic {topic}"})

    command = ["stream", "failover", copy.name, "--bootstrap-server", rig.target.bootstrap]
    wait_until(lambda: f"allow User:{user} Write on topic" in weir(*command, "--dry-run").stdout, "the plan")
    await_acls(rig.target, user, reads)
    weir(*command, "--yes")
    writes = {f"User:{user} Write Topic {topic}", f"User:{user} Write TransactionalId shop-*"}
    await_acls(rig.target, user, reads | writes)

    # A new task checks its topics before it reads their maps.
    copy.stop()
    wire.revoke(rig.source.address(), user)
    await_acls(rig.source, user, set())
    rig.source.set_topic_configs(topic, {"retention.ms": -1})
    copy.start()
    copy.await_error(topic)
    await_acls(rig.target, user, reads | writes)
    assert rig.target.topic_configs(topic)["retention.ms"] != "-1"


def test_what_cannot_follow_is_named_and_the_records_flow(rig: Rig, guarded: list[Cluster]) -> None:
    open_source, (rig.source, rig.target) = rig.source, guarded
    topic, address = rig.topic(), rig.target.listener("SASL_PLAINTEXT")
    rig.source.allow("app", "Read", "Topic", topic)
    rig.target.allow("copier", "Create,Write,DescribeConfigs", "Topic", topic)
    login = {"bootstrap.servers": address, "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": "copier", "sasl.password": "secret"}
    host = rig.host({f"cluster.west.{key}": value for key, value in login.items()})
    host.create(topic, "mirror", rig.source.url(topic), f"kafka://{address}/*", {"mirror.acls": "true"})
    copy = Copy(host, rig.source, rig.target, topic, topic, "mirror")
    rig.source.produce(topic, ["a"])
    copy.await_ends([1])
    copy.await_error("ACLs do not follow", "__weir_copies")
    assert not copy.status()["healthy"]

    rig.target.allow("copier", "All", "Topic", "__weir_copies")
    rig.target.allow("copier", "Describe", "Cluster")
    copy.await_error("the ACL Alter on the cluster")
    rig.target.allow("copier", "Alter", "Cluster")
    await_acls(rig.target, "app", {f"User:app Read Topic {topic}"})
    copy.await_idle()

    rig.source.set_topic_configs(topic, {"max.message.bytes": 2_000_000})
    copy.await_error("a new max.message.bytes", f"AlterConfigs on topic {topic}")
    assert copy.status()["healthy"]
    rig.target.allow("copier", "AlterConfigs", "Topic", topic)
    await_setting(copy, "max.message.bytes", 2_000_000)

    rig.source = open_source
    rig.copy(host, rig.topic(), {"mirror.acls": "true"}).await_error("ACLs do not follow", "uthorizer")
