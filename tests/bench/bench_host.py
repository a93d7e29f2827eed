"""What a host costs when it is idle, and with 20 and with 200 datastreams on real Kafka.

Each datastream copies a topic of its own, and has caught up. The peer of the 200 is ten times the
cost of the 20, so a ratio below 1 means that something grows faster than the count.
"""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support import Cluster, Host, Spec, unique, wait_until

FEW, MANY = 20, 200
MIB = 1 << 20
IDLE_SECONDS = 10
READY_MILLIS = 1000
IDLE_MIB = 50


@dataclass(frozen=True)
class Cost:
    memory: int
    threads: int
    idle_cpu: float  # A share of one core.
    restart: float
    diag: float


def cpu_seconds(pid: int) -> float:
    """Of all its threads, from the process's own clock, which is finer than /proc's ticks."""
    return time.clock_gettime((~pid << 3) | 2)


def idle_cpu(host: Host) -> float:
    before = cpu_seconds(host.process.pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(host.process.pid) - before) / IDLE_SECONDS


def threads(host: Host) -> int:
    return len(os.listdir(f"/proc/{host.process.pid}/task"))


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def await_caught_up(host: Host, count: int) -> None:
    def caught_up() -> bool:
        connectors = [json.loads(each["status"]) for each in host.get("/diag?q=status")["elements"]]
        streams = [stream for each in connectors for stream in each["datastreams"]]
        return sum(stream["healthy"] and stream["lag"] == 0 for stream in streams) == count

    deadline = time.monotonic() + 300
    while not caught_up():  # wait_until's growing pauses would blur the time.
        assert time.monotonic() < deadline, f"{count} datastreams did not catch up"
        time.sleep(0.05)


def restart(host: Host, count: int) -> None:
    assert host.terminate() == 0
    host.start()
    await_caught_up(host, count)


def measure(kafka: Cluster, topics: list[str]) -> Cost:
    with Host(kafka=kafka) as host:
        run = unique("copy")
        copies = [kafka.create_topic(f"{run}-{topic}") for topic in topics]
        for topic, copy in zip(topics, copies, strict=True):
            host.create(
                copy, "kafka", kafka.url(topic), kafka.url(copy), {"system.auto.offset.reset": "earliest"}
            )
        await_caught_up(host, len(topics))
        wait_until(lambda: all(kafka.offsets(copy) == [1] for copy in copies), "the copies")
        return Cost(
            idle_cpu=idle_cpu(host),
            memory=host.memory(),
            threads=threads(host),
            diag=statistics.median(seconds(lambda: host.get("/diag?q=status")) for _ in range(101)),
            restart=seconds(lambda: restart(host, len(topics))),
        )


def report_idle(kafka: Cluster) -> None:
    with Host(kafka=kafka) as host:
        starts = []
        for _ in range(5):
            assert host.terminate() == 0
            starts.append(seconds(host.start))
        ready = statistics.median(starts)
        cpu, peak = idle_cpu(host), host.memory("VmHWM")
        for what, value, target, unit in [
            ("start to ready", ready * 1000, READY_MILLIS, "ms"),
            ("peak memory", peak / MIB, IDLE_MIB, "MiB"),
        ]:
            print(f"| Idle host: {what} | {value:.0f} {unit} | target: {target} | {target / value:.2f} |")
        print(f"| Idle host: CPU, threads | {cpu:.2%} of a core, {threads(host)} | | |", flush=True)


def report_growth(few: Cost, many: Cost) -> None:
    rows: list[tuple[str, str, Callable[[float], str]]] = [
        ("memory", "memory", lambda value: f"{value / MIB:.0f} MiB"),
        ("threads", "threads", lambda value: f"{value:.0f}"),
        ("idle CPU", "idle_cpu", lambda value: f"{value:.1%} of a core"),
        ("SIGTERM until all run again", "restart", lambda value: f"{value:.1f} s"),
        ("`/diag?q=status`", "diag", lambda value: f"{value * 1000:.1f} ms"),
    ]
    for what, field, shown in rows:
        small, large = getattr(few, field), getattr(many, field)
        peer = f"{MANY // FEW} times {FEW} datastreams' {shown(small)}"
        print(f"| {MANY} datastreams: {what} | {shown(large)} | {peer} | {small * MANY / FEW / large:.2f} |")


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="weir-bench-") as folder,
        Cluster.launch(Path(folder) / "kafka", Spec(full_speed=True)) as kafka,
    ):
        report_idle(kafka)
        topics = [kafka.create_topic(f"source-{number}") for number in range(MANY)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda topic: kafka.produce(topic, ["record"]), topics))
        report_growth(measure(kafka, topics[:FEW]), measure(kafka, topics))


if __name__ == "__main__":
    main()
