"""Reading ten times the input: CPU time and peak memory of `weir snapshot`, for each kind of file.

Then `weir check` beside it, on a sound cluster and on one with a broker down.
"""

import gzip
import json
import multiprocessing
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from support import WEIR
from support.generator import Json, generate

SMALL, LARGE = 100_000, 1_000_000
RUNS = 3
CASES = {
    "snapshot": ["snapshot"],
    "snapshot, gzip": ["snapshot.gz"],
    "kafka-topics": ["topics"],
    "kafka-log-dirs": ["log-dirs"],
    "kafka-topics, -log-dirs and -broker-api-versions": ["topics", "log-dirs", "api-versions"],
    "kcat and topicmappr's metrics": ["kcat", "partitionmeta"],
    "kafka-reassign-partitions and Prometheus text": ["assignment", "prometheus"],
}


CHECKED = {
    "a snapshot": ["sound"],
    "a snapshot with a broker down": ["down"],
    "kafka-topics, -log-dirs and -broker-api-versions": ["topics", "log-dirs", "api-versions"],
}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def describe(topic: Json) -> str:
    name, partitions = topic["name"], topic["partitions"]
    lines = [f"Topic: {name}\tPartitionCount: {len(partitions)}\tReplicationFactor: 3\tConfigs: \n"]
    for partition in partitions:
        ids = ",".join(map(str, partition["replicas"]))
        lines.append(
            f"\tTopic: {name}\tPartition: {partition['partition']}\tLeader: {partition['replicas'][0]}"
            f"\tReplicas: {ids}\tIsr: {ids}\n"
        )
    return "".join(lines)


def kcat_topic(topic: Json) -> Json:
    partitions = []
    for partition in topic["partitions"]:
        ids = [{"id": broker} for broker in partition["replicas"]]
        partitions.append({"partition": partition["partition"], "replicas": ids, "isrs": ids})
    return {"topic": topic["name"], "partitions": partitions}


def with_isrs(cluster: Json, down: int | None) -> Json:
    def synced(partition: Json) -> Json:
        isr = [broker for broker in partition["replicas"] if broker != down]
        return partition | {"leader": isr[0] if isr else -1, "isr": isr}

    return cluster | {
        "brokers": [broker | {"alive": broker["id"] != down} for broker in cluster["brokers"]],
        "topics": [
            t | {"minIsr": 2, "partitions": [*map(synced, t["partitions"])]} for t in cluster["topics"]
        ],
    }


def write_files(folder: Path, replicas: int) -> None:
    cluster = generate("drift", brokers=replicas // 3000, replicas=replicas)
    topics, brokers = cluster["topics"], cluster["brokers"]
    logs: dict[int, list[Json]] = defaultdict(list)
    samples, entries = [], []
    for topic in topics:
        for partition in topic["partitions"]:
            name, index, size = topic["name"], partition["partition"], partition["sizeBytes"]
            entries.append({"topic": name, "partition": index, "replicas": partition["replicas"]})
            for broker in partition["replicas"]:
                logs[broker].append({"partition": f"{name}-{index}", "size": size, "isFuture": False})
                labels = f'broker="{broker}",topic="{name}",partition="{index}"'
                samples.append(f"kafka_log_log_size{{{labels}}} {size:E}\n")
    dirs = [{"broker": n, "logDirs": [{"logDir": "/data", "partitions": held}]} for n, held in logs.items()]
    sizes = {t["name"]: {p["partition"]: {"Size": p["sizeBytes"]} for p in t["partitions"]} for t in topics}
    files = {
        "snapshot": compact(cluster),
        "sound": compact(with_isrs(cluster, None)),
        "down": compact(with_isrs(cluster, brokers[0]["id"])),
        "topics": "".join(map(describe, topics)),
        "log-dirs": "Querying brokers for log directories information\n" + compact({"brokers": dirs}),
        "api-versions": "".join(f"k:9092 (id: {b['id']} rack: {b['rack']}) -> (\n)\n" for b in brokers),
        "kcat": compact(
            {"brokers": [{"id": b["id"]} for b in brokers], "topics": [*map(kcat_topic, topics)]}
        ),
        "partitionmeta": compact(sizes),
        "assignment": compact({"version": 1, "partitions": entries}),
        "prometheus": "".join(samples),
    }
    folder.mkdir()
    for file, content in files.items():
        (folder / file).write_text(content)
    (folder / "snapshot.gz").write_bytes(gzip.compress(files["snapshot"].encode(), 1))


def measure(folder: Path, files: list[str], name: str = "snapshot") -> tuple[float, float]:
    """The least CPU seconds and MiB of a few runs."""
    command = [str(WEIR), name, *(arg for file in files for arg in ("-i", file))]
    runs = []
    for _ in range(RUNS):
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if os.waitstatus_to_exitcode(status) not in (0, 3):  # A check may find something to page for.
            raise SystemExit(f"{' '.join(command)} failed")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(seconds for seconds, _ in runs), min(memory for _, memory in runs)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {replicas: Path(scratch) / str(replicas) for replicas in (SMALL, LARGE)}
        # In another process, since a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.starmap(write_files, [(folder, replicas) for replicas, folder in folders.items()])
        for what, files in CASES.items():
            small, large = measure(folders[SMALL], files), measure(folders[LARGE], files)
            print(
                f"| Read {LARGE:,} replicas: {what} | {large[0]:.2f} CPU s, {large[1]:.0f} MiB "
                f"| a tenth of them: {small[0]:.3f} CPU s, {small[1]:.0f} MiB "
                f"| {large[0] / small[0]:.1f}x the time, {large[1] / small[1]:.1f}x the memory |",
                flush=True,
            )
        for what, files in CHECKED.items():
            check, snapshot = (measure(folders[LARGE], files, name) for name in ("check", "snapshot"))
            print(
                f"| Check {LARGE:,} replicas: {what} | {check[0]:.2f} CPU s, {check[1]:.0f} MiB "
                f"| weir snapshot: {snapshot[0]:.2f} CPU s, {snapshot[1]:.0f} MiB "
                f"| {check[0] / snapshot[0]:.1f}x the time |",
                flush=True,
            )


if __name__ == "__main__":
    main()
