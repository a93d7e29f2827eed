// A monitor's panel: the cluster's findings, and which brokers and racks can be stopped.
import { badge, button, card, format, get, h, notice, PagedTable } from "../weir.js";

const { ago, count, number } = format;

const LEVELS = { page: "bad", warn: "warn", note: "info" };
const ANSWERS = { yes: "good", no: "bad" };
const STATUSES = {
  page: ["Something needs attention now.", "bad"],
  incomplete: ["Not everything that matters could be checked.", "warn"],
  warn: ["Something needs attention, but not at once.", "warn"],
  ok: ["The check found nothing to page or warn for.", "good"],
};

const answerBadge = (answer) => badge(answer, ANSWERS[answer]);

const stopColumns = [
  { title: "OK to stop", cell: ({ okToStop }) => answerBadge(okToStop) },
  { title: "Why", kind: "wide", cell: ({ why }) => why || null },
];

const findingsTable = () =>
  new PagedTable({
    title: "Findings",
    hint: "Id or level",
    empty: "There are none.",
    key: ({ id }) => id,
    matches: ({ id, level }, text) => id.toLowerCase().includes(text) || level === text,
    columns: [
      { title: "Level", cell: ({ level }) => badge(level, LEVELS[level]) },
      { title: "Finding", kind: "name", cell: ({ id }) => id },
      { title: "Since", cell: ({ sinceMs }) => sinceMs && ago(sinceMs) },
      {
        title: "Cause and fix",
        kind: "wide",
        cell: ({ cause, fix, command }) => [
          h("p", null, cause),
          h("p", { class: "muted" }, fix),
          command && h("p", null, h("code", null, command)),
        ],
      },
    ],
  });

const brokersTable = () =>
  new PagedTable({
    title: "Stopping one broker",
    hint: "Id or answer",
    empty: "It is not known now.",
    matches: ({ id, okToStop }, text) => `${id}` === text || okToStop === text,
    columns: [
      { title: "Broker", cell: ({ id }) => id },
      {
        title: "Round trip",
        kind: "number",
        cell: ({ roundTripMs }) => roundTripMs === null ? null : `${number(roundTripMs)} ms`,
      },
      ...stopColumns,
    ],
  });

const racksTable = () =>
  new PagedTable({
    title: "Stopping one rack",
    hint: "Rack",
    matches: ({ rack }, text) => rack.toLowerCase().includes(text),
    columns: [{ title: "Rack", kind: "name", cell: ({ rack }) => rack }, ...stopColumns],
  });

function verdictOf({ brokers, answer, blockers, unknowns, askedAtMs }) {
  const reasons = [...blockers.map(({ why }) => why), ...unknowns];
  const asked = `${brokers.length > 1 ? "Brokers" : "Broker"} ${format.some(brokers)}`;
  return notice(
    ANSWERS[answer] ?? "warn",
    h("strong", null, `${asked}: ${answer}, as of ${new Date(askedAtMs).toLocaleTimeString()}.`),
    reasons.length > 0 && h("ul", null, reasons.map((reason) => h("li", null, reason))),
  );
}

export class MonitorPanel {
  #path;
  #report;
  #typed = "";
  #verdict = null;
  #findings = findingsTable();
  #brokers = brokersTable();
  #racks = racksTable();

  async refresh({ name }) {
    this.#path = `monitor/${encodeURIComponent(name)}`;
    this.#report = await get(this.#path);
  }

  view() {
    const { status, counts, takenAtMs, judgedAtMs, findings, brokers, racks } = this.#report;
    const [summary, tone] = STATUSES[status];
    const checked = counts &&
      ` ${count(counts.brokers, "broker")} and ${count(counts.partitions, "partition")}` +
        ` were checked ${ago(takenAtMs)}.`;
    const aside = judgedAtMs && h("span", { class: "muted" }, ago(judgedAtMs));
    const half = racks.length > 0;
    return [
      h("p", { class: "row" }, badge(status, tone), h("span", null, summary, checked)),
      this.#findings.view(findings),
      this.#brokers.view(brokers, { half, aside }),
      half && this.#racks.view(racks, { half, aside }),
      this.#question(),
    ];
  }

  #question() {
    const input = h("input", {
      size: 16,
      placeholder: "1, 4",
      "aria-label": "Brokers to stop",
      oninput: (event) => this.#typed = event.target.value,
    });
    return card(
      { title: "Stopping brokers together" },
      h("div", { class: "row" }, input, button({ text: "Ask now" }, () => this.#ask())),
      this.#verdict && verdictOf(this.#verdict),
    );
  }

  async #ask() {
    this.#verdict = null;
    const ids = this.#typed.split(/[\s,]+/).filter(Boolean);
    if (ids.length === 0 || !ids.every((id) => /^\d+$/.test(id))) {
      throw new Error("Enter brokers' ids first, such as 1, 4.");
    }
    const askedAtMs = Date.now();
    this.#verdict = { ...await get(`${this.#path}/ok-to-stop?brokers=${ids}`), askedAtMs };
  }
}
