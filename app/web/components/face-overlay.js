// Draws face boxes, labels and landmarks over a photo.

import { createButton, createElement, createSvgElement, isolateText } from "../dom.js";

/** Returns a size that contains every box, for a format that the browser cannot decode. */
function estimateImageSize(faces) {
  const computeExtent = (start, length) =>
    Math.max(...faces.map(({ box }) => box[start] + 1.5 * box[length]));
  return { width: computeExtent("x", "width"), height: computeExtent("y", "height") };
}

function createLandmarks({ box, landmarks = [] }, { width, height }) {
  const points = landmarks.map(([cx, cy]) =>
    createSvgElement("circle", { cx, cy, r: box.width / 80 }),
  );
  const attributes = { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true };
  return createSvgElement("svg", attributes, ...points);
}

/**
 * Replaces the content of `overlay`. With `onSelect`, each face is a toggle button.
 * `labels[index]` is `{ text, tone }` for the face with that index.
 */
export function renderFaceOverlay(overlay, image, faces, { selectedIndex, labels, onSelect }) {
  const focusedIndex = [...overlay.children].indexOf(document.activeElement);
  overlay.replaceChildren();
  if (!faces.length) return;
  const { naturalWidth, naturalHeight } = image;
  const size = naturalWidth
    ? { width: naturalWidth, height: naturalHeight }
    : estimateImageSize(faces);
  overlay.style.setProperty("--aspect-ratio", size.width / size.height);

  for (const { index, box } of faces) {
    const label = labels[index];
    const isSelected = index === selectedIndex;
    const element = onSelect
      ? createButton("", () => onSelect(index), {
          ariaLabel: `Face ${index + 1}`,
          ariaPressed: isSelected,
        })
      : createElement("div", {});
    element.className = "face-box";
    element.dataset.tone = label?.tone ?? (isSelected ? "success" : "");
    if (label || faces.length > 1) {
      const text = label && isolateText(label.text);
      element.append(createElement("span", { className: "face-label" }, `${index + 1} `, text));
    }
    Object.assign(element.style, {
      left: `${(100 * box.x) / size.width}%`,
      top: `${(100 * box.y) / size.height}%`,
      width: `${(100 * box.width) / size.width}%`,
      height: `${(100 * box.height) / size.height}%`,
    });
    overlay.append(element);
  }
  if (faces[selectedIndex]) overlay.append(createLandmarks(faces[selectedIndex], size));
  overlay.children[focusedIndex]?.focus({ preventScroll: true });
}
