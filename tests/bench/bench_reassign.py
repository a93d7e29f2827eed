"""A fourth broker joins three: `weir plan` beside Kafka's `reassign-partitions --generate`.

Sizes come from Kafka's own log-dirs tool, and both plans are scored here in the same way.
"""

import json
import random
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import Cluster, Spec, weir

BROKERS = (1, 2, 3, 4)
TOPICS = {"orders": (48, 2000), "clicks": (24, 6000), "audit": (36, 400), "stock": (12, 1000)}
PROPOSALS = 5  # Kafka starts from a random broker each time.

Lists = dict[str, list[int]]  # By "topic-partition".


@dataclass(frozen=True)
class Score:
    mebibytes: float
    moves: int
    worst_disk: float
    worst_leaders: float


def fill(cluster: Cluster) -> Lists:
    """Topics of two replicas on the first three brokers. Keys spread the records unevenly."""
    rng, lists = random.Random(1), {}
    for name, (partitions, records) in TOPICS.items():
        replicas = [[1 + index % 3, 1 + (index + 1 + index // 3 % 2) % 3] for index in range(partitions)]
        cluster.create_topic(name, replicas=replicas)
        keyed = (f"{rng.randrange(8 * partitions)}:{'x' * 4000}" for _ in range(records))
        cluster.produce(name, keyed, "-K:")
        lists.update({f"{name}-{index}": brokers for index, brokers in enumerate(replicas)})
    return lists


def last_json(output: str) -> str:
    return [line for line in output.splitlines() if line.startswith("{")][-1]


def read_sizes(cluster: Cluster) -> dict[str, int]:
    brokers = json.loads(last_json(cluster.tool("log-dirs", "--describe")))["brokers"]
    logs = [log for broker in brokers for folder in broker["logDirs"] for log in folder["partitions"]]
    return {log["partition"]: log["size"] for log in logs}


def furthest(loads: list[int]) -> float:
    return max(abs(load / statistics.mean(loads) - 1) for load in loads)


def score(plan: str, before: Lists, sizes: dict[str, int]) -> Score:
    after = before | {f"{e['topic']}-{e['partition']}": e["replicas"] for e in json.loads(plan)["partitions"]}
    copies = [sizes[name] for name in after for broker in after[name] if broker not in before[name]]
    disks = [sum(sizes[name] for name in after if broker in after[name]) for broker in BROKERS]
    leaders = [sum(replicas[0] == broker for replicas in after.values()) for broker in BROKERS]
    return Score(sum(copies) / 2**20, len(copies), 100 * furthest(disks), 100 * furthest(leaders))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster.launch(Path(name, "kafka"), Spec(brokers=4)) as cluster,
    ):
        before = fill(cluster)
        sizes = read_sizes(cluster)
        plan = weir("plan", "--bootstrap-server", cluster.bootstrap, "--capacity", "1GiB", "--json").stdout
        ours = score(plan, before, sizes)
        topics = Path(name, "topics.json")
        topics.write_text(json.dumps({"version": 1, "topics": [{"topic": topic} for topic in TOPICS]}))
        generate = ["--generate", "--topics-to-move-json-file", str(topics), "--broker-list", "1,2,3,4"]
        outputs = [cluster.tool("reassign-partitions", *generate) for _ in range(PROPOSALS)]
        theirs = [score(last_json(output), before, sizes) for output in outputs]

    for what, field, shape in (
        ("bytes moved", "mebibytes", "{:.1f} MiB"),
        ("replicas moved", "moves", "{:.0f}"),
        ("furthest disk from even, after", "worst_disk", "{:.1f}%"),
        ("furthest leader count from even, after", "worst_leaders", "{:.1f}%"),
    ):
        mine, peer = getattr(ours, field), statistics.median(getattr(each, field) for each in theirs)
        ratio = f"{mine / peer:.2f}" if peer else "-"
        cells = f"{shape.format(mine)} | {shape.format(peer)} (reassign-partitions --generate) | {ratio}"
        print(f"| add a fourth real broker: {what} | {cells} |")


if __name__ == "__main__":
    main()
