"""Three hosts mirror and balance on three brokers, while both kinds are killed, frozen and restarted.

WEIR_FAULT_SECONDS (60) is how long the faults go on. WEIR_FAULT_SEED picks their order, victims and
lengths; how they interleave with the work depends on the machine.
"""

import http.client
import os
import random
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support import Cluster, Host, unique, wait_until
from support.balancer import Balancer, applied, ring, series
from support.copying import PREFIX, first_arrivals, numbers
from support.echo import echo_stream
from support.hosts import Hosts, frozen

SECONDS = float(os.environ.get("WEIR_FAULT_SECONDS", 60))
SEED = int(os.environ.get("WEIR_FAULT_SEED", 598))  # Its first minute freezes a host past its lease.
PARTITIONS = 3
BATCH = 200
UNANSWERED = (OSError, http.client.HTTPException)


class Run:
    """Each of its loops has a thread, and goes on until `over`."""

    def __init__(self, kafka: Cluster, hosts: Hosts) -> None:
        self.kafka, self.hosts = kafka, hosts
        self.over = threading.Event()
        self.impaired: Host | None = None
        self.faults: Counter[str] = Counter()
        self.sent = [0] * PARTITIONS  # Numbers below it are acknowledged by the source.
        self.newest_plan = 0
        self.created: set[str] = set()
        self.deleted: set[str] = set()

        first = hosts.members[0]
        self.topic = kafka.create_topic("orders", PARTITIONS, 3)
        first.create("copy", "mirror", kafka.url(self.topic), kafka.url("*"), {PREFIX: "copy-"})
        metrics = kafka.create_topic("metrics", 1, 3)
        self.balancer = Balancer(first, kafka, "balance", metrics, "plans")
        first.create(
            "balance", "balancer", kafka.url(metrics), kafka.url("plans"), {"balancer.intervalMs": 1}
        )
        self.placement = ring(3)
        hosts.await_running({"copy": 3, "balance": 1})
        self.began = time.monotonic()

    def schedule(self, whom: str, kinds: list[str]) -> Iterator[tuple[str, int, float]]:
        """Kind, victim and length. Each kind comes once before any comes again."""
        dice = random.Random(f"{SEED} {whom}")
        while True:
            for kind in dice.sample(kinds, len(kinds)):
                victim, length = dice.randrange(3), dice.choice([1, 5, 13, 16])
                if self.over.wait(dice.uniform(1, 3)):
                    return
                print(f"{time.monotonic() - self.began:6.1f} s: {kind} {whom} {victim + 1} for {length} s")
                self.faults[f"{kind} {whom}"] += 1
                yield kind, victim, length

    def break_hosts(self) -> None:
        for kind, victim, length in self.schedule("host", ["kill", "freeze", "stop"]):
            self.impaired = host = self.hosts.members[victim]
            if kind == "freeze":
                with frozen(host):
                    self.over.wait(length)
            else:
                assert host.process.poll() is None, "a host has ended by itself"
                assert (host.kill() if kind == "kill" else host.terminate()) in (None, 0)
                self.over.wait(length)
                host.start()
            self.impaired = None

    def break_brokers(self) -> None:
        for kind, victim, length in self.schedule("broker", ["kill", "freeze", "stop"]):
            broker = victim + 1
            if kind == "freeze":
                with self.kafka.frozen(broker):
                    self.over.wait(length)
            else:
                self.kafka.stop(broker, kill=kind == "kill")
                self.over.wait(length)
                self.kafka.start(broker)
            wait_until(self.kafka.in_sync, "the replicas to catch up", 120)  # Or Kafka may lose data.

    def produce(self, topic: str, values: list[str], partition: int) -> bool:
        with suppress(AssertionError, subprocess.TimeoutExpired):
            self.kafka.produce(topic, values, "-Xmessage.timeout.ms=5000", partition=partition)
            return True
        return False

    def write_records(self) -> None:
        while not self.over.wait(0.2):
            for partition in range(PARTITIONS):
                if self.produce(self.topic, numbers(BATCH, self.sent[partition]), partition):
                    self.sent[partition] += BATCH

    def sound_host(self, dice: random.Random) -> Host:
        return dice.choice([host for host in self.hosts.members if host is not self.impaired])

    def write_rounds(self) -> None:
        """Carries out each plan, and upsets a balanced cluster, so that new plans keep coming."""
        dice = random.Random(f"{SEED} rounds")
        while not self.over.wait(0.5):
            self.write_round()
            with suppress(*UNANSWERED):
                reply = self.sound_host(dice).request("GET", self.balancer.route("plan"))
                if reply.status == 200:
                    plan = reply.json()
                    self.newest_plan = plan["plan"]["sequence"]
                    self.placement = (
                        applied(self.placement, plan) if plan["partitions"] else ring(dice.choice([2, 3]))
                    )

    def write_round(self) -> None:
        self.produce(self.balancer.source, self.balancer.stamped(series("balance", self.placement)), 0)

    def change_datastreams(self) -> None:
        """Only answered changes count, since any other may or may not have been stored."""
        dice = random.Random(f"{SEED} changes")
        while not self.over.wait(1):
            host = self.sound_host(dice)
            with suppress(*UNANSWERED):
                if len(self.created) > 8 and dice.random() < 0.7:
                    self.created.remove(name := dice.choice(sorted(self.created)))
                    status = host.request("DELETE", f"/datastream/{name}").status
                    assert status in (200, 503), f"deleting {name}: {status}"
                    self.deleted |= {name} if status == 200 else set()
                else:
                    stream = echo_stream(name := unique("s"), {"maxTasks": 1}, dice.choice(["echo", "solo"]))
                    status = host.request("POST", "/datastream", stream).status
                    assert status in (201, 503), f"creating {name}: {status}"
                    self.created |= {name} if status == 201 else set()

    def has_worked(self) -> bool:
        """On a slow machine the faults go on until there is something to lose."""
        return self.newest_plan > 1 and all(self.sent) and bool(self.created)

    def go(self) -> None:
        def guarded(loop: Callable[[], None]) -> None:
            try:
                loop()
            finally:
                self.over.set()

        loops = [
            self.break_hosts,
            self.break_brokers,
            self.write_records,
            self.write_rounds,
            self.change_datastreams,
        ]
        with ThreadPoolExecutor(len(loops)) as pool:
            ends = [pool.submit(guarded, loop) for loop in loops]
            try:
                self.over.wait(SECONDS)
                wait_until(lambda: self.over.is_set() or self.has_worked(), "some work among the faults", 300)
            finally:
                self.over.set()
        for end in ends:
            end.result()

    def check_datastreams(self) -> None:
        def listed() -> bool:
            for host in self.hosts.members:
                names = {each["name"] for each in host.get("/datastream")["elements"]}
                assert not self.created - names and not self.deleted & names, names
            return True

        self.hosts.await_agreement()
        wait_until(listed, "every host to list the datastreams")
        self.hosts.await_running({"copy": 3, "balance": 1} | dict.fromkeys(self.created, 1), 120)
        assert self.created

    def check_records(self) -> None:
        source = first_arrivals(self.kafka, self.topic)
        assert all(self.sent) and all(set(range(self.sent[n])) <= set(source[n]) for n in range(PARTITIONS))
        wait_until(lambda: first_arrivals(self.kafka, "copy-orders") == source, "every record, in order")
        assert self.kafka.offsets("copy-orders") == self.kafka.offsets(self.topic), "some came twice"

    def check_plans(self) -> int:
        last = max(self.balancer.sequences())
        self.placement = [[4, 1 + index % 2] for index in range(48)]
        self.write_round()
        wait_until(lambda: max(self.balancer.sequences()) > last, "a plan after the faults")
        by_sequence = defaultdict(list)
        for plan in self.balancer.plans():
            by_sequence[plan["plan"]["sequence"]].append(plan)
        assert [n for n, plans in by_sequence.items() if any(plan != plans[0] for plan in plans)] == []
        assert list(by_sequence) == sorted(by_sequence) and last > 1
        return len(by_sequence)


def test_nothing_is_lost(serve: Callable[..., Host], own_kafka: Callable[..., Cluster]) -> None:
    again = f"WEIR_FAULT_SEED={SEED} WEIR_FAULT_SECONDS={SECONDS:g}"
    print(again)
    kafka = own_kafka(brokers=3, properties={"min.insync.replicas": 2, "transaction.state.log.min.isr": 2})
    try:
        run = Run(kafka, Hosts(serve, kafka, 3, {"connector.mirror.commitIntervalMs": 1000}))
        run.go()
        run.check_datastreams()
        run.check_records()
        plans = run.check_plans()
    except Exception as failure:
        failure.add_note(f"To repeat it: {again}")
        raise
    changes = len(run.created) + 2 * len(run.deleted)
    print(f"{dict(run.faults)}; {sum(run.sent)} records, {plans} plans, {changes} changes of datastreams")
