// The Identify view: searches the collection for every face in a photo.

import { callGallery } from "../api.js";
import { ResultPanel } from "../components/result-panel.js";
import { getSettings, mountSettings } from "../components/settings.js";
import { PhotoSlot } from "../components/slot.js";
import { createSubjectCard } from "../components/subject-card.js";
import { createElement, createNote } from "../dom.js";
import { formatCount, formatMetadata, formatRate, formatScore } from "../format.js";
import { describeError } from "../messages.js";

const root = document.getElementById("identify");
const slot = new PhotoSlot(root.querySelector(".slot"), { isSelectable: false });
const panel = new ResultPanel(root.querySelector(".result"), {
  title: "No result yet",
  text: "It appears here once there is a photo.",
});

/** `result` is an identification or a problem document. A non-matching candidate is never named. */
function describeFace(result) {
  if (result.code) return { text: "Not checked", tone: "warning", note: describeError(result) };
  const [best] = result.candidates;
  if (!best?.match) {
    const note = best ? "No enrolled person matches." : "Nobody is enrolled in this collection.";
    return { text: "Unknown", tone: "", note };
  }
  const note = `${formatScore({ ...result, ...best })} ${formatMetadata(best.metadata)}`;
  return { text: best.subject, tone: "success", note, isMatch: true };
}

function createFaceRow({ text, note, isMatch }, index, signal) {
  const description = isMatch
    ? createSubjectCard(text, { note, signal })
    : createElement("div", {}, createElement("strong", {}, text), createNote(note));
  const number = createElement("span", { className: "face-number" }, `${index + 1}`);
  return createElement("li", {}, number, description);
}

async function identifyFaces(signal) {
  const form = { image: slot.photo.file, face: "all", limit: 1, ...getSettings() };
  const { results } = await callGallery("POST", "identify", { form, signal });
  if (!results.length) return { title: "No face", text: describeError({ code: "no_face" }) };
  const labels = results.map(describeFace);
  slot.setLabels(labels);
  const matchCount = labels.filter((label) => label.isMatch).length;
  const search = results.find((result) => !result.code);
  const rows = labels.map((label, index) => createFaceRow(label, index, signal));
  return {
    title: `${matchCount} of ${formatCount(results.length, "face")} recognised`,
    text: search && `Searched ${formatCount(search.faces_searched, "enrolled face")}.`,
    tone: matchCount ? "success" : "",
    content: [
      createElement("ul", { className: "rows" }, ...rows),
      search &&
        createNote(
          `With ${search.method}, at most ${formatRate(search.fmr)} strangers is given a name.`,
        ),
    ],
  };
}

function identifyPhoto() {
  slot.setLabels([]);
  if (!slot.photo) return panel.reset();
  panel.run(identifyFaces, { pendingTitle: "Searching…", errorTitle: "Not searched" });
}

slot.addEventListener("change", identifyPhoto);

export const identifyView = {
  root,
  role: "identify",
  slots: [slot],
  show() {
    mountSettings(root, identifyPhoto);
    identifyPhoto();
  },
  hide: () => panel.reset(),
};
