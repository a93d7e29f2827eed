"""The planner's problem as a mixed-integer program for HiGHS, to judge plans by."""

from collections import defaultdict
from typing import Any

import highspy

GIB = 2**30

Terms = dict[int, float]  # By variable.


def fewest_bytes(
    cluster: Any, limits: dict[tuple[str, bool, int], int], start: dict[str, Any] | None, seconds: float
) -> float | None:
    """The bytes of the best placement found that is in band and within the limits, if there is one.

    `cluster` is the judge's. Replicas cross racks only where all brokers are levelled together.
    The search begins at the snapshot `start`.
    """
    rows: dict[tuple[object, ...], Terms] = defaultdict(dict)
    ranges: dict[tuple[object, ...], tuple[float, float]] = {}
    totals: dict[tuple[str, str], float] = defaultdict(float)
    costs: list[float] = []
    first: list[float] = []
    begun = {(t["name"], p["partition"]): p for t in (start or {}).get("topics", []) for p in t["partitions"]}

    def pool_of(goal: str, broker: int) -> str:
        return str(cluster.rack(broker)) if len(cluster.pools(goal)) > 1 else ""

    for key, partition in cluster.partitions.items():
        replicas, rate = partition["replicas"], partition["bytesInPerSec"]
        planned = begun.get(key, partition)["replicas"]
        follower = {"disk": partition["sizeBytes"], "replicas": 1, "network-in": rate}
        leader = {"leaders": 1, "network-out": partition["bytesOutPerSec"] + (len(replicas) - 1) * rate}
        for goal, load in follower.items():
            for broker in planned:
                totals[goal, pool_of(goal, broker)] += load
        for goal, load in leader.items():
            totals[goal, ""] += load
        ranges["factor", key], ranges["leader", key] = (len(replicas), len(replicas)), (1, 1)
        for broker in cluster.receivers:
            holds, leads, rack = len(costs), len(costs) + 1, cluster.rack(broker)
            costs += [0 if broker in replicas else partition["sizeBytes"] / GIB, 0]
            first += [broker in planned, broker == planned[0]]
            rows["factor", key][holds] = rows["leader", key][leads] = rows["rack", key, rack][holds] = 1
            held = sum(cluster.rack(other) == rack for other in planned)
            fixed = cluster.by_rack or len(replicas) >= len(cluster.racks)
            ranges["rack", key, rack] = (held, held) if fixed else (0, 1)
            rows["follows", key, broker], ranges["follows", key, broker] = {leads: 1, holds: -1}, (-1, 0)
            for variable, loads in ((holds, follower), (leads, leader)):
                for goal, load in loads.items():
                    rows[goal, broker][variable] = load
                if (cell := (key[0], variable == leads, broker)) in limits:
                    rows[cell][variable], ranges[cell] = 1, (0, limits[cell])
    for goal in cluster.request.goals:
        for pool in cluster.pools(goal):
            for broker, (low, _, high) in cluster.bands(
                goal, pool, totals[goal, pool_of(goal, pool[0])]
            ).items():
                ranges[goal, broker] = (low, high)

    solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"output_flag": False, "time_limit": seconds, "mip_rel_gap": 0.001}.items():
        solver.setOptionValue(option, value)
    count = len(costs)
    solver.addVars(count, [0] * count, [1] * count)
    solver.changeColsCost(count, list(range(count)), costs)
    solver.changeColsIntegrality(count, list(range(count)), [1] * count)
    for name, (low, high) in ranges.items():
        scale = max(1.0, high / 1000)  # The solver's tolerances are absolute.
        terms = rows[name]
        solver.addRow(low / scale, high / scale, len(terms), list(terms), [v / scale for v in terms.values()])
    known = [GIB * sum(cost * value for cost, value in zip(costs, first, strict=True))] if start else []
    if start:
        solver.setSolution(count, list(range(count)), first)
    solver.run()
    if solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
        known.append(GIB * solver.getInfo().objective_function_value)
    return min(known, default=None)
