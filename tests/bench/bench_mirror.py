"""Copies the same backlog with weir and with each of its peers, and checks each copy."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from support import Cluster, Spec
from support.copiers import Backlog, Bench, Cost, scaled

MIB = 1 << 20

SMALL = Backlog("small", 100, scaled(3_000_000), 8)
LARGE = Backlog("large", 1000, scaled(500_000), 8)
# 16 KiB is the Java producer's default.
SMALL_BATCHES = [
    replace(backlog, topic=f"{backlog.topic}-16k", codec="snappy", batch_bytes=16_384)
    for backlog in (SMALL, LARGE)
]
COMPARED = [SMALL, LARGE, *SMALL_BATCHES]
WIDE = [Backlog(f"wide-{count}", 100, scaled(1_000_000), count) for count in (100, 1000)]


def row(backlog: Backlog, measure: str, ours: str, theirs: str, ratio: float) -> None:
    """The ratio is above 1 where weir is better."""
    what = f"Mirror {backlog.records:,} records of {backlog.size} B, {backlog.partitions} partitions"
    if backlog in SMALL_BATCHES:
        what += f", from {backlog.codec} batches of {backlog.batch_bytes >> 10} KiB"
    print(f"| {what}: {measure} | {ours} | {theirs} | {ratio:.2f} |", flush=True)


def report_cpu(backlog: Backlog, weir: float, name: str, peer: float) -> None:
    ours, theirs = (f"{backlog.records / seconds:,.0f}" for seconds in (weir, peer))
    row(backlog, "records per CPU-second", ours, f"{name}: {theirs}", peer / weir)


def report(backlog: Backlog, weir: Cost, name: str, peer: Cost) -> None:
    report_cpu(backlog, weir.cpu, name, peer.cpu)
    row(backlog, "wall time", f"{weir.wall:.1f} s", f"{name}: {peer.wall:.1f} s", peer.wall / weir.wall)
    row(
        backlog,
        "peak memory",
        f"{weir.peak // MIB} MiB",
        f"{name}: {peer.peak // MIB} MiB",
        peer.peak / weir.peak,
    )


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))
        source, target = (
            stack.enter_context(Cluster.launch(folder / name, Spec(full_speed=True)))
            for name in ("source", "target")
        )
        bench = Bench(folder, source, target)
        for backlog in COMPARED:
            source.create_topic(backlog.topic, backlog.partitions)
        transactional = bench.mirror_maker(COMPARED, "once", exactly_once=True)
        for backlog, once, mirror_maker in zip(
            COMPARED, transactional, bench.mirror_maker(COMPARED), strict=True
        ):
            weir, bare = bench.weir(backlog), bench.bare_loop(backlog)
            bench.check(backlog, "weir", "mm2", "once", "bare")
            report(backlog, weir, "MirrorMaker 2", mirror_maker)
            report(backlog, weir, "MirrorMaker 2, exactly once", once)
            report_cpu(backlog, weir.cpu, "dd between two sockets", bench.sockets(backlog))
            report(backlog, weir, "bare librdkafka", bare)
        for backlog in WIDE:
            source.create_topic(backlog.topic, backlog.partitions)
            bench.fill(backlog, transaction=False)()
            weir, bare = bench.weir(backlog), bench.bare_loop(backlog)
            bench.check(backlog, "weir", "bare")
            report(backlog, weir, "bare librdkafka", bare)


if __name__ == "__main__":
    main()
