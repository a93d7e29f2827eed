// The form that stands in for the page while the host wants a token.
import { session, setToken } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./signals.js";
import { notice } from "./widgets.js";

function submit(event) {
  event.preventDefault();
  setToken(event.target.elements.token.value.trim());
  session.locked = false;
  refresh();
}

export function tokenView() {
  return h(
    "form",
    { class: "card token", onsubmit: submit },
    h("h2", null, "This host needs a token"),
    h(
      "p",
      { class: "muted" },
      ["Enter its ", h("code", null, "httpToken"), ", or its ", h("code", null, "httpReadToken")],
      " to look without changing anything. Only this tab keeps it.",
    ),
    session.token && h("div", { role: "alert" }, notice("bad", "The host refused that token.")),
    h("label", { for: "token" }, "Token"),
    h("input", {
      id: "token",
      type: "password",
      required: true,
      pattern: "[ -~]+",
      title: "A token has only ASCII characters.",
      autocomplete: "current-password",
    }),
    h("button", { class: "primary" }, "Open the console"),
  );
}

export function forgetButton() {
  const onclick = () => {
    setToken(null);
    location.reload();
  };
  return session.token && !session.locked &&
    h("button", { type: "button", onclick }, "Forget token");
}
