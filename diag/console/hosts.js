// The hosts of the cluster. They are read on their own, since a silent one makes the answer slow.
import { get } from "./api.js";
import { h } from "./dom.js";
import { number, sentence } from "./format.js";
import { redraw } from "./signals.js";
import { PagedTable } from "./table.js";
import { badge, notice } from "./widgets.js";

let known = null;
let failure = null;
let busy = false;

export async function refreshHosts() {
  if (busy) return;
  busy = true;
  try {
    known = await get("hosts");
    failure = null;
  } catch (error) {
    failure = error;
  }
  busy = false;
  redraw();
}

function stateOf({ live, leaving, leader }) {
  if (!live) return badge("silent", "bad");
  if (leaving) return badge("leaving", "warn");
  return badge(leader ? "leader" : "live", "good");
}

const list = new PagedTable({
  title: "Hosts",
  hint: "Name",
  matches: ({ name }, text) => name.toLowerCase().includes(text),
  columns: [
    { title: "Name", kind: "name", cell: ({ name }) => name },
    { title: "State", cell: stateOf },
    { title: "Tasks", kind: "number", cell: ({ tasks }) => number(tasks.length) },
  ],
});

export function hostsView() {
  const hosts = known?.hosts ?? [];
  return list.view(hosts, {
    aside: known && h("span", { class: "muted" }, `cluster ${known.cluster}`),
    empty: known ? "No host has joined yet." : !failure && "Loading…",
    below: [
      failure && notice("bad", sentence(failure.message)),
      hosts.filter(({ error }) => error).map(({ name, error }) =>
        notice("bad", `${name}: ${error}`)
      ),
    ],
  });
}
