#!/usr/bin/env python3
"""Judges the default plan on each shape of small, skewed cluster, and prints a table."""

import argparse
import copy
import importlib
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT.parent / "shared/tools"))
judge_plan = importlib.import_module("judge_plan")
shapes = importlib.import_module("make_real_cluster")

MOST_BYTES = 1.05  # Of all plans that end in band, against their bounds.
LARGE = 0.01  # Of the cluster's bytes, or of its traffic.
GIB = 2**30

Json = dict[str, Any]
Limits = dict[tuple[str, bool, int], int]  # By topic, whether it is of leaders, and broker.


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    moved: float
    bound: float
    best: float | None  # The fewest bytes of any plan that is known to end in band.
    unmet: list[str]
    doubled: tuple[int, int]  # Large topics with twice the even count of leaders on one broker.
    faults: list[str]


def plan_for(snapshot: Json, *flags: str) -> tuple[Json, float]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(snapshot, file)
        file.flush()
        start = time.perf_counter()
        command = [str(ROOT / "build/bin/weir"), "plan", "-i", file.name, "--json", *flags]
        text = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        seconds = time.perf_counter() - start
    return json.loads(text), seconds


def large_topics(snapshot: Json) -> list[Json]:
    def amount(topics: list[Json], key: str) -> float:
        return float(sum(partition[key] for topic in topics for partition in topic["partitions"]))

    keys = ("sizeBytes", "bytesInPerSec", "bytesOutPerSec")
    least = {key: LARGE * amount(snapshot["topics"], key) for key in keys}
    return [
        topic
        for topic in snapshot["topics"]
        if topic["name"].startswith("__") or any(amount([topic], key) >= least[key] for key in keys)
    ]


def counts(topic: Json, leaders: bool) -> Counter[int]:
    return Counter(at for each in topic["partitions"] for at in each["replicas"][: 1 if leaders else None])


def limits_of(snapshot: Json, removed: frozenset[int]) -> Limits:
    """The most that any broker of its rack has now, or the even count if that is more."""
    limits: Limits = {}
    brokers = [broker for broker in snapshot["brokers"] if broker["id"] not in removed]
    rack_of = {broker["id"]: broker.get("rack") for broker in snapshot["brokers"]}
    for topic in large_topics(snapshot):
        in_every_rack = len(topic["partitions"][0]["replicas"]) >= len(set(rack_of.values()))
        for leaders in (False, True):
            held = counts(topic, leaders)
            group = rack_of if in_every_rack and not leaders else dict.fromkeys(rack_of)
            weight = {broker["id"]: 1 if leaders else broker["capacityBytes"] for broker in brokers}
            for broker in weight:
                peers = [other for other in weight if group[other] == group[broker]]
                in_group = sum(count for other, count in held.items() if group[other] == group[broker])
                total = max(in_group, held.total() / len(set(group.values())))
                even = math.ceil(total * weight[broker] / sum(weight[other] for other in peers) - 1e-9)
                peak = max(held[other] * weight[broker] // weight[other] for other in peers)
                limits[topic["name"], leaders, broker] = max(even, peak)
    return limits


def doubled(snapshot: Json, brokers: int) -> int:
    return sum(
        max(counts(topic, True).values()) >= 2 * math.ceil(len(topic["partitions"]) / brokers)
        for topic in large_topics(snapshot)
    )


def judge(shape: str, seed: int, solver_seconds: float) -> Result:
    snapshot = shapes.make_real_cluster(shape, seed)
    removed = frozenset(shapes.SHAPES[shape].remove)
    flags = ["--remove-brokers", ",".join(map(str, sorted(removed)))] if removed else []
    plan, seconds = plan_for(snapshot, *flags)
    summary = plan["plan"]
    goals = tuple(goal for goal in summary["options"]["goals"] if goal in judge_plan.GOALS)
    request = judge_plan.Request(goals=goals, removed=removed)
    verdict, result = judge_plan.judge(copy.deepcopy(snapshot), plan, request)
    limits = limits_of(snapshot, removed)
    after = {topic["name"]: topic for topic in result["topics"]}
    piled = {
        name for (name, leaders, at), limit in limits.items() if counts(after[name], leaders)[at] > limit
    }

    moved, bound = verdict["bytesMoved"], summary.get("bytesLowerBound", 0)
    best = moved if verdict["inBand"] else None
    if solver_seconds > 0 and (best is None or moved > 1.005 * bound):
        from exact_plan import fewest_bytes

        cluster = judge_plan.Cluster(snapshot, request)
        best = fewest_bytes(cluster, limits, result if verdict["inBand"] else None, solver_seconds)
    checks = {
        f"is not safe: {verdict['breaches']}": verdict["safe"],
        f"piles up {sorted(piled)}": not piled,
        "is wrong about its goals": verdict["inBand"] == (not summary["unmet"]),
        "has a bound above a plan": bound <= (best or 0) * (1 + 1e-6),
        "is out of band where the solver is in": verdict["inBand"] or best is None,
        "leaves something for a second plan": not plan_for(result, *flags)[0]["partitions"],
    }
    brokers = len(snapshot["brokers"])
    return Result(
        f"{shape} {seed}",
        seconds,
        moved,
        bound,
        best,
        [unmet["goal"] for unmet in summary["unmet"]],
        (doubled(snapshot, brokers), doubled(result, brokers - len(removed))),
        [fault for fault, held in checks.items() if not held],
    )


def row(title: str, results: list[Result]) -> str:
    level = [each for each in results if not each.unmet]
    moved, bound = sum(each.moved for each in level), sum(each.bound for each in level)
    best = sum(each.best or 0 for each in level)
    before, after = (sum(each.doubled[at] for each in results) for at in (0, 1))
    cells = [
        title,
        f"{len(level)} of {len(results)}",
        *(f"{amount / GIB:,.0f}" for amount in (moved, best, bound)),
        f"{moved / bound:.3f}" if bound else "-",
        f"{before} → {after}",
        f"{max(each.seconds for each in results):.2f} s",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 7])
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=list(shapes.SHAPES))
    parser.add_argument(
        "--solver",
        type=float,
        default=0,
        metavar="SECONDS",
        help="let HiGHS try to beat each plan that is above its bound or out of band",
    )
    args = parser.parse_args()
    print("| Shape | In band | GiB moved | Best known | Bound | Ratio | Doubled leaders | Slowest |")
    print("|---" * 8 + "|")
    results: list[Result] = []
    for shape in args.shapes:
        results += [judge(shape, seed, args.solver) for seed in args.seeds]
        print(row(f"`{shape}`", results[-len(args.seeds) :]), flush=True)
    print(row("All", results))

    level = [each for each in results if not each.unmet]
    faults = [f"The plan for {each.name} {fault}." for each in results for fault in each.faults]
    if sum(each.moved for each in level) > MOST_BYTES * sum(each.bound for each in level):
        faults.append(f"The plans move more than {MOST_BYTES} times their bounds.")
    for each in results:
        if each.unmet:
            print(
                f"{each.name} does not meet {', '.join(each.unmet)}, and moves {each.moved / GIB:,.0f} GiB."
            )
    print("\n".join(faults))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
