// Shows the view that the URL fragment names: #VIEW or #VIEW?subject=ID.

import { hasRole } from "./session.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} root The view's section. Its id is the view's name.
 * @property {string} role The lowest role that may open the view.
 * @property {string} [tab] The navigation link to mark, if not the view's own.
 * @property {import("./components/slot.js").PhotoSlot[]} [slots] Targets for pasted photos.
 * @property {(subject: string | null) => void} [show]
 * @property {() => void} [hide]
 * @property {() => void} [refresh] Called when the operator returns from another tab or window.
 */

/** @type {View[]} */
let views = [];
let currentView = null;

export function getCurrentView() {
  return currentView;
}

export function buildViewUrl(name, subject) {
  return `#${name}?${new URLSearchParams({ subject })}`;
}

/** Shows the current URL's view again, from its initial state. */
export function renderRoute() {
  const [name, query] = location.hash.slice(1).split("?");
  for (const slot of currentView?.slots ?? []) slot.stopCamera();
  currentView?.hide?.();
  currentView = views.find(({ root, role }) => root.id === name && hasRole(role)) ?? views[0];
  const { root, tab = root.id } = currentView;
  for (const view of views) view.root.hidden = view !== currentView;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  }
  document.title = `${document.querySelector("nav [aria-current]").textContent} · larkface`;
  document.body.style.minHeight = "";
  currentView.show?.(new URLSearchParams(query).get("subject"));
}

/** The first of `allViews` is the default. */
export function startRouter(allViews) {
  views = allViews;
  addEventListener("hashchange", () => {
    renderRoute();
    currentView.root.querySelector("h2").focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  const refreshView = () => document.hidden || currentView.refresh?.();
  addEventListener("focus", refreshView);
  document.addEventListener("visibilitychange", refreshView);
  renderRoute();
}
