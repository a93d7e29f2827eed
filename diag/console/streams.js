// The datastreams' health, with pause and resume.
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { PagedTable } from "./table.js";
import { badge, button, notice } from "./widgets.js";

export async function readStreams() {
  const { elements } = await get("diag?q=status&format=json");
  const streams = elements
    .flatMap(({ status: { connector, type, datastreams } }) =>
      datastreams.map((stream) => ({ ...stream, connector, type }))
    )
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return { streams, partial: elements.some(({ succeeded }) => !succeeded) };
}

function healthOf({ status, healthy }) {
  if (status === "READY") return healthy ? ["healthy", "good"] : ["unhealthy", "bad"];
  return [status.toLowerCase(), status === "PAUSED" ? "warn" : ""];
}

function troubleOf({ lastError, warnings = [] }) {
  return [lastError, ...warnings].filter(Boolean).join(" ") || null;
}

function toggle({ name, status }) {
  const text = { READY: "Pause", PAUSED: "Resume", STOPPED: "Resume" }[status];
  const act = () => post(`datastream/${encodeURIComponent(name)}?action=${text.toLowerCase()}`);
  return Boolean(text) && button({ text, label: `${text} ${name}` }, act);
}

const list = new PagedTable({
  title: "Datastreams",
  empty: ["There are none yet. ", h("code", null, "weir stream apply FILE"), " creates one."],
  hint: "Name, connector or health",
  key: (stream) => stream.name,
  matches: (stream, text) =>
    stream.name.toLowerCase().includes(text) || stream.connector.toLowerCase() === text ||
    healthOf(stream)[0].startsWith(text),
  columns: [
    { title: "Name", kind: "name", cell: (stream) => stream.name },
    { title: "Connector", cell: (stream) => stream.connector },
    { title: "Health", cell: (stream) => badge(...healthOf(stream)) },
    { title: "Lag", kind: "number", cell: ({ lag }) => lag === null ? null : number(lag) },
    { title: "Last error", kind: "wide", cell: troubleOf },
    { title: "Action", kind: "action", cell: toggle },
  ],
});

export function streamsView({ streams, partial }) {
  const unhealthy = streams.filter((stream) => healthOf(stream)[1] === "bad").length;
  return list.view(streams, {
    aside: unhealthy > 0 && badge(`${number(unhealthy)} unhealthy`, "bad"),
    below: partial &&
      notice("warn", "A host does not answer, so the lag of its tasks is not counted."),
  });
}
