// The view of one subject: its faces, details and audit events, and the operations on it.

import { buildSubjectPath, callGallery, ignoreErrorCode } from "../api.js";
import { AuditLog } from "../components/audit-log.js";
import { confirmAction } from "../components/confirm.js";
import { DetailsForm } from "../components/details-form.js";
import { EnrollForm } from "../components/enroll-form.js";
import { mergeSubjects } from "../components/merge.js";
import { ResultPanel } from "../components/result-panel.js";
import { createSubjectCard } from "../components/subject-card.js";
import { createThumbnail } from "../components/thumbnail.js";
import { createButton, createElement, createNote, handleSubmit } from "../dom.js";
import { formatCount, formatTime } from "../format.js";
import { buildViewUrl } from "../router.js";
import { hasRole } from "../session.js";

const root = document.getElementById("subject");
const faceCountHeading = document.getElementById("face-count");
const renameForm = document.getElementById("rename");
const panelSwitch = document.getElementById("panel-switch");
// Separate panels, so that a refresh cannot abort an operation or hide its error.
const loadPanel = new ResultPanel(document.getElementById("subject-status"));
const deletePanel = new ResultPanel(document.getElementById("delete-status"));
const renamePanel = new ResultPanel(renameForm.querySelector(".result"));
const enrollForm = new EnrollForm(document.getElementById("add-photo"), {
  onEnrolled: loadSubject,
});
const detailsForm = new DetailsForm(document.getElementById("details"), loadSubject);
const auditLog = new AuditLog(root.querySelector(".audit"));
let subject = null;
let renderedJson = null;

function renderFaces(faces) {
  const json = JSON.stringify(faces);
  if (json === renderedJson) return;
  renderedJson = json;
  const createItem = ({ id, enrolled_at: enrolledAt }, index) => {
    const properties = { className: "danger", ariaLabel: `Delete face ${index + 1}` };
    return createElement(
      "li",
      {},
      createThumbnail(subject, { faceId: id }),
      createNote(formatTime(enrolledAt)),
      hasRole("admin") && createButton("Delete", () => deleteFace(id, faces.length), properties),
    );
  };
  faceCountHeading.textContent = formatCount(faces.length, "face");
  root.querySelector(".face-grid").replaceChildren(...faces.map(createItem));
}

function setContentVisible(isVisible) {
  for (const element of root.querySelectorAll(".subject-content")) element.hidden = !isVisible;
}

function loadSubject() {
  if (subject === null) return;
  const fetchSubject = async (signal) => {
    const record = await callGallery("GET", buildSubjectPath(subject), { signal });
    renderFaces(record.faces);
    detailsForm.render(record);
    setContentVisible(true);
  };
  const describeFailure = (error) => {
    if (!error.isRetryable) setContentVisible(false);
  };
  loadPanel.run(fetchSubject, { describeFailure });
  if (hasRole("admin")) auditLog.loadEvents();
}

/** On a narrow screen, the stylesheet displays only the selected card. */
function selectPanel() {
  for (const card of root.querySelectorAll(".card")) {
    card.classList.toggle("selected", card.id === panelSwitch.elements.panel.value);
  }
  enrollForm.slot.stopCamera();
}

async function deleteSubject() {
  const isConfirmed = await confirmAction({
    title: "Delete this subject?",
    content: [createSubjectCard(subject, { isLink: false })],
    text: "Its faces and details are erased. This cannot be undone.",
    action: "Delete",
  });
  if (!isConfirmed) return;
  deletePanel.run(async (signal) => {
    // A retry finds nothing if the first attempt succeeded.
    await callGallery("DELETE", buildSubjectPath(subject)).catch(
      ignoreErrorCode("unknown_subject"),
    );
    if (!signal.aborted) location.replace("#subjects");
  });
}

async function deleteFace(faceId, faceCount) {
  const isLast = faceCount === 1;
  const isConfirmed = await confirmAction({
    title: "Delete this face?",
    content: [createSubjectCard(subject, { faceId, isLink: false })],
    text: isLast ? "It is the last one, so the subject is deleted too." : "This cannot be undone.",
    action: "Delete",
  });
  if (!isConfirmed) return;
  deletePanel.run(async (signal) => {
    const path = buildSubjectPath(subject, "faces", faceId);
    await callGallery("DELETE", path).catch(ignoreErrorCode("unknown_face"));
    signal.throwIfAborted();
    if (isLast) return location.replace("#subjects");
    faceCountHeading.focus();
    loadSubject();
  });
}

async function renameSubject(newSubject, signal) {
  const json = { subject: newSubject };
  const renamed = await callGallery("PATCH", buildSubjectPath(subject), { json });
  if (!signal.aborted) location.replace(buildViewUrl("subject", renamed.subject));
}

panelSwitch.onchange = selectPanel;
document.getElementById("delete-subject").onclick = deleteSubject;
handleSubmit(renameForm, (submitter) => {
  const target = renameForm.elements.subject.value.trim();
  renamePanel.run(async (signal) => {
    if (submitter.name === "merge") await mergeSubjects(subject, target, signal);
    else await renameSubject(target, signal);
  });
});

export const subjectView = {
  root,
  role: "enroll",
  tab: "subjects",
  slots: [enrollForm.slot],
  show(subjectId) {
    if (!subjectId) return location.replace("#subjects");
    subject = subjectId;
    root.querySelector("h2 bdi").textContent = subject;
    document.getElementById("verify-subject").href = buildViewUrl("verify", subject);
    setContentVisible(false);
    renameForm.reset();
    panelSwitch.reset();
    selectPanel();
    for (const component of [enrollForm, detailsForm, auditLog]) component.reset(subject);
    loadSubject();
  },
  hide() {
    subject = null;
    for (const panel of [loadPanel, deletePanel, renamePanel]) panel.reset();
    renderFaces([]);
  },
  refresh: loadSubject,
};
