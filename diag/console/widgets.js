// The pieces that panels are made of. A tone is "good", "warn", "bad", "info", or none.
import { h, render } from "./dom.js";
import { refresh } from "./signals.js";

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

// Says that something is empty or loading.
export const quiet = (...content) => h("p", { class: "quiet" }, content);

// `aside` stands beside the title. A card takes the whole row unless it is `half`.
export function card({ title, aside, half }, ...content) {
  return h(
    "section",
    { class: half ? "card half" : "card", tabindex: -1, "aria-label": title },
    h("header", null, h("h3", null, title), aside),
    content,
  );
}

// A row of headline figures, each {label, value, note}.
export function figures(...items) {
  const figure = ({ label, value, note }) =>
    h("div", null, h("dt", null, label), h("dd", null, h("strong", null, value), note));
  return h("dl", { class: "figures" }, items.map(figure));
}

function showFailure(message) {
  const alerts = document.getElementById("alerts");
  const dismiss = h("button", { type: "button", onclick: () => showFailure(null) }, "Dismiss");
  render(alerts, [message && notice("bad", h("span", null, message), dismiss)]);
}

// Runs `act` once at a time, shows its failure, and then refreshes the page. `label` is the name
// for screen readers and for the failure, where `text` alone is not enough.
export function button({ text, label, kind }, act) {
  async function onclick({ currentTarget: element }) {
    // `disabled` would drop the focus.
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    showFailure(null);
    try {
      await act();
    } catch (error) {
      const outcome = error.status === 0 ? "may not have happened" : "failed";
      showFailure(`${label ?? text} ${outcome}: ${error.message}`);
    }
    element.ariaDisabled = null;
    refresh();
  }
  return h("button", { type: "button", class: kind, "aria-label": label, onclick }, text);
}
