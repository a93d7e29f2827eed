// One table of all copying datastreams. A host may have thousands, so only the rows on show are
// asked about.
import { badge, format, get, h, PagedTable, redraw } from "../weir.js";
import { auditBadge, auditCard } from "./audit.js";
import { groupsBadges, groupsCard } from "./groups.js";

// The host reads a datastream's groups from Kafka.
const GROUPS_MS = 5000;
const NO_GROUPS_MS = 60_000;

// A route's latest answer or error. A slow one holds up no other.
class Reading {
  #busy = false;
  #dueAt = 0;

  constructor(path, pause = () => 0) {
    Object.assign(this, { path, pause });
  }

  async update() {
    if (this.#busy || performance.now() < this.#dueAt) return;
    this.#busy = true;
    [this.value, this.error] = await get(this.path).then((value) => [value], (e) => [null, e]);
    this.#dueAt = performance.now() + this.pause(this);
    this.#busy = false;
    redraw();
  }
}

function readingsOf(name) {
  const path = `datastream/${encodeURIComponent(name)}`;
  const pause = ({ value }) => value?.pattern === null ? NO_GROUPS_MS : GROUPS_MS;
  return { audit: new Reading(`${path}/audit`), groups: new Reading(`${path}/groups`, pause) };
}

// A 400 says that the datastream has no such thing.
function summary({ value, error }, describe) {
  if (error) return error.status === 400 ? null : badge("unknown", "warn");
  return value ? describe(value) : "…";
}

export class CopiesPanel {
  static title = "Copies";

  #streams = [];
  #shown = new Map();
  #earlier = new Map();
  #opened = null;

  #table = new PagedTable({
    title: "Lag, groups and audits",
    hint: "Name",
    key: ({ name }) => name,
    matches: ({ name }, text) => name.toLowerCase().includes(text),
    columns: [
      { title: "Name", kind: "name", cell: ({ name }) => name },
      {
        title: "Lag in records",
        kind: "number",
        cell: ({ lag }) => lag === null ? null : format.number(lag),
      },
      {
        title: "Lag in time",
        kind: "number",
        cell: ({ lagSeconds }) =>
          lagSeconds === undefined ? null : format.duration(1000 * lagSeconds),
      },
      { title: "Groups", cell: ({ name }) => summary(this.#show(name).groups, groupsBadges) },
      {
        title: "Last audit",
        kind: "wide",
        cell: ({ name }) => summary(this.#show(name).audit, auditBadge),
      },
      { title: "Details", kind: "action", cell: ({ name }) => this.#opener(name) },
    ],
  });

  refresh(streams) {
    this.#streams = streams;
    for (const { name } of streams) {
      Object.values(this.#shown.get(name) ?? {}).forEach((reading) => reading.update());
    }
  }

  view() {
    this.#earlier = this.#shown;
    this.#shown = new Map();
    const only = this.#streams.length === 1;
    const opened = this.#streams.find(({ name }) => only || name === this.#opened);
    const readings = opened && this.#show(opened.name);
    return [
      this.#table.view(this.#streams),
      opened && [groupsCard(opened.name, readings.groups), auditCard(opened.name, readings.audit)],
    ];
  }

  #show(name) {
    let readings = this.#shown.get(name) ?? this.#earlier.get(name);
    if (!readings) {
      readings = readingsOf(name);
      Object.values(readings).forEach((reading) => reading.update());
    }
    this.#shown.set(name, readings);
    return readings;
  }

  #opener(name) {
    if (this.#streams.length === 1) return false;
    const open = this.#opened === name;
    const onclick = () => {
      this.#opened = open ? null : name;
      redraw();
    };
    const aria = { "aria-label": `Details of ${name}`, "aria-expanded": `${open}` };
    return h("button", { type: "button", onclick, ...aria }, open ? "Hide" : "Details");
  }
}
