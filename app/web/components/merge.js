// Merges one subject into another, after the operator has seen both.

import { buildSubjectPath, callGallery, ignoreErrorCode } from "../api.js";
import { buildViewUrl } from "../router.js";
import { confirmAction } from "./confirm.js";
import { createSubjectCard } from "./subject-card.js";

const WARNING =
  "If they are two people, each will be accepted as the other. This cannot be undone.";

/** Opens the merged subject and resolves to true, or to false if the operator cancels. */
export async function mergeSubjects(source, target, signal) {
  // Fails for a mistyped `target`, to which the server would rename `source`.
  const { subject } = await callGallery("GET", buildSubjectPath(target), { signal });
  if (subject === source) throw new Error("Enter the name of another subject.");
  const content = [
    createSubjectCard(source, { note: "This name and its details are erased", isLink: false }),
    createSubjectCard(subject, { note: "This name gets all the faces", isLink: false }),
  ];
  const confirmMerge = (title, action) => confirmAction({ title, action, content, text: WARNING });
  const sendMerge = (force) =>
    callGallery("PATCH", buildSubjectPath(source), { json: { subject, merge: true, force } });

  if (!(await confirmMerge("Are these the same person?", "Merge"))) return false;
  if (!(await sendMerge(false).catch(ignoreErrorCode("different_person")))) {
    signal.throwIfAborted();
    if (!(await confirmMerge("These faces do not match", "Merge anyway"))) return false;
    await sendMerge(true);
  }
  if (!signal.aborted) location.replace(buildViewUrl("subject", subject));
  return true;
}
