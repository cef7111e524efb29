// The Verify view: verifies a photo against one subject.

import { callGallery } from "../api.js";
import { ResultPanel } from "../components/result-panel.js";
import { getSettings, mountSettings } from "../components/settings.js";
import { PhotoSlot } from "../components/slot.js";
import { createSubjectCard } from "../components/subject-card.js";
import { describeVerification } from "../components/verification.js";
import { handleSubmit } from "../dom.js";
import { formatMetadata } from "../format.js";

const root = document.getElementById("verify");
const nameInput = root.querySelector("[name=subject]");
const slot = new PhotoSlot(root.querySelector(".slot"));
const panel = new ResultPanel(root.querySelector(".result"), {
  title: "No result yet",
  text: "Add a photo and a name, then press Verify.",
});

async function verifySubject(signal) {
  const { file, faceIndex } = slot.requirePhoto();
  const subject = nameInput.value.trim();
  const form = { image: file, face_index: faceIndex, subject, ...getSettings() };
  const result = await callGallery("POST", "verify", { form, signal });
  slot.markFace(result.faces.image);
  const outcome = describeVerification(result);
  const note = formatMetadata(result.metadata) || "The subject that was checked";
  outcome.content.unshift(createSubjectCard(subject, { note, signal }));
  return outcome;
}

// A verdict applies to one photo, name and setting only.
const resetResult = () => panel.reset();
slot.addEventListener("change", resetResult);
nameInput.addEventListener("input", resetResult);
handleSubmit(nameInput.form, () =>
  panel.run(verifySubject, { pendingTitle: "Checking…", errorTitle: "Not checked" }),
);

export const verifyView = {
  root,
  role: "verify",
  slots: [slot],
  show(subject) {
    mountSettings(root, resetResult);
    if (subject) nameInput.value = subject;
  },
  hide: resetResult,
};
