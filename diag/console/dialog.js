import { h, render } from "./dom.js";

// Asks before an action, and resolves to whether the user agreed. The focus starts on the way out.
export function confirm({ title, action, kind = "primary" }, ...content) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  const choice = (text, answer, attributes) =>
    h("button", { type: "button", onclick: () => dialog.close(answer), ...attributes }, text);
  render(dialog, [
    h("h2", null, title),
    content,
    h(
      "footer",
      null,
      choice("Back", "", { autofocus: true }),
      choice(action, "yes", { class: kind }),
    ),
  ]);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
