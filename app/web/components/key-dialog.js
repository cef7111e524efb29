// The dialog in which the operator enters, changes or forgets the API key.

import { handleSubmit } from "../dom.js";
import { getKey, getRole, replaceKey } from "../session.js";

const ROLE_DESCRIPTIONS = {
  verify: "can compare and verify",
  identify: "can compare, verify and identify",
  enroll: "can compare, verify, identify and enrol",
  admin: "can do everything",
};

const dialog = document.getElementById("key-dialog");
const status = document.getElementById("key-status");
let isRefused = false;

function describeKey() {
  if (isRefused) return getKey() ? "That key was refused." : "This server needs a key.";
  if (!getRole()) return "The server has not answered yet.";
  return getKey() ? `Your key ${ROLE_DESCRIPTIONS[getRole()]}.` : "This server needs no key.";
}

function openDialog() {
  status.textContent = describeKey();
  status.dataset.tone = isRefused && getKey() ? "error" : "";
  document.getElementById("forget-key").hidden = !getKey();
  dialog.showModal();
}

export function initKeyDialog() {
  const input = dialog.querySelector("input");
  handleSubmit(input.form, () => replaceKey(input.value.trim()));
  document.getElementById("forget-key").onclick = () => replaceKey(null);
  document.getElementById("open-key").onclick = openDialog;
  addEventListener("unauthorized", () => {
    isRefused = true;
    openDialog();
  });
}
