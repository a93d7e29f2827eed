// A plan's moves and brokers, a page at a time.
import { badge, format, h, PagedTable } from "../weir.js";
import { conditionsOf, measuresOf } from "./measures.js";
import { arriving, leaving } from "./plans.js";
import { change } from "./summary.js";

// The ids, with those that change marked by `tag`.
function ids(list, changed, tag) {
  return list.map((id, at) => [at > 0 && ", ", changed.includes(id) ? h(tag, null, id) : id]);
}

function replicasAfter(entry) {
  const folders = (entry.log_dirs ?? []).filter((folder) => folder !== "any");
  return [
    ids(entry.replicas, arriving(entry), "ins"),
    folders.length > 0 && h("span", { class: "muted" }, ` in ${folders.join(", ")}`),
  ];
}

// A number means a broker that gains or loses the partition, or its leadership.
function matchesMove(entry, text) {
  if (!/^\d+$/.test(text)) {
    return entry.reason === text ||
      `${entry.topic}-${entry.partition}`.toLowerCase().includes(text);
  }
  const id = Number(text);
  const { replicas, from = [] } = entry;
  return replicas.includes(id) !== from.includes(id) || (replicas[0] === id) !== (from[0] === id);
}

export function movesTable() {
  return new PagedTable({
    title: "Moves",
    half: true,
    hint: "Topic, broker id or reason",
    matches: matchesMove,
    columns: [
      { title: "Partition", kind: "name", cell: (entry) => `${entry.topic}-${entry.partition}` },
      { title: "From", cell: (entry) => ids(entry.from ?? [], leaving(entry), "del") },
      { title: "To", cell: replicasAfter },
      { title: "Data", kind: "number", cell: ({ bytes }) => bytes > 0 ? format.size(bytes) : null },
      { title: "Reason", cell: ({ reason }) => reason },
    ],
  });
}

function brokerRows(plan) {
  const [first] = measuresOf(plan);
  const disk = first.name === "Disk" ? first : null;
  return plan.brokers.map((broker) => ({
    ...broker,
    disk,
    conditions: conditionsOf(plan, broker),
  }));
}

function diskCell(broker) {
  const { of, show } = broker.disk ?? {};
  if (!of || of(broker, "before") === null) return h("span", { class: "muted" }, "unknown");
  return change(show(of(broker, "before")), show(of(broker, "after")));
}

// The chart's figures, for reading and searching.
export function brokersTable() {
  const counts = (name) => ({ before, after }) =>
    change(format.number(before[name]), format.number(after[name]));
  const id = (broker) => [broker.id, broker.conditions.map((word) => [" ", badge(word, "warn")])];
  const table = new PagedTable({
    title: "Brokers",
    half: true,
    hint: "Id, rack, or “down”",
    matches: (broker, text) =>
      `${broker.id}` === text || broker.conditions.includes(text) ||
      (!/^\d+$/.test(text) && broker.rack?.toLowerCase().includes(text)),
    columns: [
      { title: "Id", cell: id },
      { title: "Rack", cell: ({ rack }) => rack },
      { title: "Disk", kind: "number", cell: diskCell },
      { title: "Replicas", kind: "number", cell: counts("replicas") },
      { title: "Leaders", kind: "number", cell: counts("leaders") },
    ],
  });
  const rows = new WeakMap();
  return {
    view(plan) {
      if (!rows.has(plan)) rows.set(plan, brokerRows(plan));
      return table.view(rows.get(plan));
    },
  };
}
