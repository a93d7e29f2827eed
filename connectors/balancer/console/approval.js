// The question before an approval, which says what will move.
import { confirm, figures, format, h, notice } from "../weir.js";
import { arriving, leaving, loadPlan, planOf } from "./plans.js";
import { brokerList } from "./summary.js";

const { count, number, size, some } = format;

export function planFigures({ bytesMoved, moves, entries, leaderChanges }) {
  const caveat = moves > 0 && bytesMoved === 0 ? ", empty or of unknown size" : "";
  const note = `in ${count(moves, "replica")}${caveat}`;
  return figures(
    { label: "Data to move", value: size(bytesMoved), note },
    { label: "Partitions to change", value: number(entries) },
    { label: "New leaders", value: number(leaderChanges) },
  );
}

function details(plan) {
  const { entries, unmet, healedBrokers = [], removedByMark = [], demotedByMark = [] } = plan;
  const except = (ids, ...others) => ids.filter((id) => !others.flat().includes(id));
  const distinct = (pick) => [...new Set(entries.flatMap(pick))];
  const brokers = (pick) => distinct(pick).sort((a, b) => a - b);
  const line = (label, items, show = brokerList) =>
    items.length > 0 && h("li", null, `${label} ${show(items)}.`);
  return h(
    "ul",
    null,
    line("Replicas leave", brokers(leaving)),
    line("Replicas arrive on", brokers(arriving)),
    line("Topics:", distinct((entry) => entry.topic), (topics) => some(topics, 6)),
    line("It heals, and first cancels any stalled execution:", healedBrokers),
    line("It marks as removed:", except(plan.removeBrokers, healedBrokers, removedByMark)),
    line("It marks as demoted:", except(plan.demoteBrokers, demotedByMark)),
    line("It marks as removed:", except(plan.removeDirs ?? [], plan.dirsByMark ?? []), some),
    line("Still unmet afterwards:", unmet.map(({ goal }) => goal), some),
  );
}

// `offer` is the executor's summary. The moves come from the balancer, if it has the same plan.
export async function confirmApproval(offer) {
  await planOf(offer.balancer).settled();
  await loadPlan(offer.balancer, offer);
  const plan = planOf(offer.balancer).value;
  const same = plan?.sequence === offer.sequence && plan.id === offer.id;
  return confirm(
    { title: `Run plan ${offer.sequence}?`, action: "Approve and run" },
    h("p", null, "This changes the Kafka cluster ", h("code", null, offer.cluster), "."),
    planFigures(offer),
    same ? details(plan) : notice("warn", `Its moves could not be read from ${offer.balancer}.`),
    h("p", { class: "muted" }, "The copying is throttled, and you can cancel it while it runs."),
  );
}
