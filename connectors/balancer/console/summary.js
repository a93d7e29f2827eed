// A plan's totals, its goals and what it leaves unmet.
import { badge, card, figures, format, h, notice, quiet, table } from "../weir.js";

const { count, number, percent, sentence, size, some } = format;

export const brokerList = (ids) => `broker${ids.length === 1 ? "" : "s"} ${some(ids)}`;

function dataFigure({ moves, bytesMoved, brokers }) {
  const sized = bytesMoved > 0 || brokers.some((broker) => "diskBytes" in broker.before);
  const label = "Data to move";
  if (moves > 0 && !sized) return { label, value: "Unknown", note: "the metrics have no sizes" };
  return { label, value: size(bytesMoved), note: `in ${count(moves, "replica")}` };
}

function boundFigure({ bytesMoved, bytesLowerBound: bound, unmet }) {
  const label = "Proven minimum";
  if (bound === undefined) {
    return { label, value: "Unknown", note: unmet.length > 0 && "because a goal is unmet" };
  }
  const excess = Math.ceil(1000 * (bytesMoved - bound) / bound) / 1000;
  const note = bound > 0 &&
    (excess > 0 ? `the plan is within ${percent(excess, 1)} of it` : "the plan moves no more");
  return { label, value: size(bound), note };
}

function totals(plan) {
  const met = plan.goals.filter((goal) => goal.after.outOfBand === 0).length;
  return figures(dataFigure(plan), boundFigure(plan), {
    label: "Partitions to change",
    value: number(plan.entries.length),
    note: `${number(plan.leaderChanges)} with a new leader`,
  }, {
    label: "Goals met",
    value: plan.goals.length > 0 ? `${met} of ${plan.goals.length}` : "–",
    note: `within ${+(100 * plan.options.tolerance).toFixed(2)}% of a fair share`,
  });
}

function unmetItem({ goal, brokers, why, hint }) {
  const where = brokers.length > 0 && `, on ${brokerList(brokers)}`;
  return h("li", null, h("strong", null, goal), where, `: ${why}. `, sentence(hint));
}

export function summaryView(plan, superseded) {
  const facts = [
    plan.cluster && `cluster ${plan.cluster}`,
    `id ${plan.id}`,
    format.ago(plan.createdAtMs),
  ];
  const aside = [
    superseded && badge("loading a newer plan", "info"),
    h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
  ];
  return card(
    { title: `Plan ${plan.sequence}`, aside },
    plan.entries.length > 0
      ? totals(plan)
      : quiet("Nothing to move. This plan withdraws those before it."),
    plan.unmet.length > 0 &&
      notice("warn", h("strong", null, "Not met"), h("ul", null, plan.unmet.map(unmetItem))),
    plan.warnings.length > 0 &&
      h("ul", { class: "muted" }, plan.warnings.map((warning) => h("li", null, warning))),
  );
}

// "before → after", with the second in front.
export function change(before, after) {
  return before === after ? after : [h("span", { class: "muted" }, `${before} → `), after];
}

export function goalsView({ goals, options }) {
  const both = (show) => ({ before, after }) => change(show(before), show(after));
  const verdict = ({ goal, after }) => {
    if (after.outOfBand > 0) return badge("not met", "warn");
    const rounded = /replicas|leaders/.test(goal) && after.worst > options.tolerance + 0.0005;
    return badge(rounded ? "met, rounded" : "met", "good");
  };
  const columns = [
    { title: "Goal", cell: ({ goal }) => goal },
    { title: "Brokers outside", kind: "number", cell: both((it) => number(it.outOfBand)) },
    { title: "Furthest off", kind: "number", cell: both((it) => percent(it.worst, 1)) },
    { title: "After the plan", kind: "action", cell: verdict },
  ];
  const content = goals.length > 0 ? table(columns, goals) : quiet("The plan lists no goals.");
  return card({ title: "Goals", half: true }, content);
}
