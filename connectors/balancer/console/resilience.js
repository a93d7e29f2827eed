// What survives each failure of the cluster as it is now.
import { badge, format, get, h, notice, PagedTable } from "../weir.js";
import { Cached } from "./cached.js";
import { route } from "./plans.js";

// Judging a large cluster is work, and rounds of metrics can come every few seconds.
const LEAST_GAP_MS = 60_000;

const WRITABLE = { all: "good", unknown: "", some: "warn", none: "bad" };
const DATA = { true: ["safe", "good"], unknown: ["unknown"], false: ["can be lost", "bad"] };

function failureOf({ failure, site }) {
  if (failure === "broker") return "any one broker fails";
  return failure === "split" ? `a network split cuts off ${site}` : `${site} is dead`;
}

function atRisk(harm, topics) {
  if (topics.length === 0) return null;
  const total = topics.reduce((sum, { partitions }) => sum + partitions.length, 0);
  const names = format.some(topics.map(({ topic }) => topic), 3);
  return `${format.count(total, "partition")} ${harm}: ${names}.`;
}

// The lists of partitions can be large, so only their sums are kept.
function rowOf(scenario) {
  const risks = [
    atRisk("can refuse writes", scenario.unwritable),
    atRisk("can lose data", scenario.canLoseData),
    scenario.stopsCommits && "Consumer groups cannot commit.",
  ];
  const { available, noDataLoss } = scenario;
  return { failure: failureOf(scenario), available, noDataLoss, risks: risks.filter(Boolean) };
}

export class Resilience {
  #report = new Cached();
  #round = null;
  #notBefore = 0;
  #table = new PagedTable({
    title: "Resilience",
    hint: "Rack",
    matches: ({ failure }, text) => failure.toLowerCase().includes(text),
    columns: [
      { title: "If", cell: ({ failure }) => failure },
      {
        title: "Writable partitions",
        cell: ({ available }) => badge(available, WRITABLE[available]),
      },
      { title: "Acknowledged data", cell: ({ noDataLoss }) => badge(...DATA[noDataLoss]) },
      {
        title: "At risk",
        kind: "wide",
        cell: ({ risks }) => risks.length > 0 ? risks.map((risk) => h("p", null, risk)) : null,
      },
    ],
  });

  refresh(balancer, round) {
    if (!round) {
      this.#round = null;
      return;
    }
    if (
      this.#round === null || (round.takenAtMs !== this.#round && Date.now() >= this.#notBefore)
    ) {
      this.#round = round.takenAtMs;
      this.#notBefore = Date.now() + LEAST_GAP_MS;
    }
    const takenAtMs = this.#round;
    this.#report.load(takenAtMs, async () => {
      const { scenarios, notes } = await get(route(balancer, "resilience"));
      return { rows: scenarios.map(rowOf), notes, takenAtMs };
    });
  }

  view() {
    const { value, error, loading } = this.#report;
    const notes = value?.notes.map((note) => h("li", null, note));
    return this.#table.view(value?.rows ?? [], {
      aside: value &&
        h("span", { class: "muted" }, `with acks=all · ${format.ago(value.takenAtMs)}`),
      empty: loading ? "Loading…" : "It is judged from a running balancer's metrics.",
      below: [
        error && notice("bad", format.sentence(error.message)),
        notes &&
        h("details", null, h("summary", null, "Assumptions and advice"), h("ul", null, notes)),
      ],
    });
  }
}
