"""`weir roll` on a real cluster, with a command that restarts its nodes."""

import json
import shlex
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from support import wire
from support.applying import Run
from support.cluster import Cluster, unique
from support.program import ROOT, weir
from support.waiting import wait_until

# The files `kill-ID` and `hold-ID` make it kill that node, and wait before it starts it again.
RESTART = """
cd {folder}
echo "$WEIR_BROKER_ID $WEIR_BROKER_ROLES $WEIR_BROKER_HOST:$WEIR_BROKER_PORT $WEIR_BROKER_RACK" >> begun
trap 'echo >> ended' EXIT
{kafka} stop "$WEIR_BROKER_ID" --dir {cluster} $([ -e "kill-$WEIR_BROKER_ID" ] && echo --kill) || exit
while [ -e "hold-$WEIR_BROKER_ID" ]; do sleep 0.1; done
{kafka} start "$WEIR_BROKER_ID" --dir {cluster}
"""


class Rolls:
    """One test's rolls, which keep their state in a topic of their own."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.folder = folder
        self.state_topic = unique("state")
        self.restart = RESTART.format(
            folder=shlex.quote(str(folder)),
            kafka=shlex.join([sys.executable, str(ROOT / "scripts" / "kafka")]),
            cluster=shlex.quote(str(cluster.folder)),
        )
        self._runs: list[Run] = []

    def flags(self) -> list[str]:
        state = f"persisted.data.kafka.topic.name={self.state_topic}"
        return ["--bootstrap-server", self.cluster.bootstrap, "--override", state]

    def weir(self, *args: object, status: int | None = 0) -> str:
        """Both outputs, with the lines that a report wraps joined."""
        done = weir(*args, *self.flags(), status=status, timeout=600)
        return " ".join((done.stdout + done.stderr).split())

    def start(self, *args: object, terminal: bool = False) -> Run:
        self._runs.append(Run(["roll", *args, *self.flags()], self.folder / unique("cwd"), terminal=terminal))
        return self._runs[-1]

    def status(self) -> Any:
        return json.loads(weir("roll", "--status", "--json", *self.flags()).stdout)["roll"]

    def node(self, node: int) -> Any:
        [found] = [each for each in (self.status() or {"nodes": []})["nodes"] if each["id"] == node] or [{}]
        return found

    def verdict(self, *args: object, status: int) -> Any:
        return json.loads(weir("broker", "ok-to-stop", *args, "--json", *self.flags(), status=status).stdout)

    def begun(self) -> list[str]:
        """A line for each run of `restart`."""
        return self._lines("begun")

    def layout(self) -> dict[str, list[tuple[list[int], int]]]:
        """Every list and leader, once the state topic is there too."""
        if not self.cluster.partitions(self.state_topic):
            self.weir("broker", "restore", 1)
            wait_until(lambda: self.cluster.partitions(self.state_topic), "the state topic")
        topics = self.cluster.metadata().topics
        return {name: [(each.replicas, each.leader) for each in found] for name, found in topics.items()}

    def leaves(self, layout: object) -> None:
        """A broker hears of it a little late."""

        def same() -> bool:
            assert self.layout() == layout
            return True

        wait_until(same, "the lists and leaders to be as before")

    def close(self) -> None:
        """A command outlives weir, and must not start a broker after the cluster's end."""
        for run in self._runs:
            run.process.kill()
        for held in self.folder.glob("hold-*"):
            held.unlink()
        wait_until(lambda: len(self._lines("ended")) == len(self.begun()), "the commands to end", 300)
        for run in self._runs:
            run.close()

    def _lines(self, name: str) -> list[str]:
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []


@contextmanager
def watching_isrs(cluster: Cluster, topic: str) -> Iterator[set[int]]:
    """Gathers the sizes of the topic's ISRs, as each broker tells them. 0 stands for no leader."""
    sizes: set[int] = set()
    enough = threading.Event()

    def watch() -> None:
        while not enough.wait(0.1):
            for broker in cluster.running():
                with suppress(OSError, AssertionError, struct.error):  # It may stop in mid-reply.
                    found = wire.metadata(cluster.address(broker), [topic]).topics.get(topic, [])
                    sizes.update(0 if each.leader < 0 else len(each.isr) for each in found)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield sizes
    finally:
        enough.set()
        watcher.join()
