// A copy's last audit, and the one that is running.
import { badge, button, card, figures, format, h, notice, post, quiet } from "../weir.js";

const TONES = { equal: "good", different: "bad", incomplete: "warn" };
const MOST_SHOWN = 10;

export function auditBadge({ last, running }) {
  return [
    last ? [badge(last.verdict, TONES[last.verdict]), ` ${format.ago(last.finishedMs)}`] : "never",
    running && [" ", badge("running", "info")],
  ];
}

function progress({ host, partitions, partitionsDone, bytesRead }) {
  const done = partitions === null ? "" : `: ${format.number(partitionsDone)} of ` +
    `${format.count(partitions, "partition")}, ${format.size(bytesRead)} read`;
  return notice("info", `An audit is running on ${host}${done}.`);
}

function lines(tone, items) {
  const more = items.length > MOST_SHOWN && `And ${format.number(items.length - MOST_SHOWN)} more.`;
  const list = items.slice(0, MOST_SHOWN).map((item) => h("li", null, item));
  return items.length > 0 && notice(tone, h("ul", null, list), more);
}

function result(last) {
  const count = (label, value) => ({ label, value: format.number(value) });
  return [
    quiet(
      `It compared ${format.count(last.records, "record")} in ${
        format.count(last.partitions, "partition")
      }.`,
    ),
    figures(
      count("Missing", last.missing),
      count("Extra", last.extra),
      count("Changed", last.changed),
    ),
    lines("bad", [
      ...last.differences.map(({ topic, partition, message }) =>
        `${topic}-${partition}: ${message}.`
      ),
      ...last.missingTopics.map((topic) => `Missing at the destination: ${topic}`),
    ]),
    lines("warn", last.notCompared.map((cause) => `Not compared: ${cause}`)),
    last.notes.map((note) => quiet(`${note}.`)),
  ];
}

export function auditCard(name, { value, error }) {
  const start = () => post(`datastream/${encodeURIComponent(name)}/audit`);
  const aside = value && [
    value.last && h("span", null, auditBadge({ last: value.last })),
    !value.running && button({ text: "Audit now", label: `Audit ${name}` }, start),
  ];
  return card(
    { title: `Audit of ${name}`, half: true, aside },
    error && notice("bad", format.sentence(error.message)),
    !value && !error && quiet("Loading…"),
    value?.running && progress(value.running),
    value &&
      (value.last
        ? result(value.last)
        : quiet("None has ended yet. An audit reads both sides in full.")),
  );
}
