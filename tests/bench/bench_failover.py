"""Moves Java consumer groups to copies by weir and by MirrorMaker 2, and times a cut-over.

Both copy the same topics at the same time, and each has groups of its own, which stop at the same
points. MirrorMaker 2 syncs groups every second instead of every minute, reads only committed
records, and gets time until its offsets stand still.
"""

import random
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from support import Cluster, Host, Spec, wait_until
from support.applications import Applications, logged, mirror_maker, numbers_in, skipped_and_repeated
from support.failover import await_group, stream

RECORDS = 1_200_000
PARTITIONS = 4
PER_TRANSACTION = {"plain": 0, "transactional": 2000}
LAGS = {"1,000 to 100,000": (1000, 100_000), "over a million": (1_000_001, 1_190_000)}
GROUPS_FOR_A_LAG = 3
SETTLE_SECONDS = 10


def await_settled(cluster: Cluster, groups: list[str]) -> None:
    def offsets() -> list[object]:
        return [cluster.committed(group) for group in groups]

    wait_until(lambda: all(offsets()), "MirrorMaker 2 to sync each group", 600)
    before: list[object] = []
    while before != (before := offsets()):
        time.sleep(SETTLE_SECONDS)


def move_groups(folder: Path, source: Cluster, target: Cluster, host: Host, apps: Applications) -> None:
    for topic in PER_TRANSACTION:
        source.create_topic(topic, PARTITIONS)
    pattern = "|".join(PER_TRANSACTION)
    host.create("groups", "mirror", source.url(pattern), target.url("*"), {"mirror.groups": "of-weir-.*"})
    with mirror_maker(folder, "mm2", source, target, {"topics": pattern, "groups": "of-mm2-.*"}):
        wait_until(lambda: all(target.partitions(f"mm2.{t}") for t in PER_TRANSACTION), "MirrorMaker 2", 600)
        chance = random.Random(1)
        stops = {
            (topic, lag): [RECORDS - chance.randrange(*bounds) for _ in range(GROUPS_FOR_A_LAG)]
            for topic in PER_TRANSACTION
            for lag, bounds in LAGS.items()
        }
        for topic, size in PER_TRANSACTION.items():
            apps.write(source, topic, range(RECORDS), per_transaction=size)
            for copy in (topic, f"mm2.{topic}"):
                wait_until(lambda: sum(target.offsets(copy)) >= RECORDS, f"the copy in {copy}", 600)  # noqa: B023
        before = {
            group: apps.read(source, group, [topic], stop)
            for (topic, _), points in stops.items()
            for stop in points
            for group in (f"of-weir-{topic}-{stop}", f"of-mm2-{topic}-{stop}")
        }
        await_settled(target, [group for group in before if group.startswith("of-mm2")])
    stream(host, "cutover", "groups", "--yes")

    for (topic, lag), points in stops.items():
        figures = []
        for tool, copy in (("weir", topic), ("mm2", f"mm2.{topic}")):
            groups = [f"of-{tool}-{topic}-{stop}" for stop in points]
            reads = (before[group] + apps.read(target, group, [copy]) for group in groups)
            counts = [skipped_and_repeated(range(RECORDS), read) for read in reads]
            skipped, twice = (sum(column) for column in zip(*counts, strict=True))
            figures.append(f"{skipped:,} skipped, {twice:,} read twice")
        what = f"Move {len(points)} groups, each {lag} records behind in a {topic} topic"
        print(f"| {what} | {figures[0]} | MirrorMaker 2: {figures[1]} | |", flush=True)


def time_cutover(folder: Path, source: Cluster, target: Cluster, host: Host, apps: Applications) -> None:
    """The pause is the longest time between two acknowledgements, so it has the producers' restart too."""
    topics = [source.create_topic(name, 50) for name in ("orders", "payments")]
    produced, consumed = folder / "produced", folder / "consumed"
    host.create("live", "mirror", source.url("|".join(topics)), target.url("*"), {"mirror.groups": "billing"})

    def run_on(cluster: Cluster) -> None:
        goal = len(logged(produced)) + 2000
        apps.ask("producers", cluster.bootstrap, *topics, produced)
        apps.ask("consumers", cluster.bootstrap, "billing", ",".join(topics), consumed)
        wait_until(lambda: len(logged(consumed)) > goal, "traffic")

    run_on(source)
    await_group(host, "live", "billing", "current")
    apps.ask("stop", "consumers")
    apps.ask("stop", "producers")
    stream(host, "cutover", "live", "--yes")
    run_on(target)
    apps.ask("stop", "consumers")
    apps.ask("stop", "producers")
    read = logged(consumed) + apps.read(target, "billing", topics)
    for found in (read, numbers_in(target, *topics)):
        assert skipped_and_repeated(logged(produced), found) == (0, 0)
    times = [int(line.split()[3]) for line in produced.read_text().splitlines()]
    pause = max(later - earlier for earlier, later in pairwise(times)) / 1000
    print(f"| Cut over 100 partitions: pause in writes | {pause:.1f} s | Target: 10 s | {10 / pause:.2f} |")


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))
        source, target = (
            stack.enter_context(Cluster.launch(folder / name, Spec(full_speed=True)))
            for name in ("source", "target")
        )
        host = stack.enter_context(Host(kafka=target))
        apps = stack.enter_context(Applications(source, folder))
        move_groups(folder, source, target, host, apps)
        time_cutover(folder, source, target, host, apps)


if __name__ == "__main__":
    main()
