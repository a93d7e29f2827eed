"""Seeded synthetic clusters of any size, as weir snapshots.

A cluster is grown, not drawn: brokers join in waves, and each topic is placed over the brokers of
its day in Kafka's manner, in turn and one replica to a rack. So older brokers hold more, and a
topic's partitions share their followers, as on a real cluster.
"""

import argparse
import json
import random
import sys
from typing import Any

Json = dict[str, Any]

RACKS = ("zone-a", "zone-b", "zone-c")
MIB = 2**20
RETENTION_SECONDS = (86_400, 3 * 86_400, 7 * 86_400)
FULLEST = 0.78

# The part of the brokers that existed for each fifth of the cluster's life.
HISTORIES = {
    "drift": (0.8, 0.9, 1.0, 1.0, 1.0),
    "scale-out": (0.9, 0.9, 0.9, 0.9, 0.9),
}


def place(partitions: int, per_rack: int, rng: random.Random) -> list[list[int]]:
    """Leaders go round the brokers; followers sit at a fixed distance in each of the other racks."""
    racks = len(RACKS)
    start = rng.randrange(per_rack * racks)
    shifts = [0] + [rng.randrange(per_rack) for _ in RACKS[1:]]
    lists = []
    for index in range(start, start + partitions):
        row, rack = divmod(index, racks)
        lap = row // per_rack
        rows = [(row + shift + step * lap) % per_rack for step, shift in enumerate(shifts)]
        lists.append([1 + racks * at + (rack + step) % racks for step, at in enumerate(rows)])
    return lists


def make_topic(name: str, per_rack: int, most_partitions: int, rng: random.Random) -> Json:
    count = min(most_partitions, round(2 ** rng.triangular(0, 8, 4)))
    typical_size = min(200 * MIB * rng.paretovariate(1.3) * rng.uniform(0.2, 5), 60_000 * MIB)
    retention = rng.choice(RETENTION_SECONDS)
    consumers = rng.randint(0, 4)
    partitions = []
    for index, replicas in enumerate(place(count, per_rack, rng)):
        size = int(typical_size * rng.gammavariate(25, 1 / 25))
        partitions.append(
            {
                "partition": index,
                "replicas": replicas,
                "sizeBytes": size,
                "bytesInPerSec": size // retention,
                "bytesOutPerSec": size // retention * consumers,
            }
        )
    return {"name": name, "minIsr": 2, "partitions": partitions}


def generate(scenario: str, *, brokers: int, replicas: int, seed: int = 1) -> Json:
    """Three racks and three replicas a partition, so both counts are rounded down to threes."""
    rng = random.Random(seed)
    history, per_rack, wanted = HISTORIES[scenario], brokers // len(RACKS), replicas // len(RACKS)
    if per_rack < 2:
        raise ValueError("a cluster needs at least 6 brokers")
    topics: list[Json] = []
    placed = 0
    while placed < wanted:
        existing = max(1, int(per_rack * history[placed * len(history) // wanted]))
        name = f"{rng.choice(('orders', 'clicks', 'audit', 'stock', 'logs'))}.{len(topics)}"
        topics.append(make_topic(name, existing, wanted - placed, rng))
        placed += len(topics[-1]["partitions"])

    used = dict.fromkeys(range(1, per_rack * len(RACKS) + 1), 0)
    for topic in topics:
        for partition in topic["partitions"]:
            for broker in partition["replicas"]:
                used[broker] += partition["sizeBytes"]
    disk = max(MIB, int(max(used.values()) / FULLEST))
    return {
        "version": 1,
        "cluster": f"generated-{scenario}",
        "brokers": [
            {"id": n, "rack": RACKS[(n - 1) % len(RACKS)], "capacityBytes": disk, "freeBytes": disk - size}
            for n, size in used.items()
        ],
        "topics": topics,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a synthetic snapshot to standard output.")
    parser.add_argument("scenario", choices=HISTORIES)
    parser.add_argument("--brokers", type=int, default=12)
    parser.add_argument("--replicas", type=int, default=12_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    snapshot = generate(args.scenario, brokers=args.brokers, replicas=args.replicas, seed=args.seed)
    sys.stdout.write(json.dumps(snapshot, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
