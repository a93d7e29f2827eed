"""How long copying stands still after kill -9 of a host, and after a destination broker has returned.

Hosts have their default settings, and the brokers' groups have Kafka's. The peer is the last release.
"""

import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from support import WEIR, Cluster, Host, Spec, unique, wait_until, wire
from support.copying import first_arrivals, numbers
from support.host import STATE_TOPIC_KEY
from support.hosts import running
from support.release import released_program

GROUP_DEFAULTS = {"group.min.session.timeout.ms": 6000, "group.initial.rebalance.delay.ms": 3000}
PARTITIONS = 4
RUNS = 3


def moment_of(condition: Callable[[], object]) -> float:
    """Unlike wait_until, it looks every 10 ms however long it takes."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if condition():
                return time.monotonic()
        except (OSError, AssertionError):
            pass  # The broker is away.
        time.sleep(0.01)
    raise AssertionError("copying did not resume in two minutes")


class Mirror:
    def __init__(self, source: Cluster, target: Cluster, host: Host, metadata: dict[str, object]) -> None:
        self.source, self.target, self.sent = source, target, 0
        self.topic = source.create_topic(unique("copy"), PARTITIONS)
        target.create_topic(self.topic, PARTITIONS)
        self._address = target.address()
        host.create(self.topic, "mirror", source.url(self.topic), target.url("*"), metadata)
        self.send()
        self.check()

    def send(self) -> None:
        for partition in range(PARTITIONS):
            self.source.produce(self.topic, numbers(10, self.sent), partition=partition)
        self.sent += 10

    def ends(self) -> list[int]:
        return [wire.offset(self._address, self.topic, index, earliest=False) for index in range(PARTITIONS)]

    def await_flow(self, before: list[int]) -> float:
        return moment_of(lambda: all(end > old for end, old in zip(self.ends(), before, strict=True)))

    def check(self) -> None:
        wanted = dict.fromkeys(range(PARTITIONS), list(range(self.sent)))
        wait_until(lambda: first_arrivals(self.target, self.topic) == wanted, "every record")


def takeover(source: Cluster, target: Cluster, program: Path, tasks: int) -> float:
    """From the kill of one of two hosts until every partition of the copy has grown."""
    settings = {STATE_TOPIC_KEY: unique("state"), "coordinator.cluster": "weir"}
    with ExitStack() as stack:
        hosts = [
            stack.enter_context(Host(kafka=source, settings=settings, program=program)) for _ in range(2)
        ]
        mirror = Mirror(source, target, hosts[0], {"maxTasks": tasks})

        def owners() -> list[Host]:
            found = [host for host in hosts if running(host) and host.diag("mirror", "position")]
            return found if len(found) == tasks else []

        victim = random.choice(wait_until(owners, "the hosts to share the partitions"))
        time.sleep(random.uniform(0, 3))  # So that it dies at any point between two heartbeats.
        before, killed = mirror.ends(), time.monotonic()
        victim.kill()
        mirror.send()
        took = mirror.await_flow(before) - killed
        mirror.check()
        return took


def flow_back(source: Cluster, target: Cluster, program: Path) -> float:
    """From when a killed broker answers for its partitions again until each of them has grown."""
    with Host(kafka=source, program=program) as host, ThreadPoolExecutor(1) as pool:
        mirror = Mirror(source, target, host, {})
        before = mirror.ends()
        target.stop(1, kill=True)
        mirror.send()
        time.sleep(random.uniform(10, 12))  # Every back-off reaches its longest.
        started = pool.submit(target.start, 1)
        returned = moment_of(mirror.ends)
        took = mirror.await_flow(before) - returned
        started.result()
        mirror.check()
        return took


def report(what: str, measure: Callable[[Path], float]) -> None:
    weir, release = (max(measure(program) for _ in range(RUNS)) for program in (WEIR, released_program()))
    times = f"{weir:.2f} s | the release: {release:.2f} s"
    print(f"| {what}, the longest of {RUNS} | {times} | {release / weir:.2f} |", flush=True)


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))
        source, target = (
            stack.enter_context(Cluster.launch(folder / name, Spec(properties=GROUP_DEFAULTS)))
            for name in ("source", "target")
        )
        report(
            "Takeover after kill -9, with a task on each host",
            lambda program: takeover(source, target, program, 2),
        )
        report("Takeover after kill -9, with one task", lambda program: takeover(source, target, program, 1))
        report("Flow after a destination broker returns", lambda program: flow_back(source, target, program))


if __name__ == "__main__":
    main()
