// The kinds of load that a plan gives for each broker.
import { format } from "../weir.js";

const rate = (bytes) => `${format.size(bytes)}/s`;

// `of(broker, when)` is null where the load is unknown; `when` is "before" or "after".
function measure(name, field, show, unit) {
  return { name, show, unit, of: (broker, when) => broker[when][field] ?? null };
}

const DISK_BYTES = measure("Disk", "diskBytes", format.size, "bytes");

const DISK_SHARE = {
  name: "Disk",
  unit: "share",
  show: (fraction) => format.percent(fraction, fraction > 0 && fraction < 0.01 ? 3 : 1),
  of(broker, when) {
    const bytes = DISK_BYTES.of(broker, when);
    return bytes !== null && broker.capacityBytes > 0 ? bytes / broker.capacityBytes : null;
  },
};

const CPU_CORES = measure("CPU", "cpuCores", (cores) => `${cores.toFixed(2)} cores`, "cores");

const CPU_SHARE = {
  name: "CPU",
  unit: "cores",
  show: (fraction) => format.percent(fraction, 1),
  of(broker, when) {
    const cores = CPU_CORES.of(broker, when);
    return cores !== null && broker.cpuCapacityCores > 0 ? cores / broker.cpuCapacityCores : null;
  },
};

const OTHERS = [
  measure("Replicas", "replicas", format.number, "count"),
  measure("Leaders", "leaders", format.number, "count"),
  measure("Network in", "networkInBytesPerSec", rate, "bytes"),
  measure("Network out", "networkOutBytesPerSec", rate, "bytes"),
];

// Those that some broker has. Disk and CPU are shares if every live broker has a capacity.
export function measuresOf({ brokers }) {
  const best = (share, amount) =>
    brokers.every((broker) => !broker.alive || share.of(broker, "before") !== null)
      ? share
      : amount;
  return [best(DISK_SHARE, DISK_BYTES), ...OTHERS, best(CPU_SHARE, CPU_CORES)]
    .filter(({ of }) => brokers.some((broker) => of(broker, "before") !== null));
}

// "down", "removed" and "demoted", as far as they apply.
export function conditionsOf(plan, { id, alive }) {
  return [
    !alive && "down",
    plan.removeBrokers.includes(id) && "removed",
    plan.demoteBrokers.includes(id) && "demoted",
  ].filter(Boolean);
}
