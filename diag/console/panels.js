// The plugins' panels: one for each datastream of a connector type that a plugin has a class for.
// A class with a static `title` has one panel for all its datastreams.
import { get } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { redraw } from "./signals.js";
import { notice, quiet } from "./widgets.js";

const classes = new Map(); // By connector type, in the order in which panels are shown.
const broken = [];
let slots = new Map(); // By type and datastream.

export async function loadParts() {
  const names = await get("console/parts.json");
  const parts = await Promise.allSettled(
    names.map((name) => import(`./${encodeURIComponent(name)}/panels.js`)),
  );
  parts.forEach(({ value, reason }, at) => {
    if (reason) broken.push(`The panels of ${names[at]} did not load: ${reason.message}`);
    for (const [type, Panel] of Object.entries(value?.default ?? {})) classes.set(type, Panel);
  });
}

// A slow or failing panel holds up no other.
async function refreshSlot(slot) {
  if (slot.busy) return;
  slot.busy = true;
  try {
    slot.panel ??= new slot.Panel();
    await slot.panel.refresh(slot.streams ?? slot.stream);
    Object.assign(slot, { loaded: true, error: null });
  } catch (error) {
    slot.error = error;
  }
  slot.busy = false;
  redraw();
}

export function refreshPanels(streams) {
  const earlier = slots;
  slots = new Map();
  const keep = (key, Panel, subject) => {
    slots.set(key, Object.assign(slots.get(key) ?? earlier.get(key) ?? { key, Panel }, subject));
    earlier.delete(key);
  };
  for (const [type, Panel] of classes) {
    if (Panel.title) {
      const all = streams.filter((each) => classes.get(each.type) === Panel);
      if (all.length > 0) keep(Panel.title, Panel, { streams: all });
      continue;
    }
    for (const stream of streams.filter((each) => each.type === type)) {
      keep(`${type}/${stream.name}`, Panel, { stream });
    }
  }
  slots.forEach(refreshSlot);
  earlier.forEach((slot) => slot.panel?.close?.());
}

function contentOf({ panel, loaded, error }) {
  try {
    return loaded ? panel.view() : !error && quiet("Loading…");
  } catch (fault) {
    reportError(fault);
    return notice("bad", `This panel cannot be drawn: ${fault.message}`);
  }
}

function slotView(slot) {
  const { key, Panel, stream, loaded, error } = slot;
  const label = Panel.title ?? `${stream.type} ${stream.name}`;
  return h(
    "section",
    { key, class: "grid panel", tabindex: -1, "aria-label": label },
    h("h2", null, Panel.title ?? [h("span", { class: "kind" }, stream.type), " ", stream.name]),
    error && notice("bad", sentence(error.message), loaded && " What follows may be out of date."),
    contentOf(slot),
  );
}

export const panelsView = () => [
  broken.map((message) => notice("bad", message)),
  [...slots.values()].map(slotView),
];
