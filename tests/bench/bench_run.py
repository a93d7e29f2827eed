"""Runs at real size: the CPU time and peak memory of a large one beside those of a quarter of it.

bench_run.py [simulated|real]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import Cluster, Spec, wait_until, wire
from support.cluster import placement
from support.program import WEIR

SIMULATED_RUN = WEIR.parents[1] / "tests" / "bin" / "simulated_run"
TOPIC_PARTITIONS = 100

# So many logs are cheap only with small indexes, and without checkpoints of them all.
PROPERTIES = {
    "log.index.size.max.bytes": 1024,
    "log.segment.delete.delay.ms": 1000,
    "replica.high.watermark.checkpoint.interval.ms": 3_600_000,
    "replica.fetch.backoff.ms": 100,
    "replica.fetch.wait.max.ms": 100,
    "broker.session.timeout.ms": 120_000,
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float


def cost_of(command: Sequence[str | Path]) -> Cost:
    began = time.monotonic()
    with subprocess.Popen(command, stdout=sys.stderr) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} has failed")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def simulated(moves: int) -> Cost:
    return cost_of([SIMULATED_RUN, str(moves)])


def real(partitions: int) -> Cost:
    """Each partition has one replica, and moves to the other of two brokers."""
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster.launch(Path(name, "kafka"), Spec(brokers=2, properties=PROPERTIES)) as cluster,
    ):
        wanted: dict[tuple[str, int], list[int]] = {}
        for topic in (f"t{number}" for number in range(partitions // TOPIC_PARTITIONS)):
            cluster.create_topic(topic, replicas=[[1 + index % 2] for index in range(TOPIC_PARTITIONS)])
            cluster.produce(topic, (f"{key}:{'x' * 100}" for key in range(1000)), "-K:")
            wanted |= {(topic, index): [2 - index % 2] for index in range(TOPIC_PARTITIONS)}
        rows = [{"topic": t, "partition": p, "replicas": brokers} for (t, p), brokers in wanted.items()]
        plan = Path(name, "plan.json")
        plan.write_text(json.dumps({"version": 1, "partitions": rows}))

        flags = ["--yes", "--throttle", "auto", "--concurrency", "100", "--max-disk", "100%"]
        cost = cost_of([WEIR, "apply", plan, "--bootstrap-server", cluster.bootstrap, *flags])

        wait_until(lambda: wanted.items() <= placement(cluster).items(), "the new lists")
        assert not wire.reassignments(cluster.address()) and not cluster.throttles()
        assert all(sum(cluster.offsets(topic)) == 1000 for topic in {topic for topic, _ in wanted})
        return cost


def report(what: str, measure: Callable[[int], Cost], size: int) -> None:
    small, large = measure(size // 4), measure(size)
    for figure, field, unit in (
        ("time", "seconds", "s"),
        ("CPU time", "cpu_seconds", "s"),
        ("peak memory", "mebibytes", "MiB"),
    ):
        ours, quarter = getattr(large, field), getattr(small, field)
        cells = f"{ours:,.1f} {unit} | {quarter:,.1f} {unit} ({size // 4:,} moves) | {ours / quarter:.2f}"
        print(f"| {what} run of {size:,} moves: {figure} | {cells} |", flush=True)


def main() -> None:
    for what, measure, size in (("simulated", simulated, 200_000), ("real", real, 10_000)):
        if sys.argv[1:] in ([], [what]):
            report(what, measure, size)


if __name__ == "__main__":
    main()
