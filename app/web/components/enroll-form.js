// Enrols the photo of a slot, and reports a refusal or possible duplicates.

import { callGallery } from "../api.js";
import { createButton, createElement, handleSubmit, isolateText } from "../dom.js";
import { formatCount } from "../format.js";
import { describeError } from "../messages.js";
import { hasRole } from "../session.js";
import { mergeSubjects } from "./merge.js";
import { ResultPanel } from "./result-panel.js";
import { PhotoSlot } from "./slot.js";
import { createSubjectCard } from "./subject-card.js";

export class EnrollForm {
  #nameInput;
  #panel;
  #onEnrolled;
  /** Counts changes to the photo and name, so that "Enrol anyway" applies to one attempt only. */
  #revision = 0;

  /** `root` contains a .slot, a .result and a form with the input `subject`. */
  constructor(root, { placeholder, onEnrolled }) {
    this.slot = new PhotoSlot(root.querySelector(".slot"));
    this.#nameInput = root.querySelector("[name=subject]");
    this.#panel = new ResultPanel(root.querySelector(".result"), placeholder);
    this.#onEnrolled = onEnrolled;
    const handleChange = () => {
      this.#revision++;
      this.#panel.removeActions();
    };
    this.slot.addEventListener("change", handleChange);
    this.#nameInput.addEventListener("input", handleChange);
    addEventListener("collectionchange", () => this.#panel.reset());
    handleSubmit(this.#nameInput.form, () => this.#submitPhoto(false));
  }

  /** Discards the photo and the result, and sets the name to `subject`. */
  reset(subject) {
    this.#nameInput.value = subject;
    this.slot.setFile(null);
    this.#panel.reset();
  }

  #submitPhoto(force) {
    const revision = this.#revision;
    const subject = this.#nameInput.value.trim();
    const fileName = this.slot.photo?.file.name;
    const isUnchanged = () => revision === this.#revision;
    const describeFailure = (error) => {
      const failure = {};
      if (fileName) failure.text = [isolateText(fileName), `: ${describeError(error)}`];
      // The server may have stored the face before the connection failed.
      if (error.isRetryable) failure.title = "Enrolment not confirmed";
      if (!isUnchanged()) failure.actions = [];
      else if (error.code === "different_person") {
        const forceButton = createButton("Enrol anyway", () => this.#submitPhoto(true));
        failure.actions = hasRole("admin") ? [forceButton] : [];
        failure.content = [createSubjectCard(subject, { note: "Already enrolled" })];
      }
      return failure;
    };
    this.#panel.run((signal) => this.#enrollPhoto({ subject, force }, isUnchanged, signal), {
      pendingTitle: "Enrolling…",
      errorTitle: "Not enrolled",
      describeFailure,
    });
  }

  async #enrollPhoto(fields, isUnchanged, signal) {
    const { file, faceIndex } = this.slot.requirePhoto();
    const faces = await this.slot.waitForFaces();
    signal.throwIfAborted();
    if (!isUnchanged()) throw new Error("The photo or the name changed. Try again.");
    if (faces.length > 1 && faceIndex === null) {
      throw new Error(describeError({ code: "multiple_faces" }));
    }
    // No `signal`: aborting would not undo the write.
    const form = { ...fields, image: file, face_index: faceIndex };
    const enrolment = await callGallery("POST", "enroll", { form });
    if (isUnchanged()) {
      this.slot.setFile(null);
      // A hidden input, which holds a fixed subject, keeps its value.
      this.#nameInput.form.reset();
    }
    this.#onEnrolled?.();
    return this.#describeEnrolment(enrolment);
  }

  #describeEnrolment({ subject, faces: [face], face_count, possible_duplicates: duplicates }) {
    const note = formatCount(face_count, "face");
    const card = createSubjectCard(subject, { note, faceId: face.id });
    const title = face.added ? "Enrolled" : "This photo was already enrolled";
    if (duplicates === null) {
      const text = "The server could not check whether this person is enrolled under another name.";
      return { title, text, tone: "warning", content: [card] };
    }
    if (!duplicates.length) return { title, tone: "success", content: [card] };
    const rows = duplicates.map((duplicate) => this.#createDuplicateRow(subject, duplicate));
    return {
      title: `${title}, but perhaps twice`,
      text: "This face also matches someone who is enrolled under another name.",
      tone: "warning",
      content: [card, createElement("ul", { className: "rows duplicates" }, ...rows)],
    };
  }

  #createDuplicateRow(subject, duplicate) {
    const note = `Possible duplicate, score ${duplicate.score.toFixed(3)}`;
    const status = createElement("div", { className: "result compact" });
    const panel = new ResultPanel(status);
    const mergeDuplicate = () =>
      panel.run(async (signal) => {
        if (await mergeSubjects(subject, duplicate.subject, signal)) this.#panel.reset();
      });
    const ariaLabel = `Merge into ${duplicate.subject}`;
    const mergeButton = hasRole("admin") && createButton("Merge", mergeDuplicate, { ariaLabel });
    const card = createSubjectCard(duplicate.subject, { note });
    return createElement("li", {}, card, mergeButton, status);
  }
}
