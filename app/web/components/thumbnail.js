// Stored face crops. They are fetched as blobs, since an <img> cannot send the API key.

import { buildSubjectPath, callGallery } from "../api.js";
import { createElement } from "../dom.js";
import { hasRole } from "../session.js";

async function loadImage(container, subject, faceId, signal) {
  faceId ??= (await callGallery("GET", buildSubjectPath(subject), { signal })).faces[0].id;
  const path = buildSubjectPath(subject, "faces", faceId, "image");
  const src = URL.createObjectURL(await callGallery("GET", path, { signal }));
  const image = createElement("img", { alt: "", src });
  await image.decode().finally(() => URL.revokeObjectURL(src));
  container.replaceChildren(image);
}

/**
 * Returns a fixed-size element that shows the face `faceId`, by default the subject's first.
 * It keeps a placeholder if the key's role cannot read images or the request fails.
 */
export function createThumbnail(subject, { faceId, signal } = {}) {
  const container = createElement("span", { className: "thumbnail" });
  if (hasRole("admin")) {
    loadImage(container, subject, faceId, signal).catch(() => {
      container.title = "The photo could not be loaded.";
    });
  }
  return container;
}
