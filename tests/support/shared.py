"""The two single-broker clusters that most Kafka tests share: `python3 -m support.shared up|down`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import wire
from support.cluster import Cluster
from support.layout import Spec
from support.program import BUILD
from support.waiting import wait_until

FOLDER = Path(os.environ.get("WEIR_TEST_KAFKA") or BUILD / "kafka")
NAMES = ("main", "other")
SPEC = Spec(
    properties={
        "log.cleaner.backoff.ms": 500,
        "log.retention.check.interval.ms": 1000,
        "log.initial.task.delay.ms": 1000,
        "log.segment.delete.delay.ms": 1000,
    }
)


def running(name: str) -> Cluster | None:
    if (FOLDER / name / "cluster.json").exists() and (cluster := Cluster(FOLDER / name)).running():
        return cluster
    return None


def launch(folder: Path, *, detach: bool = False) -> Cluster:
    """With both coordinators loaded, so that no test's deadline pays for that."""
    cluster = Cluster.launch(folder, SPEC, detach=detach)
    wait_until(lambda: wire.coordinator(cluster.address(), "warm", transactional=True), "transactions")
    cluster.committed("warm")
    return cluster


def main(action: str) -> None:
    # Clusters in a folder that the user named stay up if they were up before, for the next run.
    owned = FOLDER / "started-for-this-run"
    if action == "up" and "WEIR_TEST_KAFKA" in os.environ and all(map(running, NAMES)):
        return
    if action == "up" or owned.exists():
        for cluster in filter(None, map(running, NAMES)):
            cluster.down()
        owned.unlink(missing_ok=True)
    if action == "up":
        FOLDER.mkdir(parents=True, exist_ok=True)
        owned.touch()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: launch(FOLDER / name, detach=True), NAMES))


if __name__ == "__main__":
    main(sys.argv[1])
