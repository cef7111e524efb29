// Edits a subject's metadata and expiry time.

import { ApiError, buildSubjectPath, callGallery, parseJson } from "../api.js";
import { handleSubmit } from "../dom.js";
import { formatLocalDateTime } from "../format.js";
import { hasRole } from "../session.js";
import { ResultPanel } from "./result-panel.js";

function parseMetadata(text) {
  try {
    return parseJson(text.trim() || "{}");
  } catch {
    throw new ApiError({ status: 422, code: "invalid_request", field: "metadata" });
  }
}

function isEdited(input) {
  return input.value !== input.defaultValue;
}

export class DetailsForm {
  #form;
  #panel;
  #subject = null;

  constructor(form, onSaved) {
    this.#form = form;
    this.#panel = new ResultPanel(form.querySelector(".result"));
    handleSubmit(form, () =>
      this.#panel.run(async (signal) => {
        const saved = await this.#saveChanges();
        signal.throwIfAborted();
        form.reset();
        this.render(saved);
        onSaved();
        return { text: "Saved.", tone: "success" };
      }),
    );
  }

  /** Discards unsaved edits, and makes `subject` the one that is saved. */
  reset(subject) {
    this.#subject = subject;
    this.#form.reset();
    this.#panel.reset();
  }

  /** Sets `defaultValue`, which leaves a field with an unsaved edit as it is. */
  render({ metadata, expires_at: expiresAt }) {
    const { elements } = this.#form;
    const isEmpty = !Object.keys(metadata).length;
    elements.metadata.defaultValue = isEmpty ? "" : JSON.stringify(metadata, null, 2);
    elements.expires_at.defaultValue = expiresAt ? formatLocalDateTime(expiresAt) : "";
    elements.metadata.readOnly = elements.expires_at.readOnly = !hasRole("admin");
  }

  /** Sends only edited fields: the input would truncate an unedited `expires_at` to the minute. */
  #saveChanges() {
    const { metadata, expires_at: expiry } = this.#form.elements;
    const json = {};
    if (isEdited(metadata)) json.metadata = parseMetadata(metadata.value);
    if (isEdited(expiry)) json.expires_at = expiry.value ? new Date(expiry.value) : null;
    return callGallery("PATCH", buildSubjectPath(this.#subject), { json });
  }
}
