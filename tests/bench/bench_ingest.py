"""A balancer reading rounds of a large cluster from a metrics topic, beside kcat reading one."""

import argparse
import json
import re
import subprocess
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

from support import Cluster, Host, Spec, wait_until, weir
from support.generator import generate

MIB = 2**20
TOPIC = "metrics"
RUNS = 3

# librdkafka sleeps for a second whenever its queue is full. With these, the whole round fits in it.
UNBOUNDED_QUEUE = ("-Xqueued.min.messages=10000000", "-Xqueued.max.messages.kbytes=2097151")


def write_cluster(file: Path, brokers: int, replicas: int) -> None:
    """With every series that a collector would write."""
    cluster = generate("drift", brokers=brokers, replicas=replicas)
    for topic in cluster["topics"]:
        for partition in topic["partitions"]:
            ids = partition["replicas"]
            partition |= {
                "leader": ids[0],
                "isr": ids,
                "replicaSizeBytes": [partition["sizeBytes"]] * len(ids),
                "logDirs": ["/var/lib/kafka/data"] * len(ids),
            }
    file.write_text(json.dumps(cluster))


def publish(kafka: Cluster, file: Path) -> int:
    done = weir("metrics", "publish", "-i", file, "--to", kafka.url(TOPIC), "--json", timeout=600)
    return int(json.loads(done.stdout)["records"])


def kcat_seconds(kafka: Cluster, records: int, *settings: str) -> float:
    command = ["kcat", "-C", "-q", "-b", kafka.bootstrap, "-t", TOPIC, "-c", str(records), *settings]
    start = time.time()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.time() - start


class DiagWatch(threading.Thread):
    """Asks /diag twenty times a second, and notes when each round was first seen complete."""

    def __init__(self, host: Host) -> None:
        super().__init__(daemon=True)
        self.host = host
        self.slowest = 0.0
        self.completed_at: list[float] = []
        self.done = threading.Event()

    def run(self) -> None:
        while not self.done.wait(0.05):
            start = time.time()
            state = self.host.diag("balancer", "balancer_state", datastream="ingest")
            now = time.time()
            self.slowest = max(self.slowest, now - start)
            if state:
                self.completed_at += [now] * (state["completeRounds"] - len(self.completed_at))

    def finish(self) -> None:
        self.done.set()
        self.join()

    def wait_for_round(self, number: int) -> float:
        wait_until(lambda: len(self.completed_at) >= number or not self.is_alive(), f"round {number}", 600)
        assert self.is_alive(), "/diag stopped answering"
        return self.completed_at[number - 1]


def settled_memory(host: Host) -> int:
    """Resident bytes once the host has stopped working on the last round."""

    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{host.process.pid}/stat").read_text().split()[13:15]))

    def idle() -> bool:
        before = ticks()
        time.sleep(1)
        return ticks() - before < 10

    wait_until(idle, "the host to be idle", 600)
    return host.memory()


def ingest(kafka: Cluster, host: Host) -> tuple[float, DiagWatch]:
    """The seconds from the start of a balancer's task until it has the topic's one round."""
    metadata = {"balancer.goals": "none", "balancer.intervalMs": 1000}
    host.create("ingest", "balancer", kafka.url(TOPIC), kafka.url("plans"), metadata)
    started = wait_until(lambda: re.search(r"(\S+) info: starting task", host.log()), "the task")
    start = datetime.fromisoformat(started[1]).timestamp()  # As with kcat, connecting counts.
    watch = DiagWatch(host)
    watch.start()
    return watch.wait_for_round(1) - start, watch


def ingest_once(kafka: Cluster) -> float:
    with Host(kafka=kafka) as host:
        seconds, watch = ingest(kafka, host)
        watch.finish()
    return seconds


def measure(kafka: Cluster, host: Host, file: Path) -> None:
    records = publish(kafka, file)

    # The first runs also warm the broker up, so the best counts. Plain kcat mostly sleeps.
    unbounded = min(kcat_seconds(kafka, records, *UNBOUNDED_QUEUE) for _ in range(RUNS))
    peers = {"kcat": kcat_seconds(kafka, records), "kcat with an unbounded queue": unbounded}
    earlier = [ingest_once(kafka) for _ in range(RUNS - 1)]
    last, watch = ingest(kafka, host)
    seconds = min(*earlier, last)
    memory = {}
    for number in range(2, 21):
        publish(kafka, file)
        watch.wait_for_round(number)
        if number in (5, 20):
            memory[number] = settled_memory(host) / MIB
    watch.finish()
    peak = host.memory("VmHWM") / MIB
    what = f"A round of {records:,} series, topic to model"
    rows = [
        (what, f"{seconds:.2f} s", f"{peer}: {took:.2f} s", seconds / took) for peer, took in peers.items()
    ]
    rows += [
        ("Peak memory over 20 rounds", f"{peak:.0f} MiB", "limit: 1024 MiB", peak / 1024),
        (
            "Memory after 20 rounds",
            f"{memory[20]:.0f} MiB",
            f"after 5: {memory[5]:.0f} MiB",
            memory[20] / memory[5],
        ),
    ]
    for title, own, peer, ratio in rows:
        print(f"| {title} | {own} | {peer} | {ratio:.2f} |")
    print(f"| Slowest /diag reply meanwhile | {watch.slowest * 1000:.0f} ms | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", type=int, default=1002, help="each has 1,000 replicas")
    brokers = parser.parse_args().brokers
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as name:
        folder = Path(name)
        write_cluster(folder / "cluster.json", brokers, brokers * 1000)
        with Cluster.launch(folder / "kafka", Spec(full_speed=True)) as kafka, Host(kafka=kafka) as host:
            kafka.create_topic(TOPIC, 16)
            kafka.create_topic("plans")
            measure(kafka, host, folder / "cluster.json")


if __name__ == "__main__":
    main()
