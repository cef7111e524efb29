// An input for one photo and one of its faces.

import { callApi, createAbortScope } from "../api.js";
import { cloneTemplate, createButton, createElement } from "../dom.js";
import { formatCount } from "../format.js";
import { describeError, describeQualityReasons } from "../messages.js";
import { captureFrame, streamCamera } from "./camera.js";
import { renderFaceOverlay } from "./face-overlay.js";

const EMPTY_PROMPT = matchMedia("(hover: none)").matches
  ? "Tap to add a photo"
  : "Drop or paste a photo";

let fillCount = 0;

/** Fires "change" whenever `photo` changes. */
export class PhotoSlot extends EventTarget {
  /** 0 if empty. Otherwise higher for a slot that was filled later. */
  fillOrder = 0;

  #file = null;
  #faces = [];
  #labels = [];
  /** The face that the operator selected. */
  #selectedIndex = null;
  /** The box of the face that the server used. */
  #usedBox = null;
  #detection = null;
  #isSelectable;
  #isCameraActive = false;
  #renewDetectionSignal = createAbortScope();
  #renewCameraSignal = createAbortScope();

  constructor(root, { isSelectable = true } = {}) {
    super();
    this.root = root;
    this.#isSelectable = isSelectable;
    root.append(cloneTemplate("slot-template"));
    root.role = "group";
    root.ariaLabel = this.#getElement("h3").textContent = root.dataset.title;

    const input = this.#getElement("input");
    input.onchange = () => {
      if (input.files.length) this.setFile(input.files[0]);
      input.value = "";
    };
    this.#getElement(".drop").onclick = this.#getElement(".choose").onclick = () => input.click();
    this.#getElement(".camera").onclick = () =>
      this.#isCameraActive ? this.#capturePhoto() : this.#startCamera();
    this.#getElement(".cancel").onclick = () => {
      this.stopCamera();
      this.#getElement(".camera").focus();
    };
    this.#getElement(".remove").onclick = () => {
      this.setFile(null);
      this.#getElement(".choose").focus();
    };
    this.#getElement("img").onload = this.#getElement("img").onerror = () => this.#render();
    root.ondragover = () => root.classList.add("drag-over");
    root.ondragleave = root.ondrop = () => root.classList.remove("drag-over");
    this.#render();
  }

  /** The photo on display. Null while the camera hides it, so that a hidden photo is never sent. */
  get photo() {
    if (!this.#file || this.#isCameraActive) return null;
    return { file: this.#file, faceIndex: this.#selectedIndex };
  }

  /** Returns `photo`, or throws an Error that tells the operator how to provide one. */
  requirePhoto() {
    if (this.photo) return this.photo;
    throw new Error(this.#isCameraActive ? "Take the photo first." : "Add a photo first.");
  }

  /** Resolves to the detected faces, or to [] if detection failed. */
  async waitForFaces() {
    await this.#detection;
    return this.#faces;
  }

  /** Replaces the photo, or removes it if `file` is null. */
  setFile(file) {
    const image = this.#getElement("img");
    URL.revokeObjectURL(image.src);
    if (file) image.src = URL.createObjectURL(file);
    else image.removeAttribute("src");
    this.#file = file;
    this.fillOrder = file ? ++fillCount : 0;
    this.#faces = [];
    this.#selectedIndex = null;
    this.#detection = this.#detectFaces();
    this.#setCameraActive(false);
  }

  /** Highlights the detected face nearest to `face`, which is from a response. */
  markFace(face) {
    this.#usedBox = face.box;
    this.#render();
  }

  /** `labels[index]` is `{ text, tone }` for the face with that index. */
  setLabels(labels) {
    this.#labels = labels;
    this.#render();
  }

  setStatus(text, tone = "", action = null) {
    const message = createElement("p", {}, text, action);
    message.dataset.tone = tone;
    this.#getElement(".status").replaceChildren(message);
  }

  stopCamera() {
    if (!this.#isCameraActive) return;
    this.#setCameraActive(false);
    this.#detection = this.#detectFaces();
  }

  #getElement(selector) {
    return this.root.querySelector(selector);
  }

  async #detectFaces() {
    const signal = this.#renewDetectionSignal();
    this.setStatus(this.#file ? "Looking for faces…" : "");
    if (!this.#file) return;
    try {
      const { faces } = await callApi("POST", "detect", { form: { image: this.#file }, signal });
      this.#faces = faces;
      this.#showFaceStatus();
      this.#render();
    } catch (error) {
      if (signal.aborted) return;
      const retryButton = createButton("Try again", () => {
        this.#getElement(".choose").focus();
        this.setFile(this.#file);
      });
      this.setStatus(describeError(error), "error", error.isRetryable && retryButton);
    }
  }

  #showFaceStatus() {
    const count = this.#faces.length;
    const quality = this.#faces[count === 1 ? 0 : this.#selectedIndex]?.quality;
    if (!count) this.setStatus("No face was found.", "error");
    else if (!this.#isSelectable) this.setStatus(`${formatCount(count, "face")} found.`);
    else if (!quality) this.setStatus(`${count} faces. Select the one you mean.`, "warning");
    else if (quality.reasons.length)
      this.setStatus(describeQualityReasons(quality.reasons), "error");
    else if (quality.enrolment_reasons.length) {
      this.setStatus("Good enough to check, but not to enrol.", "warning");
    } else this.setStatus(`Face found, quality ${Math.round(100 * quality.score)}%.`, "success");
  }

  #selectFace(index) {
    this.#selectedIndex = index;
    this.#showFaceStatus();
    this.#notifyChange();
  }

  #findHighlightedIndex() {
    if (this.#isSelectable && this.#faces.length === 1) return 0;
    if (!this.#usedBox) return this.#selectedIndex;
    const { x, y } = this.#usedBox;
    const distances = this.#faces.map(({ box }) => Math.hypot(box.x - x, box.y - y));
    return distances.indexOf(Math.min(...distances));
  }

  async #startCamera() {
    this.#renewDetectionSignal();
    this.setStatus("Starting the camera…");
    const signal = this.#setCameraActive(true);
    try {
      await streamCamera(this.#getElement("video"), signal);
      if (!signal.aborted) this.setStatus("Face the camera, in even light.");
    } catch (error) {
      if (signal.aborted) return;
      this.stopCamera();
      await this.#detection;
      this.setStatus(error.message, "error");
    }
  }

  async #capturePhoto() {
    const video = this.#getElement("video");
    if (video.srcObject?.active && video.videoWidth) this.setFile(await captureFrame(video));
  }

  /** Stops any current stream, and returns the signal for the next. */
  #setCameraActive(isActive) {
    const signal = this.#renewCameraSignal();
    this.#isCameraActive = isActive;
    this.#notifyChange();
    return signal;
  }

  #notifyChange() {
    this.#usedBox = null;
    this.setLabels([]);
    this.dispatchEvent(new Event("change"));
  }

  #render() {
    const image = this.#getElement("img");
    const isStreaming = this.#isCameraActive;
    const isLoaded = Boolean(this.photo) && image.complete;
    image.hidden = !isLoaded || !image.naturalWidth;
    image.alt = this.#file?.name ?? "";
    this.#getElement("video").hidden = this.#getElement(".cancel").hidden = !isStreaming;
    this.#getElement(".choose").hidden = isStreaming;
    this.#getElement(".remove").hidden = !this.photo;
    this.#getElement(".camera").textContent = isStreaming ? "Capture" : "Camera";
    this.#getElement(".camera").classList.toggle("primary", isStreaming);
    this.#getElement(".drop").hidden = isStreaming || !image.hidden;
    this.#getElement(".drop").textContent = isLoaded
      ? `${this.#file.name} (this browser cannot show it)`
      : EMPTY_PROMPT;

    const canSelect = this.#isSelectable && this.#faces.length > 1;
    renderFaceOverlay(this.#getElement(".overlay"), image, isLoaded ? this.#faces : [], {
      selectedIndex: this.#findHighlightedIndex(),
      labels: this.#labels,
      onSelect: canSelect ? (index) => this.#selectFace(index) : null,
    });
  }
}
