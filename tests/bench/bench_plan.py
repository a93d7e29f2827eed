"""The whole of `weir plan` (read, plan, verify, write) beside the last release and Python's json.load."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, WEIR
from support.release import released_program

RUNS = 5
LOAD = """
import json, sys, time
start = time.perf_counter()
with open(sys.argv[1]) as file:
    loaded = json.load(file)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


@dataclass(frozen=True)
class Result:
    weir: Cost
    release: Cost
    python: Cost
    plan: Path


def run(command: Sequence[str | Path], output: Path) -> Cost:
    """This process must stay small, since a child's peak memory starts from its parent's."""
    with output.open("w") as file:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(seconds, usage.ru_maxrss / 1024)


def least(costs: list[Cost]) -> Cost:
    return Cost(min(cost.seconds for cost in costs), min(cost.mebibytes for cost in costs))


def measure(folder: Path, scenario: str, brokers: int, replicas: int) -> Result:
    snapshot, plan, output = folder / "cluster.json", folder / f"{scenario}-{replicas}.json", folder / "out"
    size = [f"--brokers={brokers}", f"--replicas={replicas}"]
    run([sys.executable, ROOT / "tests" / "support" / "generator.py", scenario, *size], snapshot)
    ours, released, theirs = [], [], []
    for _ in range(RUNS):
        released.append(run([released_program(), "plan", "-i", snapshot, "-o", plan], output))
        ours.append(run([WEIR, "plan", "-i", snapshot, "-o", plan], output))
        memory = run([sys.executable, "-c", LOAD, snapshot], output).mebibytes
        theirs.append(Cost(float(output.read_text()), memory))
    return Result(least(ours), least(released), least(theirs), plan)


def row(what: str, ours: float, theirs: float, unit: str, peer: str) -> None:
    print(f"| {what} | {ours:,.2f} {unit} | {theirs:,.2f} {unit} ({peer}) | {ours / theirs:.2f} |")


def report(scenario: str, large: Result, small: Result) -> None:
    what = f"plan, {scenario}, 990 brokers and 1,000,000 replicas"
    row(f"{what}: time", large.weir.seconds, large.python.seconds, "s", "json.load")
    row(f"{what}: time", large.weir.seconds, large.release.seconds, "s", "the release")
    row(f"{what}: peak memory", large.weir.mebibytes, large.python.mebibytes, "MiB", "json.load")
    tenth = "99 brokers and 100,000 replicas"
    row(f"{what}: growth of time", large.weir.seconds, small.weir.seconds, "s", tenth)
    row(f"{what}: growth of memory", large.weir.mebibytes, small.weir.mebibytes, "MiB", tenth)
    summary = json.loads(large.plan.read_text())["plan"]
    if summary["unmet"]:
        sys.exit(f"{what} ends out of band: {summary['unmet'][0]['why']}")
    moved, bound = summary["bytesMoved"] / 2**40, summary["bytesLowerBound"] / 2**40
    row(f"{what}: bytes moved", moved, bound, "TiB", "proven minimum")


def report_out_of_reach(folder: Path) -> None:
    """No band of bytes can be met without a tolerance."""
    usual = measure(folder, "drift", 300, 300_000).weir
    command: list[str | Path] = [WEIR, "plan", "-i", folder / "cluster.json", "-o", folder / "plan.json"]
    exact = least([run([*command, "--tolerance", "0"], folder / "out") for _ in range(RUNS)])
    row("plan, drift, 300 brokers, --tolerance 0: time", exact.seconds, usual.seconds, "s", "5%")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = {
            scenario: (measure(folder, scenario, 990, 1_000_000), measure(folder, scenario, 99, 100_000))
            for scenario in ("drift", "scale-out")
        }
        for scenario, (large, small) in results.items():
            report(scenario, large, small)
        report_out_of_reach(folder)


if __name__ == "__main__":
    main()
