"""What a host costs when it is idle, and with 200 and with 2,000 datastreams on three brokers.

Each datastream copies a topic of its own, and has caught up. A ratio of 1 or more meets its target.
For other counts, or the build in another folder:

    WEIR_BUILD=FOLDER PYTHONPATH=tests python3 tests/bench/bench_host.py FEW MANY
"""

import json
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import Cluster, Host, Spec, unique, wait_until, wire
from support.echo import PLUGINS, WITH_ECHO, await_log, echo_stream

MIB = 1 << 20
IDLE_SECONDS = 10
FAULTY = 20  # Datastreams on the dead cluster, and tasks of each kind that hang.
HAS_ECHO = (PLUGINS / "echo").is_dir()
METADATA = {"system.auto.offset.reset": "earliest", "acceptDestinationSettings": "message.timestamp.type"}

READY_MILLIS = 1000
IDLE_MIB = 50
MOST_THREADS = 64
MOST_CPU = 0.2
MOST_MIB = 1024
GROWTH_ALLOWANCE = 1.2  # Ten times the datastreams may take twelve times as long.


@dataclass(frozen=True)
class Cost:
    memory: int
    threads: int
    idle_cpu: float  # A share of one core.
    deploy: float
    restart: float
    diag: float


@dataclass(frozen=True)
class Speed:
    """Of a datastream that has no fault of its own, in milliseconds."""

    record: float
    deploy: float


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
    deadline = time.monotonic() + 900
    while True:  # wait_until's growing pauses would blur the time.
        began = time.monotonic()
        connectors = [json.loads(each["status"]) for each in host.get("/diag?q=status")["elements"]]
        streams = [stream for each in connectors for stream in each["datastreams"]]
        if sum(stream["healthy"] and stream["lag"] == 0 for stream in streams) == count:
            return
        assert began < deadline, f"{count} datastreams did not catch up"
        time.sleep(max(0.02, 4 * (time.monotonic() - began)))  # So that asking takes little from the host.


def restart(host: Host, count: int) -> None:
    assert host.terminate() == 0
    host.start()
    await_caught_up(host, count)


def make_topics(kafka: Cluster, count: int, *, filled: bool = False) -> list[str]:
    """Their records have the time at which the broker appended them."""
    stem = unique("topic")
    topics = [f"{stem}-{number}" for number in range(count)]
    configs = {"message.timestamp.type": "LogAppendTime"}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda topic: wire.create_topic(kafka.address(), topic, (1, 1), configs), topics))
        list(pool.map(lambda topic: wait_until(lambda: kafka.offsets(topic), f"topic {topic}"), topics))
        if filled:
            list(pool.map(lambda topic: kafka.produce(topic, ["record"]), topics))
    return topics


def deploy(host: Host, source: Cluster, topics: list[str], destination: Cluster, copies: list[str]) -> None:
    for topic, copy in zip(topics, copies, strict=True):
        host.create(copy, "kafka", source.url(topic), destination.url(copy), METADATA)


def measure(host: Host, kafka: Cluster, topics: list[str]) -> Cost:
    copies = make_topics(kafka, len(topics))
    began = time.perf_counter()
    deploy(host, kafka, topics, kafka, copies)
    await_caught_up(host, len(topics))
    deployed = time.perf_counter() - began
    wait_until(lambda: all(kafka.offsets(copy) == [1] for copy in copies), "the copies", 300)
    return Cost(
        deploy=deployed,
        idle_cpu=idle_cpu(host),
        memory=host.memory(),
        threads=threads(host),
        diag=statistics.median(seconds(lambda: host.get("/diag?q=status")) for _ in range(101)),
        restart=seconds(lambda: restart(host, len(topics))),
    )


def measure_speed(host: Host, kafka: Cluster) -> Speed:
    """Deploys five more datastreams, sends records through each, and deletes them."""
    topics, copies = make_topics(kafka, 5, filled=True), make_topics(kafka, 5)
    deploys, delays = [], []

    def await_copied(copy: str, count: int) -> None:
        wait_until(lambda: kafka.offsets(copy) == [count], "a copy")

    for topic, copy in zip(topics, copies, strict=True):
        began = time.time() * 1000
        deploy(host, kafka, [topic], kafka, [copy])
        await_copied(copy, 1)
        for sent in range(2, 10):
            kafka.produce(topic, ["record"])
            await_copied(copy, sent)
        written, copied = kafka.consume(topic), kafka.consume(copy)
        deploys.append(copied[0].timestamp - began)
        delays += [b.timestamp - a.timestamp for a, b in zip(written[1:], copied[1:], strict=True)]
        host.call("DELETE", f"/datastream/{copy}")
    # A mean, since a timestamp has whole milliseconds.
    return Speed(record=statistics.mean(delays), deploy=statistics.median(deploys))


@contextmanager
def dead_cluster(host: Host, doomed: Cluster, kafka: Cluster) -> Iterator[None]:
    """Freezes a source and a destination of running datastreams, so that their requests get no answer."""
    half = FAULTY // 2
    copies: list[tuple[Cluster, str]] = []
    for source, destination in (doomed, kafka), (kafka, doomed):
        names = make_topics(destination, half)
        deploy(host, source, make_topics(source, half, filled=True), destination, names)
        copies += [(destination, name) for name in names]
    wait_until(lambda: all(cluster.offsets(name) == [1] for cluster, name in copies), "the copies")
    broker = doomed.pid(1)
    assert broker
    os.kill(broker, signal.SIGSTOP)
    try:
        time.sleep(IDLE_SECONDS)  # So that requests to it are timing out.
        yield
    finally:
        os.kill(broker, signal.SIGCONT)


@contextmanager
def hung_plugin(host: Host) -> Iterator[None]:
    """Tasks that hang on threads of their own and on the pool, and set-ups that hang."""
    with tempfile.NamedTemporaryFile() as fault:
        for cooperative in ("true", "false"):
            metadata: dict[str, object] = {"echo.fault": "hang", "echo.while": fault.name, "maxTasks": FAULTY}
            host.call(
                "POST",
                "/datastream",
                echo_stream(unique("hung"), metadata | {"echo.cooperative": cooperative}),
            )
        await_log(host, "echo: hang of", 2 * FAULTY)
        for _ in range(FAULTY):
            metadata = {"echo.fault": "hang-prepare", "echo.while": fault.name}
            host.call("POST", "/datastream", echo_stream(unique("hung"), metadata))
        yield


def row(what: str, value: str, peer: str, ratio: float) -> None:
    print(f"| {what} | {value} | {peer} | {ratio:.2f} |", flush=True)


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


def report_costs(few: int, small: Cost, many: int, large: Cost) -> None:
    name = f"{many:,} datastreams"
    row(f"{name}: threads", f"{large.threads}", f"target: {MOST_THREADS}", MOST_THREADS / large.threads)
    row(
        f"{name}: idle CPU",
        f"{large.idle_cpu:.1%} of a core",
        f"target: {MOST_CPU:.0%}",
        MOST_CPU / large.idle_cpu,
    )
    row(
        f"{name}: memory",
        f"{large.memory / MIB:.0f} MiB",
        f"target: {MOST_MIB}",
        MOST_MIB * MIB / large.memory,
    )
    costs = f"{small.threads}, {small.idle_cpu:.1%} of a core, {small.memory / MIB:.0f} MiB"
    print(f"| {few:,} datastreams: threads, idle CPU, memory | {costs} | | |")
    allowed = GROWTH_ALLOWANCE * many / few
    for what, before, after, scale, unit in [
        ("deploying until all have caught up", small.deploy, large.deploy, 1, "s"),
        ("SIGTERM until all run again", small.restart, large.restart, 1, "s"),
        ("`/diag?q=status`", small.diag, large.diag, 1000, "ms"),
    ]:
        peer = f"{allowed:g} times {few:,} datastreams' {before * scale:.1f} {unit}"
        row(f"{name}: {what}", f"{after * scale:.1f} {unit}", peer, allowed * before / after)


def report_speed(fault: str, normal: Speed, beside: Speed) -> None:
    for what, before, after in [
        ("a record's way through another datastream", normal.record, beside.record),
        ("deploying another until its first record", normal.deploy, beside.deploy),
    ]:
        row(f"Beside {fault}: {what}", f"{after:.1f} ms", f"without it: {before:.1f} ms", before / after)


def run(kafka: Cluster, single: Cluster, few: int, many: int) -> None:
    """`single` is another cluster, of one broker."""
    report_idle(kafka)
    topics = make_topics(kafka, many, filled=True)
    with Host(kafka=single) as host:
        on_one_broker = measure(host, single, make_topics(single, few, filled=True)).threads
    with Host(kafka=kafka) as host:
        small = measure(host, kafka, topics[:few])
    what = f"{few:,} datastreams: threads on three brokers"
    row(what, f"{small.threads}", f"on one: {on_one_broker}", on_one_broker / small.threads)

    with Host(kafka=kafka, env=WITH_ECHO if HAS_ECHO else None) as host:
        report_costs(few, small, many, measure(host, kafka, topics))
        normal = measure_speed(host, kafka)
        if HAS_ECHO:
            with hung_plugin(host):
                report_speed("a hung plugin", normal, measure_speed(host, kafka))
        else:
            print("| Beside a hung plugin | not measured: this build lacks the test plugin `echo` | | |")
        with dead_cluster(host, single, kafka):
            report_speed("a dead cluster", normal, measure_speed(host, kafka))


def main() -> None:
    few, many = map(int, sys.argv[1:] or ["200", "2000"])
    with (
        tempfile.TemporaryDirectory(prefix="weir-bench-") as folder,
        Cluster.launch(Path(folder) / "three", Spec(brokers=3, full_speed=True)) as kafka,
        Cluster.launch(Path(folder) / "one", Spec(full_speed=True)) as single,
    ):
        run(kafka, single, few, many)


if __name__ == "__main__":
    main()
