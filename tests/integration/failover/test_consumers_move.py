"""A Java consumer group stops on the source and starts on the destination: none skipped, none read twice."""

import random

from support import unique, wait_until
from support.applications import Applications, numbers_in, skipped_and_repeated
from support.copying import Rig
from support.failover import await_offsets, stream


def test_groups_stop_at_random_points_of_plain_compacted_and_transactional_topics(
    rig: Rig, apps: Applications
) -> None:
    cleaned = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0.001}
    topics = plain, compacted, transactional = rig.topic(3), rig.topic(3, cleaned), rig.topic(3)
    apps.write(rig.source, plain, range(3000))
    for partition in range(3):
        rig.source.delete_records(plain, partition, 100 + partition)
    apps.write(rig.source, transactional, range(10_000, 13_000), per_transaction=60)
    apps.write(rig.source, compacted, range(20_000, 26_000), keys=2500)
    later = iter(range(30_000, 40_000, 20))

    def has_gaps() -> bool:
        first = next(later)
        apps.write(rig.source, compacted, range(first, first + 20))  # Kafka cleans only closed segments.
        keys = [record.key for record in rig.source.consume(compacted)]
        return len(keys) == len(set(keys))

    wait_until(has_gaps, "compaction")  # After that, neither side has anything to remove.
    everything = numbers_in(rig.source, *topics)

    stem, seed = unique("app"), random.randrange(1 << 32)
    print("seed", seed)
    stops = [1, len(everything), *random.Random(seed).sample(range(2, len(everything)), 8)]
    host, name = rig.host(), unique("stream")
    host.create(
        name, "mirror", rig.source.url("|".join(topics)), rig.target.url("*"), {"mirror.groups": f"{stem}-.*"}
    )
    groups = {f"{stem}-at-{stop}-classic": stop for stop in stops}
    if int(rig.source.version[0]) >= 4:
        groups[f"{stem}-848"] = stops[-1]
    before = {group: apps.read(rig.source, group, topics, stop) for group, stop in groups.items()}
    wait_until(lambda: len(numbers_in(rig.target, *topics)) == len(everything), "the copy")
    for group, read in before.items():
        route = f"/datastream/{name}/translate?partition={{}}-{{}}&offset={{}}"
        offsets = rig.source.committed(group).items()
        await_offsets(
            rig.target, group, {at: host.get(route.format(*at, offset))["offset"] for at, offset in offsets}
        )
        assert skipped_and_repeated(everything, read + apps.read(rig.target, group, topics)) == (0, 0), group


def test_a_group_that_is_a_million_records_behind(rig: Rig, apps: Applications) -> None:
    topic, group, everything = rig.topic(2), unique("app"), range(1_100_000)
    copy = rig.copy(rig.host(), topic, {"mirror.groups": group})
    apps.write(rig.source, topic, everything, per_transaction=6000)
    stop = random.randrange(1, 100_000)
    read = apps.read(rig.source, group, [topic], stop)
    stream(copy.host, "cutover", copy.name, "--yes")
    assert skipped_and_repeated(everything, read + apps.read(rig.target, group, [topic])) == (0, 0), stop
