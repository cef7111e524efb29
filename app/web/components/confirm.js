// A modal confirmation for an operation that cannot be undone.

import { createElement } from "../dom.js";

const dialog = document.getElementById("confirm-dialog");

/** Resolves to true if the operator presses the button labelled `action`. */
export function confirmAction({ title, text, action, content = [] }) {
  dialog.querySelector("h2").textContent = title;
  dialog
    .querySelector("#confirm-content")
    .replaceChildren(...content, createElement("p", {}, text));
  dialog.querySelector("[value=confirm]").textContent = action;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "confirm");
  });
}

// The browser's Back button would otherwise leave the dialog open over another subject.
addEventListener("hashchange", () => dialog.close());
