// A subject's thumbnail and id, linked to its view if the key's role may open that.

import { createElement, isolateText } from "../dom.js";
import { buildViewUrl } from "../router.js";
import { hasRole } from "../session.js";
import { createThumbnail } from "./thumbnail.js";

export function createSubjectLink(subject, ...children) {
  return createElement("a", { href: buildViewUrl("subject", subject) }, ...children);
}

export function createSubjectCard(subject, { note, faceId, signal, isLink = true } = {}) {
  const children = [
    createThumbnail(subject, { faceId, signal }),
    createElement("strong", {}, isolateText(subject)),
    createElement("span", { className: "note" }, note),
  ];
  const card =
    isLink && hasRole("enroll")
      ? createSubjectLink(subject, ...children)
      : createElement("div", {}, ...children);
  card.className = "subject-card";
  return card;
}
