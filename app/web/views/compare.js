// The Compare view: verifies one photo against another and illustrates the result.

import { callApi } from "../api.js";
import { createScoreChart } from "../components/chart.js";
import { ResultPanel } from "../components/result-panel.js";
import { getMethod, getSettings, mountSettings } from "../components/settings.js";
import { PhotoSlot } from "../components/slot.js";
import { describeVerification } from "../components/verification.js";
import { cloneTemplate, createElement, createNote } from "../dom.js";
import { describeError } from "../messages.js";
import { hasRole } from "../session.js";

const root = document.getElementById("compare");
const probe = new PhotoSlot(document.getElementById("probe"));
const reference = new PhotoSlot(document.getElementById("reference"));
const panel = new ResultPanel(root.querySelector(".result"), {
  title: "No result yet",
  text: "It appears here once there are two photos.",
});

function createFnmrNote(method, { match, fmr }) {
  const point = method.operating_points.find((each) => Math.abs(each.fmr / fmr - 1) < 1e-6);
  const percent = Math.round(100 * point?.fnmr);
  if (match || !percent) return null;
  return createNote(
    `In tests, these settings turned away ${percent} of every 100 pairs that did show one ` +
      "person. That describes the settings. It is not the chance that this result is wrong.",
  );
}

/** Returns an element that fills once POST /explain answers, and stays empty if that fails. */
function createExplanation(form, signal) {
  const container = createElement("div", {});
  const renderImages = (images) => {
    container.append(cloneTemplate("maps-template"));
    for (const image of container.querySelectorAll("img")) {
      image.src = `data:image/png;base64,${images[image.dataset.map]}`;
    }
  };
  callApi("POST", "explain", { form, signal }).then(renderImages, () => container.remove());
  return container;
}

async function verifyPair(signal) {
  const form = {
    image: probe.photo.file,
    face_index: probe.photo.faceIndex,
    reference: reference.photo.file,
    reference_face_index: reference.photo.faceIndex,
  };
  const result = await callApi("POST", "verify", { form: { ...form, ...getSettings() }, signal });
  probe.markFace(result.faces.image);
  reference.markFace(result.faces.reference);
  const method = getMethod(result.method);
  const outcome = describeVerification(result);
  outcome.content.push(
    createFnmrNote(method, result),
    createScoreChart(method.histogram, result),
    hasRole("identify") && createExplanation(form, signal),
  );
  return outcome;
}

function describeFailure(error) {
  const slot = { image: probe, reference }[error.field];
  return slot && { text: `${slot.root.dataset.title}: ${describeError(error)}` };
}

function comparePhotos() {
  if (!probe.photo || !reference.photo) return panel.reset();
  panel.run(verifyPair, {
    pendingTitle: "Comparing…",
    errorTitle: "Not compared",
    describeFailure,
  });
}

probe.addEventListener("change", comparePhotos);
reference.addEventListener("change", comparePhotos);

export const compareView = {
  root,
  role: "verify",
  slots: [probe, reference],
  show() {
    mountSettings(root, comparePhotos);
    comparePhotos();
  },
  hide: () => panel.reset(),
};
