"""The destination is away for WEIR_OUTAGE_SECONDS, which this test mostly spends waiting."""

import os
import time
from collections.abc import Callable

from support import Cluster, wait_until
from support.copying import Rig, connector, first_arrivals, numbers

SECONDS = float(os.environ.get("WEIR_OUTAGE_SECONDS", 40))
MIB = 1 << 20
PARTITIONS = 4
EACH = 40_000  # Of 1 kB, in each partition: more than the host may take in.


def test_memory_stays_flat_and_diag_says_why(rig: Rig, own_kafka: Callable[..., Cluster]) -> None:
    rig.target = own_kafka()
    host = rig.serve(kafka=rig.source, settings=connector("mirror", {"stuckThresholdMs": 20_000}))
    copy = rig.copy(host, rig.topic(PARTITIONS))
    for partition in range(PARTITIONS):
        rig.source.produce(copy.topic, ["0"], partition=partition)
    copy.await_ends([1] * PARTITIONS)
    copy.await_idle()
    before = host.memory()

    rig.target.stop(1)
    went_down = time.monotonic()
    for partition in range(PARTITIONS):
        rig.source.produce(copy.topic, numbers(EACH, 1, width=1000), partition=partition)
    late = rig.copy(host, rig.topic())
    late.await_error("destination", rig.target.bootstrap)
    copy.await_error("acknowledged nothing", rig.target.bootstrap)
    wait_until(lambda: len(copy.pauses()) == PARTITIONS, "every partition to be paused")
    settled = host.memory()
    while time.monotonic() - went_down < SECONDS:
        status = copy.status()
        assert not status["healthy"] and rig.target.bootstrap in status["lastError"]
        assert host.memory() < settled + 4 * MIB
        time.sleep(1)
    print(
        f"resident: {before // MIB} MiB before, {settled // MIB} settled, {host.memory() // MIB} at the end"
    )
    assert settled - before < 100 * MIB
    wait_until(lambda: copy.status()["lag"] == PARTITIONS * EACH, "the whole lag")
    wait_until(lambda: copy.metric("stuckPartitions") == PARTITIONS, "every partition to be stuck")
    assert set(copy.pauses().values()) == {"EXCEEDED_MAX_IN_FLIGHT_MSG_THRESHOLD"}
    assert len(host.log().splitlines()) < 50

    rig.target.start(1)
    wait_until(lambda: sum(copy.ends()) > PARTITIONS, "records to flow again", timeout=10)
    copy.await_idle()
    late.await_idle()
    assert first_arrivals(rig.target, copy.topic) == dict.fromkeys(range(PARTITIONS), list(range(EACH + 1)))
    assert "cannot read" not in host.log()
