// Polls the host and draws the page.
import { session } from "./api.js";
import { h, render } from "./dom.js";
import { sentence } from "./format.js";
import { hostsView, refreshHosts } from "./hosts.js";
import { loadParts, panelsView, refreshPanels } from "./panels.js";
import { redraw, signals } from "./signals.js";
import { readStreams, streamsView } from "./streams.js";
import { forgetButton, tokenView } from "./token.js";
import { badge, notice, quiet } from "./widgets.js";

const POLL_MS = 2000;

// The effect of an action takes a moment, and the user is waiting to see it.
const EAGER_POLL_MS = 400;
const EAGER_FOR_MS = 3000;

let known = null; // {streams, partial, at}
let failure = null;
let parts = null;
let polls = 0;
let eagerUntil = 0;
let timer;

async function read() {
  parts ??= loadParts().catch((error) => {
    parts = null;
    throw error;
  });
  const [overview] = await Promise.all([readStreams(), parts]);
  return { ...overview, at: new Date() };
}

// A newer poll overtakes one that is under way, whose answer may predate the user's action.
async function poll() {
  clearTimeout(timer);
  if (session.locked || document.hidden) return;
  const turn = ++polls;
  refreshHosts();
  const [fresh, error] = await read().then((value) => [value, null], (fault) => [null, fault]);
  if (turn !== polls) return;
  known = fresh ?? known;
  failure = session.locked ? null : error;
  if (fresh) refreshPanels(fresh.streams);
  redraw();
  timer = setTimeout(poll, performance.now() < eagerUntil ? EAGER_POLL_MS : POLL_MS);
}

function content() {
  const since = known && ` This is what it said at ${known.at.toLocaleTimeString()}.`;
  return [
    h(
      "div",
      { role: "status", class: "banner" },
      failure && notice("bad", sentence(failure.message), since, " Trying again…"),
    ),
    !known && !failure && quiet("Loading…"),
    known && h(
      "div",
      { class: failure && "stale" },
      h("div", { class: "grid overview" }, streamsView(known), hostsView()),
      panelsView(),
    ),
  ];
}

function draw() {
  const asked = document.getElementById("token");
  const connection = failure ? badge("not updating", "bad") : known && badge("live", "good");
  render(document.getElementById("page"), [
    h(
      "header",
      { class: "top" },
      h("h1", null, h("img", { src: "console/icon.svg", alt: "" }), "weir"),
      h("span", { class: "muted" }, location.host),
      !session.locked && connection,
      forgetButton(),
    ),
    h("main", { tabindex: -1 }, session.locked && tokenView(), !session.locked && content()),
  ]);
  if (!asked) document.getElementById("token")?.focus();
}

let drawing = false;
signals.addEventListener("redraw", () => {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
  });
});
signals.addEventListener("refresh", () => {
  eagerUntil = performance.now() + EAGER_FOR_MS;
  poll();
});
document.addEventListener("visibilitychange", poll);
redraw();
poll();
