#!/usr/bin/env python3
"""Checks the built program against reference results that were made independently of it."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WEIR = ROOT / "build/bin/weir"
SHARED = ROOT.parent / "shared"
ROUNDING_GB = 0.05

Check = tuple[str, object, object]  # What was checked, the result, and the expected result.


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def offload(args: list[str], snapshot: Any) -> tuple[str, Any]:
    """The report and the changed partitions of `weir rebalance` or `weir scale`."""
    with tempfile.TemporaryDirectory() as folder:
        source, combined = Path(folder, "input"), Path(folder, "all.json")
        source.write_text(json.dumps(snapshot))
        report = output_of(WEIR, *args, "-i", source, "--out-path", folder, "--out-file", "all")
        return report, json.loads(combined.read_text())["partitions"] if combined.exists() else []


def topicmappr_cases() -> Iterator[Check]:
    for line in (SHARED / "data/topicmappr-cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        yield case["name"], offload(case["args"], case["snapshot"])[1], case["expected"]["partitions"]


def figures(report: str, label: str) -> list[float]:
    line = next(line.strip() for line in report.splitlines() if line.strip().startswith(label))
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


def wiki_examples() -> Iterator[Check]:
    for example in json.loads((SHARED / "data/wiki-examples-expected.json").read_text())["examples"]:
        name, page, expected = example["name"], example["printed"], example["expected"]
        snapshot = json.loads((SHARED / "data" / example["snapshot"]).read_text())
        report, partitions = offload(example["args"], snapshot)
        yield f"{name} plan", partitions, expected["partitions"]
        yield f"{name} moves", len(re.findall(r"GB\] \S+ p\d+ -> ", report)), expected["moves"]
        yield f"{name} targets", list(map(int, re.findall(r"(?m)^  (\d+)$", report))), page["targetedBrokers"]
        printed = {
            "Free storage mean": [page["meanGb"], page["harmonicMeanGb"]],
            "Sources limited": [page["sourceLimitGb"]],
            "Destinations limited": [page["destinationLimitGb"]],
        }
        for label, key in (
            ("range:", "rangeGb"),
            ("range spread", "rangeSpreadPercent"),
            ("std.", "stdDeviationGb"),
        ):
            printed[label] = [
                page[key]["before"],
                page[key]["after"] if expected["sameAsPage"] else expected[key],
            ]
        for label, want in printed.items():
            got = figures(report, label)
            close = all(abs(a - b) <= ROUNDING_GB for a, b in zip(got, want, strict=True))
            yield f"{name} {label}", want if close else got, want


def failure_tables() -> Iterator[Check]:
    for table in json.loads((SHARED / "data/failure-tables.json").read_text()):
        for row in table["rows"]:
            design = f"--layout {table['layout']} --replication-factor {table['replicationFactor']}"
            design += f" --min-isr {row['minIsr']}"
            scenarios = json.loads(output_of(WEIR, "resilience", "--json", *design.split()))["scenarios"]
            got = [
                {key: scenario[key] for key in row["expected"]}
                for scenario in scenarios
                if scenario["failure"] == row["failure"] and row.get("site") in (None, scenario.get("site"))
            ]
            yield f"{design}: {row['failure']} {row.get('site', '')}", got, [row["expected"]]


def three_goal_plans() -> Iterator[Check]:
    goals = ("--goals", "disk,replicas,leaders")
    for scenario in ("drift", "scale-out"):
        with tempfile.TemporaryDirectory() as folder:
            cluster, plan = Path(folder, "cluster.json"), Path(folder, "plan.json")
            cluster.write_text(output_of(sys.executable, SHARED / "tools/make_cluster.py", scenario))
            output_of(WEIR, "plan", "-i", cluster, "-o", plan, *goals)
            verdict = json.loads(
                output_of(sys.executable, SHARED / "tools/judge_plan.py", cluster, plan, *goals)
            )
        yield f"{scenario} is safe and in band", (verdict["safe"], verdict["inBand"]), (True, True)


def main() -> int:
    failed = False
    for group in (topicmappr_cases, wiki_examples, failure_tables, three_goal_plans):
        checks = list(group())
        wrong = [(name, got, want) for name, got, want in checks if got != want]
        for name, got, want in wrong:
            print(f"{name}: got {got}, expected {want}")
        print(f"{group.__name__}: {len(checks) - len(wrong)} passed, {len(wrong)} failed", flush=True)
        failed |= bool(wrong) or not checks
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
