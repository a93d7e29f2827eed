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

const OTHERS = [
  measure("Replicas", "replicas", format.number, "count"),
  measure("Leaders", "leaders", format.number, "count"),
  measure("Network in", "networkInBytesPerSec", rate, "bytes"),
  measure("Network out", "networkOutBytesPerSec", rate, "bytes"),
];

// Those that some broker has. Disk is a share of the capacity if every live broker has one.
export function measuresOf({ brokers }) {
  const shares = brokers.every((broker) =>
    !broker.alive || DISK_SHARE.of(broker, "before") !== null
  );
  return [shares ? DISK_SHARE : DISK_BYTES, ...OTHERS]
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
