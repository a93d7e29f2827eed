// The plugins' panels: one for each datastream of a connector type that a plugin has a class for.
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
    await slot.panel.refresh(slot.stream);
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
  for (const [type, Panel] of classes) {
    for (const stream of streams.filter((each) => each.type === type)) {
      const key = `${type}/${stream.name}`;
      slots.set(key, Object.assign(earlier.get(key) ?? { key, Panel }, { stream }));
      earlier.delete(key);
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
  const { key, stream, loaded, error } = slot;
  return h(
    "section",
    { key, class: "grid panel", tabindex: -1, "aria-label": `${stream.type} ${stream.name}` },
    h("h2", null, h("span", { class: "kind" }, stream.type), " ", stream.name),
    error && notice("bad", sentence(error.message), loaded && " What follows may be out of date."),
    contentOf(slot),
  );
}

export const panelsView = () => [
  broken.map((message) => notice("bad", message)),
  [...slots.values()].map(slotView),
];
