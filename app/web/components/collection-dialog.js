// The dialog in which the operator selects or deletes a collection.

import { callApi, ignoreErrorCode } from "../api.js";
import { createButton, createElement, createNote, handleSubmit, isolateText } from "../dom.js";
import { formatCount } from "../format.js";
import { renderRoute } from "../router.js";
import { getCollection, hasRole, setCollection } from "../session.js";
import { confirmAction } from "./confirm.js";
import { ResultPanel } from "./result-panel.js";

const dialog = document.getElementById("collection-dialog");
const openButton = document.getElementById("open-collections");
const nameInput = dialog.querySelector("input");
const panel = new ResultPanel(dialog.querySelector(".result"));

function selectCollection(name) {
  setCollection(name);
  openButton.querySelector("bdi").textContent = name;
  dispatchEvent(new Event("collectionchange"));
  // The same id in another collection is another subject.
  if (location.hash.startsWith("#subject?")) history.replaceState(null, "", "#subjects");
  renderRoute();
}

function formatContents({ subject_count: subjectCount, face_count: faceCount }) {
  return `${formatCount(subjectCount, "subject")}, ${formatCount(faceCount, "face")}`;
}

async function deleteCollection(collection) {
  const { name } = collection;
  const isConfirmed = await confirmAction({
    title: "Delete this collection?",
    content: [createElement("strong", {}, isolateText(name))],
    text: `Everything in it is erased: ${formatContents(collection)}. This cannot be undone.`,
    action: "Delete",
  });
  if (!isConfirmed) return;
  panel.run(async (signal) => {
    const path = `collections/${encodeURIComponent(name)}`;
    await callApi("DELETE", path).catch(ignoreErrorCode("unknown_collection"));
    renderRoute();
    dialog.querySelector(".result").focus();
    await loadCollections(signal);
  });
}

function createCollectionRow(collection) {
  const { name } = collection;
  const openCollection = () => {
    dialog.close();
    selectCollection(name);
  };
  const deleteProperties = { className: "danger", ariaLabel: `Delete ${name}` };
  return createElement(
    "li",
    {},
    createElement(
      "div",
      {},
      createElement("strong", {}, isolateText(name)),
      createNote(formatContents(collection)),
    ),
    createButton("Open", openCollection, { ariaLabel: `Open ${name}` }),
    hasRole("admin") &&
      createButton("Delete", () => deleteCollection(collection), deleteProperties),
  );
}

async function loadCollections(signal) {
  const { collections } = await callApi("GET", "collections", { signal });
  dialog.querySelector("ul").replaceChildren(...collections.map(createCollectionRow));
}

/** GET /collections lists only a bound key's own collection, and only if that has subjects. */
async function fetchBoundName() {
  const listing = hasRole("enroll") ? await callApi("GET", "collections") : null;
  return listing?.collections[0]?.name ?? "set by key";
}

/** `isBound` is true for a key that is limited to one collection. */
export async function initCollectionDialog(isBound) {
  const name = isBound ? await fetchBoundName() : (getCollection() ?? "default");
  openButton.querySelector("bdi").textContent = name;
  document.getElementById("collection-limit").hidden = !isBound;
  nameInput.form.hidden = isBound;
  openButton.hidden = false;
  openButton.onclick = () => {
    nameInput.form.reset();
    dialog.showModal();
    if (hasRole("enroll")) panel.run(loadCollections);
  };
  handleSubmit(nameInput.form, () => {
    dialog.close();
    selectCollection(nameInput.value.trim());
  });
}
