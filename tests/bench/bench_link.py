"""Copies one partition over a round trip of 100 ms with weir, its last release and MirrorMaker 2."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from support import Cluster, Spec
from support.copiers import PRODUCER, Backlog, Bench, Cost, scaled
from support.relay import Relay
from support.release import released_program

ROUND_TRIP = 0.1
RECORDS = scaled(1_000_000)


def report(link: str, weir: Cost, name: str, peer: Cost) -> None:
    """Each ratio is above 1 where weir is better."""
    what = f"Mirror one partition of {RECORDS:,} records of 1 kB, with the {link} 100 ms away"
    rates = [f"{RECORDS / cost.flowing:,.0f}" for cost in (weir, peer)]
    rows = [
        ("records a second, once they flow", *rates, peer.flowing / weir.flowing),
        ("wall time", f"{weir.wall:.1f} s", f"{peer.wall:.1f} s", peer.wall / weir.wall),
        ("peak memory", f"{weir.peak >> 20} MiB", f"{peer.peak >> 20} MiB", peer.peak / weir.peak),
    ]
    for measure, ours, theirs, ratio in rows:
        print(f"| {what}: {measure} | {ours} | {name}: {theirs} | {ratio:.2f} |", flush=True)


def measure(link: str, release: Path) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))
        relay = stack.enter_context(Relay(ROUND_TRIP))
        clusters = {
            name: stack.enter_context(
                Cluster.launch(
                    folder / name, Spec(full_speed=True, relayed=relay.address if name == link else "")
                )
            )
            for name in ("source", "destination")
        }
        relay.serve(clusters[link].listener("RELAYED"))
        bench = Bench(folder, *clusters.values())
        if link == "source":
            bench.source_address = relay.address
        else:
            bench.target_address = relay.address
        backlog = Backlog(bench.source.create_topic("distant"), 1000, RECORDS, 1)
        [mirror_maker] = bench.mirror_maker([backlog])
        released = bench.weir(backlog, "release", release, PRODUCER)
        weir = bench.weir(backlog)
        bench.check(backlog, "weir", "release", "mm2")
        report(link, weir, "the release", released)
        report(link, weir, "MirrorMaker 2", mirror_maker)


if __name__ == "__main__":
    for distant in ("source", "destination"):
        measure(distant, released_program())
