"""A collector, and the rounds that it writes."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from support.cluster import Cluster, unique
from support.host import Host
from support.waiting import wait_until

BYTES_IN = "kafka_partition_in_bytes_per_second"


@dataclass
class Round:
    time_ms: int
    samples: list[tuple[str, dict[str, str], float]]

    def find(self, name: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [
            (has, value) for it, has, value in self.samples if it == name and labels.items() <= has.items()
        ]

    def values(self, name: str, **labels: str) -> list[float]:
        return [value for _, value in self.find(name, **labels)]


def rounds(kafka: Cluster, topic: str) -> list[Round]:
    """The complete rounds in a metrics topic, oldest first."""
    assert kafka.partitions(topic)
    by_time = defaultdict(list)
    for record in kafka.consume(topic):
        line = re.fullmatch(r"(\w+)\{(.*)\} (\S+) (\d+)", record.value or "")
        assert line, record
        labels = dict(re.findall(r'(\w+)="([^"]*)"', line[2]))
        by_time[int(line[4])].append((line[1], labels, float(line[3])))
    found = [Round(time_ms, samples) for time_ms, samples in sorted(by_time.items())]
    return [each for each in found if each.values("weir_round_series") == [len(each.samples) - 1]]


def round_where(kafka: Cluster, topic: str, holds: Callable[[Round], object], what: str) -> Round:
    return wait_until(lambda: [each for each in rounds(kafka, topic) if holds(each)], what)[-1]


def collect(host: Host, source: str, kafka: Cluster, **settings: object) -> str:
    """Deploys a collector, and returns the name of both it and its topic."""
    name = unique("metrics")
    metadata = {f"collector.{key}": value for key, value in ({"intervalMs": 500} | settings).items()}
    host.create(name, "collector", source, kafka.url(name), metadata)
    return name
